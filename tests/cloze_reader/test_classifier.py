"""The entity classifier: each feature by hand, and the command as a user meets it."""

import json
import shutil

import numpy as np
import pytest

import ask
import cloze_reader
from cloze_reader import classifier
from cloze_reader.classifier import FEATURES, feature_rows
from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.stories import write_sample
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import Example, make_example, read_examples
from tests.support import ROOT, python, refusal, shared

STORED = ROOT / "tests/stored"
#            0   1    2   3   4 5    6   7    8   9    10 11  12   13
DOCUMENT = "Ann sold Bob boats . Later Cy sold old boats . Bob slept ."
EXAMPLE = make_example(
    DOCUMENT.split(), ["later", "XXXXX", "SOLD", "boats", "to", "Bob"], None, ["Ann", "Bob", "Cy", "Di"]
)


@pytest.mark.parametrize(
    "name, rows",
    [
        ("in_passage", [[1], [1], [1], [0]]),
        ("in_question", [[0], [1], [0], [0]]),
        ("frequency", [[1], [2], [1], [0]]),
        ("position", [[0], [2], [6], [14]]),
        # Words on the left and right: 0 1, 0 2, 1 0, 1 1, 1 2, 2 0, 2 1, 2 2.
        ("ngram", [[1, 0, 0, 0, 0, 0, 0, 0], [0] * 8, [1, 0, 1, 1, 0, 0, 0, 0], [0] * 8]),
        # later, sold, boats and Bob
        ("distance", [[-(6 + 0 + 1 + 2) / 4], [-(4 + 2 + 1 + 4) / 4], [-(0 + 0 + 1 + 1) / 4], [-65 / 4]]),
        ("cooccurrence", [[1, 1, 3], [0, 1, 2], [0, 1, 3], [0, 0, 0]]),
    ],
)
def test_each_feature(name, rows):
    assert feature_rows(EXAMPLE, [name]).tolist() == rows


def test_candidates_that_differ_only_in_case_stay_apart():
    example = make_example(["Fox", "saw", "a", "fox", "and", "a", "fox"], ["XXXXX"], None, ["Fox", "fox"])
    assert feature_rows(example, ["frequency"]).tolist() == [[1], [2]]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    write_sample(folder := tmp_path_factory.mktemp("classifier"), train=200, valid=50, test=50)
    files = [f"--{flag}_file={name}.txt" for flag, name in [("train",) * 2, ("dev", "valid"), ("test",) * 2]]
    outputs = ["--predictions_file", "valid.jsonl", "--test_predictions_file", "test.jsonl"]
    output = python(
        "-m", "cloze_reader.classifier", *files, *outputs, cwd=folder, env={"PYTHONPATH": str(ROOT)}
    )
    return folder, output.stdout


def test_it_learns_what_counting_cannot_and_predicts_alike_once_stored(trained, tmp_path):
    folder, log = trained
    model = cloze_reader.load(folder / "classifier.safetensors")
    accuracy = model.evaluate(folder / "test.txt")
    assert accuracy >= 90 and f"Test accuracy: {accuracy:.2f} %" in log
    assert model.predict(folder / "valid.txt") == read_predictions(folder / "valid.jsonl")
    flags = {"test_file": folder / "test.txt", "predictions_file": tmp_path / "p"}
    classifier.train(test_only=True, pre_trained=model.path, **flags)
    assert (tmp_path / "p").read_bytes() == (folder / "test.jsonl").read_bytes()
    with pytest.warns(
        InputWarning, match="200 of the 200 questions are on passages that the model was trained"
    ):
        model.evaluate(folder / "train.txt")


def test_ask_takes_a_classifier(trained, tmp_path, capsys):
    (tmp_path / "text").write_text("Ann bought maps. Then Bob found kites.")
    flags = ["--document", str(tmp_path / "text"), "--question", "XXXXX wanted kites.", "--json"]
    ask.main(
        [*flags, "--candidates", "Ann", "Bob", "--pre_trained", str(trained[0] / "classifier.safetensors")]
    )
    assert json.loads(capsys.readouterr().out)["prediction"] == "Bob"


def test_an_ablation_keeps_its_features_and_gains_nothing_from_the_order_of_candidates(trained, tmp_path):
    records = [
        {
            "document": e.tokens,
            "question": e.query,
            "answer": e.answer,
            "candidates": [e.answer, *e.candidates],
        }
        for e in read_examples(trained[0] / "train.txt")
    ]
    (tmp_path / "first.jsonl").write_text("\n".join(map(json.dumps, records)))
    flags = {"train_file": tmp_path / "first.jsonl", "dev_fraction": 0.5, "model_file": tmp_path / "model"}
    classifier.train(features=["position", "in_passage"], predictions_file=tmp_path / "p", **flags)
    assert cloze_reader.load(tmp_path / "model").features == ["in_passage", "position"]
    assert np.mean([said.correct for said in read_predictions(tmp_path / "p")]) < 0.25


def test_more_training_adds_trees(trained, tmp_path):
    first = cloze_reader.load(STORED / "classifier-v1/classifier.safetensors")
    more = classifier.train(
        pre_trained=first.path, train_file=trained[0] / "valid.txt", model_file=tmp_path / "m"
    )
    assert more.booster.num_trees() > first.booster.num_trees() and len(more.passages.trained) == 20 + 50


def test_it_learns_from_fifteen_questions(tmp_path):
    cases = ROOT / "tests/cases/classifier"
    assert (
        classifier.train(train_file=cases / "train15.csv", model_file=tmp_path / "m").evaluate(
            cases / "test.csv"
        )
        == 100
    )


def test_a_classifier_that_learnt_nothing_is_refused(tmp_path):
    (tmp_path / "q").write_text(
        '{"document": "a b", "question": "XXXXX", "answer": "a", "candidates": ["a"]}'
    )
    with pytest.raises(UserError, match="learnt nothing"):
        classifier.train(train_file=tmp_path / "q", model_file=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_question_may_have_more_choices_than_lightgbm_ranks(trained, tmp_path):
    words = [f"w{n}" for n in range(10_050)]
    long = {"document": [*words, "won"], "question": ["XXXXX", "won"], "answer": words[-1]}
    short = [
        {"document": [a, "lost", b, "won"], "question": ["XXXXX", "won"], "answer": b, "candidates": [a, b]}
        for a, b in ("ab", "cd", "ef")
    ]
    (tmp_path / "q").write_text("\n".join(map(json.dumps, [long, *short])))
    assert (
        classifier.train(train_file=tmp_path / "q", model_file=tmp_path / "m").evaluate(tmp_path / "q") == 100
    )


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--dev_file valid.txt", "give a --train_file"),
        ("--train_file train.txt --features parse", "invalid choice"),
        ("--train_file train.txt --model_file valid.txt", "valid.txt: is not a classifier that we wrote"),
        (f"--train_file train.txt --model_file {STORED}/model-v3/as.safetensors", "holds a model"),
        (
            f"--test_only --pre_trained {STORED}/model-v3/as.safetensors --dev_file valid.txt",
            "not a classifier",
        ),
        (f"--train_file {ROOT}/data/everyday.jsonl --model_file new", "has neither; list the candidates"),
        ("--train_file train.txt --model_file new --test_file nowhere", "nowhere: no such file"),
    ],
)
def test_mistakes_are_refused_before_any_training(trained, flags, cause):
    options = {"cwd": trained[0], "env": {"PYTHONPATH": str(ROOT)}}
    assert cause in refusal("-m", "cloze_reader.classifier", *flags.split(), **options)
    assert not (trained[0] / "new").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_classifier_predicts_as_it_did_and_a_damaged_one_is_refused(tmp_path, version):
    path = shutil.copy(STORED / f"classifier-v{version}/classifier.safetensors", tmp_path / "copy")
    model, then = cloze_reader.load(path), read_predictions(STORED / f"classifier-v{version}/valid.jsonl")
    now = model.predict(STORED / "model-v1/valid.txt")
    assert model.features == list(FEATURES) and [p.prediction for p in now] == [p.prediction for p in then]
    assert [p.nbest[0].prob for p in now] == pytest.approx([p.nbest[0].prob for p in then])
    path.write_bytes(path.read_bytes().replace(b"leaf_value=", b"leaf_value_", 1))
    with pytest.raises(UserError, match="is damaged"):
        cloze_reader.load(path)


def test_on_official_questions_it_is_far_ahead_of_word_distance(tmp_path):
    questions = shared("data/cnn_dm/cnn/questions")
    model = classifier.train(train_file=questions / "training", model_file=tmp_path / "model")
    assert model.evaluate(questions / "validation") > 55  # word distance has 47


def test_several_processes_grow_the_same_trees_with_a_feature_added_at_run_time(monkeypatch):
    monkeypatch.setitem(FEATURES, "length", lambda example, choices: np.array(list(map(len, choices))))
    words = [["a" * (1 + n % 3), "b" * 5] for n in range(10_000)]
    training = Corpus.of(Example([pair], ["XXXXX"], 0, pair[1], pair) for pair in words)
    monkeypatch.setattr(classifier, "TREES", 2)
    one, two = (
        classifier.fit(training, ["length"], threads).partition("parameters:")[0] for threads in (1, 2)
    )
    assert one == two and "split_feature=0" in one
