import json
import warnings

import pytest

import cloze_reader
import utils
from cloze_reader import baselines
from cloze_reader.common.errors import UserError
from cloze_reader.formats import read_examples

GOOD = {"document": "Ann met Bob.", "question": "___ left.", "answer": "Bob"}
BAD = {
    "not in their document": GOOD | {"answer": "Eve"},
    "not among their candidates": GOOD | {"answer": "B", "candidates": ["Ann", "Bob"]},
    "not among their document's @entity markers": GOOD | {"document": "@entity1 met Bob."},
}


def said(read, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        list(read(*arguments))
    return [str(warning.message) for warning in caught]


def saved(folder, records):
    (folder / "questions").write_text("\n".join(map(json.dumps, records)))
    return folder / "questions"


def test_a_sound_set_passes_in_silence():
    unanswered, one_of_two = (
        GOOD | {"answer": None},
        {"story": "Bob", "query": "___", "answers": ["Eve", "Bob"]},
    )
    assert said(read_examples, [GOOD, unanswered, one_of_two]) == []


@pytest.mark.parametrize("fault", BAD)
def test_a_few_bad_answers_are_counted_and_kept_but_most_are_refused(fault):
    (warning,) = said(read_examples, [GOOD, BAD[fault]])
    assert f"1 of 2 answers are {fault} (first, '{BAD[fault]['answer']}' in question 2)" in warning
    with pytest.raises(UserError, match=f"most answers cannot be right: 2 of 3 answers are {fault}"):
        list(read_examples([GOOD, BAD[fault], BAD[fault], GOOD | {"answer": None}]))


def test_queries_without_a_gap_are_only_counted():
    (warning,) = said(read_examples, [GOOD | {"question": "Who left?"}] * 2)
    assert warning.startswith("2 of 2 queries have no gap")


@pytest.mark.parametrize("text", ["[]", "document,question\n"])
def test_a_file_with_no_questions_is_refused(tmp_path, text):
    (tmp_path / "questions").write_text(text)
    with pytest.raises(UserError, match="holds no questions"):
        list(read_examples(tmp_path / "questions"))


def test_the_cache_repeats_the_warnings(tmp_path, monkeypatch):
    path = saved(tmp_path, [GOOD | {"source": "me"}, GOOD | {"question": "Who?"}, GOOD | {"answer": "Eve"}])
    expected = said(read_examples, path)
    assert len(expected) == 3
    for _ in range(2):
        assert said(lambda: utils.load_corpus(path, cache_dir=tmp_path / "cache").words) == expected
        monkeypatch.setattr("cloze_reader.data.corpus.write_tokens", None)


def test_every_way_in_refuses(tmp_path, capsys):
    records = [GOOD | {"answer": "Eve"}] * 2
    path = saved(tmp_path, records)
    for read in [
        *[lambda: utils.load_corpus(path, cache_dir=tmp_path / "cache")] * 2,
        lambda: utils.load_corpus(path, 1, cache_dir=tmp_path / "cache"),
        lambda: utils.load_data(path),
        lambda: cloze_reader.load().evaluate(records),
        lambda: cloze_reader.load().predict(path),
    ]:
        with pytest.raises(UserError, match="most answers cannot be right"):
            read()
    with pytest.raises(SystemExit, match="2"):
        baselines.main(["--method", "frequency", "--dev_file", str(path)])
    assert "most answers cannot be right" in capsys.readouterr().err
