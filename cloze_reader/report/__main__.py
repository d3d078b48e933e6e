"""Turn runs and their predictions into one page: learning curves, error analyses and the worst mistakes."""

import base64
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cloze_reader.common.cli import Parser, as_command, count, flag_adder, program
from cloze_reader.common.files import atomic, write_lines
from cloze_reader.common.outputs import PAGE, PICTURE, PLOT, check_writable
from cloze_reader.evaluation.significance import wilson_interval
from cloze_reader.formats import FORMATS
from cloze_reader.report import analysis
from cloze_reader.report.analysis import default_names, method_names, read_run, read_systems
from cloze_reader.report.compare import compare
from cloze_reader.report.pages import render

PLOTS = ["learning_curves", "accuracy_by_confidence", *(f"accuracy_{name}" for name in analysis.ANALYSES)]


def _parser(prog: str) -> Parser:
    epilog = f"To test whether two systems really differ, see: {prog} compare --help"
    parser = Parser(prog=prog, description=__doc__, epilog=epilog)
    several: dict = {"nargs": "+", "action": "extend", "default": []}
    flag = flag_adder(parser.add_argument_group("inputs (predictions, metrics or both)"))
    flag("dev_file", "the questions that the predictions answer")
    flag("format", "their format (default: recognise it)", list(FORMATS))
    flag("predictions_file", "one for each model", **several)
    flag("metrics_file", "each run's MODEL_FILE.metrics.jsonl, or its result file", **several)
    names = "the models, in order; curves with the same name are averaged as seeds (default: from the files)"
    flag("names", names, str, metavar="NAME", **several)
    flag = flag_adder(parser.add_argument_group("outputs"))
    flag("output_file", "the page", default="report.html")
    flag("plots_dir", "also save each plot as a file in this folder")
    flag("plot_format", "the format of those files", ["png", "pdf", "svg"], "png")
    flag("mistakes", "how many to show for each model", count, 10)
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
    if args.plot_format != "png" and not args.plots_dir:
        parser.error("--plot_format needs --plots_dir, the folder for the plots")
    inputs = [args.dev_file, *args.predictions_file, *args.metrics_file]
    files = {name: Path(args.plots_dir, f"{name}.{args.plot_format}") for name in PLOTS if args.plots_dir}
    for path in files.values():
        check_writable(path, PLOT if args.plot_format == "png" else PICTURE, [*inputs, args.output_file])
    check_writable(args.output_file, PAGE, inputs)

    run_names = args.names or method_names(args.metrics_file)
    runs = [read_run(path, name) for path, name in zip(args.metrics_file, run_names, strict=False)]
    paths = args.predictions_file
    names = args.names or default_names(paths)
    examples, systems = read_systems(args.dev_file, args.format, paths, names) if paths else ([], [])

    from cloze_reader.report import plots  # matplotlib is slow to load

    draw = {"learning_curves": partial(plots.learning_curves, runs)} if runs else {}
    counts = {}
    for name, (group, axis) in analysis.ANALYSES.items() if systems else ():
        buckets = group(examples)
        counts[name] = [system.count(buckets) for system in systems]
        draw[f"accuracy_{name}"] = partial(plots.accuracy_plot, [s.name for s in systems], counts[name], axis)
    with_probabilities = [system for system in systems if any(said.nbest for said in system.predictions)]
    if kept := [(system.name, analysis.kept_by_confidence(system)) for system in with_probabilities]:
        draw["accuracy_by_confidence"] = partial(plots.confidence_plot, kept)
    pictures = {name: plot() for name, plot in draw.items()}
    mistakes = [analysis.confident_mistakes(system)[: args.mistakes] for system in systems]
    page = render(
        "report.html",
        title=f"Results on {Path(args.dev_file).name}" if systems else "Training",
        asked=len(examples),
        systems=systems,
        runs=runs,
        counts=counts,
        wilson_interval=wilson_interval,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        thresholds=[(name, analysis.useful_thresholds(steps)) for name, steps in kept],
        mistakes=mistakes if args.mistakes else [],
    )
    write_lines(args.output_file, [page])
    print("Wrote", args.output_file)
    for name, plot in draw.items() if args.plots_dir else ():
        with atomic(files[name]) as unfinished:
            unfinished.write_bytes(pictures[name] if args.plot_format == "png" else plot(args.plot_format))
        print("Wrote", files[name])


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
