"""Records as people, pandas, R and NumPy save them (tests/cases/records), each with its right result."""

import pyarrow.parquet
import pytest

import cloze_reader
from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.formats import read_examples
from cloze_reader.formats.health import Health
from tests.cloze_reader.formats.samples import parse, read_string, refusal
from tests.support import ROOT

CASES = ROOT / "tests/cases/records"


@pytest.fixture(scope="module")
def model():
    return cloze_reader.load()


def possible(prediction):
    return {choice.word for choice in prediction.nbest if choice.prob > 0}


@pytest.mark.parametrize(
    "name, answers, choices",
    [
        ("phrases.csv", ["Sam O'Neil"], [{"Sam O'Neil", "AT&T", "Acme Corp.", "Lena Ruiz"}]),
        ("pandas_options.csv", [None] * 2, [{"5", "7", "9"}, {"5", "7"}]),
        ("r_missing.csv", ["Bob", None, "cat"], [{"Ann", "Bob"}, *[{"cat", "dog", "Tom"}] * 2]),
        ("hyphenated_candidate.jsonl", [None], [{"Paris", "Rome"}]),
    ],
)
def test_every_candidate_can_win_under_the_users_spelling(model, name, answers, choices):
    predictions = model.predict(CASES / name)
    assert [one.answer for one in predictions] == answers
    assert list(map(possible, predictions)) == choices == [{c.word for c in p.nbest} for p in predictions]


@pytest.mark.parametrize(
    "name, answers",
    [
        ("pandas_floats.csv", ["2001", "1984", None]),
        ("speech.tsv", ["Ann", "Eve", "Leo"]),
        ("unused_column.csv", ["Bob"]),
        ("unused_timestamp.parquet", ["Bob"]),
        ("bracket_and_spaces.csv", ["Tom"]),
    ],
)
def test_the_answers_are_words_of_their_documents(name, answers):
    examples = parse(CASES / name)
    assert [one.answer for one in examples] == answers
    assert all(answer in one.tokens for one in examples for answer in one.answers)


@pytest.mark.parametrize(
    "row, listed",
    list(enumerate([None, "Ann Oslo Bob", None, None, "Eve 1984 2001", "3.50 4.25", "Ann Oslo Bob"], 1)),
)
def test_a_list_gives_its_words_or_a_refusal(tmp_path, row, listed):
    lines = (CASES / "candidate_lists.csv").read_text().splitlines()
    text = f"{lines[0]}\n{lines[row]}\n"
    if listed:
        assert read_string(tmp_path, text)[0].candidates == listed.split()
    else:
        assert "are not a list" in refusal(tmp_path, text)


def test_a_comma_before_three_digits_is_not_guessed(tmp_path):
    start = "document,question,candidates\nEve had 100 or 200.,___,"
    assert "are not a list" in refusal(tmp_path, start + '"Eve,100,200"')
    assert read_string(tmp_path, start + '"Eve, 100, 1,200"')[0].candidates == ["Eve", "100", "1,200"]


@pytest.mark.parametrize("text", ['("No," he said) twice (sic)', "[1] Tom ran [2]", "[Photo] Tom [sic]"])
def test_prose_in_brackets_is_no_list(tmp_path, text):
    assert read_string(tmp_path, f"document\tquestion\n{text}\t___\n")[0].document_text == text


def test_na_is_a_word_where_the_document_has_it(tmp_path):
    assert read_string(tmp_path, "document,question,answer\nEU and NA met.,___,NA\n")[0].answer == "NA"


def test_a_text_with_a_gap_is_asked_about_that_gap():
    assert [
        (e.document_text.strip(), e.question_text, e.answer) for e in parse(CASES / "text_with_gap.jsonl")
    ] == [
        ("Ann met Bob.", "Bob smiled at Ann, and XXXXX smiled at Bob", None),
        ("Tom had a dog.", "The XXXXX bit Tom", None),
    ]
    assert parse([{"text": "zack left . __________ then came zack"}])[0].answer == "zack"


def test_a_list_of_one_list_is_the_candidates():
    assert parse(CASES / "nested_candidates.jsonl")[0].candidates == ["齐心协力", "画蛇添足", "守株待兔"]


def test_a_label_that_may_be_a_place_is_refused():
    with pytest.raises(UserError, match=":1: the answer 2 may be a place .* under the key"):
        parse(CASES / "numeric_options_index.jsonl")


@pytest.mark.parametrize("short_rows", [0, 20])  # with many, the file's own sizes do not give it away
def test_a_huge_parquet_cell_is_refused_if_it_is_used(tmp_path, monkeypatch, short_rows):
    def saved(column):
        rows = [{"document": "Tom", "question": "___", "notes": ""}] * (1 + short_rows)
        table = pyarrow.Table.from_pylist([rows[0] | {column: "Tom " * 3_000_000}, *rows[1:]])
        pyarrow.parquet.write_table(table, tmp_path / "q", compression="zstd")
        return tmp_path / "q"

    assert len(parse(saved("notes"))) == 1 + short_rows
    if not short_rows:
        monkeypatch.delattr(pyarrow.parquet.ParquetFile, "iter_batches")  # so nothing was unpacked
    with pytest.raises(UserError, match="q: a row passes the limit of 10,000,000 bytes"):
        parse(saved("document"))


def test_a_compound_is_parted_only_for_a_candidate_that_stands_nowhere_else():
    record = {"document": "Paris has a Paris-based firm.", "question": "___", "candidates": ["Paris", "firm"]}
    assert "Paris-based" in parse([record])[0].tokens


def test_the_user_is_told_of_a_candidate_that_stands_only_inside_another():
    record = {"document": "Ann left New York.", "question": "___", "candidates": ["New York", "York", "Rome"]}
    with pytest.warns(InputWarning, match=r"1 candidates stand .* \(first, 'York' in question 1\)"):
        list(read_examples([record]))


@pytest.mark.parametrize("document", [{}, {"document": ""}])
def test_only_a_language_model_with_candidates_needs_no_document(document):
    record = document | {"question": "We _ ourselves.", "options": ["enjoy", "carry"]}
    with pytest.raises(UserError, match='no "?document'):
        parse([record])
    assert next(read_examples([record], None, Health(reads_documents=False))).choices == ["enjoy", "carry"]
    with pytest.raises(UserError, match="has no document"):
        next(read_examples([record | {"options": None}], None, Health(reads_documents=False)))
