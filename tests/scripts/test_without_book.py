import json
from dataclasses import replace

import pytest

from cloze_reader.evaluation.results import pack, read_result, write_result
from tests.support import ROOT, python, refusal

SCRIPT = "scripts/without_book.py"
BOOK = "“Wait,” said the old grey Wolf—and he lay\r\ndown again by the mouth of the cave."
INSIDE = "`` Wait , '' said the old grey Wolf -- and he lay down again by the mouth"
QUOTING = "Ann read that he lay down again by the fire , and then she shut the book and slept"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "book.txt").write_text(BOOK, "utf-8-sig")
    records = [{"document": text, "question": "XXXXX slept"} for text in [QUOTING, INSIDE] * 2 + [QUOTING]]
    (tmp_path / "test.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    stored = read_result(ROOT / "results/cbt/NE/frequency.json")
    result = replace(stored, marks=pack([1, 0, 1, 1, 1]), by_length={"1": (4, 5)}, by_rank={"1": (4, 5)})
    counts = {"questions": stored.questions | {"test": 5}, "right": stored.right | {"test": 4}}
    write_result(tmp_path / "result.json", replace(result, **counts))
    return [tmp_path / name for name in ("book.txt", "test.jsonl", "result.json")]


def test_a_books_questions_are_scored_apart(files):
    header, _, row = python(SCRIPT, *files).stdout.splitlines()
    assert header == "| Run | All 5 | The book's 2 | The other 3 |"
    assert row == "| Frequency | 80.0 | 50.0 | 100.0 |"


def test_another_book_or_a_result_on_other_questions_is_refused(files):
    assert "has 0 of the 5 questions" in refusal(SCRIPT, ROOT / "data/story.txt", *files[1:])
    other = ROOT / "results/cbt/NE/frequency.json"
    assert "has 2500 test questions, not 5" in refusal(SCRIPT, *files[:2], other)
