"""Turn runs and their predictions into one page: learning curves, error analyses and the worst mistakes."""

import base64
import sys
from collections.abc import Sequence
from pathlib import Path

from cloze_reader.common.cli import Parser, as_command, count, program
from cloze_reader.common.files import atomic, write_lines
from cloze_reader.common.outputs import PAGE, PLOT, check_writable
from cloze_reader.evaluation.significance import wilson_interval
from cloze_reader.formats import FORMATS
from cloze_reader.report import analysis
from cloze_reader.report.analysis import default_names, read_run, read_systems
from cloze_reader.report.compare import compare
from cloze_reader.report.pages import render

PLOTS = ["learning_curves.png", *(f"accuracy_{name}.png" for name in analysis.ANALYSES)]


def _parser(prog: str) -> Parser:
    epilog = f"To test whether two systems really differ, see: {prog} compare --help"
    parser = Parser(prog=prog, description=__doc__, epilog=epilog)
    several: dict = {"nargs": "+", "action": "extend", "default": []}
    inputs = parser.add_argument_group("inputs (predictions, metrics or both)")
    inputs.add_argument("--dev_file", help="the questions that the predictions answer")
    inputs.add_argument("--format", choices=list(FORMATS), help="their format (default: recognise it)")
    inputs.add_argument("--predictions_file", metavar="P", help="one for each model", **several)
    inputs.add_argument("--metrics_file", metavar="M", help="each run's MODEL_FILE.metrics.jsonl", **several)
    inputs.add_argument(
        "--names", metavar="NAME", help="the models, in order (default: the files' names)", **several
    )
    outputs = parser.add_argument_group("outputs")
    outputs.add_argument("--output_file", default="report.html", help="the page (default: %(default)s)")
    outputs.add_argument("--plots_dir", help="a folder in which to save the plots as PNG files too")
    outputs.add_argument(
        "--mistakes", type=count, default=10, help="shown for each model (default: %(default)s)"
    )
    return parser


def report(argv: Sequence[str], prog: str) -> None:
    parser = _parser(prog)
    args = parser.parse_args(argv)
    models = max(len(args.predictions_file), len(args.metrics_file))
    if not models:
        parser.error("give --predictions_file with --dev_file, or --metrics_file, or both")
    if args.predictions_file and not args.dev_file:
        parser.error("--predictions_file needs --dev_file, the questions that it answers")
    if args.names and len(args.names) != models:
        parser.error(f"--names has {len(args.names)} names for {models} models; give one for each")
    inputs = [args.dev_file, *args.predictions_file, *args.metrics_file]
    for name in PLOTS if args.plots_dir else ():
        check_writable(Path(args.plots_dir, name), PLOT, [*inputs, args.output_file])
    check_writable(args.output_file, PAGE, inputs)

    run_names = args.names or default_names(args.metrics_file)
    runs = [read_run(path, name) for path, name in zip(args.metrics_file, run_names, strict=False)]
    paths = args.predictions_file
    names = args.names or default_names(paths)
    examples, systems = read_systems(args.dev_file, args.format, paths, names) if paths else ([], [])

    from cloze_reader.report.plots import accuracy_plot, learning_curves  # matplotlib is slow to load

    plots = {"learning_curves.png": learning_curves(runs)} if runs else {}
    counts = {}
    for name, (group, axis) in analysis.ANALYSES.items() if systems else ():
        buckets = group(examples)
        counts[name] = [system.count(buckets) for system in systems]
        plots[f"accuracy_{name}.png"] = accuracy_plot([system.name for system in systems], counts[name], axis)
    mistakes = [analysis.confident_mistakes(system)[: args.mistakes] for system in systems]
    page = render(
        "report.html",
        title=f"Results on {Path(args.dev_file).name}" if systems else "Training",
        asked=len(examples),
        systems=systems,
        runs=runs,
        counts=counts,
        wilson_interval=wilson_interval,
        pictures={name: base64.b64encode(png).decode() for name, png in plots.items()},
        mistakes=mistakes if args.mistakes else [],
    )
    write_lines(args.output_file, [page])
    print("Wrote", args.output_file)
    if args.plots_dir:
        for name, png in plots.items():
            with atomic(Path(args.plots_dir, name)) as partial:
                partial.write_bytes(png)
            print("Wrote", Path(args.plots_dir, name))


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    prog = program("cloze-report", "cloze_reader.report")
    if arguments[:1] == ["compare"]:
        compare(arguments[1:], f"{prog} compare")
    else:
        report(arguments, prog)


if __name__ == "__main__":
    main()
