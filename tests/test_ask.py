"""A question about a raw text, on the command line and from Python."""

import json

import numpy as np
import pytest

import ask
import cloze_reader
from cloze_reader.training.checkpoints import SMALL_MODEL
from tests.support import ROOT, python

STORY = ROOT / "data/story.txt"
QUESTION = '"Thank you, XXXXX," said Martha, as she stepped out of the boat.'
STORED = ROOT / "tests/stored"


@pytest.fixture
def asked(capsys):
    def call(*flags, question=QUESTION):
        ask.main(list(map(str, ["--document", STORY, "--question", question, *flags])))
        return capsys.readouterr().out

    return call


@pytest.fixture(scope="module")
def model():
    return cloze_reader.load()


def test_the_small_model_is_small():
    assert SMALL_MODEL.stat().st_size <= 10_000_000


def test_the_small_model_answers_and_quotes_its_evidence(asked):
    *ranking, _, evidence = asked().splitlines()
    assert len(ranking) == 5 and ranking[0].endswith(" %  Tom")
    assert evidence == 'From: "Climb in," said Tom.'


def test_answers_and_evidence_are_in_the_users_own_words(tmp_path, capsys):
    (tmp_path / "story").write_text(text := "Sam O’Neil (a clerk) joined AT&T.", "utf-8")
    flags = ["--document", str(tmp_path / "story"), "--question", "He joined XXXXX.", "--nbest", "99"]

    def printed(*more):
        ask.main([*flags, *map(str, more)])
        *ranking, _, evidence = capsys.readouterr().out.splitlines()
        assert evidence == f"From: {text}"
        return {line.partition("%  ")[2] for line in ranking}

    assert printed() == {"Sam", "O’Neil", "(", "a", "clerk", ")", "joined", "AT", "&", "T", "."}
    for reranker in [], ["--reranker", STORED / "reranker-v1/reranker"]:
        assert printed(*reranker, "--candidates", "AT&T", "sam o’neil") == {"AT&T", "sam o’neil"}


def test_json_from_standard_input_is_what_python_gives(model):
    flags = ["--question", QUESTION, "--json", "--nbest", 2, "--candidates", "Pepper", "Tom", "basket"]
    record = json.loads(python("ask.py", *flags, stdin=STORY.read_text()).stdout)
    answer = model.answer(STORY.read_text(), QUESTION, ["Pepper", "Tom", "basket"], nbest=2)
    assert (record["prediction"], record["answer"]) == (answer.word, None)
    assert {c["word"]: c["prob"] for c in record["nbest"]} == pytest.approx(
        {c.word: c.prob for c in answer.nbest}, rel=1e-4
    )


def test_a_text_in_another_language_gets_a_warning(tmp_path, capsys):
    (tmp_path / "story").write_text("小猫 看见 一 条 鱼 。", "utf-8")
    ask.main(["--document", str(tmp_path / "story"), "--question", "XXXXX 很 高兴 。"])
    assert "knows only 1 of the 10 words" in capsys.readouterr().err
    ask.main(["--document", str(STORY), "--question", QUESTION])
    assert capsys.readouterr().err == ""


def test_words_are_printed_in_utf8_whatever_the_locale():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = python("ask.py", "--question", "XXXXX ran.", stdin="Zoë ran.", env=ascii_only).stdout
    assert "%  Zoë\n" in output and "From: Zoë ran." in output


@pytest.mark.parametrize("gap", ["@placeholder", "___", "xxxxx"])
def test_every_gap_marker_asks_the_same(model, gap):
    story = STORY.read_text()
    assert model.answer(story, QUESTION.replace("XXXXX", gap)).nbest == model.answer(story, QUESTION).nbest


def test_underscores_are_text_beside_another_marker(model):
    example = model.answer(STORY.read_text(), "Mr. ___ thanked XXXXX.").example
    assert example.query[example.gap - 1] == "thanked" and "___" in example.query


@pytest.mark.parametrize(
    ("document", "question"), [(STORY.read_text(), QUESTION), ("小猫 看见 一 条 鱼 。", "XXXXX 很 高兴 。")]
)
def test_the_arrays_obey_the_equations(model, document, question):
    answer = model.answer(document, question)
    tokens = np.array(answer.example.tokens)
    assert answer.matrix.shape == (len(tokens), len(answer.example.query))
    np.testing.assert_allclose(answer.matrix @ answer.beta, answer.attention, atol=1e-6)
    assert answer.attention[tokens == answer.word].sum() == pytest.approx(answer.prob, abs=1e-5)


def test_the_page_and_the_picture_are_written(asked, tmp_path):
    asked("--html", tmp_path / "page.html", "--png", tmp_path / "matrix.png")
    assert "grandfather" in (tmp_path / "page.html").read_text("utf-8")
    assert (tmp_path / "matrix.png").read_bytes().startswith(b"\x89PNG")


def test_a_reranker_scores_the_answers(asked):
    record = json.loads(asked("--reranker", STORED / "reranker-v1/reranker", "--json"))
    assert all(c["features"].keys() == {"reader", "global", "local", "class"} for c in record["nbest"])
    assert record["prediction"] == max(record["nbest"], key=lambda choice: choice["prob"])["word"]


@pytest.mark.parametrize(
    ("flags", "question", "words"),
    [
        ([], "Who rowed the boat?", "has no gap"),
        ([], "XXXXX rowed XXXXX over.", "has 2 gaps"),
        (["--html", STORY], QUESTION, "is given twice"),
        (["--pre_trained", STORY], QUESTION, "is not a cloze-reader model"),
        (["--pre_trained", STORED / "model-v1/as.safetensors", "--png", "x.png"], QUESTION, "has no matrix"),
        (["--pre_trained", STORED / "model-v1/stanford.safetensors"], QUESTION, "the input has neither"),
    ],
)
def test_a_mistake_gets_one_line(asked, capsys, flags, question, words):
    with pytest.raises(SystemExit) as stop:
        asked(*flags, question=question)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and words in line
