"""New, fine-tuned and resumed runs: what a model has met, and which run a state belongs to."""

import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cloze_reader
from cloze_reader import UserError
from cloze_reader.common.errors import InputWarning
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.training.checkpoints import SavedModel
from tests.runs import assert_same_run, at_update, flags, run, state_of
from tests.support import ROOT

CASES, V1, V2 = ROOT / "tests/cases/runs", ROOT / "tests/stored/model-v1", ROOT / "tests/stored/split-v2"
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


def test_a_refused_command_leaves_the_earlier_run_to_be_resumed(tiny_sample, tmp_path):
    run(*flags(tiny_sample, tmp_path / "model", "--max_updates", 1, "-lr", 0.5))
    with pytest.raises(SystemExit):
        run(*flags(tiny_sample, tmp_path / "model", "--lowercase", "--hide_names", 0.5))
    run(*flags(tiny_sample, tmp_path / "model", "--max_updates", 2, "--resume"))
    assert SavedModel.read(tmp_path / "model").settings.learning_rate == 0.5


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


@pytest.mark.parametrize(("relabeling", "new"), [(True, "six_candidates.jsonl"), (False, "new_names.jsonl")])
def test_the_stanford_reader_refuses_what_it_has_no_labels_for_until_it_is_fine_tuned(
    tmp_path, relabeling, new
):
    def train(name, data, **others):
        files = {"train_file": CASES / data, "dev_file": CASES / data, "model_file": tmp_path / name}
        return cloze_reader.train(optimizer="adam", lr=0.03, num_epoches=10, **files | others)

    first = train("first", "two_candidates.jsonl", relabeling=relabeling, **SMALL)
    with pytest.raises(
        UserError, match="has labels .*, so it cannot give (80|100).0% of the answers; fine-tune"
    ):
        first.predict(CASES / new)
    tuned = train("tuned", new, pre_trained=first.path)
    with warnings.catch_warnings(action="error"):
        predictions = tuned.predict(CASES / new, nbest=6)
    assert all(choice.prob > 0 for prediction in predictions for choice in prediction.nbest)
    assert len({prediction.answer for prediction in predictions if prediction.correct}) > 1

    labels = len(first.members[0].vocabulary.labels)
    files = {"train_file": CASES / new, "dev_file": CASES / new, "model_file": tmp_path / "still"}
    still = cloze_reader.train(pre_trained=first.path, lr=0, max_updates=1, **files).members[0]
    np.testing.assert_array_equal(still.weights["output.W"][:, :labels], first.members[0].weights["output.W"])
