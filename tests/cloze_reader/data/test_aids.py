"""Counted word vectors, and names that pass for unseen in training."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from cloze_reader.data import cooccurrence
from cloze_reader.data.batches import NO_COLUMN, BatchMaker
from tests.networks import corpus_of, settings_for, traits_of, vocabulary_for

NAMES, FOODS, PLACES = (
    ["Ann", "Bob", "Cy", "Di"],
    ["figs", "ham", "jam", "rye"],
    ["Oslo", "Rome", "Lima", "Riga"],
)
SENTENCES = [f"{n} ate some {f} in {p} ." for n, f, p in product(NAMES, FOODS, PLACES)]


def counted(documents, **changes):
    """The random rows, the counted ones, and each word's id."""
    corpus = corpus_of(*((document, "XXXXX", document.split()[0]) for document in documents))
    settings = settings_for("aoa", embedding_range=1.0, **changes)
    vocabulary = vocabulary_for(corpus, settings)
    before = np.random.default_rng(0).uniform(-1, 1, (len(vocabulary), settings.embedding_size))
    return before, cooccurrence.with_counted_vectors(before, corpus, vocabulary, settings), vocabulary.ids


def test_words_of_a_kind_start_close_together():
    _, vectors, ids = counted(SENTENCES)
    for kind in NAMES, FOODS, PLACES:
        own = [ids[word] for word in kind]
        assert set(np.argsort(-vectors @ vectors[own[0]])[:4]) == set(own)
        np.testing.assert_allclose(np.linalg.norm(vectors[own], axis=1), np.sqrt(5 / 3))


def test_rare_words_and_entity_markers_keep_their_random_rows():
    marked = [f"@entity{number} ate some {food} ." for number, food in product(range(2), FOODS)]
    before, after, ids = counted([*SENTENCES, *marked, "Ann ate kale ."])
    kept = {word for word, row in ids.items() if (before[row] == after[row]).all()}
    assert kept == {"kale", "@entity0", "@entity1", "XXXXX"}


def test_a_text_of_fewer_words_than_dimensions_starts_at_random():
    before, after, _ = counted(SENTENCES, embedding_size=16)
    assert (before == after).all()


def test_a_sentence_counts_once_however_many_documents_have_it(monkeypatch):
    corpus = corpus_of(("a b . c d . e", "XXXXX", "a"), ("c d . a b . f !", "XXXXX", "a"))

    def text():
        return " ".join(corpus.words[word] for word in cooccurrence.distinct_text(corpus))

    assert text() == "a b . c d . e f !"
    monkeypatch.setattr(cooccurrence, "MOST_TOKENS", 5)
    assert text() == "a b . c d . e"


def test_ppmi_by_hand():
    # The columns' totals, 16 and 1, flatten to 8 and 1. A negative score becomes 0.
    scores = cooccurrence.ppmi(sparse.csr_matrix([[15.0, 0], [1, 1]])).toarray()
    np.testing.assert_allclose(scores, [[np.log(9 / 8), 0], [0, np.log(9 / 2)]])


STORY = "The cat saw Ann , Bob and Mr. Cy . I gave the cat to the boy"
KNOWN = corpus_of((STORY, "XXXXX saw Ann", "Bob"))
ASKED = corpus_of((f"{STORY} Zed", "XXXXX saw Ann", "Bob", "Ann", "Bob", "Zed", "Absent"))


def training_batch(update, reader="aoa", **changes):
    settings = settings_for(reader, **changes)
    vocabulary = vocabulary_for(KNOWN, settings)
    traits = replace(traits_of(settings), among_choices=True)
    return BatchMaker(ASKED, vocabulary, settings, traits).training_batch(np.arange(1), update), vocabulary


@pytest.mark.parametrize("update", range(4))
def test_hiding_names_changes_their_vectors_and_nothing_else(update):
    (plain, _), (batch, vocabulary) = training_batch(update), training_batch(update, hide_names=0.6)

    def spelt(numbers):
        return [None if number == NO_COLUMN else batch.spellings[number] for number in numbers]

    assert " ".join(spelt(batch.document[0])) == f"{STORY} Zed"
    assert spelt(batch.query[0]) + spelt(batch.answer) == ["XXXXX", "saw", "Ann", "Bob"]
    assert spelt(batch.choice_columns[0]) == ["Ann", "Bob", "Zed", None]
    known = len(batch.word_ids)
    assert [vocabulary.ids[word] for word in batch.spellings[:known]] == batch.word_ids.tolist()
    assert known + len(batch.unseen_vectors) == len(batch.spellings)
    assert (batch.unseen_vectors[-1] == plain.unseen_vectors[0]).all()


def test_only_names_are_hidden_and_each_time_afresh():
    batches = [training_batch(update, hide_names=0.3)[0] for update in range(200)]
    hidden = [word for batch in batches for word in batch.spellings[len(batch.word_ids) : -1]]
    assert set(hidden) == {"Ann", "Bob", "Cy"} and len(hidden) == pytest.approx(0.3 * 3 * 200, rel=0.2)
    vectors = np.concatenate([batch.unseen_vectors[:-1] for batch in batches])
    assert len(np.unique(vectors, axis=0)) == len(hidden) and 0.049 < abs(vectors).max() <= 0.05


def test_a_reader_that_picks_a_label_has_no_unseen_words_to_imitate():
    batch, _ = training_batch(0, "stanford", hide_names=0.99, lowercase=False, relabeling=False)
    assert not len(batch.unseen_vectors)
