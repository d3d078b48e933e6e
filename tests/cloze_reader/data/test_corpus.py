"""From a file to batches: the corpus, its cache, its splits and its encoding."""

import os
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.data.batches import DOCUMENT_BUDGET, BatchMaker
from cloze_reader.evaluation.predictions import to_predictions
from cloze_reader.evaluation.scores import choice_probabilities
from tests.networks import corpus_of, settings_for, traits_of, vocabulary_for
from utils import load_corpus

NEWS = corpus_of(*[("@entity5 met @entity8 and @entity5 saw @entity1", "XXXXX met @entity8", "@entity5")] * 2)


def maker_for(corpus, reader, **changes):
    settings = settings_for(reader, **changes)
    return BatchMaker(corpus, vocabulary_for(corpus, settings), settings, traits_of(settings))


def spelled(maker, batch, words):
    return [maker.vocabulary.words[row - 2] for row in batch.word_ids[words]]


def test_a_repeated_document_is_stored_once_but_counted_each_time():
    assert len(NEWS.tokens) == 7 + 3 + 3
    assert NEWS.word_counts["@entity5"] == 4


def test_the_cache_is_used_but_never_stale_or_damaged(tmp_path):
    path, cache = tmp_path / "data", tmp_path / "cache"
    path.write_text('{"document": "a cat", "question": "XXXXX", "answer": "cat", "id": "q"}\n')
    before = path.stat()
    load_corpus(path, cache_dir=cache)
    with patch("cloze_reader.data.corpus.write_tokens", side_effect=AssertionError):
        assert (load_corpus(path, cache_dir=cache).answer(0), load_corpus(path, cache_dir=cache).id(0)) == (
            "cat",
            "q",
        )
    path.write_text(path.read_text().replace("cat", "dog"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_corpus(path, cache_dir=cache).answer(0) == "dog"
    for pattern in ("*.tokens", "*.index"):
        for stored in cache.glob(pattern):
            stored.write_bytes(b"cut")
        assert load_corpus(path, cache_dir=cache).part("document", 0).tolist() == [0, 1]
    for stored in cache.glob("*.tokens"):  # in place, at the same size
        stored.write_bytes(stored.read_bytes()[4:8] + stored.read_bytes()[4:])
    assert load_corpus(path, cache_dir=cache).part("document", 0).tolist() == [0, 1]


@pytest.mark.parametrize("reader", ["stanford", "aoa"])
def test_an_epoch_has_every_example_once_and_a_long_one_pads_no_others(reader):
    lengths = [1 + n % 17 for n in range(100)] + [20 * DOCUMENT_BUDGET]
    corpus = corpus_of(*[("w " * length, "XXXXX", "w") for length in lengths])
    first, second = (maker_for(corpus, reader).training_order(epoch) for epoch in (0, 1))
    assert sorted(np.concatenate(first)) == list(range(101))
    assert [100] in [batch.tolist() for batch in first] and max(map(len, first)) == 32
    assert np.concatenate(first).tolist() != np.concatenate(second).tolist()


def test_entities_are_permuted_for_each_batch_in_training_only():
    maker, orders = maker_for(NEWS, "as"), set()
    for update in range(20):
        batch = maker.training_batch(np.arange(2), update)
        first, met, second, _, again, _, third = spelled(maker, batch, batch.document[0])
        assert (met, again) == ("met", first) and spelled(maker, batch, batch.query[1])[2] == second
        assert spelled(maker, batch, batch.answer) == [first] * 2
        orders.add((first, second, third))
    assert len(orders) > 3 and {frozenset(order) for order in orders} == {
        frozenset(NEWS.words[n] for n in NEWS.choices(0))
    }
    batch = maker.batch(np.arange(1))
    assert spelled(maker, batch, batch.document[0])[:3] == ["@entity5", "met", "@entity8"]


def test_stanford_relabels_candidates_as_entities():
    corpus = corpus_of(("The Hen saw Fox", "Owl saw XXXXX", "Fox", "Fox", "Owl", "Hen"))
    maker = maker_for(corpus, "stanford")
    batch = maker.batch(np.arange(1))
    assert spelled(maker, batch, batch.document[0]) == ["the", "@entity0", "saw", "@entity1"]
    assert spelled(maker, batch, batch.query[0])[0] == "@entity2"
    assert maker.vocabulary.labels[0] == "<unk_entity>"
    assert (batch.answer.tolist(), batch.label_mask.tolist()) == ([2], [[0, 1, 1, 0]])


def test_lower_casing_pools_a_word_under_its_commoner_spelling():
    corpus = corpus_of(("Fox fox hen fox", "XXXXX", "Fox"))
    maker = maker_for(corpus, "as", lowercase=True)
    batch = maker.batch(np.arange(1))
    output, columns = np.bincount(batch.document[0]) / 4, batch.choice_columns[0]
    assert choice_probabilities(output, columns, corpus, 0, maker.traits).tolist() == [0, 0.75, 0.25]


def test_a_tie_goes_to_the_first_choice_whatever_the_answer():
    corpus = corpus_of(("a b", "XXXXX", "a"), ("a b", "XXXXX", "b"))
    assert [p.prediction for p in to_predictions(corpus, [np.array([0.5, 0.5])] * 2)] == ["a", "a"]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=30), st.sampled_from([1, 6]))
def test_evaluation_batches_count_documents_and_start_with_the_longest(sizes, together):
    questions = [
        (f"w{n} " * (1 + n % 5), "XXXXX", "w0")
        for turn in range(9)
        for n, size in enumerate(sizes)
        if turn < size
    ]
    corpus = corpus_of(*questions)
    batches = maker_for(corpus, "aoa", batch_size=4).evaluation_order(together)
    assert sorted(np.concatenate(batches)) == list(range(len(corpus)))
    documents = [set(corpus.examples["digest"][batch]) for batch in batches]
    assert max(map(len, documents)) <= 4 and max(map(len, batches)) <= 4 * together
    if max(sizes) <= together:  # then no document is encoded twice
        assert sum(map(len, documents)) == len(sizes) and len(batches) == -(-len(sizes) // 4)
    longest = [corpus.lengths("document")[batch].max() for batch in batches]
    assert longest == sorted(longest, reverse=True)
