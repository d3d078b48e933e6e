"""The real sets load with the counts that their SOURCES.md gives."""

import pytest

from cloze_reader.formats import read_examples
from tests.support import shared

pytestmark = pytest.mark.filterwarnings("ignore::cloze_reader.common.errors.InputWarning")


@pytest.mark.parametrize(
    ("name", "questions", "answer_not_in_document", "without_gap"),
    [
        ("cnn_dm/cnn/questions/training", 750, 0, 0),
        ("cnn_dm/cnn/questions/validation", 167, 0, 0),
        ("cnn_dm/cnn/questions/test", 70, 0, 0),
        ("cnn_dm/dailymail/questions/training", 50, 0, 0),
        ("cnn_dm/dailymail/questions/validation", 10, 0, 0),
        ("cnn_dm/dailymail/questions/test", 10, 0, 0),
        ("chinese/cft/cft.test.auto", 2706, 710, 0),
        ("chinese/cft/cft.test.human", 1954, 9, 1),
        ("chinese/cmrc2017/cloze.valid.doc_query", 2000, 0, 0),
        ("chinese/cmrc2017/user.valid.doc_query", 2000, 0, 2000),
        ("lambada/lambada_development_plain_text.txt", 4869, 826, 0),
        ("lambada/lambada_test_plain_text.txt", 5153, 892, 0),
    ],
)
def test_open_questions(name, questions, answer_not_in_document, without_gap):
    examples = list(read_examples(shared(f"data/{name}"), "lambada" if "lambada" in name else None))
    assert len(examples) == questions
    assert sum(example.answer not in example.tokens for example in examples) == answer_not_in_document
    assert sum(example.gap is None for example in examples) == without_gap


@pytest.mark.parametrize(
    ("name", "questions"),
    [
        *(
            (f"samples/cbtest_{kind}_{split}.sample.txt", 2)
            for kind in ("NE", "CN", "V", "P")
            for split in ("train", "valid_2000ex", "test_2500ex")
        ),
        *((f"rebuilt/{kind}_valid.txt.xz", 2000) for kind in ("NE", "CN")),
        *((f"rebuilt/{kind}_test.txt.xz", 2500) for kind in ("NE", "CN")),
        *(
            pytest.param(f"rebuilt/{kind}_train.txt.xz", 110_000, marks=pytest.mark.slow)
            for kind in ("NE", "CN")
        ),
    ],
)
def test_cbt(name, questions):
    count = 0
    for example in read_examples(shared(f"data/cbt/{name}")):
        assert len(example.document) == 20 and example.query[example.gap] == "XXXXX"
        assert len(example.candidates) == 10 and example.answer in example.candidates
        count += 1
    assert count == questions


@pytest.mark.parametrize("split", ["valid", "test"])
def test_cbts_own_books_are_refused(split):
    with pytest.raises(ValueError, match="raw CBT book"):
        read_examples(shared(f"data/cbt/official/cbt_{split}.txt"))


def test_hugging_faces_copies_read_as_the_published_files():
    cbt = list(read_examples(shared("data/cbt/official/cbtest_NE_test_2500ex.txt.xz")))
    rows = (
        {"sentences": list(map(" ".join, one.document)), "question": " ".join(one.query)}
        | {"answer": one.answer, "options": one.candidates}
        for one in cbt
    )
    assert list(read_examples(rows)) == cbt
    lambada = shared("data/lambada/lambada_test_plain_text.txt")
    rows = ({"text": line} for line in lambada.read_text("utf-8").splitlines())
    assert list(read_examples(rows)) == list(read_examples(lambada, "lambada"))
