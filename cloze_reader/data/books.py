"""Cloze questions from plain-text books, by the recipe of the Children's Book Test (Hill et al. 2016)."""

import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, pairwise, product
from pathlib import Path

from tqdm import tqdm

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import read_text, write_lines
from cloze_reader.common.outputs import Kind, check_writable
from cloze_reader.formats.example import ENTITY_PREFIX, GAP, MAX_QUERY_TOKENS, NEWS_GAP, Example
from cloze_reader.formats.published import CBT_CANDIDATES, cbt_text
from cloze_reader.formats.tokeniser import tokenise

_BOOK_NAME = re.compile(r"([^.]+|.*\.(txt|text|utf-?8|out))(\.(gz|xz|bz2))?", re.IGNORECASE)
_HEADER_END = re.compile(
    r"^ *(\*+ *START OF TH\w+ PROJECT GUTENBERG[^*]*\*+|\*END\*? ?THE SMALL PRINT.*)", re.M | re.I
)
_FOOTER_START = re.compile(r"^ *(\*+ *)?END OF (TH\w+ )?PROJECT GUTENBERG", re.M | re.I)
_EDITORS_NOTE = re.compile(
    r"\[(Illustration|Footnote|Sidenote|Transcriber)([^][]|\[[^][]*\])*+\]|\[\d+\]", re.I
)


def find_books(folder: Path) -> list[Path]:
    """The text files in a folder and below it, without hidden ones."""
    if not folder.is_dir():
        raise UserError("is not a folder; give the folder that holds the books", folder)
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and _BOOK_NAME.fullmatch(path.name)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def read_prose(path: Path) -> str:
    """A book without Project Gutenberg's header and footer, editors' notes, headings and _italic_ marks."""
    text = read_text(path)
    if header := _HEADER_END.search(text):
        text = text[header.end() :]
    if footer := _FOOTER_START.search(text):
        text = text[: footer.start()]
    # Tabs and bars separate the fields of a question, and XXXXX would pass for its gap.
    text = re.sub(r"[_|]|[Xx]{5,}", lambda mark: "" if mark[0] == "_" else " ", _EDITORS_NOTE.sub("", text))
    # Headings and rows of stars have no small letters.
    return "\n\n".join(part for part in re.split(r"\n\s*\n", text) if part != part.upper())


SPLITS = ("train", "valid", "test")
_PHRASE_WORDS = 8
_SHARED_PHRASES = 0.05  # of the shorter book's: enough to catch one tale that two collections both print


def group_duplicates(texts: Sequence[str]) -> list[list[int]]:
    """Groups of books, by index. Two that share many phrases are in one group, as are their duplicates."""
    phrases = [_phrases(text) for text in texts]
    holders = defaultdict(list)
    for book, own in enumerate(phrases):
        for phrase in own:
            holders[phrase].append(book)
    shared = Counter(pair for books in holders.values() for pair in combinations(books, 2))

    group_of = list(range(len(texts)))
    for (first, second), count in shared.items():
        if count >= _SHARED_PHRASES * min(len(phrases[first]), len(phrases[second])):
            kept, merged = sorted((group_of[first], group_of[second]))
            group_of = [kept if group == merged else group for group in group_of]
    return [[book for book, its in enumerate(group_of) if its == group] for group in sorted(set(group_of))]


def assign_splits(
    groups: list[list[int]], sizes: Sequence[int], held_out: float, seed: int
) -> dict[str, list[int]]:
    """The books of each split. Validation and test each get whole groups, near `held_out` of the size."""
    if groups and not held_out:
        return {"train": sorted(chain.from_iterable(groups)), "valid": [], "test": []}
    if len(groups) < len(SPLITS):
        cause = (
            f"training, validation and test each need a book of their own, but only {len(groups)} can be used"
        )
        raise UserError(f"{cause} (near-duplicates count as one); add more books")

    def size(books: list[int]) -> int:
        return sum(sizes[book] for book in books)

    left = random.Random(seed).sample(groups, len(groups))
    splits: dict[str, list[int]] = {}
    for split, reserved in ("test", 2), ("valid", 1):
        books: list[int] = []
        for group in left[:]:
            if len(left) > reserved and size(books + group) <= held_out * sum(sizes):
                books += group
                left.remove(group)
        if not books:  # every group is larger than the share
            books = min(left, key=size)
            left.remove(books)
        splits[split] = books
    splits["train"] = [book for group in left for book in group]
    return {split: sorted(splits[split]) for split in SPLITS}


def _phrases(text: str) -> set[int]:
    """Hashes of the runs of words that start with a common word: a sample that copies of a passage share."""
    words = re.findall(r"[^\W_]+", text.lower())
    starts = (start for start, word in enumerate(words) if word in ("the", "a"))
    return {hash(tuple(words[start : start + _PHRASE_WORDS])) for start in starts}


WORD_TYPES = ("NE", "CN")
STORY_SENTENCES = 20

_WORD = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)*")

# CBT's "named entities" are the last word of a name, a word that its tagger did not know, or one of these.
# The rules are fitted on its NE validation questions.
_TIMES_AND_EVENTS = frozenset(
    """
    first second third fourth fifth sixth seventh eighth ninth tenth right left
    minute minutes hour hours day days week weeks fortnight month months year years daily
    morning noon afternoon evening evenings night nights midnight daylight daytime twilight
    cent cents dollars pounds fire storm war accident escape fall
    """.split()  # noqa: SIM905
)
_NOT_NOUNS = ("ly", "ed", "ing", "est")


@dataclass(frozen=True)
class Book:
    sentences: list[list[str]]
    typed: dict[str, list[list[int]]]  # for NE and CN: the positions of each sentence's words of that type


def tag_book(prose: str) -> Book:
    from textblob.en import lexicon, parser  # slow to import

    # Interned, a shelf of books takes a pointer a token. A longer "sentence" is an index or a table.
    sentences = [list(map(sys.intern, words)) for words in tokenise(prose) if len(words) <= MAX_QUERY_TOKENS]
    # Any word has a capital at the start of a sentence or a speech, so a name must have one elsewhere too.
    pairs = (pair for words in sentences for pair in pairwise(words))
    inner = Counter(word for before, word in pairs if before == "," or before[0].isalpha())
    typed: dict[str, list[list[int]]] = {word_type: [] for word_type in WORD_TYPES}
    for words in sentences:
        tags = [tag if _WORD.fullmatch(word) else "" for word, tag in parser.find_tags(words)]
        names = [
            bool(tag) and word[0].isupper() and not word.isupper() and inner[word] > 0
            and (tag.startswith("NN") or inner[word] > inner[word.lower()])
            for word, tag in zip(words, tags, strict=True)
        ]  # fmt: skip
        entities, nouns = [], []
        for position, (word, tag) in enumerate(zip(words, tags, strict=True)):
            ends_name = names[position] and not any(names[position + 1 : position + 2])
            unknown = tag and word.islower() and word not in lexicon and not word.endswith(_NOT_NOUNS)
            if ends_name or unknown or word in _TIMES_AND_EVENTS:
                entities.append(position)
            if tag in ("NN", "NNS") and word.islower():
                nouns.append(position)
        typed["NE"].append(entities)
        typed["CN"].append(nouns)
    return Book(sentences, typed)


def find_gaps(book: Book, word_type: str) -> Iterator[tuple[int, int]]:
    """Every (sentence, position) that makes a question: the story has the word too, and enough candidates."""
    for index in range(STORY_SENTENCES, len(book.sentences)):
        if positions := book.typed[word_type][index]:
            words, pool = book.sentences[index], _story_words(book, word_type, index)
            if len(pool) >= CBT_CANDIDATES or len(pool | _fillers(book, word_type, index)) >= CBT_CANDIDATES:
                for position in positions:
                    # The official NE queries may hold their answer a second time.
                    if words[position] in pool and (word_type == "NE" or words.count(words[position]) == 1):
                        yield index, position


def make_question(book: Book, word_type: str, index: int, gap: int, rng: random.Random) -> Example:
    query = book.sentences[index].copy()
    answer, query[gap] = query[gap], GAP
    candidates = [answer]
    for pool in _story_words(book, word_type, index), _fillers(book, word_type, index):
        others = [word for word in pool if word not in candidates]
        candidates += rng.sample(others, min(len(others), CBT_CANDIDATES - len(candidates)))
    return Example(book.sentences[index - STORY_SENTENCES : index], query, gap, answer, sorted(candidates))


def frequency_guess(example: Example) -> str:
    return max(example.choices, key=Counter(example.tokens).__getitem__)


def anonymised_text(example: Example, rng: random.Random) -> str:
    """The example in Stanford's format: lower case, with each candidate a randomly numbered entity."""
    shuffled = rng.sample(example.choices, len(example.choices))
    markers = {word: f"{ENTITY_PREFIX}{number}" for number, word in enumerate(shuffled)} | {GAP: NEWS_GAP}
    parts = example.query, [example.answer or ""], example.tokens
    return "".join(" ".join(map(markers.get, words, words)).lower() + "\n" for words in parts)


def _story_words(book: Book, word_type: str, index: int) -> dict[str, None]:
    """The distinct words of one type in the story before sentence `index`, in order."""
    story = range(index - STORY_SENTENCES, index)
    return dict.fromkeys(book.sentences[s][position] for s in story for position in book.typed[word_type][s])


def _fillers(book: Book, word_type: str, index: int) -> dict[str, None]:
    """Most stories have fewer than ten names. As in CBT itself, common nouns then fill the list."""
    return _story_words(book, "CN", index) if word_type == "NE" else {}


def make_cloze(
    books_dir: Path,
    out_dir: Path,
    limits: dict[str, int],
    held_out: float,
    anonymise: bool,
    seed: int,
) -> None:
    """Write {NE,CN}_{train,valid,test}.txt, with at most `limits[split]` questions each, and books.tsv."""
    if out_dir.resolve().is_relative_to(books_dir.resolve()):
        raise UserError(
            "is among the books, where questions would pass for books; choose another --out_dir", out_dir
        )
    paths = find_books(books_dir)
    if not paths:
        raise UserError("holds no books; put plain-text (.txt) files in it", books_dir)
    check_writable(out_dir / "books.tsv", Kind("a list of books", b"(train|valid|test|unused)\t"))
    made = SPLITS if held_out else SPLITS[:1]
    for kind, split, ending in product(WORD_TYPES, SPLITS, [".txt", ".entities.txt"]):
        if (path := out_dir / f"{kind}_{split}{ending}").exists():
            if split not in made or (ending != ".txt" and not anonymise):
                warn("is from an earlier run, and may not fit the new files", path)
            elif not (out_dir / "books.tsv").exists():
                raise UserError(
                    "was not made by this script, and would be lost; choose another --out_dir", path
                )
    texts = [read_prose(path) for path in paths]

    books = [tag_book(text) for text in tqdm(texts, "Tagging", unit="book", disable=None, leave=False)]
    gaps = {kind: [list(find_gaps(book, kind)) for book in books] for kind in WORD_TYPES}
    # A book is weighed by its scarcer type, so that no file can come out empty.
    sizes = [min(len(found[index]) for found in gaps.values()) for index in range(len(books))]
    groups = [group for group in group_duplicates(texts) if any(sizes[index] for index in group)]
    splits = assign_splits(groups, sizes, held_out, seed)

    split_of = {index: split for split in SPLITS for index in splits[split]}
    rows = (
        f"{split_of.get(index, 'unused')}\t{path.relative_to(books_dir)}" for index, path in enumerate(paths)
    )
    write_lines(out_dir / "books.tsv", (row.encode(errors="backslashreplace").decode() for row in rows))
    print(
        f"{len(paths)} books: {', '.join(f'{len(splits[split])} {split}' for split in SPLITS)}, "
        f"{len(paths) - len(split_of)} too short to use; "
        f"{sum(len(group) for group in groups if len(group) > 1)} are kept beside a near-duplicate"
    )
    for kind in WORD_TYPES:
        for split in made:
            rng = random.Random(f"{seed} {kind} {split}")
            possible = [(index, *gap) for index in splits[split] for gap in gaps[kind][index]]
            chosen = sorted(rng.sample(possible, min(len(possible), limits[split])))
            examples = [
                make_question(books[index], kind, sentence, gap, rng) for index, sentence, gap in chosen
            ]
            path = out_dir / f"{kind}_{split}.txt"
            write_lines(path, map(cbt_text, examples))
            if anonymise:
                texts_with_entities = (anonymised_text(example, rng) for example in examples)
                write_lines(path.with_suffix(".entities.txt"), texts_with_entities)
            right = sum(frequency_guess(example) == example.answer for example in examples)
            print(
                f"{path}: {len(examples):,} questions, frequency baseline {100 * right / len(examples):.1f} %"
            )
