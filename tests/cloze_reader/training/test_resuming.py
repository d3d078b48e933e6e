"""Which run a saved state belongs to."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cloze_reader
from cloze_reader import UserError
from cloze_reader.training.checkpoints import SavedModel
from tests.runs import assert_same_run, at_update, flags, run
from tests.support import ROOT

V1 = ROOT / "tests/stored/model-v1"
SMALL = {"embedding_size": 8, "hidden_size": 8, "threads": 1}


def test_resuming_a_run_that_never_saved_does_not_return_the_one_before_it(tiny_sample, tmp_path):
    model, schedule = tmp_path / "model", ["--max_updates", 3]
    run(*flags(tiny_sample, model, *schedule, "-lr", 0.5))
    earlier = model.read_bytes()
    with at_update(1, lambda: 1 / 0), pytest.raises(ZeroDivisionError):  # as abrupt as a kill
        run(*flags(tiny_sample, model, *schedule))
    for path in model, tmp_path / "unbroken":
        run(*flags(tiny_sample, path, *schedule, "--resume"))
    assert_same_run(model, tmp_path / "unbroken")
    assert (tmp_path / "model.previous").read_bytes() == earlier and not list(tmp_path.glob("*.unsaved"))


def test_resuming_refuses_another_start(tiny_sample, tmp_path, capsys):
    def status(name, *others):
        try:
            run(*flags(tiny_sample, tmp_path / name, "--max_updates", 1, "--resume", *others))
        except SystemExit:
            return capsys.readouterr().err

    first = SavedModel.read(V1 / "aoa.safetensors")
    replace(first, path=tmp_path / "other", weights={k: w + 1 for k, w in first.weights.items()}).write()
    (tmp_path / "vectors").write_text("saw 1 2 3 4 5 6")
    assert not status("new") and not status("tuned", "--pre_trained", first.path)
    assert "--pre_trained had no value" in status("new", "--pre_trained", first.path)
    assert "--embedding_file had no value" in status("new", "--embedding_file", tmp_path / "vectors")
    assert "--average_weights had 0, not 400" in status("new", "--aids")
    assert "--pre_trained had another value" in status("tuned", "--pre_trained", tmp_path / "other")

    in_place = shutil.copy(first.path, tmp_path / "in place")
    for _ in range(2):  # the second finds the run's own model there
        assert not status("in place", "--pre_trained", in_place, "-lr", 0.5)


def test_a_refused_command_leaves_the_earlier_run_to_be_resumed(tiny_sample, tmp_path):
    run(*flags(tiny_sample, tmp_path / "model", "--max_updates", 1, "-lr", 0.5))
    with pytest.raises(SystemExit):
        run(*flags(tiny_sample, tmp_path / "model", "--lowercase", "--hide_names", 0.5))
    run(*flags(tiny_sample, tmp_path / "model", "--max_updates", 2, "--resume"))
    assert SavedModel.read(tmp_path / "model").settings.learning_rate == 0.5


def test_a_models_path_follows_it_when_a_later_run_takes_its_name(tiny_sample, tmp_path):
    files = {"train_file": tiny_sample / "train.txt", "dev_file": tiny_sample / "valid.txt"}
    models = [
        cloze_reader.train(max_updates=1, random_seed=seed, model_file=tmp_path / "model", **SMALL | files)
        for seed in range(3)
    ]
    assert [Path(model.path).name for model in models] == ["model.previous", "model.previous.2", "model"]
    for model in models:
        np.testing.assert_equal(SavedModel.read(model.path).weights, model.members[0].weights)
    (tmp_path / "model").unlink()
    with pytest.raises(UserError, match="no longer holds this model"):
        _ = models[2].path


def test_resuming_needs_neither_the_first_model_nor_its_flags(tiny_sample, tmp_path):
    first = ["--pre_trained", V1 / "aoa.safetensors", "-lr", 0.05, "--eval_iter", 2]
    run(*flags(tiny_sample, tmp_path / "unbroken", *first, "--max_updates", 4))
    run(*flags(tiny_sample, tmp_path / "model", *first, "--max_updates", 2))
    run(*flags(tiny_sample, tmp_path / "model", "--eval_iter", 2, "--max_updates", 4, "--resume"))
    assert_same_run(tmp_path / "model", tmp_path / "unbroken")
