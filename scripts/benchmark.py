"""Time training and prediction beside PyTorch, and everything else that a user waits for. Prints Markdown.

Our side runs on the device that THEANO_FLAGS names. Use an otherwise idle machine.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

from cloze_reader.common.cli import Parser, as_command, flag_adder, positive
from cloze_reader.data.prose import find_books
from scripts.benchmarks import epochs, steps, waits

PARTS = {
    "steps": "a step on generated text",
    "epoch": "an epoch of --news",
    "cbt": "an epoch of --cbt in AoA's recipe",
    "start": "a first run, with compiling",
    "waits": "the --waits, on built-in samples and on --cbt, --news and --books",
    "growth": "the re-ranker on more and more of --news",
    "library": "the first update on --books, before and after they are in the cache",
    "daily_mail": "loading and memory at that set's size, which writes 5 GB to the temporary folder",
}
NEEDS = {"epoch": "news", "growth": "news", "library": "books", "cbt": "cbt"}  # the flag with a part's data


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    flag = flag_adder(parser)
    flag("parts", "; ".join(map(": ".join, PARTS.items())), list(PARTS), ["steps", "start"], nargs="+")
    flag("cbt", "questions in CBT's format", nargs=2, metavar=("TRAIN", "VALID"))
    flag("news", "questions in the Stanford format", nargs=2, metavar=("TRAIN", "VALID"))
    flag("books", "a folder of plain-text books, for the parts library and waits", Path)
    flag("waits", "which waits to time", waits.GROUPS, waits.GROUPS, nargs="+")
    flag("earlier", "another checkout, whose theano_backend is also timed in the parts steps and cbt", Path)
    backends = ["fused", "bf16", "scan"]
    flag("backends", "bf16 is fused with --precision bf16", backends, ["fused", "scan"], nargs="+")
    flag("turns", "how often the systems take turns", positive, 5)
    flag("threads", "for every system", positive, joblib.cpu_count())
    flag("torch_python", "a Python that has PyTorch (default: install one in .tools)", Path)
    flag("torch_device", "cuda, to compare on a GPU", str, "cpu")
    args = parser.parse_args(argv)
    for part in args.parts:
        if part in NEEDS and not getattr(args, NEEDS[part]):
            parser.error(f"the part {part} needs --{NEEDS[part]}")
    if args.earlier and not (args.earlier / "theano_backend").is_dir():
        parser.error(f"--earlier: {args.earlier} has no theano_backend")
    if args.books and not find_books(args.books):
        parser.error(f"--books: {args.books} has no .txt files")
    sets = {
        name: [Path(path).absolute() for path in paths]
        for name, paths in [("CBT", args.cbt), ("news", args.news)]
        if paths
    }

    def systems(folder: Path) -> steps.Systems:
        python = (args.torch_python or steps.torch_environment(args.torch_device)).absolute()
        earlier = {"earlier": folder} if args.earlier else {}
        if earlier:
            (folder / "theano_backend").symlink_to(args.earlier.absolute() / "theano_backend")
        return steps.Systems(args.threads, python, args.torch_device, earlier)

    for part in args.parts:
        with TemporaryDirectory() as name:
            folder = Path(name)
            if part == "steps":
                show(steps.table(args.backends, systems(folder), args.turns))
            elif part == "epoch":
                show(epochs.news(sets["news"][0], folder, systems(folder), args.turns))
            elif part == "cbt":
                show(epochs.cbt(sets["CBT"][0], folder, systems(folder), args.turns))
            elif part == "waits":
                show(waits.tables(args.waits, sets, args.books, folder))
            elif part == "growth":
                show(waits.growth(sets["news"], folder))
            elif part == "library":
                show(waits.library(args.books.absolute(), folder))
            else:
                show(waits.start_up(folder) if part == "start" else waits.daily_mail(folder))


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)
    print()


if __name__ == "__main__":
    main()
