"""From a set's result files to its table: a line for each row, the tests of significance and the notes."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, digest
from cloze_reader.evaluation.results import SPLITS, Result
from cloze_reader.evaluation.significance import mcnemar_p, wilson_interval
from cloze_reader.report.analysis import System, is_made_on
from scripts.tables.papers import REBUILT_NEWS, REBUILT_TRAINING, SETS, paper_figure
from scripts.tables.rows import Row

_PLOTTED = ("frequency", "as", "aoa", "aoa_reranked")
_RIVALS = (("aoa", "as"), ("aoa_ensemble_gpt2", "gpt2"))  # the second shows what a reader adds to GPT-2


@dataclass(frozen=True)
class Line:
    """One line of a table: a row's runs without our aids, or its runs with them."""

    row: str
    label: str
    runs: list[Result]  # by seed; none if the row has not been run
    paper: tuple[str, str, str]

    @property
    def aided(self) -> bool:
        return any(result.aided for result in self.runs)

    @property
    def title(self) -> str:
        return self.label + ", with our aids" * self.aided

    @property
    def best(self) -> Result:
        """The run that is best on validation. Ties go to the lowest seed, so the test set plays no part."""
        return max(self.runs, key=lambda result: result.right["valid"])

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.best.right["test"], self.best.questions["test"])

    def spread(self, split: str) -> tuple[float, float]:
        """The mean over seeds, and the sample's standard deviation."""
        accuracies = [result.accuracy(split) for result in self.runs]
        return statistics.mean(accuracies), statistics.stdev(accuracies)


@dataclass(frozen=True)
class Added:
    """A user's own system, on the test questions."""

    label: str
    system: System
    test_file: AnyPath

    @property
    def figures(self) -> tuple[float, float, float]:
        """The accuracy, and the two ends of its 95 % interval."""
        right, asked = sum(self.system.correct), len(self.system.correct)
        return 100 * right / asked, *wilson_interval(right, asked)

    def p_against(self, result: Result) -> float:
        return mcnemar_p(*_won_and_lost(np.array(self.system.correct), result.correct))


@dataclass(frozen=True)
class Summary:
    set: str
    title: str
    lines: list[Line]
    differences: list[list[str]]  # the tests of significance: a header and its rows, or empty
    notes: list[str]
    origin: str = ""  # a sentence on whether the questions are official
    added: Sequence[Added] = ()

    @property
    def best(self) -> Line:
        """The line that is best on validation."""
        return max((line for line in self.lines if line.runs), key=lambda line: line.best.right["valid"])

    @property
    def further(self) -> list[str]:
        """The test sets besides the main one."""
        return list(dict.fromkeys(split for run in self.runs for split in run.right if split not in SPLITS))

    @property
    def runs(self) -> list[Result]:
        return [result for line in self.lines for result in line.runs]

    @property
    def plotted(self) -> list[Line]:
        """The lines to plot by length and by rank. Where a row was run both ways, the one with aids."""
        lines = [line for line in self.lines if line.runs and line.row in _PLOTTED]
        aided = {line.row for line in lines if line.aided}
        lines = [line for line in lines if line.aided or line.row not in aided]
        return lines if any(line.best.kind != "baseline" for line in lines) else []


def summarise(
    name: str, rows: Sequence[Row], results: Sequence[Result], other_rows: bool, added: Sequence[Added] = ()
) -> Summary:
    """With `other_rows`, results of rows that are not in `rows` are shown too, at the end."""
    done = {result.row for result in results}
    labels = {row.name: row.label for row in rows if row.name in done or not row.optional}
    labels |= {result.row: result.label for result in results if other_rows and result.row not in labels}
    results = [result for result in results if result.row in labels]
    if not results and added:
        raise UserError(f"no row of {name} has a result to test yours against; run some, or change --rows")
    if not results:
        lines = [Line(row, label, [], paper_figure(name, row)) for row, label in labels.items()]
        return Summary(name, name, lines, [], ["Incomplete: no row of this set has been run."])

    # A table is on one set of questions, and a line averages only runs that differ in nothing but the seed.
    newest = max(results, key=lambda result: result.finished)
    lines = []
    for row, label in labels.items():
        own = [r for r in results if r.row == row and r.fingerprint.data == newest.fingerprint.data]
        kinds = [_newest_seeds([r for r in own if r.aided == aided]) for aided in (False, True)]
        found = [runs for runs in kinds if runs] or [[]]
        lines += [Line(row, label, runs, paper_figure(name, row)) for runs in found]
    for other in added:
        if not is_made_on(newest, other.system.examples):
            cause = f"holds other questions than the test set of the results for {name}"
            raise UserError(f"{cause}; give that file, in its own order", other.test_file)

    names_the_set = SETS[name].title != "CBT" and newest.title.startswith(SETS[name].title)
    title = newest.title if names_the_set else f"{newest.title}: {name}"
    if newest.smoke_test:
        title += ", smoke test"
    shown = [result for line in lines for result in line.runs]
    notes = _notes(newest, shown, results)
    if missing := [line.row for line in lines if not line.runs]:
        notes.insert(0, f"Incomplete: {len(missing)} of the {len(labels)} rows have not been run.")
    summary = Summary(name, title, lines, [], notes, _origin(newest), added)
    return replace(summary, differences=_differences(summary))


def _newest_seeds(runs: list[Result]) -> list[Result]:
    settings = max(runs, key=lambda result: result.finished).fingerprint.settings if runs else None
    return sorted((r for r in runs if r.fingerprint.settings == settings), key=lambda r: r.seed or 0)


def _won_and_lost(ours: np.ndarray, theirs: np.ndarray) -> tuple[int, int]:
    return int((ours & ~theirs).sum()), int((theirs & ~ours).sum())


def _differences(summary: Summary) -> list[list[str]]:
    """Test each pair in _RIVALS, each re-ranked row against its reader, and added rows against our best."""
    name = partial(shown_name, among=summary.runs)
    best = {(line.row, line.aided): line.best for line in summary.lines if line.runs}
    pairs = []
    for (row, rival), aided in product(_RIVALS, (False, True)):
        # A system that we do not train has no aids, so it is the rival of both columns.
        untrained = next((r for r in best.values() if r.row == rival and not r.flags), None)
        if (result := best.get((row, aided))) and (theirs := best.get((rival, aided), untrained)):
            pairs.append((name(result), name(theirs), result.correct, theirs.correct))
    for result in best.values():
        if result.marks_before:
            reader = next(iter(result.inputs))
            shown = (name(run) for run in summary.runs if (run.name, run.aided) == (reader, result.aided))
            before = result.unpack(result.marks_before)
            pairs.append((name(result), next(shown, reader), result.correct, before))
    for other in summary.added:
        top = summary.best.best
        pairs.append((other.system.name, name(top), np.array(other.system.correct), top.correct))

    grid = [["Run", "Against", "Test points", "Won", "Lost", "Exact McNemar p", "Significant at 5 %"]]
    for run, against, ours, others in pairs:
        won, lost = _won_and_lost(ours, others)
        gain, p = f"{100 * (won - lost) / len(ours):+.1f}", mcnemar_p(won, lost)
        grid.append([run, against, gain, str(won), str(lost), f"{p:.2g}", "yes" if p < 0.05 else "no"])
    return grid if pairs else []


def shown_name(result: Result, among: Iterable[Result]) -> str:
    """The run's name, followed by "with aids" if the same run was also made without them."""
    has_twin = any(other.name == result.name and not other.aided for other in among)
    return result.name + " with aids" * (bool(result.aided) and has_twin)


def _origin(result: Result) -> str:
    """A sentence on how the questions differ from the papers', or nothing if they do not."""
    paper = SETS[result.set]
    same_counts = paper.has_counts(result.questions, result.title)
    if result.smoke_test:
        return "Smoke test: these tiny runs show only that every command works. Do not quote them."
    if result.title == paper.title + REBUILT_TRAINING and same_counts:
        return "The questions are the official ones, but for our training questions, which are rebuilt."
    if result.title == paper.title + REBUILT_NEWS:
        return (
            f"We trained and validated on rebuilt questions, and tested on {result.questions['test']:,} "
            "official ones; the papers' figures are on the whole official sets."
        )
    if result.title != paper.title or not same_counts:
        return f"These are not the papers' questions: their figures are on the official {paper.title} ones."
    return ""


def _notes(newest: Result, shown: Sequence[Result], results: Sequence[Result]) -> list[str]:
    counts = tuple(newest.questions[split] for split in SPLITS)
    ours, theirs = (" / ".join(map("{:,}".format, sizes)) for sizes in (counts, SETS[newest.set].counts))
    notes = [f"Questions for training / validation / test: {ours} (the papers: {theirs})."]
    if further := [f"{split} ({n:,})" for split, n in newest.questions.items() if split not in SPLITS]:
        notes.append(f"Further test sets, of rebuilt questions: {', '.join(further)}.")
    all_flags = list(dict.fromkeys(result.flags for result in shown if result.flags))
    for flags in all_flags:
        runs = ", ".join(shown_name(result, results) for result in shown if result.flags == flags)
        notes.append(f"Flags of {runs if len(all_flags) > 1 else 'the readers'}: {flags}")

    def note(text: str, runs: list[Result]) -> None:
        if names := [shown_name(run, results) for run in runs]:
            notes.append(f"{text}: {'all runs' if len(runs) == len(results) else ', '.join(names)}.")

    def has_other_commit(run: Result) -> bool:
        return any((o.row, o.aided) == (run.row, run.aided) and o.commit != run.commit for o in shown)

    def has_old_inputs(run: Result) -> bool:
        return any(digests.get((name, run.aided), used) != used for name, used in run.inputs.items())

    digests = {(run.name, run.aided): digest(run.marks) for run in shown}
    optimistic = "Re-ranked validation figures are optimistic, as the weights were tuned on those questions"
    note(optimistic, [run for run in shown if run.kind == "reranker"])
    note("Made by another commit than other seeds of their row", list(filter(has_other_commit, shown)))
    note("Built on another training of their readers than the one shown", list(filter(has_old_inputs, shown)))
    note("Left out, as newer runs have other data or settings", [run for run in results if run not in shown])
    return notes
