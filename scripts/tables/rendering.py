"""Writing a table as Markdown, CSV and LaTeX, and drawing its plots."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import atomic, write_lines
from cloze_reader.common.outputs import PLOT, Kind, check_writable
from cloze_reader.evaluation.results import SPLITS
from cloze_reader.report.analysis import ANALYSES, LearningCurve
from scripts.tables.summary import Added, Line, Summary, shown_name

_DETAILS = (
    "Ours is the run that was best on validation, and the 95 % interval (Wilson's) is for its test accuracy. "
    "SD is the standard deviation over seeds."
)
_CSV_COLUMNS = (
    "set data row label status runs best_seed valid test test_low test_high valid_mean valid_sd test_mean "
    "test_sd paper_valid paper_test paper_statistic train_questions valid_questions test_questions "
    "seeds seconds commit hardware command notes aids against mcnemar_p"
)
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "-": "-{}", "±": r"$\pm$", "–": "--",
}  # fmt: skip


def check_outputs(stem: Path, sets: Sequence[str]) -> None:
    """Refuse to overwrite a file that we did not write, such as a cnn.csv of the user's own."""
    starts = {".md": "## .*\n\nAccuracy in %", ".csv": "set,data,row,label,", ".tex": "% Needs .usepackage"}
    for suffix, start in starts.items():
        check_writable(stem.with_suffix(suffix), Kind("a table", start.encode()))
    for name, field in product(sets, [*ANALYSES, "curves"]):
        check_writable(stem.with_name(f"{name}_{field}.png"), PLOT)


def write_tables(stem: Path, summaries: Sequence[Summary]) -> None:
    for suffix, render in (".md", _markdown), (".csv", _csv), (".tex", _latex):
        write_lines(stem.with_suffix(suffix), render(summaries))


def write_plots(out_dir: Path, summary: Summary) -> Iterator[Path]:
    from cloze_reader.report.plots import accuracy_plot, learning_curves  # matplotlib is slow to load

    runs = [(line.title, run) for line in summary.lines for run in line.runs if len(run.curve) > 1]
    if curves := [LearningCurve.of(run, name) for name, run in runs]:
        with atomic(path := out_dir / f"{summary.set}_curves.png") as partial:
            partial.write_bytes(learning_curves(curves))
        yield path
    names = [line.title for line in summary.plotted]
    for field, (_, axis) in ANALYSES.items() if names else ():
        counts = [getattr(line.best, field) for line in summary.plotted]
        if len({tuple((label, asked) for label, (_, asked) in own.items()) for own in counts}) > 1:
            raise UserError(f"{', '.join(names)} count in different buckets; delete the older results")
        with atomic(path := out_dir / f"{summary.set}_{field}.png") as partial:
            partial.write_bytes(accuracy_plot(names, counts, f"{axis}; {summary.title}"))
        yield path


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def legend(summary: Summary) -> str:
    """The caption of the overview: what its figures are, and which questions they are on."""
    clauses = ["Accuracy in %, validation / test"]
    if summary.runs:
        low, high = summary.best.interval
        clauses.append(f"our test figures have a 95 % interval of about ±{(high - low) / 2:.0f}")
    if summary.added:
        best = summary.best.title
        clauses.append(f"p is the exact McNemar test's, against our best row on validation ({best})")
    return f"{'; '.join(clauses)}. {summary.origin}".strip()


def overview_grid(summary: Summary, means: bool = False) -> list[list[str]]:
    """The rows that were run, each as its best seed or its mean. An empty column is left out."""
    rows: dict[str, list[str]] = {}
    for line in summary.lines:
        if line.runs:
            cells = rows.setdefault(line.row, [line.label, _papers(line), "", "", ""])
            cells[2 + line.aided] = _mean(line) if means and len(line.runs) > 1 else _ours(line)
    grid = [["Model", "The paper's figure", "Its recipe here", "With our aids", "Test (95 % interval)"]]
    grid += rows.values()
    for other in summary.added:
        figures = "{:.1f} ({:.1f}–{:.1f})".format(*other.figures)
        grid.append([other.label, "", "", "", f"{figures}, {_p(other.p_against(summary.best.best))}"])
    filled = [column for column in zip(*grid, strict=True) if any(column[1:])]
    return list(map(list, zip(*filled, strict=True)))


def _papers(line: Line) -> str:
    valid, test, _ = line.paper
    return f"{valid} / {test}" if valid else ""


def _ours(line: Line) -> str:
    return f"{line.best.accuracy('valid'):.1f} / {line.best.accuracy('test'):.1f}"


def _mean(line: Line) -> str:
    """Empty unless there are several seeds."""
    splits = ("valid", "test") if len(line.runs) > 1 else ()
    return " / ".join("{:.1f} ± {:.1f}".format(*line.spread(split)) for split in splits)


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _details_grid(summary: Summary) -> list[list[str]]:
    further = summary.further
    grid = [["Model", "Runs", "Ours", "95 % interval", *further, "Mean ± SD", "Paper's"]]
    grid[0].append("Paper and statistic")
    for line in summary.lines:
        ours = ["", "not run", "", *[""] * len(further), ""]
        if line.runs:
            others = [f"{line.best.accuracy(split):.1f}" for split in further]
            interval = "{:.1f}–{:.1f}".format(*line.interval)
            ours = [str(len(line.runs)), _ours(line), interval, *others, _mean(line)]
        grid.append([line.title, *ours, _papers(line), line.paper[2]])
    return grid


def _runs_grid(summary: Summary) -> list[list[str]]:
    return [["Run", "Seed", "Valid", "Test", "Time", "Commit", "Hardware", "Members or weights"]] + [
        [shown_name(run, summary.runs), "" if run.seed is None else str(run.seed)]
        + [f"{run.accuracy(split):.2f}" for split in ("valid", "test")]
        + [duration(run.seconds), run.commit, run.hardware]
        + [", ".join(f"{name} {weight:.2f}" for name, weight in run.chosen.items())]
        for run in summary.runs
    ]


def _markdown(summaries: Sequence[Summary]) -> Iterator[str]:
    def text(words: str) -> str:
        # An underscore inside a word is plain text already.
        return re.sub(r"[\\`*<>\[\]|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(words.split()))

    def table(grid: list[list[str]]) -> Iterator[str]:
        for cells in [grid[0], ["---"] * len(grid[0]), *grid[1:]]:
            yield f"| {' | '.join(map(text, cells))} |"
        yield ""

    for summary in summaries:
        yield from [f"## {text(summary.title)}", "", text(legend(summary)), ""]
        yield from table(overview_grid(summary)) if summary.runs else ()
        yield from ["### Details", "", _DETAILS, "", *table(_details_grid(summary))]
        yield from [*(f"- {text(note)}" for note in summary.notes), ""]
        if summary.differences:
            yield from ["### Differences", "", *table(summary.differences)]
        if summary.runs:
            total = duration(sum(run.seconds for run in summary.runs))
            yield from ["### Runs", "", f"They took {total} in all.", "", *table(_runs_grid(summary))]
            for run in summary.runs:
                commands = "\n".join([f"# {shown_name(run, summary.runs)}", *run.commands])
                yield from (f"    {line}" for line in commands.splitlines())
            yield ""


def _latex(summaries: Sequence[Summary]) -> Iterator[str]:
    def text(words: str) -> str:
        escaped = "".join(_LATEX.get(char, char) for char in " ".join(words.split()))
        return re.sub(r"-\{\}(?!-)", "-", escaped)  # only a double hyphen would become a dash

    yield r"% Needs \usepackage{booktabs,graphicx}. The Markdown table has the notes, and each run's command."
    for summary in summaries:
        if not summary.runs:
            continue
        grid = overview_grid(summary, means=True)
        header, *body = (" & ".join(map(text, cells)) + r" \\" for cells in grid)
        if summary.added:
            body.insert(-len(summary.added), r"\midrule")
        # Shrink the table if it is wider than the page, but never enlarge it.
        box = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        columns = "l" + "c" * (len(grid[0]) - 1)
        yield from [r"\begin{table*}", r"\centering", box, rf"\begin{{tabular}}{{{columns}}}"]
        yield from [r"\toprule", header, r"\midrule", *body]
        seeds = " or ".join(map(str, sorted({len(line.runs) for line in summary.lines} - {0, 1})))
        means = f" A cell with ± is the mean and standard deviation over {seeds} seeds." if seeds else ""
        caption = text(f"{summary.title}: a{legend(summary)[1:]}{means}")
        yield from [r"\bottomrule", r"\end{tabular}}", rf"\caption{{{caption}}}", r"\end{table*}"]


def _csv(summaries: Sequence[Summary]) -> list[str]:
    buffer = io.StringIO()
    further = dict.fromkeys(split for summary in summaries for split in summary.further)
    writer = csv.DictWriter(buffer, [*_CSV_COLUMNS.split(), *further], lineterminator="\n")
    writer.writeheader()
    for summary in summaries:
        notes = " ".join([summary.origin, *summary.notes]).strip()
        for record in [*map(_record, summary.lines), *(_added(other, summary) for other in summary.added)]:
            record |= {"set": summary.set, "data": summary.title, "notes": notes}
            # A spreadsheet would run a cell that starts like a formula.
            writer.writerow({key: re.sub(r"^(?=[-+=@])", "'", value) for key, value in record.items()})
    return [buffer.getvalue().removesuffix("\n")]


def _record(line: Line) -> dict[str, str]:
    record = {"row": line.row, "label": line.label, "status": "done" if line.runs else "not run"}
    record |= dict(zip(["paper_valid", "paper_test", "paper_statistic"], line.paper, strict=True))
    if not line.runs:
        return record
    best = line.best
    figures = {split: best.accuracy(split) for split in best.right}
    figures["test_low"], figures["test_high"] = line.interval
    for split in ("valid", "test") if len(line.runs) > 1 else ():
        figures[f"{split}_mean"], figures[f"{split}_sd"] = line.spread(split)
    record |= {name: f"{figure:.2f}" for name, figure in figures.items()}
    record |= {f"{split}_questions": str(best.questions[split]) for split in SPLITS}
    return record | {
        "runs": str(len(line.runs)),
        "best_seed": "" if best.seed is None else str(best.seed),
        "seeds": " ".join(str(run.seed) for run in line.runs if run.seed is not None),
        "seconds": f"{sum(run.seconds for run in line.runs):.1f}",
        "commit": " ".join(dict.fromkeys(run.commit for run in line.runs)),
        "hardware": "; ".join(dict.fromkeys(run.hardware for run in line.runs)),
        "aids": str(line.aided),
        "command": " && ".join(best.commands),
    }


def _added(other: Added, summary: Summary) -> dict[str, str]:
    figures = dict(zip(["test", "test_low", "test_high"], other.figures, strict=True))
    return {name: f"{figure:.2f}" for name, figure in figures.items()} | {
        "row": other.system.name,
        "label": other.label,
        "status": "added",
        "test_questions": str(len(other.system.correct)),
        "against": shown_name(summary.best.best, summary.runs),
        "mcnemar_p": f"{other.p_against(summary.best.best):.3g}",
    }
