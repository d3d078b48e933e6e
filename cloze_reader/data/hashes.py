"""Hashes of words, and of spans of words. Model files keep some of them, so they must never change."""

import hashlib
from collections.abc import Iterable

import numpy as np


def word_hashes(words: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(word.encode()).digest()[:8] for word in words), "<u8")


def span_hashes(words: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Σ (stop − i) words[i] over each span, from two running sums of the words' hashes."""
    sums = np.cumsum(np.r_[np.uint64(0), words])
    sums_of_sums = np.cumsum(sums)
    return sums_of_sums[stops] - sums_of_sums[starts] - (stops - starts).astype(np.uint64) * sums[starts]
