"""People Daily, Children's Fairy Tale, CMRC 2017, and Chinese as people write it."""

import gzip

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.formats import make_example, read_examples
from tests.cloze_reader.formats.samples import SAMPLES, read_string, refusal, write
from tests.support import ROOT

RAW, SEGMENTED = (
    (ROOT / f"tests/cases/files/{name}.txt").read_text("utf-8") for name in ("chinese", "chinese_segmented")
)
QUESTION = "大象把XXXXX扔进了河里。"
WHOLE = "1 ||| 老虎 来 了\n2 ||| XXXXX 跑 ||| 老虎\n"


def test_a_gap_in_the_story_is_a_token_too(tmp_path):
    [example] = read_string(tmp_path, "1 ||| 看见，xxxxx。\u3000老虎\n2 ||| 看见，XXXXX。 ||| 老虎\n")
    assert example.tokens == ["看见，", "XXXXX", "。", "老虎"]
    assert (example.query, example.gap) == (["看见，", "XXXXX", "。"], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE + "1 ||| 老虎\n2 ||| XXXXX 跑", ":4: the example ends without its query and answer"),
        ("1 ||| 老虎\n" + WHOLE, ":1: the example ends without its query and answer"),
        (WHOLE + "1 ||| 老虎\n3 ||| 跑\n", ":4: expected '2 ||| sentence' or a query"),
        ("1 ||| 老虎\n2 ||| XXXXX 跑 ||| ", ":2: expected an answer of one word"),
        ("<qid_0> ||| 老虎\n", ":1: <qid_0> has no document; give the .doc_query file"),
    ],
)
def test_a_broken_example_is_named_by_its_line(tmp_path, text, message):
    assert refusal(tmp_path, text).startswith(message)


def test_cmrc_answers_go_by_number_and_may_be_compressed_or_absent(tmp_path):
    path = write(tmp_path, "cmrc", SAMPLES["cmrc"])
    path.with_suffix(".answer").unlink()
    assert [example.answer for example in read_examples(path)] == [None, None]
    path.with_suffix(".answer.gz").write_bytes(gzip.compress("<qid_1> ||| 狐狸\n<qid_0> ||| 老虎".encode()))
    assert list(read_examples(path)) == SAMPLES["cmrc"]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ("<qid_0> ||| a\n", "doc_query:5: <qid_1> has no answer in"),
        ("<qid_0> ||| a\n<qid_0> ||| b\n", "answer:2: <qid_0> has two answers"),
        ("<qid_0> a\n", "answer:1: expected '<qid_K>"),
    ],
)
def test_a_broken_answer_file_is_named(tmp_path, answers, message):
    path = write(tmp_path, "cmrc", SAMPLES["cmrc"])
    path.with_suffix(".answer").write_text(answers)
    with pytest.raises(UserError, match=message):
        list(read_examples(path))


@pytest.mark.parametrize("document", [RAW, SEGMENTED, RAW.replace("。", "。\n").split()])
def test_text_without_spaces_is_segmented(document):
    example = make_example(document, QUESTION, "狐狸")
    assert (example.query, example.gap) == (["大象", "把", "XXXXX", "扔进", "了", "河里", "。"], 2)
    assert example.tokens.count(example.answer) == 3 and len(example.document) == 5
    assert "".join(example.tokens) == RAW.strip() and example.question_text == QUESTION


def test_segmented_text_stays_as_it_is():
    example = make_example(SEGMENTED, "大象把狐狸 扔 进 了 ___ 。")
    assert (example.tokens, example.query[0]) == (SEGMENTED.split(), "大象把狐狸")


def test_segmenting_keeps_each_candidate_a_word():
    example = make_example(RAW, "小兔子去拔___。", "萝卜", ["萝卜", "一只狐狸", "兔", "森林里的大老虎"])
    assert example.candidates == ["萝卜", "一只狐狸", "兔", "森林里的大老虎"]
    assert [example.tokens.count(word) for word in example.candidates] == [2, 1, 4, 0]
    assert "熊猫" in make_example("熊猫看见了猫。", "___跑了。", candidates=["猫", "狗"]).tokens


def test_an_answer_stays_whole_and_changes_no_token():
    example = make_example(RAW, QUESTION, "一只狐狸")
    assert (example.answer, example.document) == ("一只狐狸", make_example(RAW, QUESTION).document)
