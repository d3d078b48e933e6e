"""A model's record of its passages keeps them on their side of a split."""

import shutil
from itertools import islice

import pytest

import cloze_reader
from cloze_reader import UserError, classifier
from cloze_reader.common.errors import InputWarning
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from tests.runs import state_of
from tests.support import ROOT, shared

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


NAMED = ROOT / "tests/cases/splits"


def test_a_model_that_finds_names_keeps_a_passage_on_one_side(tmp_path):
    data = NAMED / "two_questions_a_passage.jsonl"
    flags = {"train_file": data, "dev_fraction": 0.3, "model_file": tmp_path / "model", "max_updates": 1}
    rows = held_out(tmp_path, pre_trained="news", **flags)
    documents = [example.document_text for example in read_examples(data)]
    training = {document for row, document in enumerate(documents) if row not in rows}
    assert rows and training.isdisjoint(documents[row] for row in rows)


def test_readers_with_and_without_names_get_the_same_split(tmp_path):
    flags = {"train_file": NAMED / "ensemble.jsonl", "dev_fraction": 0.34}
    news = held_out(tmp_path, pre_trained="news", model_file=tmp_path / "a", max_updates=1, **flags)
    aoa = held_out(tmp_path, reader="aoa", model_file=tmp_path / "b", max_updates=1, **SMALL | flags)
    assert (
        news
        == aoa
        == held_out(tmp_path, test_only=True, pre_trained=[tmp_path / "a", tmp_path / "b"], **flags)
    )


@pytest.mark.parametrize("train", [cloze_reader.train, classifier.train])
def test_a_record_made_after_finding_names_holds_out_only_what_it_confirms(tmp_path, train):
    name = "model" if train is cloze_reader.train else "classifier"
    stored, data = ROOT / "tests/stored/names-v3", NAMED / "ensemble.jsonl"
    testing = {"test_only": True, "dev_fraction": 0.34, "predictions_file": tmp_path / "dev"}
    train(pre_trained=stored / f"{name}.safetensors", train_file=data, **testing)
    now, then = (
        {said.id for said in read_predictions(path)} for path in (tmp_path / "dev", stored / f"{name}.jsonl")
    )
    assert now and now <= then
    with pytest.raises(UserError, match="recorded its passages after finding names"):
        leaky = {
            "pre_trained": stored / f"leaky-{name}.safetensors",
            "train_file": NAMED / "two_questions_a_passage.jsonl",
        }
        train(**testing | leaky)


def test_the_news_model_knows_its_training_passages():
    training = list(islice(read_examples(shared("data/cnn_dm/rebuilt/train.txt.xz")), 5))
    with pytest.warns(InputWarning, match="5 of the 5 questions are on passages that the model was trained"):
        cloze_reader.load("news").evaluate(training)
