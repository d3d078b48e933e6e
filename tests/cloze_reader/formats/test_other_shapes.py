"""Files in shapes close to ours: each is read rightly, or refused with advice that helps."""

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.formats import read_examples
from cloze_reader.formats.health import Health
from tests.cloze_reader.formats.samples import parse
from tests.support import ROOT

FILES = ROOT / "tests/cases/files"


def test_an_abbreviation_does_not_cut_the_question():
    (example,) = read_examples(FILES / "abbreviations.jsonl")
    assert example.question_text == "Gov. XXXXX thanked Hale on Jan. 5 for the No. 2 ferry."


def test_a_question_inside_a_story_is_asked_of_the_sentences_before_it():
    examples = list(read_examples(FILES / "babi.txt", health=Health()))
    assert [(one.answer, len(one.document)) for one in examples] == [
        ("cellar", 2),
        ("barn", 4),
        ("cellar", 2),
    ]
    assert "Where" not in examples[1].tokens


def test_squads_nested_questions_are_read():
    (example,) = read_examples(FILES / "squad.json", health=Health())
    assert (example.id, example.answer, example.question_text) == ("a1", "Bob", "Who sailed to Oslo?")
    assert example.document_text == "Ann sold her boat to Bob. He sailed it to Oslo."


def test_other_nested_questions_are_named_as_such():
    with pytest.raises(UserError, match="nested under 'items'; give each question a record of its own"):
        parse([{"story": "Ann left.", "items": [{"question": "XXXXX left."}]}])


@pytest.mark.parametrize("header", ["id,question,a),b),c),d),e)", "n,Question,A,B,C,D,E"])
def test_lettered_columns_are_the_candidates(tmp_path, header):
    (tmp_path / "q").write_text(header + "\n" + (FILES / "lettered_columns.csv").read_text().splitlines()[1])
    (example,) = read_examples(tmp_path / "q", health=Health(reads_documents=False))
    assert example.candidates == ["enjoy", "carry", "paint", "borrow", "melt"]


def test_a_language_model_is_told_of_columns_that_were_not_read():
    with pytest.raises(UserError, match="""no "candidates" among the keys 'question, first, second'"""):
        list(
            read_examples(
                [{"question": "___", "first": "a", "second": "b"}], health=Health(reads_documents=False)
            )
        )


def test_a_spreadsheet_must_be_saved_as_csv():
    with pytest.raises(UserError, match="is a spreadsheet; save it as CSV"):
        read_examples(FILES / "questions.xlsx")
