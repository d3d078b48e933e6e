"""Holding out a share of one file, and counting what two sets share."""

import logging
import random
import re
import warnings
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.data import overlap
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.overlap import log_overlap
from cloze_reader.data.splits import Passages, hold_out
from cloze_reader.formats import read_examples
from tests.networks import corpus_of
from tests.support import ROOT, shared


def sentence(book, number):
    return f"In {book} the word w{number} stood alone ."


def passages(book, count):
    """As in CBT: each query is the sentence after its document, and so a part of the next five."""
    for start in range(count):
        document = " ".join(sentence(book, number) for number in range(start, start + 5))
        yield document, sentence(book, start + 5).replace("word", "XXXXX"), "word"


def texts(corpus, part):
    return [" ".join(corpus.words[word] for word in corpus.part(part, e)) for e in range(len(corpus))]


def leaks(one, other):
    documents = " ".join(texts(other, "document"))
    return sum(
        query.replace("XXXXX", one.answer(e)) in documents for e, query in enumerate(texts(one, "query"))
    )


@given(st.lists(st.integers(1, 4), min_size=2, max_size=20), st.floats(0.01, 0.99))
def test_a_documents_questions_stay_together_and_keep_their_side(sizes, fraction):
    corpus = corpus_of(*[(f"w{n}", "XXXXX", f"w{n}") for n, size in enumerate(sizes) for _ in range(size)])
    train, dev = hold_out(corpus, fraction, Passages())
    assert len(train) and len(dev) and len(train) + len(dev) == len(corpus)
    assert abs(len(dev) - fraction * len(corpus)) <= max(sizes)
    assert not set(train.examples["answer"]) & set(dev.examples["answer"])
    with warnings.catch_warnings(action="ignore"):
        _, again = hold_out(corpus, 1 - fraction, Passages(overlap.passages(train), overlap.passages(dev)))
    np.testing.assert_array_equal(again.examples, dev.examples)


@pytest.mark.parametrize(("books", "left_out"), [(10, 0), (1, 5)])
def test_overlapping_passages_stay_together_in_any_order(books, left_out):
    questions = [question for book in range(books) for question in passages(f"b{book}", 200 // books)]
    random.Random(0).shuffle(questions)
    train, dev = hold_out(corpus_of(*questions), 0.1, Passages())
    assert (len(dev), leaks(dev, train), leaks(train, dev)) == (20, 0, 0)
    assert 180 - len(train) == left_out


def test_an_article_with_other_entity_numbers_is_the_same_but_a_shared_footer_is_not():
    footer = "all rights are reserved by the publisher ."
    corpus = corpus_of(
        *(
            (
                f"@entity{n} won race r{article} by a mile . {sentence(article, 0)} {footer}",
                "XXXXX won",
                f"@entity{n}",
            )
            for article in range(10)
            for n in range(3)
        )
    )
    train, dev = hold_out(corpus, 0.3, Passages())
    races = [{text.split()[3] for text in texts(part, "document")} for part in (train, dev)]
    assert (len(train), len(dev)) == (21, 9) and races[0].isdisjoint(races[1])


def test_passages_that_all_overlap_cannot_be_split():
    with pytest.raises(UserError, match="all overlap"):
        hold_out(corpus_of(*passages("b", 4)), 0.25, Passages())


def test_overlap_is_counted_where_passages_are_not_equal(caplog):
    questions = list(passages("b", 12))
    train, dev, test = (
        corpus_of(*questions[:10:2]),
        corpus_of(*questions[1::10]),
        corpus_of(*passages("c", 1)),
    )
    with (
        caplog.at_level(logging.INFO, "cloze_reader"),
        pytest.warns(InputWarning, match="1 of its 2 queries"),
    ):
        log_overlap(train, {"Dev": dev, "Test": test})
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "1 of 2 documents, 1 of 2 queries",
        "0 of 1 documents, 0 of 1 queries",
    ]


def test_no_held_out_query_of_cbt_is_a_training_sentence():
    corpus = Corpus.of(islice(read_examples(shared("data/cbt/rebuilt/NE_train.txt.xz")), 5000))
    train, dev = hold_out(corpus, 0.1, Passages())
    assert 375 <= len(dev) <= 625 and len(train) + len(dev) >= 4950
    assert leaks(dev.subset(dev.lengths("query") > 10), train) == 0


@pytest.mark.parametrize(
    "name", ["two_questions_a_passage.csv", "blanked_in_passage.jsonl", "unpunctuated_windows.jsonl"]
)
def test_a_passage_is_on_one_side_whatever_its_candidates_gap_or_punctuation(name, caplog):
    corpus = Corpus.of(read_examples(ROOT / "tests/cases/runs" / name))
    train, dev = hold_out(corpus, 0.3, Passages())
    ours = " | ".join(texts(train, "document")).replace("_", " ")
    for words in map(str.split, texts(dev, "document")):
        for start in range(len(words) - 11):
            assert " ".join(words[start : start + 12]).replace("_", " ") not in ours
    assert leaks(dev, train) == leaks(train, dev) == 0 and len(train) + len(dev) >= 0.9 * len(corpus)
    assert len(dev) == pytest.approx(0.3 * len(corpus), rel=0.25)

    caplog.clear()
    with caplog.at_level(logging.INFO, "cloze_reader"), warnings.catch_warnings(action="ignore"):
        log_overlap(train, {"Dev": dev})
        log_overlap(corpus.subset(slice(0, None, 2)), {"Dev": corpus.subset(slice(1, None, 2))})
    (none, _), (shared_, of) = (re.search(r"(\d+) of (\d+) doc", line).groups() for line in caplog.messages)
    assert none == "0" and shared_ == of


def test_a_passages_hash_follows_its_words_and_their_order_alone():
    same = [
        "Ann Lee met @entity3 -LRB- today -RRB- .",
        "ann_lee met @entity7 today",
        "Ann Lee XXXXX @entity1 , today",
    ]
    others = ["Lee Ann met @entity3 today", "Ann Lee met @entity3"]
    hashes = overlap.passages(corpus_of(*((text, "XXXXX", "met") for text in same + others))).tolist()
    assert len(set(hashes)) == 3 and hashes[:3] == [0x30455805DDBA2863] * 3  # stored models hold such values
