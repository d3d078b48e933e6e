"""Write the built-in sample: synthetic stories with cloze questions, in CBT's format."""

from collections.abc import Sequence

from cloze_reader.common.cli import Parser, as_command, flag_adder, positive, real
from cloze_reader.data.stories import SEED, SIZES, write_sample


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    flag = flag_adder(parser)
    flag("out_dir", "gets train.txt, valid.txt and test.txt", required=True, metavar="DIR")
    flag("seed", "fixes the stories", int, SEED)
    flag("made_up", "the share of stories about made-up things, on which a re-ranker helps", real(0, 1), 0.0)
    for split, count in SIZES.items():
        flag(split, f"questions in {split}.txt", positive, count)
    args = parser.parse_args(argv)
    write_sample(args.out_dir, args.train, args.valid, args.test, args.seed, args.made_up)
    print(f"Wrote {args.train} + {args.valid} + {args.test} synthetic questions to {args.out_dir}")


if __name__ == "__main__":
    main()
