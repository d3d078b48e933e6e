import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank import mira
from rerank.mira import tune, update

FEATURES = np.array([[-1.0, -6.0], [-2.0, -4.0], [-3.0, -9.0]])
GAINS = np.array([0.0, 1.0, 0.0])


def accuracy(features, gains, weights):
    return np.mean(
        [gain[(rows * weights).sum(1).argmax()] for rows, gain in zip(features, gains, strict=True)]
    )


@pytest.mark.parametrize("limit, expected", [(1, [0.2, 0.6]), (0.01, [0.49, 0.02])])
def test_update_worked_by_hand(limit, expected):
    # Scores -0.5, -1, -1.5. Hope is row 1 (-1 + 1), fear is row 0 (-0.5 - 0). Δ = (-1, 2), so the loss is
    # 1 - (-0.5) = 1.5 and the step is min(C, 1.5 / 5).
    assert update(np.array([0.5, 0]), FEATURES, GAINS, limit) == pytest.approx(expected)


def test_no_update_once_the_margin_is_won():
    assert update(np.array([0.0, 1]), FEATURES, GAINS, 1).tolist() == [0, 1]


def test_no_update_between_equal_rows():
    assert update(np.array([1.0, 0]), FEATURES[[0, 0]], GAINS[:2], 1).tolist() == [1, 0]


def test_weights_are_the_average_over_all_steps(monkeypatch):
    steps = iter(np.array([[1.0, 1], [1, 5]]))
    monkeypatch.setattr(mira, "EPOCHS", 1)
    monkeypatch.setattr(mira, "update", lambda *_: next(steps))
    rows, gains = np.array([[1.0, -1], [-1, 1]]), np.array([0.0, 1])  # each feature's spread is 1
    assert tune([rows, rows], [gains, gains], np.array([1.0, 0]), 1) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("scales", [[1, 1, 1, 1], [1, 1e4, 1e-3, 50], [1e-4, 1, 1e6, 1]])
def test_finds_planted_weights_whatever_the_scales(scales):
    random = np.random.default_rng(0)
    planted = np.array([0.2, 0.5, -0.3, 0])
    plain = random.normal(size=(400, 5, 4))
    gains = np.eye(5)[(plain @ planted).argmax(axis=1)]
    # Like a sentence's log-probability, each list has a large part that all its candidates share.
    features = (plain + random.normal(-100, 30, (400, 1, 4))) * scales

    weights = tune(features, gains, np.array([1.0, 0, 0, 0]), seed=1)
    assert np.abs(weights).sum() == pytest.approx(1)
    assert weights * scales / np.abs(weights * scales).sum() == pytest.approx(planted, abs=0.02)
    assert accuracy(features, gains, weights) > 0.97


def test_learns_from_a_reader_that_is_confidently_wrong():
    weights = tune([FEATURES] * 20, [GAINS] * 20, np.array([1.0, 0]), 1)
    assert accuracy([FEATURES], [GAINS], weights) == 1


def test_a_feature_that_never_varies_gets_no_weight():
    rows = np.c_[FEATURES, np.full(3, -1e9)]
    weights = tune([rows] * 20, [GAINS] * 20, np.array([1.0, 0, 0]), 1)
    assert weights[2] == 0 and accuracy([rows], [GAINS], weights) == 1


@given(st.lists(st.integers(1, 5), min_size=1, max_size=12), st.integers(0, 999))
def test_never_worse_than_the_reader_alone(lengths, seed):
    random = np.random.default_rng(seed)
    features = [random.integers(-3, 1, (length, 3)) * [1, 1e3, 1e-3] for length in lengths]  # many ties
    gains = [1.0 * (np.arange(length) == random.integers(length + 1)) for length in lengths]  # maybe none
    start = np.array([1.0, 0, 0])
    weights = tune(features, gains, start, seed)
    gained = accuracy(features, gains, weights) - accuracy(features, gains, start)
    assert gained > 0 or weights.tolist() == start.tolist()


def test_a_gain_that_is_only_chance_does_not_hold_on_other_lists():
    random, start = np.random.default_rng(0), np.eye(12)[0]
    features, gains = random.normal(size=(13, 3, 12)), np.eye(3)[random.integers(3, size=13)]
    assert accuracy(features, gains, tune(features, gains, start, 1)) > accuracy(features, gains, start) + 0.3
    fixed, broken = mira.held_out_changes(features, gains, start, 1)
    assert fixed - broken <= 1
    assert mira.held_out_changes([FEATURES] * 13, [GAINS] * 13, np.array([1.0, 0]), 1) == (13, 0)
