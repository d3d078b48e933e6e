"""Resuming, signals, crashes, full disks and divergence."""

import errno
import itertools
import signal
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import cloze_reader
from cloze_reader.common import storage
from cloze_reader.training import run as run_module
from cloze_reader.training.checkpoints import RunFiles, SavedModel
from tests.networks import uncompiled_scan
from tests.runs import assert_same_run, at_update, flags, run, start, state_of, wait_for

SCHEDULE = ["--eval_iter", 3, "--max_updates", 13, "-lr", 0.05, "--lr_decay", 0.5]


@pytest.fixture(scope="module")
def unbroken(tiny_sample, tmp_path_factory):
    model = tmp_path_factory.mktemp("unbroken") / "model"
    run(*flags(tiny_sample, model, *SCHEDULE))
    return model


def status_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        run(*arguments)
    return stop.value.code


def test_a_run_in_pieces_is_the_unbroken_one(tiny_sample, unbroken, tmp_path):
    for stop in (4, 10, 13):  # inside an epoch, then at the end of one
        run(*flags(tiny_sample, tmp_path / "model", *SCHEDULE, "--max_updates", stop, "--resume", "True"))
    assert_same_run(tmp_path / "model", unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_then_exits(tiny_sample, unbroken, tmp_path, number):
    arguments = flags(tiny_sample, tmp_path / "model", *SCHEDULE)
    with at_update(7, lambda: signal.raise_signal(number) or signal.raise_signal(number)):
        assert status_of(*arguments) == 128 + number
    assert state_of(tmp_path / "model")[0]["updates"] == 7
    run(*arguments, "--resume", "True")
    assert_same_run(tmp_path / "model", unbroken)


def test_state_is_also_saved_by_the_clock(tiny_sample, tmp_path):
    assert run_module.SECONDS_BETWEEN_SAVES <= 600
    with (
        patch.object(run_module, "SECONDS_BETWEEN_SAVES", 0),
        at_update(3, lambda: 1 / 0),
        pytest.raises(ZeroDivisionError),
    ):
        run(*flags(tiny_sample, tmp_path / "model"))
    assert state_of(tmp_path / "model")[0]["updates"] == 2


@pytest.mark.parametrize("failing", [3, 4])
def test_a_full_disk_leaves_the_last_good_files(tiny_sample, unbroken, tmp_path, capsys, failing):
    count, save, model = itertools.count(1), storage.save_file, tmp_path / "model"

    def save_until_full(arrays, path, metadata):
        save(arrays, path, metadata)
        if next(count) >= failing:
            Path(path).write_bytes(Path(path).read_bytes()[:100])
            raise OSError(errno.ENOSPC, "No space left on device")

    with patch.object(storage, "save_file", save_until_full):
        assert status_of(*flags(tiny_sample, model, *SCHEDULE)) == 2
    assert "No space left on device" in capsys.readouterr().err
    assert SavedModel.read(model).weights and not list(tmp_path.glob("*.partial"))
    run(*flags(tiny_sample, model, *SCHEDULE, "--resume", "True"))
    assert_same_run(model, unbroken)


def test_a_loss_that_is_not_finite_keeps_the_last_good_model(tiny_sample, tmp_path, capsys):
    with at_update(5, lambda: float("nan")):
        assert status_of(*flags(tiny_sample, tmp_path / "model", *SCHEDULE)) == 1
    assert "not finite at update 5" in capsys.readouterr().err
    assert SavedModel.read(tmp_path / "model").weights and state_of(tmp_path / "model")[0]["updates"] == 3


def test_a_new_run_spares_the_trained_model(tiny_sample, unbroken, tmp_path, capsys):
    model = tmp_path / "model"
    model.write_bytes(unbroken.read_bytes())
    assert status_of(*flags(tiny_sample, model, "-lr", 3e37)) == 1  # really diverges
    assert "not finite" in capsys.readouterr().err and model.read_bytes() == unbroken.read_bytes()
    run(*flags(tiny_sample, model, "--max_updates", 1))
    assert (tmp_path / "model.previous").read_bytes() == unbroken.read_bytes() != model.read_bytes()


def test_resuming_another_run_is_refused(tiny_sample, unbroken, capsys):
    assert status_of(*flags(tiny_sample, unbroken, *SCHEDULE, "--resume", "--batch_size", 9)) == 2
    assert "--batch_size had 8, not 9" in capsys.readouterr().err
    assert status_of(*flags(tiny_sample, unbroken, *SCHEDULE, "--resume", "--max_train", 30)) == 2
    assert "--train_file had other examples" in capsys.readouterr().err


def test_two_runs_cannot_share_a_model_file(tiny_sample, tmp_path, capsys):
    with RunFiles.beside(tmp_path / "model").claimed():
        assert status_of(*flags(tiny_sample, tmp_path / "model")) == 2
    assert "another run" in capsys.readouterr().err


def test_early_stopping_waits_for_the_first_epoch(tiny_sample, tmp_path):
    run(*flags(tiny_sample, tmp_path / "model", "-lr", 0, "--eval_iter", 1, "--patience", 2))
    assert state_of(tmp_path / "model")[0]["updates"] == 5


@pytest.mark.slow
def test_kill_9_at_any_moment(tiny_sample, tmp_path):
    schedule, model = ["--eval_iter", 1, "--max_updates", 150, "--resume"], tmp_path / "model"
    done = 0
    for delay in (0, 0.003, 0.011, 0.017, 0.029, 0.05):
        process = start(flags(tiny_sample, model, *schedule))
        wait_for(
            lambda done=done: Path(f"{model}.state").exists() and state_of(model)[0]["updates"] > done,
            process,
        )
        time.sleep(delay)
        process.kill()
        process.communicate()
        done = state_of(model)[0]["updates"]
        assert SavedModel.read(model).weights
    for path in (model, tmp_path / "unbroken"):
        run(*flags(tiny_sample, path, *schedule))
    assert_same_run(model, tmp_path / "unbroken")
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.slow
def test_runs_start_together_on_empty_caches_after_one_was_killed_compiling(tiny_sample, tmp_path):
    def begin(name):
        arguments = flags(tiny_sample, tmp_path / name, "--max_updates", 2, "--cache_dir", tmp_path / "cache")
        return start(arguments, THEANO_FLAGS=f"base_compiledir={tmp_path / 'theano'}")

    killed = begin("killed")
    wait_for(lambda: list(tmp_path.glob("theano/*/compile.lock")), killed)
    killed.kill()
    killed.communicate()
    for process in [begin(name) for name in "abc"]:
        output, _ = process.communicate(timeout=600)
        assert process.returncode == 0, output
    assert_same_run(tmp_path / "a", tmp_path / "b")
    assert_same_run(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize("backend", ["fused", "scan"])
def test_the_learning_rate_decays_after_each_epoch(tiny_sample, tmp_path, backend):
    """With SGD, the first step of the second epoch is a quarter as long as it would have been."""

    def weights(name, *others):
        schedule = ["--optimizer", "sgd", "-lr", 1, "--batch_size", 40, "--rnn_backend", backend, *others]
        run(*flags(tiny_sample, tmp_path / name, *schedule, reader="as"))
        return state_of(tmp_path / name)[1]["weights/embeddings.W"]

    with uncompiled_scan() if backend == "scan" else nullcontext():
        first, whole = weights("one", "--num_epoches", 1), weights("two", "--num_epoches", 2)
        decayed = weights("decayed", "--num_epoches", 2, "--lr_decay", 0.25)
    assert abs(whole - first).max() > 1e-5
    np.testing.assert_allclose(decayed - first, (whole - first) / 4, atol=2e-8)


def test_an_aided_run_resumes_exactly(tiny_sample, tmp_path):
    schedule = ["--count_vectors", "--hide_names", 0.5, "--resume"]
    for name, stop in ("model", 3), ("model", 6), ("unbroken", 6):
        run(*flags(tiny_sample, tmp_path / name, *schedule, "--max_updates", stop))
    assert_same_run(tmp_path / "model", tmp_path / "unbroken")


def test_an_averaging_run_resumes_exactly_and_keeps_the_model_that_it_scored(tiny_sample, tmp_path):
    schedule = ["--average_weights", 12, "--eval_iter", 100, "-lr", 0.05, "--gap_guide", 70, "--resume"]
    for name, stop in ("model", 63), ("model", 75), ("unbroken", 75):
        run(*flags(tiny_sample, tmp_path / name, *schedule, "--max_updates", stop))
    assert_same_run(tmp_path / "model", tmp_path / "unbroken")
    record, arrays = state_of(tmp_path / "model")
    kept = SavedModel.read(tmp_path / "model").embeddings
    assert (kept == arrays["means/embeddings.W"]).all() and (kept != arrays["weights/embeddings.W"]).any()
    accuracy = cloze_reader.load(tmp_path / "model").evaluate(tiny_sample / "valid.txt")
    assert accuracy == record["final_evaluation"]["dev_accuracy"] and not list(tmp_path.glob("*.previous*"))
