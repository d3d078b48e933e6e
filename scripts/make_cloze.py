"""Turn a folder of plain-text English books into cloze questions, by the Children's Book Test's recipe."""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain, product
from pathlib import Path

from cloze_reader.common.cli import Parser, as_command, flag_adder, positive, real
from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import write_lines
from cloze_reader.common.outputs import Kind, check_writable
from cloze_reader.data.books import WORD_TYPES, read_books
from cloze_reader.data.cbt_recipe import STORY_SENTENCES, find_gaps, sample_questions
from cloze_reader.data.duplicates import Group, group_duplicates, one_of_each, take_groups
from cloze_reader.data.prose import find_books
from cloze_reader.formats.example import GAP, NEWS_GAP, Example, marker
from cloze_reader.formats.published import cbt_text

SPLITS = ("train", "valid", "test")
BOOK_LIST = Kind("a list of books", b"(train|valid|test|unused)\t")


def make_cloze(args: argparse.Namespace) -> None:
    """Write {NE,CN}_{train,valid,test}.txt and books.tsv."""
    if args.out_dir.resolve().is_relative_to(args.books_dir.resolve()):
        cause = "is among the books, where questions would pass for books"
        raise UserError(f"{cause}; choose another --out_dir", args.out_dir)
    if not (paths := find_books(args.books_dir)):
        raise UserError("holds no books; put plain-text (.txt) files in it", args.books_dir)
    made = SPLITS if args.held_out else SPLITS[:1]
    check_outputs(args.out_dir, made, args.anonymise)

    books = read_books(paths)
    gaps = {kind: [find_gaps(book, word_type) for book in books] for kind, word_type in WORD_TYPES.items()}
    # A book's size is its number of questions of the scarcer type, so that no file can come out empty.
    sizes = [min(len(found[index]) for found in gaps.values()) for index in range(len(books))]
    groups = [group for group in group_duplicates(books) if any(sizes[index] for index in group)]
    if not groups:
        remedy = f"give English prose of well over {STORY_SENTENCES} sentences, with names in it"
        raise UserError(f"holds no book that gives questions of both types; {remedy}", args.books_dir)
    splits = assign_splits(groups, sizes, args.held_out, args.seed)

    split_of = {index: split for split in splits for index in chain.from_iterable(splits[split])}
    names = (
        str(path.relative_to(args.books_dir)).encode(errors="backslashreplace").decode() for path in paths
    )
    rows = (f"{split_of.get(index, 'unused')}\t{name}" for index, name in enumerate(names))
    write_lines(args.out_dir / "books.tsv", rows)
    counts = Counter(split_of.values())
    print(
        f"{len(paths)} books: {', '.join(f'{counts[split]} {split}' for split in SPLITS)}, "
        f"{len(paths) - len(split_of)} too short to use; "
        f"{sum(len(group) for group in groups if len(group) > 1)} are in one split with a near-duplicate"
    )
    for (kind, word_type), split in product(WORD_TYPES.items(), made):
        used = sorted(chain(*splits[split])) if split == "train" else one_of_each(splits[split], sizes)
        rng = random.Random(f"{args.seed} {kind} {split}")
        own_books, own_gaps = [books[index] for index in used], [gaps[kind][index] for index in used]
        examples = sample_questions(own_books, own_gaps, word_type, getattr(args, split), rng)
        path = args.out_dir / f"{kind}_{split}.txt"
        write_lines(path, map(cbt_text, examples))
        if args.anonymise:
            write_lines(path.with_suffix(".entities.txt"), (anonymised_text(one, rng) for one in examples))
        right = sum(frequency_guess(example) == example.answer for example in examples)
        print(f"{path}: {len(examples):,} questions, frequency baseline {100 * right / len(examples):.1f} %")


def check_outputs(out_dir: Path, made: Sequence[str], anonymise: bool) -> None:
    check_writable(out_dir / "books.tsv", BOOK_LIST)
    for kind, split, ending in product(WORD_TYPES, SPLITS, [".txt", ".entities.txt"]):
        if (path := out_dir / f"{kind}_{split}{ending}").exists():
            if split not in made or (ending != ".txt" and not anonymise):
                warn("is from an earlier run, and may not fit the new files", path)
            elif not (out_dir / "books.tsv").exists():
                cause = "was not made by this script, and would be lost"
                raise UserError(f"{cause}; choose another --out_dir", path)


def assign_splits(
    groups: list[Group], sizes: list[int], held_out: float, seed: int
) -> dict[str, list[Group]]:
    """Validation and test each get whole groups, with about the share `held_out` of the books' sizes."""
    if not held_out:
        return {"train": groups}
    if len(groups) < len(SPLITS):
        cause = "training, validation and test each need a book of their own"
        raise UserError(
            f"{cause}, but only {len(groups)} can be used (near-duplicates count as one); add more"
        )
    left = random.Random(seed).sample(groups, len(groups))
    test = take_groups(left, sizes, held_out * sum(sizes), spare=2)
    valid = take_groups(left, sizes, held_out * sum(sizes), spare=1)
    return {"train": left, "valid": valid, "test": test}


def frequency_guess(example: Example) -> str:
    return max(example.choices, key=Counter(example.tokens).__getitem__)


def anonymised_text(example: Example, rng: random.Random) -> str:
    """The example in Stanford's format: lower case, with each candidate a randomly numbered entity."""
    shuffled = rng.sample(example.choices, len(example.choices))
    markers = {word: marker(number) for number, word in enumerate(shuffled)} | {GAP: NEWS_GAP}
    parts = example.query, [example.answer or ""], example.tokens
    return "".join(" ".join(map(markers.get, words, words)).lower() + "\n" for words in parts)


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    flag = flag_adder(files := parser.add_argument_group("files"))
    flag("books_dir", "the books, as .txt files, in it or below it", Path, required=True, metavar="DIR")
    flag("out_dir", "gets {NE,CN}_{train,valid,test}.txt and books.tsv", Path, required=True, metavar="DIR")
    anonymise = "also write *.entities.txt, with @entity markers"
    files.add_argument("--anonymise", action="store_true", help=anonymise)
    flag = flag_adder(parser.add_argument_group("questions"))
    for split, limit in ("train", 120_000), ("valid", 2_000), ("test", 2_500):
        flag(split, "at most N of each type", positive, limit)
    held_out = "the share of the books for validation, and the same again for test; 0 keeps all for training"
    flag("held_out", held_out, real(0, 0.5), 0.04)
    flag("seed", "fixes the split, the gaps and the candidates", int, 1013)
    make_cloze(parser.parse_args(argv))


if __name__ == "__main__":
    main()
