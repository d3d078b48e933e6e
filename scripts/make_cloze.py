"""Turn a folder of plain-text English books into cloze questions, by the Children's Book Test's recipe."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from cloze_reader.common.cli import Parser, as_command, positive, real
from cloze_reader.data.books import make_cloze


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    files = parser.add_argument_group("files")
    needed: dict = {"type": Path, "required": True, "default": argparse.SUPPRESS, "metavar": "DIR"}
    files.add_argument("--books_dir", **needed, help="the books, as .txt files, in it or below it")
    files.add_argument("--out_dir", **needed, help="gets {NE,CN}_{train,valid,test}.txt and books.tsv")
    files.add_argument(
        "--anonymise", action="store_true", help="also write *.entities.txt, with @entity markers"
    )
    sizes = parser.add_argument_group("questions")
    for split, limit in ("train", 120_000), ("valid", 2_000), ("test", 2_500):
        sizes.add_argument(
            f"--{split}", type=positive, default=limit, metavar="N", help="at most N of each type"
        )
    sizes.add_argument(
        "--held_out",
        type=real(0, 0.5),
        default=0.04,
        help="the books' share for validation, and for test; with 0, all are for training",
    )
    sizes.add_argument("--seed", type=int, default=1013, help="fixes the split, the gaps and the candidates")
    args = parser.parse_args(argv)

    limits = {"train": args.train, "valid": args.valid, "test": args.test}
    make_cloze(args.books_dir, args.out_dir, limits, args.held_out, args.anonymise, args.seed)


if __name__ == "__main__":
    main()
