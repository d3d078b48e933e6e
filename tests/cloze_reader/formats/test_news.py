"""Stanford's text and DeepMind's .question files."""

import gzip
from dataclasses import replace

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.formats import read_examples
from tests.cloze_reader.formats.samples import SAMPLES, read_string, refusal, to_text

FIRST, SECOND = SAMPLES["stanford"]
QUESTION = to_text("deepmind", [FIRST])
WHOLE = to_text("stanford", [FIRST])


def test_a_folder_is_read_in_name_order_without_stray_files(tmp_path):
    (tmp_path / "b.question.gz").write_bytes(gzip.compress(QUESTION.encode()))
    (tmp_path / "a.question").write_text(to_text("deepmind", [SECOND]), encoding="utf-8")
    (tmp_path / "folder.question").mkdir()
    for stray in ".DS_Store", "._a.question", "Thumbs.db", "README.txt", "a.question~":
        (tmp_path / stray).write_bytes(b"\0\xff")
    assert list(read_examples(tmp_path)) == [
        replace(SECOND, id="a.question"),
        replace(FIRST, id="b.question.gz"),
    ]


def test_a_folder_without_questions_or_with_a_broken_one_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no .question files"):
        list(read_examples(tmp_path))
    (tmp_path / "a.question").touch()
    with pytest.raises(UserError, match="a.question: is empty"):
        list(read_examples(tmp_path))
    with pytest.raises(UserError, match="is a folder"):
        list(read_examples(tmp_path, "cbt"))


def test_a_question_file_needs_no_real_address_and_no_names(tmp_path):
    text = "story 7" + QUESTION[QUESTION.index("\n") : QUESTION.rindex("@")]
    assert read_string(tmp_path, text) == [replace(FIRST, id="questions")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("http://example.org/a\n", ":1: the example ends without its document"),
        ("http://example.org/a\n\na story\n\na @placeholder\n", ":5: the example ends without its answer"),
        (
            "http://example.org/a\n\na @placeholder\n\n@entity1\n",
            ":3: the example ends without its address or",
        ),
        ("http://example.org/a\n\na story\n\na @placeholder\n\n@ent", ":7: expected the answer"),
        (QUESTION + QUESTION, ":10: expected @entityN:Name (a file holds one question)"),
        (QUESTION + "@entity3 met a man\n", ":10: expected @entityN:Name"),
        (WHOLE + "a @placeholder\n", ":5: the example ends without its answer"),
        (WHOLE + "a @placeholder\n@entity1\n", ":6: the example ends without its document"),
        ("a @placeholder\n@entity1\n\n" + WHOLE, ":2: the example ends without its document"),
        ("a @placeholder\na long story\n\n" + WHOLE, ":2: expected an answer of one word"),
    ],
)
def test_a_broken_example_is_named_by_its_line(tmp_path, text, message):
    assert refusal(tmp_path, text).startswith(message)


def test_beside_placeholder_xxxxx_is_a_word(tmp_path):
    [example] = read_string(tmp_path, "love XXXXX @placeholder,\n@entity1\n@entity1 wrote\n")
    assert (example.query, example.gap) == (["love", "XXXXX", "@placeholder", ","], 2)


def test_an_answer_need_not_be_an_entity(tmp_path):
    [example] = read_string(tmp_path, "the @placeholder sat\ncat\nthe cat sat\n")
    assert (example.answer, example.tokens) == ("cat", ["the", "cat", "sat"])


def test_ids_are_told_from_a_query_of_one_word(tmp_path):
    text = WHOLE + "why\n@entity1\n@entity1 ran\n"
    assert [(one.query, one.id) for one in read_string(tmp_path, text)] == [
        (FIRST.query, None),
        (["why"], None),
    ]
    assert refusal(tmp_path, WHOLE + "q1\n\n" + WHOLE * 2).startswith(":8: the example ends without its id")


def test_the_ga_readers_candidates_may_have_several_words(tmp_path):
    text = "q1\n\nmr toad met a hen .\n\n@placeholder left\n\nmr toad\n\nmr toad\nhen:hen\n"
    [example] = read_string(tmp_path, text)
    assert (example.answer, example.candidates, example.tokens[0]) == (
        "mr_toad",
        ["mr_toad", "hen"],
        "mr_toad",
    )
