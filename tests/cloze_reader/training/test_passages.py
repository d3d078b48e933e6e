"""A model's record of its passages keeps them on their side of a split."""

import shutil

import pytest

import cloze_reader
from cloze_reader import UserError
from cloze_reader.common.errors import InputWarning
from cloze_reader.evaluation.predictions import read_predictions
from tests.runs import state_of
from tests.support import ROOT

CASES = ROOT / "tests/cases/runs"
V2 = ROOT / "tests/stored/split-v2"
SMALL = {"embedding_size": 8, "hidden_size": 8, "threads": 1}
MEMORISED = {"train_file": CASES / "memorised.jsonl"}


def held_out(folder, **others):
    cloze_reader.train(predictions_file=folder / "dev", **others)
    return {prediction.id for prediction in read_predictions(folder / "dev")}


@pytest.fixture(scope="module")
def memoriser(tmp_path_factory):
    """A model that has learnt random answers by heart, and the rows that it was spared."""
    folder = tmp_path_factory.mktemp("memoriser")
    training = {"reader": "as", "lr": 0.05, "num_epoches": 30, "model_file": folder / "model"}
    return folder / "model", held_out(folder, dev_fraction=0.1, **SMALL | MEMORISED | training)


@pytest.mark.parametrize(("others", "rows"), [({"dev_fraction": 0.5}, 200), ({"max_train": 150}, 150)])
def test_testing_holds_out_only_what_the_model_was_not_trained_on(memoriser, tmp_path, others, rows):
    model, spared = memoriser
    testing = MEMORISED | {"test_only": True, "pre_trained": model, "dev_fraction": 0.1}
    assert held_out(tmp_path, **testing | others) == {row for row in spared if row < rows} != set()


def test_old_rows_keep_their_sides_through_fine_tuning(memoriser, tmp_path):
    (model, spared), grown = memoriser, {"train_file": CASES / "memorised_plus5.jsonl", "dev_fraction": 0.1}
    old, new = (path.read_text().splitlines() for path in (MEMORISED["train_file"], grown["train_file"]))
    tuning = grown | {"pre_trained": model, "model_file": tmp_path / "tuned", "resume": True}
    now = held_out(tmp_path, max_updates=1, **tuning)
    assert {new[row] for row in now} & set(old) == {old[row] for row in spared}
    assert held_out(tmp_path, max_updates=2, **tuning) == now
    assert held_out(tmp_path, test_only=True, pre_trained=tmp_path / "tuned", **grown) == now


def test_a_file_that_was_all_trained_on_has_nothing_to_hold_out(tmp_path):
    files = MEMORISED | {"dev_file": CASES / "two_candidates.jsonl", "model_file": tmp_path / "model"}
    model = cloze_reader.train(reader="as", max_updates=1, **SMALL | files)
    with pytest.raises(UserError, match="was trained on its passages"):
        cloze_reader.train(test_only=True, pre_trained=model.path, dev_fraction=0.1, **MEMORISED)
    with pytest.warns(
        InputWarning, match="200 of the 205 questions are on passages that the model was trained"
    ):
        model.evaluate(CASES / "memorised_plus5.jsonl")


def test_a_released_model_is_tested_on_the_split_that_its_state_confirms(tmp_path, capsys):
    testing = MEMORISED | {"test_only": True, "pre_trained": V2 / "sound.safetensors"}
    stored = {prediction.id for prediction in read_predictions(V2 / "sound.jsonl")}
    assert held_out(tmp_path, dev_fraction=0.1, **testing) == stored
    with pytest.raises(UserError, match="does not record .* with another split"):
        held_out(tmp_path, dev_fraction=0.5, **testing)
    held_out(
        tmp_path, dev_fraction=0.5, **testing | {"pre_trained": shutil.copy(testing["pre_trained"], tmp_path)}
    )
    assert "does not record what it was trained on, and may have read" in capsys.readouterr().out


def test_a_released_run_resumes_unless_its_split_leaked(tmp_path):
    def resume(name, data, fraction):
        shutil.copy(V2 / f"{name}.safetensors.state", tmp_path / f"{name}.state")
        files = {"train_file": CASES / data, "model_file": tmp_path / name}
        cloze_reader.train(dev_fraction=fraction, resume=True, max_updates=3, **files)
        return state_of(tmp_path / name)[0]["updates"]

    assert resume("sound", "memorised.jsonl", 0.1) == 3
    with pytest.raises(UserError, match="split leaked .* --pre_trained and a new --dev_file"):
        resume("leaky", "blanked_in_passage.jsonl", 0.3)
