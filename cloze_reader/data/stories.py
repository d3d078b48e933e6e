"""The built-in sample: synthetic stories in CBT's format, from a seed.

Each of a story's 20 sentences ties a name to a thing or a place, and the query restates one of them with
a word blanked. All ten candidates occur equally often, so counting words does no better than chance.

A share of the stories may be about made-up things, and their query repeats its sentence word for word. A
reader has seldom seen such words, and confuses some. The re-ranker's local language model does not.
"""

import random
from itertools import product
from pathlib import Path

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, write_lines
from cloze_reader.common.outputs import check_folder_of
from cloze_reader.formats.example import GAP, Example
from cloze_reader.formats.published import CBT_CANDIDATES, cbt_text

SIZES = {"train": 16_000, "valid": 500, "test": 1_000}
SEED = 1013

# The vocabulary is small, and each name is near its noun. Otherwise a reader takes many minutes to learn.
_NAMES = "Ada Ben Cora Dan Eve Finn Gus Hana Ivo June Kit Leo"
_THINGS = "apples bells books bread candles cheese drums honey kites maps ribbons spoons"
_PLACES = "Athens Cairo Delhi Dublin Kyoto Lima Lisbon Nairobi Oslo Paris Quito Rome"
_MADE_UP = ["".join(letters) for letters in product(*["bdfgklmnprstvz", "aeiou"] * 2, "lnr")]
_ABOUT_THINGS = (
    "{name} bought {noun} .",
    "{name} wanted {noun} .",
    "Then {name} found {noun} .",
    "Soon {name} had {noun} .",
)
_ABOUT_PLACES = (
    "{name} visited {noun} .",
    "{name} loved {noun} .",
    "Later {name} saw {noun} .",
    "Once {name} toured {noun} .",
)


def write_sample(
    out_dir: AnyPath,
    train: int = SIZES["train"],
    valid: int = SIZES["valid"],
    test: int = SIZES["test"],
    seed: int = SEED,
    made_up: float = 0.0,
) -> None:
    """Write train.txt, valid.txt and test.txt. The size of one split does not change the others."""
    counts = {"train": train, "valid": valid, "test": test}
    for split in counts:
        check_folder_of(path := Path(out_dir, f"{split}.txt"))
        if path.exists() and not _is_sample(path):
            raise UserError("is not this sample, and would be overwritten; choose another --out_dir", path)
    for split, count in counts.items():
        rng = random.Random(f"{seed} {split}")
        write_lines(Path(out_dir, f"{split}.txt"), (_story(rng, made_up) for _ in range(count)))


def _is_sample(path: Path) -> bool:
    text = " ".join([_NAMES, _THINGS, _PLACES, GAP, *_MADE_UP, *_ABOUT_THINGS, *_ABOUT_PLACES])
    ours = set(text.encode().split())
    with path.open("rb") as file:
        lines = (line.replace(b"|", b" ").split() for line in file if line.strip())
        return all(number.isdigit() and words and ours.issuperset(words) for number, *words in lines)


def _story(rng: random.Random, made_up: float) -> str:
    names = rng.sample(_NAMES.split(), CBT_CANDIDATES)
    things, places = (rng.sample(nouns.split(), CBT_CANDIDATES) for nouns in (_THINGS, _PLACES))
    if repeats := made_up and rng.random() < made_up:
        things = rng.sample(_MADE_UP, CBT_CANDIDATES)
    # Every name has one thing and one place.
    facts = [
        (name, noun, wordings)
        for nouns, wordings in ((things, _ABOUT_THINGS), (places, _ABOUT_PLACES))
        for name, noun in zip(names, nouns, strict=True)
    ]
    rng.shuffle(facts)
    story = [rng.choice(wordings).format(name=name, noun=noun).split() for name, noun, wordings in facts]

    name, noun, wordings = rng.choice(facts)
    answer, candidates = rng.choice([(name, names), (noun, things if noun in things else places)])
    restated = rng.choice(wordings).format(name=name, noun=noun).split()
    if repeats:
        restated = next(words for words in story if noun in words)
    query = [GAP if word == answer else word for word in restated]
    return cbt_text(Example(story, query, query.index(GAP), answer, sorted(candidates)))
