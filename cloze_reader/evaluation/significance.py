"""How sure an accuracy is, and whether two systems really differ. Accuracies are in per cent."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959963984540054  # the normal distribution's 97.5th percentile


def wilson_interval(right: int, asked: int) -> tuple[float, float]:
    """The 95 % score interval (Wilson 1927). With no questions, it runs from 0 to 100."""
    if asked == 0:
        return 0.0, 100.0
    total = asked + Z_95**2
    centre = (right + Z_95**2 / 2) / total
    radius = Z_95 * math.sqrt(right * (asked - right) / asked + Z_95**2 / 4) / total
    return 100 * (centre - radius) if right else 0.0, 100 * (centre + radius) if right < asked else 100.0


def mcnemar_p(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value: could a fair coin have split the disagreements so unevenly?"""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


@dataclass(frozen=True)
class Bootstrap:
    """The 95 % percentile interval of second minus first, in points, and its two-sided p-value."""

    low: float
    high: float
    p: float


def paired_bootstrap(
    first: ArrayLike, second: ArrayLike, documents: Sequence[Hashable], resamples: int = 10_000, seed: int = 0
) -> Bootstrap:
    """`first` and `second` say which questions were answered correctly: one run, or a row for each seed.

    Whole documents are resampled, since the questions on one document are right or wrong together. Each
    method's seeds are resampled too, as in the unpaired Multi-Bootstrap of Sellam et al. (2022).
    """
    first, second = np.atleast_2d(first), np.atleast_2d(second)
    runs = np.vstack([first, second]).astype(int)
    _, document = np.unique(np.array(documents), return_inverse=True)
    # Subtracting the first run leaves the differences as they are, and gives more documents equal totals.
    totals = [np.bincount(document, row) for row in [*(runs - runs[0]), np.ones(len(document))]]
    # Documents with the same totals are interchangeable, so draw only how many of each kind a resample has.
    kinds, counts = np.unique(np.transpose(totals), axis=0, return_counts=True)  # (kinds, runs + 1), (kinds,)
    rng = np.random.default_rng(seed)
    sums = np.array([rng.multinomial(counts.sum(), counts / counts.sum()) @ kinds for _ in range(resamples)])

    def mean_over_seeds(right: np.ndarray) -> np.ndarray:
        return np.take_along_axis(right, rng.integers(right.shape[1], size=right.shape), axis=1).mean(axis=1)

    gains = mean_over_seeds(sums[:, len(first) : -1]) - mean_over_seeds(sums[:, : len(first)])
    low, high = np.percentile(100 * gains / sums[:, -1], [2.5, 97.5])
    tail = min(np.count_nonzero(gains <= 0), np.count_nonzero(gains >= 0))
    return Bootstrap(float(low), float(high), min(1.0, 2 * (tail + 1) / (resamples + 1)))


def welch_p(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p-value of Welch's t-test on two methods' accuracies, one for each seed."""
    from scipy.stats import ttest_ind_from_stats

    stats = [value for x in map(np.asarray, (first, second)) for value in (x.mean(), x.std(ddof=1), len(x))]
    return float(np.nan_to_num(ttest_ind_from_stats(*stats, equal_var=False).pvalue, nan=1))
