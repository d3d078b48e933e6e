"""Carrying out runs and recording their results: side by side on this machine, or as Slurm job arrays."""

import fcntl
import io
import json
import logging
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import redirect_stderr, suppress
from datetime import UTC, datetime
from itertools import count
from typing import IO, Any

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import atomic, digest, read_text, write_lines
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.evaluation.results import Result, pack, read_result, write_result
from cloze_reader.report.analysis import length_buckets, rank_buckets, read_run, read_systems
from rerank.store import read_manifest
from scripts.tables.provenance import commit, hardware
from scripts.tables.runs import MACHINE_FLAGS, Command, TableRun, python, to_words

_MOST_TIMEOUTS = 30
_SECONDS_TO_SAVE = 120
_SECONDS_TO_APPEAR = 120  # NFS can hide a new file for 60 s
_SLURM_SIGNALS = signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2


class RunFailed(Exception):
    def __init__(self, message: str, status: int = 1):
        super().__init__(message)
        self.status = status


def perform(run: TableRun, stop: threading.Event) -> None:
    """Finish the run, unless `stop` is set first: then it is told to save, and can be resumed."""
    with run.log.open("a", encoding="utf-8") as log:
        if not _lock(run, log, stop) or run.finished:
            return
        if run.record.exists():  # it finished once, but some of its files have been deleted since
            for path in [run.record, run.folder / "seconds", *run.folder.glob(f"{run.model.name}*")]:
                path.unlink(missing_ok=True)
        commits = run.earlier_commits
        if shorter := run.shorter:
            print(f"Continuing the run in {shorter}", file=log, flush=True)
            for name in "seconds", run.state.name:
                with atomic(run.folder / name) as partial:
                    shutil.copyfile(shorter / name, partial)
        for command in run.commands():
            commits = list(dict.fromkeys([*commits, commit()]))
            write_lines(run.folder / "commits", commits)
            if command[:3] == ["-m", "rerank", "train"]:
                command += _reuse(run)
            status = _call(run, command, log, stop)
            if status and not stop.is_set():
                last = run.log.read_text("utf-8", "replace").splitlines()[-1].removeprefix("error: ")
                raise RunFailed(f"{run} failed with status {status} ({last[:300]}); see {run.log}", status)
            if stop.is_set():
                return
        write_result(run.record, _result(run, commits))


def _lock(run: TableRun, log: IO[str], stop: threading.Event) -> bool:
    """Lock the run's log. The command inherits that file, and keeps the lock even if the script is killed."""
    for attempt in count():
        with suppress(BlockingIOError):
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        if attempt == 0:
            print(f"Waiting for {run}, which another process is running", flush=True)
        if stop.wait(1):
            break
    return not stop.is_set()


def _reuse(run: TableRun) -> Command:
    """Language models take long to make, so offer those of the fullest, newest re-ranker of this data."""
    found = (run.args.work_dir / run.data.name).glob(f"*/*-{run.fingerprint.data}*/reranker/reranker.json")
    ranked = sorted((len(list(path.parent.iterdir())), path.stat().st_mtime, path.parent) for path in found)
    return ["--reuse", ranked[-1][-1]] if ranked else []


def _call(run: TableRun, command: Command, log: IO[str], stop: threading.Event) -> int:
    print("$", shlex.join(python(command)), file=log, flush=True)
    started = time.monotonic() - _seconds(run)
    with subprocess.Popen(python(command), stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
        noted = time.monotonic()
        while process.poll() is None:
            if stop.wait(0.02):
                process.terminate()
                process.wait()
            # Save the elapsed time every 30 s, so that it still counts if the run is killed.
            if time.monotonic() - noted > 30:
                noted = time.monotonic()
                write_lines(run.folder / "seconds", [str(noted - started)])
    write_lines(run.folder / "seconds", [str(time.monotonic() - started)])
    return process.returncode


def _seconds(run: TableRun) -> float:
    path = run.folder / "seconds"
    return float(path.read_text()) if path.exists() else 0.0


def _result(run: TableRun, commits: list[str]) -> Result:
    correct = {}
    for split in run.data.scored:
        correct[split] = [prediction.correct for prediction in read_predictions(run.predictions(split))]
        if len(correct[split]) != run.data.counts[split]:
            counts = f"{len(correct[split])} of the {run.data.counts[split]} {split} questions"
            raise RunFailed(f"{run} answered {counts}, and a table needs them all; see {run.log}")
    examples, (system,) = read_systems(run.data.files["test"], None, [run.predictions("test")], [run.name])
    curve = read_run(f"{run.model}.metrics.jsonl", run.name).evaluations if run.row.kind == "reader" else []
    inputs = [read_result(other.record) for other in run.inputs]
    shared = {flag: values for flag, values in run.shared_flags.items() if flag not in MACHINE_FLAGS}
    return Result(
        set=run.data.name,
        title=run.data.title,
        smoke_test=run.args.quick,
        row=run.row.name,
        label=run.row.label,
        kind=run.row.kind,
        seed=run.seed,
        questions=run.data.counts,
        right={split: sum(correct[split]) for split in run.data.scored},
        flags=run.portable(to_words(shared)) if run.row.origin.kind == "reader" else "",
        commands=[f"python {run.portable(command)}" for command in run.commands()],
        commit=" ".join(commits),
        hardware=hardware(),
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
        seconds=round(_seconds(run), 1),
        fingerprint=run.fingerprint,
        inputs={other.name: digest(other.marks) for other in inputs},
        chosen=_chosen(run),
        marks=pack(correct["test"]),
        marks_before=inputs[0].marks if run.row.kind == "reranker" else "",
        by_length=system.count(length_buckets(examples)),
        by_rank=system.count(rank_buckets(examples)),
        curve={f"{step.update:.0f}": round(step.dev_accuracy, 2) for step in curve},
        aided=run.aided,
    )


def _chosen(run: TableRun) -> dict[str, float]:
    if run.row.kind == "reranker":
        return read_manifest(run.folder / "reranker").stages[-1]
    if run.row.kind == "ensemble":
        models = json.loads(read_text(run.folder / "members.json"))
        members = [other.name for other in run.inputs if str(other.model) in models]
        return {name: 1 / len(members) for name in members}
    return {}


def run_here(runs: Sequence[TableRun], done: Callable[[TableRun], None], jobs: int) -> None:
    stop = threading.Event()

    def start(run: TableRun) -> TableRun | None:
        if not stop.is_set():
            print(f"Running {run}; its log is {run.log}\n", end="", flush=True)
            try:
                perform(run, stop)
            except BaseException:
                stop.set()  # before this thread can take the next run
                raise
        return run if run.finished else None

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(start, run) for run in runs]):
                if finished := future.result():
                    done(finished)
        finally:
            stop.set()


class _Task:
    """What submitit calls on a node. The run gets its own thread, as the main one handles signals."""

    def __call__(self, run: TableRun) -> str:
        self.stop, self.pool = threading.Event(), ThreadPoolExecutor(1)
        try:
            self.pool.submit(perform, run, self.stop).result()
        except RunFailed as failure:
            # If Slurm's signal ended the command, the run has not failed: wait to be requeued or killed.
            if abs(failure.status) % 128 in _SLURM_SIGNALS:
                time.sleep(_SECONDS_TO_SAVE)
            return str(failure)
        return ""

    def checkpoint(self, run: TableRun) -> Any:
        from submitit.helpers import DelayedSubmission

        self.stop.set()
        self.pool.shutdown()
        return DelayedSubmission(_Task(), run)


def run_on_slurm(
    runs: Sequence[TableRun], done: Callable[[TableRun], None], parameters: dict[str, Any]
) -> None:
    import submitit

    logging.getLogger("submitit").setLevel(logging.ERROR)
    folder = runs[0].args.work_dir / "slurm"
    executor = submitit.SlurmExecutor(folder, _MOST_TIMEOUTS, python=shlex.join(python([])))
    # From Slurm 22.05 to 23.11, srun does not inherit the job's --cpus-per-task.
    executor.update_parameters(setup=['export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"'])
    executor.update_parameters(
        job_name="cloze-table", signal_delay_s=_SECONDS_TO_SAVE, stderr_to_stdout=True, **parameters
    )
    try:
        with redirect_stderr(io.StringIO()):  # submitit prints sbatch's complaint, and then raises it too
            jobs = executor.map_array(_Task(), runs)
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the jobs ({error}); check --slurm and the flags beside it") from None
    waiting = {job.job_id: (job, run) for job, run in zip(jobs, runs, strict=True)}
    for name, (_, run) in waiting.items():
        print(f"Submitted {run} as Slurm job {name}; its log is {run.log}", flush=True)
    wait_for_jobs(waiting, done)


def wait_for_jobs(waiting: dict[str, tuple[Any, TableRun]], done: Callable[[TableRun], None]) -> None:
    """Wait until every job has its result. If one fails, or the script is stopped, cancel the rest."""
    started = time.monotonic()
    absent_since: dict[str, float] = {}
    try:
        while waiting:
            time.sleep(min(30, 0.5 + (time.monotonic() - started) / 50))
            queued = _queued()
            for name, (job, run) in list(waiting.items()):
                now = time.monotonic()
                if queued is None or name in queued:
                    absent_since.pop(name, None)
                else:
                    absent_since.setdefault(name, now)
                if run.finished:
                    done(waiting.pop(name)[1])
                elif job.paths.result_pickle.exists() and not job.exception() and job.result():
                    raise RunFailed(job.result())
                elif now - absent_since.get(name, now) > _SECONDS_TO_APPEAR:
                    logs = f"{job.paths.stdout} and {run.log}"
                    raise RunFailed(f"{run} left Slurm's queue with no result; see {logs}")
    finally:
        if waiting:
            subprocess.run(["scancel", *waiting], check=False)


def _queued() -> list[str] | None:
    """The user's job ids, or None if Slurm does not answer. submitit needs sacct, which may be absent."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return None if answer.returncode else answer.stdout.split()
