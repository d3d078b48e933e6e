"""Writing a table as Markdown, CSV and LaTeX, and drawing its plots."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from cloze_reader.errors import UserError
from cloze_reader.files import atomic, write_lines
from cloze_reader.outputs import PLOT, Kind, check_writable
from cloze_reader.report.analysis import ANALYSES
from scripts.tables.papers import SPLITS
from scripts.tables.summary import Line, Summary

_LEGEND = (
    "Accuracy in %, validation / test. Ours is the run that was best on validation, and the 95 % interval "
    "(Wilson's) is for its test accuracy. SD is the standard deviation over seeds."
)
_CSV_COLUMNS = (
    "set data row label status runs best_seed valid test test_low test_high valid_mean valid_sd test_mean "
    "test_sd paper_valid paper_test paper_statistic train_questions valid_questions test_questions "
    "seeds seconds commit hardware command notes"
)
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "-": "-{}", "±": r"$\pm$", "–": "--",
}  # fmt: skip


def check_outputs(stem: Path, sets: Sequence[str]) -> None:
    """--out_dir may hold a cnn.csv of the user's own."""
    starts = {".md": f"## .*\n\n{_LEGEND[:13]}", ".csv": "set,data,row,label,", ".tex": "% Needs .usepackage"}
    for suffix, start in starts.items():
        check_writable(stem.with_suffix(suffix), Kind("a table", start.encode()))
    for name, field in product(sets, ANALYSES):
        check_writable(stem.with_name(f"{name}_{field}.png"), PLOT)


def write_tables(stem: Path, summaries: Sequence[Summary]) -> None:
    for suffix, render in (".md", _markdown), (".csv", _csv), (".tex", _latex):
        write_lines(stem.with_suffix(suffix), render(summaries))


def write_plots(out_dir: Path, summary: Summary) -> Iterator[Path]:
    from cloze_reader.report.plots import accuracy_plot  # matplotlib is slow to load

    names = [line.label for line in summary.plotted]
    for field, (_, axis) in ANALYSES.items():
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


def accuracy_grid(summary: Summary) -> list[list[str]]:
    """The table itself, under its header."""
    grid = [["Model", "Runs", "Ours", "95 % interval", "Mean ± SD", "Paper's", "Paper and statistic"]]
    for line in summary.lines:
        ours = ["", "not run", "", ""]
        if line.runs:
            best = f"{line.best.accuracy('valid'):.1f} / {line.best.accuracy('test'):.1f}"
            ours = [str(len(line.runs)), best, "{:.1f}–{:.1f}".format(*line.interval), ""]
        if len(line.runs) > 1:
            ours[-1] = "{:.1f} ± {:.1f} / {:.1f} ± {:.1f}".format(*line.spread("valid"), *line.spread("test"))
        valid, test, statistic = line.paper
        grid.append([line.label, *ours, f"{valid} / {test}" if valid else "", statistic])
    return grid


def _runs_grid(summary: Summary) -> list[list[str]]:
    return [["Run", "Seed", "Valid", "Test", "Time", "Commit", "Hardware", "Members or weights"]] + [
        [run.name, "" if run.seed is None else str(run.seed)]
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
        yield from [f"## {text(summary.title)}", "", _LEGEND, "", *table(accuracy_grid(summary))]
        yield from [*(f"- {text(note)}" for note in summary.notes), ""]
        if summary.differences:
            yield from ["### Differences", "", *table(summary.differences)]
        if summary.runs:
            total = duration(sum(run.seconds for run in summary.runs))
            yield from ["### Runs", "", f"They took {total} in all.", "", *table(_runs_grid(summary))]
            for run in summary.runs:
                commands = "\n".join([f"# {run.name}", *run.commands])
                yield from (f"    {line}" for line in commands.splitlines())
            yield ""


def _latex(summaries: Sequence[Summary]) -> Iterator[str]:
    def text(words: str) -> str:
        escaped = "".join(_LATEX.get(char, char) for char in " ".join(words.split()))
        return re.sub(r"-\{\}(?!-)", "-", escaped)  # only a hyphen before another needs guarding

    def tabular(grid: list[list[str]], columns: str) -> Iterator[str]:
        header, *body = (" & ".join(map(text, cells)) + r" \\" for cells in grid)
        yield from [rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{{columns}}}", r"\toprule", header]
        yield from [r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"]

    yield r"% Needs \usepackage{booktabs,graphicx}. The result files hold each run's command and hardware."
    for summary in summaries:
        caption = " ".join([f"{summary.title}.", _LEGEND, *summary.notes])
        yield from [r"\begin{table*}", *tabular(accuracy_grid(summary), "lrccccl")]
        if summary.differences:
            yield from [r"\par\medskip", *tabular(summary.differences, "llrrrrl")]
        yield from [rf"\caption{{{text(caption)}}}", r"\end{table*}"]


def _csv(summaries: Sequence[Summary]) -> list[str]:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, _CSV_COLUMNS.split(), lineterminator="\n")
    writer.writeheader()
    for summary in summaries:
        notes = " ".join(summary.notes)
        for line in summary.lines:
            record = _record(line) | {"set": summary.set, "data": summary.title, "notes": notes}
            # A spreadsheet would run a cell that starts like a formula.
            writer.writerow({key: re.sub(r"^(?=[-+=@])", "'", value) for key, value in record.items()})
    return [buffer.getvalue().removesuffix("\n")]


def _record(line: Line) -> dict[str, str]:
    record = {"row": line.row, "label": line.label, "status": "done" if line.runs else "not run"}
    record |= dict(zip(["paper_valid", "paper_test", "paper_statistic"], line.paper, strict=True))
    if not line.runs:
        return record
    best = line.best
    figures = {split: best.accuracy(split) for split in ("valid", "test")}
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
        "command": " && ".join(best.commands),
    }
