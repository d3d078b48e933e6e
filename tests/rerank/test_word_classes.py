import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank.corpus import Text
from rerank.exchange import Exchange
from rerank.word_classes import cluster

TEXTS = st.lists(st.lists(st.sampled_from("aaabbcdefg"), min_size=1, max_size=9), min_size=1, max_size=10)


def objective(sentences, class_of):
    """mkcls's formula, counted from nothing."""
    bigrams = [pair for words in sentences for pair in pairwise(["edge", *map(class_of.get, words), "edge"])]
    both, left, right = (
        sum(n * math.log(n) for n in Counter(items).values())
        for items in (bigrams, *zip(*bigrams, strict=True))
    )
    return both - left - right


def classes_of(text, exchange):
    return dict(zip(text.words[3:], exchange.class_of[3:].tolist(), strict=True))


def planted_text(classes=6, words=8):
    """A Markov chain over classes; within its class a word is drawn by Zipf's law."""
    random = np.random.default_rng(0)
    following = random.dirichlet(np.full(classes, 0.5), classes)
    zipf = 1 / np.arange(1, words + 1)
    sentences = []
    for state in random.integers(classes, size=600):
        sentences.append([])
        for word in random.choice(words, 12, p=zipf / zipf.sum()):
            sentences[-1].append(f"{state}-{word}")
            state = np.searchsorted(following[state].cumsum(), random.random())
    return Text.of(sentences)


def test_recovers_planted_classes():
    """The search is local, so a start may end with two classes joined; its objective then shows it."""
    text = planted_text()
    exact, stuck = [], []
    for seed in range(10):
        log = []
        found = cluster(text, 6, 10, seed, log.append)
        pairs = {(word.split("-")[0], name) for word, name in zip(text.words[3:], found, strict=True)}
        assert len(set(found)) == 6 and len(pairs) <= 7
        (exact if len(pairs) == 6 else stuck).append(float(re.search(r"objective (\S+),", log[-1])[1]))
    assert len(exact) > len(stuck)
    assert min(exact) > max(stuck, default=-math.inf)


def test_is_seeded_and_logs_each_pass():
    text, log = planted_text(), []
    first = cluster(text, 12, 2, 1, log.append)
    assert first.tolist() == cluster(text, 12, 2, 1, str).tolist() != cluster(text, 12, 2, 2, str).tolist()
    passes = [re.match(r"pass (\d): objective (\S+?)(,|$)", line) for line in log]
    assert [found[1] for found in passes] == ["0", "1", "2"]
    assert float(passes[0][2]) < float(passes[1][2]) <= float(passes[2][2])


@given(TEXTS, st.integers(1, 9), st.integers(0, 5))
def test_objective_is_that_of_mkcls_and_never_falls(sentences, classes, seed):
    text = Text.of(sentences)
    exchange = Exchange.at_random(text, classes, seed)
    values = []
    for _ in range(4):
        values.append(objective(sentences, classes_of(text, exchange)))
        assert exchange.objective() == pytest.approx(values[-1], abs=1e-9)
        exchange.sweep()
    assert all(earlier <= later + 1e-9 for earlier, later in pairwise(values))


@given(TEXTS, st.integers(2, 4), st.integers(0, 5))
def test_stops_only_where_no_move_helps(sentences, classes, seed):
    text = Text.of(sentences)
    exchange = Exchange.at_random(text, classes, seed)
    while exchange.sweep():
        pass
    found = classes_of(text, exchange)
    assert set(found.values()) <= set(range(classes))
    best = max(objective(sentences, found | {word: name}) for word in found for name in range(classes))
    assert best == pytest.approx(objective(sentences, found), abs=1e-5)


def test_a_word_beside_many_classes_moves_to_its_best():
    sentences = [[f"w{word}" for word in row] for row in np.random.default_rng(0).zipf(1.2, (150, 8)) % 120]
    text = Text.of(sentences)
    exchange = Exchange.at_random(text, 80, 1)
    moved = []
    for word in ("w1", "w2", "w3"):
        before = classes_of(text, exchange)
        moved.append(exchange.move(np.array([text.words.index(word)])))
        best = max(objective(sentences, before | {word: name}) for name in range(80))
        assert exchange.objective() == pytest.approx(best, abs=1e-6)
    assert any(moved)
