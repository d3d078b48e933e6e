"""Hashes of words, and of spans of words. Model files keep some of them, so they must never change."""

import hashlib
from collections.abc import Iterable

import numpy as np


def word_hashes(words: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(word.encode()).digest()[:8] for word in words), "<u8")


def span_hashes(words: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Σ (stop − i) words[i] over each span, from two running sums of the words' hashes."""
    sums, sums_of_sums = _running_sums(words)
    return sums_of_sums[stops] - sums_of_sums[starts] - (stops - starts).astype(np.uint64) * sums[starts]


def run_hashes(words: np.ndarray, size: int) -> np.ndarray:
    """The same for every `size` words in a row."""
    sums, sums_of_sums = _running_sums(words)
    return sums_of_sums[size:] - sums_of_sums[:-size] - np.uint64(size) * sums[:-size]


def _running_sums(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums = np.cumsum(np.r_[np.uint64(0), words])
    return sums, np.cumsum(sums)
