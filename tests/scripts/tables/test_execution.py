"""Waiting for Slurm, by a clock of the test's own. test_whole_tables.py uses a real Slurm."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from scripts.tables import execution
from scripts.tables.execution import RunFailed, run_on_slurm, wait_for_jobs

HOUR = 3600  # by then the queue is polled only every 30 s


@pytest.fixture
def wait(monkeypatch, tmp_path):
    """Wait for a job that is listed while `queued(seconds)`, and whose files show from `visible` on."""

    def wait(queued, visible):
        state = SimpleNamespace(now=0, done=[], commands=[], failure=None)
        run = SimpleNamespace(finished=False, log="log.txt")
        job = SimpleNamespace(paths=SimpleNamespace(result_pickle=tmp_path / "none", stdout="job.out"))

        def sleep(seconds):
            state.now += seconds
            run.finished = state.now >= visible

        def slurm(command, **options):
            if command[0] == "squeue":
                return SimpleNamespace(returncode=0, stdout="7_0\n" if queued(state.now) else "")
            return state.commands.append(command)

        monkeypatch.setattr(execution, "time", SimpleNamespace(monotonic=lambda: state.now, sleep=sleep))
        monkeypatch.setattr(execution, "subprocess", SimpleNamespace(run=slurm))
        try:
            wait_for_jobs({"7_0": (job, run)}, state.done.append)
        except RunFailed as failure:
            state.failure = str(failure)
        return state

    return wait


@pytest.mark.parametrize("ends", [5, HOUR])
def test_a_result_may_show_two_minutes_after_its_job_has_gone(wait, ends):
    state = wait(lambda now: now < ends, visible=ends + 120)
    assert (len(state.done), state.failure, state.commands) == (1, None, [])


def test_a_requeued_job_gets_the_whole_wait_again(wait):
    state = wait(lambda now: now < 100 or 200 < now < HOUR, visible=HOUR + 120)
    assert (len(state.done), state.failure) == (1, None)


def test_a_job_that_leaves_no_result_stops_the_table(wait):
    state = wait(lambda now: now < HOUR, visible=2 * HOUR)
    assert "left Slurm's queue with no result" in state.failure and state.commands == [["scancel", "7_0"]]
    assert HOUR + 120 < state.now <= HOUR + 180


def test_srun_is_told_the_jobs_cores(tmp_path, monkeypatch):
    for name, code in [("sbatch", "echo Submitted batch job 7"), ("srun", "echo $SRUN_CPUS_PER_TASK")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(execution, "wait_for_jobs", lambda waiting, done: None)
    run = SimpleNamespace(args=SimpleNamespace(work_dir=tmp_path), log="log.txt")
    run_on_slurm([run], print, {"cpus_per_task": 3})

    (script,) = tmp_path.glob("slurm/*_submission.sh")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")  # as sbatch sets it
    assert subprocess.check_output(["bash", script], text=True) == "3\n"
