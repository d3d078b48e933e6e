"""From a folder of books to the question files."""

import random
import sys
from pathlib import Path

from tqdm import tqdm

from cloze_reader._books import questions
from cloze_reader._books.split import SPLITS, assign_splits, group_duplicates
from cloze_reader._books.text import find_books, read_prose
from cloze_reader._errors import UserError
from cloze_reader._output import check_writable, write_lines
from cloze_reader.formats._cbt import to_text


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
    check_writable(out_dir / "books.tsv")
    texts = [read_prose(path) for path in paths]

    books = [
        questions.tag_book(text) for text in tqdm(texts, "Tagging", unit="book", disable=None, leave=False)
    ]
    gaps = {kind: [list(questions.find_gaps(book, kind)) for book in books] for kind in questions.WORD_TYPES}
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
    for kind in questions.WORD_TYPES:
        for split in SPLITS:
            rng = random.Random(f"{seed} {kind} {split}")
            places = [(index, *gap) for index in splits[split] for gap in gaps[kind][index]]
            chosen = sorted(rng.sample(places, min(len(places), limits[split])))
            examples = [
                questions.make_question(books[index], kind, at, word, rng) for index, at, word in chosen
            ]
            path = out_dir / f"{kind}_{split}.txt"
            write_lines(path, map(to_text, examples))
            if anonymise:
                texts_with_entities = (questions.anonymised_text(example, rng) for example in examples)
                write_lines(path.with_suffix(".entities.txt"), texts_with_entities)
            elif path.with_suffix(".entities.txt").exists():
                print(f"warning: {path.with_suffix('.entities.txt')} is from an earlier run", file=sys.stderr)
            right = sum(questions.frequency_guess(example) == example.answer for example in examples)
            print(
                f"{path}: {len(examples):,} questions, frequency baseline {100 * right / len(examples):.1f} %"
            )
