"""Print the test accuracy of a table's runs with and without the questions that come from one book."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cloze_reader.common.cli import Parser, as_command
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import read_text
from cloze_reader.evaluation.results import read_result
from cloze_reader.formats import read_examples

PHRASE = 5  # words


def phrases(text: str) -> set[tuple[str, ...]]:
    """Of letters alone, since a book and its questions may be tokenised differently."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return {tuple(words[at : at + PHRASE]) for at in range(len(words) - PHRASE + 1)}


def from_book(book: Path, test_file: Path) -> np.ndarray:
    """For each question, whether the book has most of its document's phrases."""
    known = phrases(read_text(book))
    documents = (phrases(" ".join(example.tokens)) for example in read_examples(test_file))
    return np.array([2 * len(document & known) > len(document) for document in documents])


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("book", type=Path, help="its text")
    parser.add_argument("test_file", type=Path, help="the questions that the runs were tested on")
    parser.add_argument("results", type=Path, nargs="+", help="such as results/cbt/NE/gpt2.json")
    args = parser.parse_args(argv)
    inside = from_book(args.book, args.test_file)
    if inside.all() or not inside.any():
        raise UserError(f"has {inside.sum()} of the {len(inside)} questions; give another book", args.book)
    lines = [f"| Run | All {len(inside):,} | The book's {inside.sum():,} | The other {(~inside).sum():,} |"]
    lines.append("| --- | --- | --- | --- |")
    for path in args.results:
        result = read_result(path)
        right = result.unpack(result.marks)
        if len(right) != len(inside):
            raise UserError(f"has {len(right)} test questions, not {len(inside)}; give its test file", path)
        cells = [f"{100 * part.mean():.1f}" for part in (right, right[inside], right[~inside])]
        lines.append(f"| {result.label} | {' | '.join(cells)} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
