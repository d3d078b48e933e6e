"""Released versions' files open whole. Never regenerate tests/stored: add a folder for a new version."""

import shutil

import numpy as np
import pytest

from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.training.checkpoints import SavedModel, SavedRun
from tests.runs import flags, run, state_of
from tests.support import ROOT

STORED = ROOT / "tests/stored/model-v1"


def assert_same_predictions(path, stored):
    for now, then in zip(read_predictions(path), read_predictions(stored), strict=True):
        assert (now.id, now.prediction, now.answer) == (then.id, then.prediction, then.answer)
        # Earlier releases gave a pointer reader's share of the whole document, so compare the ratios.
        ours, theirs = ({c.word: c.prob / said.nbest[0].prob for c in said.nbest} for said in (now, then))
        assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("reader", ["stanford", "as", "cas", "aoa"])
def test_a_stored_model_gives_its_stored_predictions(reader, tmp_path):
    files = ["--dev_file", STORED / "questions.jsonl", "--predictions_file", tmp_path / "out"]
    run("--test_only", "--pre_trained", STORED / f"{reader}.safetensors", *files)
    assert_same_predictions(tmp_path / "out", STORED / f"{reader}.jsonl")


def test_a_stored_run_goes_on_as_it_would_have(tmp_path):
    shutil.copy(STORED / "aoa.safetensors.state", tmp_path / "model.state")
    run(
        *flags(
            STORED, tmp_path / "model", "--batch_size", 2, "-lr", 0.1, "--max_updates", 5, "--resume", "True"
        )
    )
    assert state_of(tmp_path / "model")[0]["updates"] == 5
    for name, weights in SavedModel.read(STORED / "aoa-continued.safetensors").weights.items():
        np.testing.assert_allclose(SavedModel.read(tmp_path / "model").weights[name], weights, atol=1e-4)


SPLIT = ["--train_file", STORED / "train.txt", "--dev_fraction", 0.25, "--random_seed", 2]
TUNED = ["--train_file", STORED / "valid.txt", "--dev_file", STORED / "train.txt"]


@pytest.mark.parametrize(
    ("name", "endings", "others"),
    [
        ("split", [".state"], SPLIT),  # also on SGD without vectors, which is no longer the default
        ("tuned", [".state"], [*TUNED, "--pre_trained", STORED / "aoa.safetensors"]),
        ("tuned", ["", ".state"], TUNED),
    ],
)
def test_a_stored_run_keeps_its_split_its_optimiser_and_its_words(tmp_path, name, endings, others):
    for ending in endings:
        shutil.copy(STORED / f"{name}.safetensors{ending}", tmp_path / f"model{ending}")
    for updates in 3, 4:  # from the stored format, then from today's
        run(*others, "--model_file", tmp_path / "model", "--max_updates", updates, "--resume")
    now, then = (
        SavedRun.read(tmp_path / "model.state"),
        SavedRun.read(STORED / f"{name}-continued.safetensors.state"),
    )
    assert now.settings == then.settings and then.state.data.items() <= now.state.data.items()
    assert now.state.losses == pytest.approx(then.state.losses, rel=1e-4)
    for key, weights in then.weights.items():
        np.testing.assert_allclose(now.weights[key], weights, atol=1e-4)


def test_a_stored_run_is_never_joined_to_other_words(tmp_path, capsys):
    shutil.copy(STORED / "tuned.safetensors.state", tmp_path / "model.state")
    with pytest.raises(SystemExit):
        run(*TUNED, "--model_file", tmp_path / "model", "--resume")
    assert "had a --pre_trained model; give that too" in capsys.readouterr().err


def test_a_stored_model_keeps_its_kind_of_dropout(tmp_path):
    run(
        *TUNED,
        "--pre_trained",
        STORED / "aoa.safetensors",
        "--model_file",
        tmp_path / "model",
        "--max_updates",
        1,
    )
    assert not SavedModel.read(tmp_path / "model").settings.word_dropout


def test_version_2_keeps_its_guide_its_dropout_and_its_running_means(tmp_path):
    stored = ROOT / "tests/stored/model-v2"
    files = ["--dev_file", STORED / "questions.jsonl", "--predictions_file", tmp_path / "out"]
    run("--test_only", "--pre_trained", stored / "aoa.safetensors", *files)
    assert_same_predictions(tmp_path / "out", stored / "aoa.jsonl")

    shutil.copy(stored / "aoa.safetensors.state", tmp_path / "model.state")
    run(
        *flags(
            STORED, tmp_path / "model", "--batch_size", 2, "--eval_iter", 10, "--max_updates", 70, "--resume"
        )
    )
    now, then = map(SavedRun.read, [tmp_path / "model.state", stored / "aoa-continued.safetensors.state"])
    assert now.settings == then.settings and now.network.keys() == then.network.keys()
    for name, array in then.network.items():
        np.testing.assert_allclose(now.network[name], array, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("version", [3, 4])
def test_a_record_of_passages_keeps_them_on_their_sides(tmp_path, version):
    stored = ROOT / f"tests/stored/model-v{version}"
    data = ["--train_file", ROOT / "tests/cases/runs/memorised.jsonl", "--max_train", 40]
    testing = [
        "--test_only",
        "--pre_trained",
        stored / "as.safetensors",
        "--predictions_file",
        tmp_path / "out",
    ]
    run(*data, "--dev_fraction", 0.9, *testing)
    assert_same_predictions(tmp_path / "out", stored / "as.jsonl")

    shutil.copy(stored / "as.safetensors.state", tmp_path / "model.state")
    run(
        *data,
        "--dev_fraction",
        0.25,
        "--eval_iter",
        2,
        "--max_updates",
        5,
        "--model_file",
        tmp_path / "model",
        "--resume",
    )
    now, then = map(SavedRun.read, [tmp_path / "model.state", stored / "as-continued.safetensors.state"])
    assert (now.settings, now.state.data) == (then.settings, then.state.data)
    np.testing.assert_equal(now.passages, then.passages)
    for name, array in then.network.items():
        np.testing.assert_allclose(now.network[name], array, atol=1e-4, err_msg=name)
