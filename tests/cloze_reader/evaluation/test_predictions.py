"""Pairing a predictions file with its questions."""

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.evaluation.predictions import read_matching
from cloze_reader.formats import Example
from tests.rerank.world import write_jsonl


def matched(folder, data_ids, lines):
    """The questions' answers are a, b and c. Each line is (its word, its other fields)."""
    examples = [
        Example([list("abc")], [], None, answer, id=id) for answer, id in zip("abc", data_ids, strict=True)
    ]
    path = write_jsonl(folder / "p", [{"nbest": [{"word": word, "prob": 1}], **rest} for word, rest in lines])
    return read_matching(path, examples, "data")


@pytest.mark.parametrize(
    "data_ids, words, ids",
    [
        ("xyz", "cab", "zxy"),
        ("123", "cab", [3, 1, 2]),  # CSV's ids are text
        ([None] * 3, "cab", [2, 0, 1]),  # positions
        ("xyz", "abc", [0, 1, 2]),  # only the data has
        ([2, 0, 1], "abc", [None] * 3),
        ("xxy", "abc", "xxy"),
    ],
)
def test_each_question_gets_its_own_prediction(tmp_path, data_ids, words, ids):
    lines = [(word, {} if id is None else {"id": id}) for word, id in zip(words, ids, strict=True)]
    assert [one.correct for one in matched(tmp_path, data_ids, lines)] == [True] * 3


@pytest.mark.parametrize(
    "data_ids, key, values, message",
    [
        ("xyz", "id", "xyw", "has no prediction for the id 'z' of data"),
        ([None] * 3, "id", "zxy", "has no prediction for the id '0' of data"),
        ("xxy", "id", "xyx", "repeats ids"),
        ([None] * 3, "answer", "acb", "p:2: its answer is 'c', but that of example 2 of data is 'b'"),
    ],
)
def test_predictions_for_other_questions_are_refused(tmp_path, data_ids, key, values, message):
    with pytest.raises(UserError, match=message):
        matched(tmp_path, data_ids, [("a", {key: value}) for value in values])
