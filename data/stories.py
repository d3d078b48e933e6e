"""Write the built-in sample: synthetic stories with cloze questions, in CBT's format."""

import argparse
from collections.abc import Sequence

from cloze_reader.common.cli import Parser, as_command, positive, real
from cloze_reader.data.stories import SEED, SIZES, write_sample


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument(
        "--out_dir", required=True, default=argparse.SUPPRESS, help="gets train.txt, valid.txt and test.txt"
    )
    parser.add_argument("--seed", type=int, default=SEED, help="fixes the stories")
    made_up = "the share of stories about made-up things, on which a re-ranker helps"
    parser.add_argument("--made_up", type=real(0, 1), default=0.0, metavar="X", help=made_up)
    sizes = parser.add_argument_group("sizes")
    for split, count in SIZES.items():
        sizes.add_argument(
            f"--{split}", type=positive, default=count, metavar="N", help=f"questions in {split}.txt"
        )
    args = parser.parse_args(argv)
    write_sample(args.out_dir, args.train, args.valid, args.test, args.seed, args.made_up)
    print(f"Wrote {args.train} + {args.valid} + {args.test} synthetic questions to {args.out_dir}")


if __name__ == "__main__":
    main()
