"""From a set's result files to its table: a line for each row, the tests of significance and the notes."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cloze_reader.evaluation.significance import mcnemar_p, wilson_interval
from cloze_reader.files import digest
from scripts.tables.papers import REBUILT_TRAINING, SETS, SPLITS, paper_figure
from scripts.tables.provenance import source_hash
from scripts.tables.results import Result
from scripts.tables.rows import KINDS, Row

_PLOTTED = ("frequency", "as", "aoa", "aoa_reranked")
_RIVALS = (("aoa", "as"), ("aoa_ensemble_gpt2", "gpt2"))  # the second shows what a reader adds to GPT-2


@dataclass(frozen=True)
class Line:
    row: str
    label: str
    runs: list[Result]  # by seed; none if the row has not been run
    paper: tuple[str, str, str]

    @property
    def best(self) -> Result:
        """Best on validation; a tie goes to the lowest seed, so the test set plays no part."""
        return max(self.runs, key=lambda result: result.right["valid"])

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.best.right["test"], self.best.questions["test"])

    def spread(self, split: str) -> tuple[float, float]:
        """The mean over seeds, and the sample's standard deviation."""
        accuracies = [result.accuracy(split) for result in self.runs]
        return statistics.mean(accuracies), statistics.stdev(accuracies)


@dataclass(frozen=True)
class Summary:
    set: str
    title: str
    lines: list[Line]
    differences: list[list[str]]  # a grid under its header, or nothing
    notes: list[str]

    @property
    def runs(self) -> list[Result]:
        return [result for line in self.lines for result in line.runs]

    @property
    def plotted(self) -> list[Line]:
        """The two readers of Cui et al.'s analyses, between a baseline and the re-ranked reader."""
        lines = [line for line in self.lines if line.runs and line.row in _PLOTTED]
        return lines if any(line.best.kind != "baseline" for line in lines) else []


def summarise(name: str, rows: Sequence[Row], results: Sequence[Result], other_rows: bool) -> Summary:
    """With `other_rows`, results of rows that `rows` lacks are shown too, after them."""
    done = {result.row for result in results}
    labels = {row.name: row.label for row in rows if row.name in done or not row.optional}
    labels |= {result.row: result.label for result in results if other_rows and result.row not in labels}
    results = [result for result in results if result.row in labels]
    if not results:
        lines = [Line(row, label, [], paper_figure(name, row)) for row, label in labels.items()]
        return Summary(name, name, lines, [], ["Incomplete: no row of this set has been run."])

    # A table is on one set of questions, and a line averages only runs that differ in nothing but the seed.
    newest = max(results, key=lambda result: result.finished)
    lines = []
    for row, label in labels.items():
        runs = [r for r in results if r.row == row and r.fingerprint.data == newest.fingerprint.data]
        settings = max(runs, key=lambda result: result.finished).fingerprint.settings if runs else None
        runs = sorted((r for r in runs if r.fingerprint.settings == settings), key=lambda r: r.seed or 0)
        lines.append(Line(row, label, runs, paper_figure(name, row)))

    title = newest.title if newest.title == SETS[name].title != "CBT" else f"{newest.title}: {name}"
    if newest.smoke_test:
        title += ", smoke test"
    shown = [result for line in lines for result in line.runs]
    notes = _notes(newest, shown, results)
    if missing := [line.row for line in lines if not line.runs]:
        notes.insert(0, f"Incomplete: {len(missing)} of the {len(lines)} rows have not been run.")
    return Summary(name, title, lines, _differences(lines), notes)


def _differences(lines: Sequence[Line]) -> list[list[str]]:
    """The rivals, and each re-ranked row against its own reader, on the test set."""
    best = {line.row: line.best for line in lines if line.runs}
    pairs = [(best[a], best[b].name, best[b].marks) for a, b in _RIVALS if {a, b} <= best.keys()]
    pairs += [(r, next(iter(r.inputs)), r.marks_before) for r in best.values() if r.marks_before]
    grid = [["Run", "Against", "Test points", "Won", "Lost", "Exact McNemar p", "Significant at 5 %"]]
    for result, against, bits in pairs:
        ours, theirs = result.unpack(result.marks), result.unpack(bits)
        won, lost = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
        gain, p = f"{100 * (won - lost) / len(ours):+.1f}", mcnemar_p(won, lost)
        grid.append(
            [result.name, against, gain, str(won), str(lost), f"{p:.2g}", "yes" if p < 0.05 else "no"]
        )
    return grid if pairs else []


def _notes(newest: Result, shown: Sequence[Result], results: Sequence[Result]) -> list[str]:
    def names(chosen: Callable[[Result], object], among: Iterable[Result] = shown) -> str:
        found = [result.name for result in among if chosen(result)]
        return "all runs" if found == [result.name for result in results] else ", ".join(found)

    notes = []
    if newest.smoke_test:
        notes.append("Smoke test: these tiny runs show only that every command works. Do not quote them.")
    paper = SETS[newest.set]
    counts = tuple(newest.questions[split] for split in SPLITS)
    ours, theirs = (" / ".join(f"{count:,}" for count in sizes) for sizes in (counts, paper.counts))
    notes.append(f"Questions for training / validation / test: {ours} (the papers: {theirs}).")
    same_counts = paper.has_counts(newest.questions, newest.title)
    if newest.title == paper.title + REBUILT_TRAINING and same_counts:
        notes.append(
            "The validation and test questions are the official ones. Our training questions are rebuilt; "
            "the papers' figures are theirs, from training on the official ones."
        )
    elif newest.title != paper.title or not same_counts:
        notes.append(
            f"These are not the papers' questions. The papers' figures are theirs, on the official "
            f"{paper.title} questions, and cannot be compared directly with ours."
        )
    all_flags = list(dict.fromkeys(result.flags for result in shown if result.flags))
    for flags in all_flags:
        runs = ", ".join(result.name for result in shown if result.flags == flags)
        notes.append(f"Flags of {runs if len(all_flags) > 1 else 'the readers'}: {flags}")

    sources = {kind: source_hash(kind) for kind in KINDS}
    digests = {result.name: digest(result.marks) for result in shown}
    for text, runs in {
        "Re-ranked validation figures are optimistic, as the weights were tuned on those questions": names(
            lambda result: result.kind == "reranker"
        ),
        "Made by another version of the source than this checkout's": names(
            lambda result: result.fingerprint.source != sources.get(result.kind)
        ),
        "Built on another training of their readers than the one shown": names(
            lambda result: any(digests.get(name, used) != used for name, used in result.inputs.items())
        ),
        "Left out, as newer runs have other data or settings": names(lambda r: r not in shown, results),
    }.items():
        if runs:
            notes.append(f"{text}: {runs}.")
    return notes
