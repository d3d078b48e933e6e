"""Which of a table's runs are still to do, and in what order."""

from collections.abc import Iterable, Iterator, Sequence

import config
from cloze_reader.common.errors import warn
from cloze_reader.evaluation.results import read_result
from scripts.tables.provenance import commit
from scripts.tables.runs import TableRun, time_of_redo


def with_inputs(runs: Iterable[TableRun]) -> list[TableRun]:
    """These runs, each after all that it builds on. A run may be listed more than once."""
    return [other for run in runs for other in [*with_inputs(run.inputs), run]]


def check_flags(runs: Iterable[TableRun]) -> None:
    """Check every command for main.py with its own parser, before anything runs."""
    for run in with_inputs(runs):
        if run.row.kind in ("reader", "ensemble"):
            config.parse_flags(run.main_arguments())


def why_to_run(run: TableRun) -> str:
    """Empty if the run's result file is up to date."""
    if not run.result_file.exists():
        return "no result yet"
    old = read_result(run.result_file)
    for part in "data", "settings":
        if getattr(old.fingerprint, part) != getattr(run.fingerprint, part):
            return f"the {part} changed since its result was made"
    redo_unfinished = time_of_redo(run.folder) > old.finished.replace(":", "")
    return "--redo asked for it" if run.redo or redo_unfinished else ""


def warn_of_other_code(runs: Iterable[TableRun]) -> None:
    """Name the rows whose result, or whose checkpoint to resume from, may not be this code's."""
    now, rows, commits = commit(), set(), set()
    for run in with_inputs(runs):
        for old in run.earlier_commits if why_to_run(run) else read_result(run.result_file).commit.split():
            if old != now or now.endswith(("+edits", "unknown")):  # these do not identify the code
                rows.add(run.row.name)
                commits.add(old)
    if rows:
        cause = f"keeping results or checkpoints from commit {', '.join(sorted(commits))} (this is {now})"
        remedy = f"If the code of a row has changed since, run it again: --redo {' '.join(sorted(rows))}"
        warn(f"{cause}. {remedy}")


def still_to_do(wanted: Iterable[TableRun]) -> dict[str, tuple[TableRun, str]]:
    """Each run that lacks an up-to-date result, and the runs that it needs, each with the reason."""
    to_do: dict[str, tuple[TableRun, str]] = {}

    def visit(run: TableRun, needed_by: TableRun | None = None) -> None:
        reason = why_to_run(run)
        if not reason and needed_by and not run.finished:
            reason = f"{needed_by} needs its files, which are not on this machine"
        if reason and str(run) not in to_do:
            for other in () if run.finished else run.inputs:
                visit(other, run)
            to_do[str(run)] = run, reason

    for run in wanted:
        visit(run)
    return to_do


def waves(runs: Sequence[TableRun]) -> Iterator[list[TableRun]]:
    """Groups of runs that can go side by side, each after the one before it."""
    waiting = list(runs)
    has_models: set[str] = set()  # the sets whose language models have been made
    while waiting:
        names = set(map(str, waiting))
        ready = [run for run in waiting if names.isdisjoint(map(str, run.inputs))]
        # A set's first re-ranker goes alone, with all features if possible, so the rest reuse its models.
        rerankers = [run for run in ready if run.row.kind == "reranker" and run.data.name not in has_models]
        rerankers.sort(key=lambda run: "--features" in run.row.flags)
        first = {run.data.name: run for run in reversed(rerankers)}
        has_models.update(first)
        yield (wave := [run for run in ready if run not in rerankers or run in first.values()])
        waiting = [run for run in waiting if run not in wave]
