"""Say whether two systems, or two methods with several seeds each, really differ on the same questions."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean, stdev

from cloze_reader.common.cli import Parser, real, seed
from cloze_reader.evaluation.significance import mcnemar_p, paired_bootstrap, welch_p
from cloze_reader.formats import FORMATS
from cloze_reader.report.analysis import System, default_names, number_documents, read_systems

LEVEL = 0.05
ENOUGH_SEEDS = 3


def _parser(prog: str) -> Parser:
    parser = Parser(prog=prog, description=__doc__)
    add = parser.add_argument_group("files").add_argument
    add("--dev_file", required=True, help="the questions, with their answers")
    add("--format", choices=list(FORMATS), help="their format (default: recognise it)")
    kinds = "each holds predictions as JSON Lines, one bare answer a line, or a table's result"
    systems = f"two systems, or with --against the seeds of the first method; {kinds}"
    add("--predictions_file", required=True, nargs="+", metavar="FILE", help=systems)
    add("--against", nargs="+", default=[], metavar="FILE", help="the seeds of the second method")
    add = parser.add_argument_group("bootstrap").add_argument
    add("--resamples", type=real(100, 1_000_001, int), default=10_000, help="(default: %(default)s)")
    add("--seed", type=seed, default=0, help="the seed of the resampling (default: %(default)s)")
    return parser


def compare(argv: Sequence[str], prog: str) -> None:
    parser = _parser(prog)
    args = parser.parse_args(argv)
    paths = args.predictions_file + args.against
    if not args.against and len(paths) != 2:
        parser.error(
            "give two files to --predictions_file, or one method's there and the other's to --against"
        )
    if args.against and len({Path(path).resolve() for path in paths}) < len(paths):
        parser.error("a file is given twice, and would count as two seeds; give each file once")
    examples, systems = read_systems(args.dev_file, args.format, paths, default_names(paths))
    cut = len(args.predictions_file) if args.against else 1
    first, second = systems[:cut], systems[cut:]
    test_p = _compare_seeds(first, second) if args.against else _compare_two(*systems)

    documents = number_documents(examples)
    if max(documents) == 0:
        print("Paired bootstrap: none, as all the questions are on one document")
        return
    marks = [[system.correct for system in method] for method in (first, second)]
    bootstrap = paired_bootstrap(marks[0], marks[1], documents, args.resamples, args.seed)
    name = "Bootstrap over seeds and documents" if args.against else "Paired bootstrap"
    interval = f"95 % interval {bootstrap.low:+.2f} to {bootstrap.high:+.2f} points"
    settings = f"{max(documents) + 1} documents, {args.resamples} resamples, seed {args.seed}"
    print(f"{name}: p = {bootstrap.p:.3g}, {interval} ({settings})")
    if not args.against:
        verdicts = ["Neither test finds", "Only one of the two tests finds", "Both tests find"]
        print(verdicts[(test_p < LEVEL) + (bootstrap.p < LEVEL)], "a difference at the 5 % level.")
    elif min(len(first), len(second)) < ENOUGH_SEEDS:
        print(f"There are too few seeds to tell: train each method with at least {ENOUGH_SEEDS}.")
    elif bootstrap.p >= LEVEL:
        print("No difference is found at the 5 % level. The interval shows how large one could still be.")
    elif test_p >= LEVEL:  # with few seeds, the bootstrap alone finds too many differences
        print("There are too few seeds to tell: the spread between seeds could explain the difference.")
    else:
        better = "second" if bootstrap.low + bootstrap.high > 0 else "first"
        print(f"The {better} method is better at the 5 % level.")


def _compare_two(first: System, second: System) -> float:
    """Print the accuracies and McNemar's test, and return its p-value."""
    pairs = list(zip(first.correct, second.correct, strict=True))
    only_first, only_second = pairs.count((True, False)), pairs.count((False, True))
    for ordinal, system in ("First", first), ("Second", second):
        print(f"{ordinal}, {system.name}: {system.accuracy}")
    print(f"Second minus first: {100 * (only_second - only_first) / len(pairs):+.2f} points")
    disagreements = f"only the first right: {only_first}; only the second: {only_second}"
    print(f"Exact McNemar test: p = {(p := mcnemar_p(only_first, only_second)):.3g} ({disagreements})")
    return p


def _compare_seeds(first: Sequence[System], second: Sequence[System]) -> float:
    """Print the accuracies and Welch's test, and return its p-value, or 1 if a method has only one seed."""
    one, other = ([100 * mean(system.correct) for system in method] for method in (first, second))
    for ordinal, method, accuracies in ("First", first, one), ("Second", second, other):
        spread = f" ± {stdev(accuracies):.2f}" if len(method) > 1 else ""
        seeds = ", ".join(f"{system.name} {x:.2f}" for system, x in zip(method, accuracies, strict=True))
        print(f"{ordinal}: {mean(accuracies):.2f}{spread} % ({seeds})")
    print(f"Second minus first: {mean(other) - mean(one):+.2f} points")
    if min(len(one), len(other)) == 1:
        return 1
    print(f"Welch's t-test on the seeds' accuracies: p = {(p := welch_p(one, other)):.3g}")
    return p
