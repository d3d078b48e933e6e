"""One rule decides what is right, on the user's own answers, whatever the system."""

import json

import pytest

import cloze_reader
from cloze_reader import baselines
from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.evaluation.answers import is_right
from cloze_reader.evaluation.predictions import read_matching, read_predictions
from cloze_reader.formats import make_example, read_examples
from cloze_reader.report.__main__ import main as report
from tests.runs import run
from tests.support import ROOT

CASES = ROOT / "tests/cases"
ARTICLES = CASES / "names/articles.jsonl"
HANNAH = {
    "document": "Hannah Okafor built a boat in New York. Then Okafor sailed home.",
    "question": "XXXXX built a boat.",
    "answer": "Hannah Okafor",
}


def records(path):
    return list(map(json.loads, path.read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Solvang", "Ingrid Solvang", True),
        ("Mayor Solvang", "Ingrid Solvang", True),
        ("Mayor Ingrid Solvang", "Ingrid Solvang", True),
        ("Mrs. Halden", "Halden", True),
        ("Mrs. Halden", "Tomas Halden", False),
        ("Mrs. Halden", "Mr. Halden", False),
        ("Ida Halden", "Tomas Halden", False),
        ("Tomas Halden Jr.", "Tomas Halden", False),
        ("Ingrid", "Ingrid Solvang", False),
        ("US", "Ulf Svensson", False),
        ("Jordan", "Peter Jordan", False),
        ("France", "Radio France", False),
        ("York", "New York", False),
        ("Fox", "fox", False),
        ("", "Ingrid Solvang", False),
    ],
)
def test_the_rule(one, other, same):
    assert is_right(one, [other], exact=False) is is_right(other, [one], exact=False) is same
    assert not is_right(one, [other], exact=True) and is_right(one, [other, one], exact=True)


def test_the_predictions_file_has_the_users_answers_and_the_right_name_among_the_choices(tmp_path):
    run(
        "--test_only",
        "--pre_trained=news",
        "--dev_file",
        ARTICLES,
        "--predictions_file",
        tmp_path / "p",
        "--nbest=20",
    )
    assert [line["answer"] for line in records(tmp_path / "p")] == [
        line["answer"] for line in records(ARTICLES)
    ]
    predictions = read_predictions(tmp_path / "p")
    assert len(predictions) == 15
    for said in predictions:
        assert {choice.word for choice in said.nbest} & {said.answer, f"Mrs. {said.answer}"}


def test_an_answer_stays_as_written_and_the_documents_spelling_is_right_too():
    example = make_example("Tom had a Cat. Ann Lee had none.", "XXXXX", answers=["cat.", "ann lee"])
    assert example.written_answers == ("cat.", "ann lee", "Cat", "Ann Lee")
    assert example.answers == ("Cat", "Lee") and not example.without_answers().written_answers


def test_one_file_serves_every_system(tmp_path, capsys):
    (tmp_path / "q").write_text(json.dumps(HANNAH))
    (small,), (news,) = (cloze_reader.load(name).predict(tmp_path / "q", nbest=20) for name in (None, "news"))
    assert small.answer == news.answer == "Hannah Okafor"
    assert [choice.word for choice in small.nbest if small.accepts(choice.word)] == ["Okafor"]
    assert [choice.word for choice in news.nbest if news.accepts(choice.word)] == ["Hannah Okafor"]
    baselines.main(["--method=frequency", "--dev_file", str(tmp_path / "q")])
    assert "100.00 % (1 of 1 examples); by exact match, 0.00 %" in capsys.readouterr().out


def test_with_candidates_only_the_answer_itself_is_right():
    (said,) = cloze_reader.load().predict([HANNAH | {"candidates": ["Hannah Okafor", "Okafor"]}])
    assert said.accepts("Hannah Okafor") and not said.accepts("Okafor")


@pytest.mark.parametrize(
    ("model", "answer", "choices"),
    [(None, "New York", "single words"), ("news", "boat", "the names that it finds")],
)
def test_a_model_says_which_answers_it_cannot_give(model, answer, choices):
    with pytest.warns(
        InputWarning, match=f"among {choices}, so it cannot give 1 of the answers .first, '{answer}'"
    ):
        assert cloze_reader.load(model).evaluate([HANNAH | {"answer": answer}]) == 0


def test_a_model_and_its_bare_answers_score_alike(tmp_path, capsys):
    files = ["--dev_file", str(CASES / "compare/alias.jsonl"), "--predictions_file", str(tmp_path / "p")]
    run("--test_only", "--pre_trained", "news", *files)
    capsys.readouterr()
    report(["compare", *files, str(CASES / "compare/alias_answers.txt")])
    assert capsys.readouterr().out.count("100.00 % (1 of 1 examples); by exact match, 0.00 %") == 2


def test_stored_predictions_with_a_models_reading_of_the_answers_are_scored_on_the_users():
    examples = list(read_examples(ARTICLES, find_names=True))
    predictions = read_matching(ROOT / "tests/stored/names-v3/articles.jsonl", examples, ARTICLES)
    assert [said.answer for said in predictions] == [line["answer"] for line in records(ARTICLES)]
    assert (predictions[1].prediction, predictions[1].correct) == ("Ulf Svensson", False)


@pytest.mark.parametrize(
    ("questions", "answers", "cause"),
    [
        ("no_ids.jsonl", "ids_from_one.jsonl", "no prediction for the id '0' .* count from 0"),
        ("three.jsonl", "two_answers.txt", "may be an answer short"),
    ],
)
def test_answers_that_may_be_out_of_step_are_refused(questions, answers, cause):
    examples = list(read_examples(CASES / "compare" / questions))
    with pytest.raises(UserError, match=cause):
        read_matching(CASES / "compare" / answers, examples, questions, bare=True)


def test_a_text_without_names_among_others_counts_as_wrong_and_refuses_nothing():
    plain = {"document": "the old boat sank at last .", "question": "the XXXXX sank .", "answer": "boat"}
    with pytest.warns(InputWarning, match="cannot give 1 of the answers"):
        named, unnamed = cloze_reader.load("news").predict([HANNAH, plain])
    assert named.correct and not unnamed.correct
