"""Answers as CSV or TSV."""

import csv
import json

import pytest

import cloze_reader
from cloze_reader import UserError, baselines
from cloze_reader.evaluation.predictions import read_matching
from cloze_reader.formats import read_examples

ASKED = {
    "document": "Zoë met Zoë and Bob.",
    "question": 'XXXXX said, "Go,\nnow".',
    "candidates": ["Zoë", "Bob"],
}
FORMULAS = {"id": "+1", "document": ["=SUM", "=SUM", "-x"], "question": " =1+XXXXX", "answer": "-x"}


def answer(tmp_path, name, *records):
    (tmp_path / "q").write_text("\n".join(map(json.dumps, records)))
    baselines.main(
        ["--method=frequency", f"--dev_file={tmp_path / 'q'}", f"--predictions_file={tmp_path / name}"]
    )
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if name.endswith("tsv") else ","))


@pytest.mark.parametrize("name", ["answers.csv", "ANSWERS.CSV", "answers.tsv"])
def test_a_row_for_each_question_and_no_formula(tmp_path, name):
    assert answer(tmp_path, name, ASKED | {"answer": "Zoë"}, ASKED, FORMULAS) == [
        ["id", "question", "prediction", "probability", "answer", "right"],
        ["0", 'XXXXX said, "Go, now".', "Zoë", "0.666667", "Zoë", "1"],
        ["1", 'XXXXX said, "Go, now".', "Zoë", "0.666667", "", ""],
        ["'+1", "'=1+XXXXX", "'=SUM", "0.666667", "'-x", "0"],
    ]
    assert answer(tmp_path, name, ASKED)[0] == ["id", "question", "prediction", "probability"]


def test_a_table_that_a_spreadsheet_has_saved_is_not_replaced(tmp_path):
    (tmp_path / "a.csv").write_text(saved := "id,question,prediction,probability,my notes\n")
    with pytest.raises(SystemExit, match="2"):
        answer(tmp_path, "a.csv", ASKED)
    assert (tmp_path / "a.csv").read_text() == saved


@pytest.mark.parametrize("bare", [False, True])
def test_commands_that_read_predictions_ask_for_json_lines(tmp_path, bare):
    answer(tmp_path, "a.csv", ASKED)
    with pytest.raises(UserError, match="needs JSON Lines"):
        read_matching(tmp_path / "a.csv", list(read_examples(tmp_path / "q")), "q", bare)


def test_probabilities_are_among_the_choices():
    model, texts = cloze_reader.load(), ("Tom took the bus and left the couch at home.", "XXXXX took it.")
    whole = {choice.word: choice.prob for choice in model.answer(*texts, nbest=99).nbest}
    first, second = model.answer(*texts, ["bus", "couch"]).nbest
    assert whole["bus"] + whole["couch"] < 0.5 and first.prob + second.prob == pytest.approx(1)
    assert first.prob / second.prob == pytest.approx(whole[first.word] / whole[second.word])
