"""K-best batch MIRA (Cherry & Foster 2012), with a gain of 1 for the right answer and 0 for the rest."""

from collections.abc import Sequence

import numpy as np

STEP_LIMIT = 0.01  # MIRA's C; this and EPOCHS are as in Moses
EPOCHS = 60
FOLDS = 4


def update(weights: np.ndarray, features: np.ndarray, gains: np.ndarray, limit: float) -> np.ndarray:
    """One step on one list: features is (candidates, features), gains is (candidates,)."""
    scores = features.dot(weights)
    hope, fear = (scores + gains).argmax(), (scores - gains).argmax()
    if hope == fear:
        return weights
    delta = features[hope] - features[fear]
    loss, norm = gains[hope] - gains[fear] - weights.dot(delta), delta.dot(delta)
    return weights + min(limit, loss / norm) * delta if loss > 0 and norm > 0 else weights


def tune(
    features: Sequence[np.ndarray], gains: Sequence[np.ndarray], start: np.ndarray, seed: int
) -> np.ndarray:
    """The averaged weights of the epoch with the most right answers, or `start` if none beats it.

    Their absolute values sum to 1, unless all are 0.
    """
    padded, right = _pad(features, gains)
    # One step size suits every feature only once all have the same spread within a list.
    spread = np.concatenate([rows - rows.mean(axis=0) for rows in features]).std(axis=0)
    varies = spread > 1e-9
    scale = varies / np.where(varies, spread, 1)
    lists = [
        ((rows - rows[0]) * scale, gain) for rows, gain in zip(features, gains, strict=True) if gain.any()
    ]

    def count_right(weights: np.ndarray) -> float:
        return right[np.arange(len(right)), weigh(padded, weights).argmax(axis=1)].sum()

    best, most = start, count_right(start)
    # Start with small weights. A wrong answer that leads by more than the gain is both the hope and the fear
    # candidate, so its list would cause no update.
    weights, total = STEP_LIMIT * start * varies, np.zeros(len(start))
    random = np.random.default_rng(seed)
    for _ in range(EPOCHS):
        for index in random.permutation(len(lists)).tolist():
            rows, gain = lists[index]
            weights = update(weights, rows, gain, STEP_LIMIT)
            total += weights
        averaged = total * scale / (np.abs(total * scale).sum() or 1)
        if (count := count_right(averaged)) > most:
            best, most = averaged, count
    return best


def held_out_changes(
    features: Sequence[np.ndarray], gains: Sequence[np.ndarray], start: np.ndarray, seed: int
) -> tuple[int, int]:
    """By cross-validation, how many of the answers of `start` tuning fixes, and how many it breaks."""
    changes = []
    # Adjacent questions go in one fold, since they often share a passage.
    for fold in np.array_split(np.arange(len(features)), FOLDS):
        others = np.setdiff1d(np.arange(len(features)), fold)
        weights = tune([features[i] for i in others], [gains[i] for i in others], start, seed)
        for i in fold:
            before, after = (gains[i][weigh(features[i], w).argmax()] for w in (start, weights))
            changes.append(after - before)
    return changes.count(1), changes.count(-1)


def weigh(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """w · h along the last axis. Unlike BLAS, this gives equal rows exactly equal scores."""
    return (features * weights).sum(axis=-1)


def _pad(features: Sequence[np.ndarray], gains: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Fill short lists with copies of their last candidate, which lose every tie to the original."""
    slots = np.arange(max(map(len, gains)))
    padded = np.array([rows.take(slots, axis=0, mode="clip") for rows in features])
    return padded, np.array([gain.take(slots, mode="clip") for gain in gains])
