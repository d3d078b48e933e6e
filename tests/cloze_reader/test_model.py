"""Training, predicting and evaluating from Python."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cloze_reader
from cloze_reader import Choice, Prediction, UserError, readers
from cloze_reader.common.errors import InputWarning
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from tests.runs import at_update, flags, run, state_of
from tests.support import ROOT, python


def options(sample, model, **others):
    files = {"train_file": sample / "train.txt", "dev_file": sample / "valid.txt", "model_file": model}
    return (
        files
        | {"reader": "aoa", "embedding_size": 6, "hidden_size": 4, "batch_size": 8, "threads": 1}
        | others
    )


@pytest.fixture(scope="module")
def model(tiny_sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "model"
    return cloze_reader.train(**options(tiny_sample, path, max_updates=3, lr=0.05, bidir=True, max_dev=None))


def test_python_and_the_command_give_the_same_model_and_predictions(model, tiny_sample, tmp_path):
    others = ["--max_updates", 3, "-lr", 0.05, "--predictions_file", tmp_path / "out"]
    run(*flags(tiny_sample, tmp_path / "model", *others))
    assert (tmp_path / "model").read_bytes() == Path(model.path).read_bytes()
    predictions = model.predict(tiny_sample / "valid.txt")
    assert predictions == read_predictions(tmp_path / "out")
    assert isinstance(predictions[0], Prediction) and isinstance(predictions[0].nbest[0], Choice)
    assert model.evaluate(tiny_sample / "valid.txt") == 5 * sum(p.correct for p in predictions) > 0


def test_records_score_as_their_file_does(model, tiny_sample):
    path = tiny_sample / "valid.txt"
    records = (
        {"document": e.document, "question": e.query, "answer": e.answer, "candidates": e.candidates}
        for e in read_examples(path)
    )
    assert model.predict(records, nbest=2) == model.predict(path, nbest=2)


def test_a_mistake_is_a_user_error(model, tiny_sample, tmp_path):
    question = {"document": "Ada saw Rome .", "question": "XXXXX saw Rome ."}
    for words, mistake in {
        "--batch_size": lambda: cloze_reader.train(**options(tiny_sample, tmp_path / "m", batch_size=0)),
        "--hiden_size": lambda: cloze_reader.train(**options(tiny_sample, tmp_path / "m", hiden_size=3)),
        "such as a path": lambda: cloze_reader.train(
            **options(tiny_sample, tmp_path / "m", dev_file=[question])
        ),
        "no such file": lambda: model.predict(tmp_path / "absent"),
        "have no answers": lambda: model.evaluate([question]),
        "at least 1": lambda: model.predict([question], nbest=0),
        "has no gap": lambda: model.answer("Ada saw Rome .", "Who saw Rome ?"),
    }.items():
        with pytest.raises(UserError, match=words):
            mistake()


def test_python_gets_the_commands_warnings(model):
    with pytest.warns(InputWarning, match="never the reader's answer: Oslo"):
        model.answer("Ada saw Rome .", "Ada saw XXXXX .", ["Oslo", "Rome"])
    with pytest.warns(InputWarning, match="knows only 1 of the 5 words"):
        model.predict([{"document": "un deux trois", "question": "XXXXX deux"}])


def test_ctrl_c_saves_and_is_a_keyboard_interrupt(tiny_sample, tmp_path):
    with at_update(2, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(KeyboardInterrupt):
        cloze_reader.train(**options(tiny_sample, tmp_path / "model"))
    assert state_of(tmp_path / "model")[0]["updates"] == 2


def test_an_ensemble_answers_with_its_members_mean_and_lists_them(model, tiny_sample, tmp_path):
    paths = [str(model.path), str(ROOT / "tests/stored/model-v1/as.safetensors")]
    files = {"dev_file": tiny_sample / "test.txt", "members_file": tmp_path / "members"}
    ensemble = cloze_reader.train(test_only=True, pre_trained=paths, **files)
    first, second, both = (
        one.answer("Ada saw Rome .", "XXXXX saw Rome .") for one in [*map(cloze_reader.load, paths), ensemble]
    )
    np.testing.assert_allclose(both.attention, (first.attention + second.attention) / 2, rtol=1e-6)
    assert both.matrix is None and json.loads((tmp_path / "members").read_text()) == paths


def test_a_users_own_scripts_do_not_hide_ours(tiny_sample, tmp_path):
    for name in ("utils", "config", "main"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('this is the user\\'s own')")
    given = {name: str(value) for name, value in options(tiny_sample, "model", max_updates=1).items()}
    program = f"import cloze_reader; cloze_reader.train(**{given})"
    assert "Dev accuracy" in python("-c", program, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}).stdout


def test_threads_that_share_a_model_get_their_own_answers(model, tiny_sample):
    examples = list(read_examples(tiny_sample / "valid.txt"))

    def ask(model, example):
        return model.answer(example.document, example.query).nbest, model.predict([example])

    expected, fresh = [ask(model, example) for example in examples], cloze_reader.load(model.path)
    with ThreadPoolExecutor(8) as pool:  # they also compile it together
        assert list(pool.map(ask, [fresh] * 200, examples * 10)) == expected * 10


def test_ga_predicts_among_the_choices_as_it_was_trained_to(tiny_sample, tmp_path):
    plain = {"document": "Ada saw Rome .", "question": "XXXXX saw Rome .", "answer": "Ada"}
    model = cloze_reader.train(**options(tiny_sample, tmp_path / "model", reader="ga", max_updates=1))
    for prediction in model.predict(tiny_sample / "valid.txt", nbest=10):
        assert sum(choice.prob for choice in prediction.nbest) == pytest.approx(1, abs=1e-5)
    with pytest.raises(UserError, match="has neither; list the candidates"):
        model.predict([plain])

    (tmp_path / "plain").write_text(json.dumps(plain))
    files = {
        "train_file": tmp_path / "plain",
        "dev_file": tmp_path / "plain",
        "model_file": tmp_path / "tuned",
    }
    tuned = cloze_reader.train(pre_trained=model.path, max_updates=20, lr=0.05, **files)
    assert tuned.predict([plain])[0].prediction == "Ada"


def test_a_model_of_lower_case_text_falls_back_on_the_spelling_that_it_knows(model, tmp_path):
    story, question = "The President met Ann . Ann left .", "The XXXXX met Ann ."
    record = {"document": story.lower(), "question": question.lower(), "answer": "president"}
    (tmp_path / "train.txt").write_text(json.dumps(record))
    (tmp_path / "valid.txt").write_text(json.dumps(record))
    lower = cloze_reader.train(**options(tmp_path, tmp_path / "model", max_updates=3, lr=0.1))
    cased, plain = lower.answer(story, question), lower.answer(story.lower(), question.lower())
    np.testing.assert_array_equal(cased.attention, plain.attention)
    assert {choice.word for choice in cased.nbest} < set(story.split())

    (saved,) = model.members  # of cased text, where a capital may make a name of a word
    assert "bells" in saved.vocabulary.ids and saved.vocabulary.spelling("Bells", saved.settings) == "Bells"


def test_a_reader_of_ones_own_trains_resumes_and_loads(tiny_sample, tmp_path):
    @cloze_reader.reader(cloze_reader.POINTER, loss=cloze_reader.cross_entropy, like="aoa")
    def attention_over_attention(x, s):
        return readers.attention_over_attention.build(x, s)

    for name, reader, updates in (
        ("own", attention_over_attention, 1),
        ("own", attention_over_attention, 3),
        ("ours", "aoa", 3),
    ):
        cloze_reader.train(
            **options(tiny_sample, tmp_path / name, reader=reader, max_updates=updates, resume=True)
        )
    own, ours = (
        cloze_reader.load(tmp_path / "own", attention_over_attention),
        cloze_reader.load(tmp_path / "ours"),
    )
    assert own.predict(tiny_sample / "test.txt") == ours.predict(tiny_sample / "test.txt")
    for words, mistake in {
        "pass it as reader=": lambda: cloze_reader.load(own.path).predict(tiny_sample / "test.txt"),
        "not own.attention_over_attention": lambda: cloze_reader.load(ours.path, attention_over_attention),
        "a function under @cloze_reader.reader": lambda: cloze_reader.train(reader=print),
    }.items():
        with pytest.raises(UserError, match=words):
            mistake()
