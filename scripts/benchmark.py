"""Time our training and prediction steps beside PyTorch's, then starting up and loading. Prints Markdown.

Our side runs on the device that THEANO_FLAGS names. Use an otherwise idle machine.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

from cloze_reader.cli import Parser, as_command, positive
from scripts.benchmarks import steps, whole_runs


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="*", choices=["steps", "start", "daily_mail"], default=["steps", "start"],
        help="daily_mail writes 5 GB to the temporary folder (default: steps start)")  # fmt: skip
    add("--load_file", type=Path, help="also time the loading of this file, such as CBT's NE training set")
    add("--backends", nargs="+", choices=["fused", "bf16", "scan"], default=["fused", "scan"],
        help="bf16 is fused with --precision bf16 (default: fused scan)")  # fmt: skip
    add("--turns", type=positive, default=5, help="each times three steps of every system (default: 5)")
    add("--threads", type=positive, default=joblib.cpu_count(), help="(default: every core)")
    add("--torch_python", type=Path, help="a Python that has PyTorch (default: install one in .tools)")
    add("--torch_device", default="cpu", help="cuda, to compare on a GPU (default: cpu)")
    args = parser.parse_args(argv)

    if "steps" in args.parts:
        python = (args.torch_python or steps.torch_environment(args.torch_device)).absolute()
        show(steps.table(args.backends, python, args.torch_device, args.threads, args.turns))
    if args.load_file or {"start", "daily_mail"} & set(args.parts):
        show(["", whole_runs.HEADER])
    with TemporaryDirectory() as folder:
        if "start" in args.parts:
            show(whole_runs.start_up(Path(folder)))
        if args.load_file:
            show(whole_runs.loading(args.load_file, Path(folder)))
        if "daily_mail" in args.parts:
            show(whole_runs.daily_mail(Path(folder)))


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
