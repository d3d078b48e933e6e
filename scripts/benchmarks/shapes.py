"""The two shapes that are timed, and how. PyTorch's environment imports this too, so it needs only NumPy."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BATCH = 32
BATCHES = 4  # different ones, taken in turn
ENTITIES = 26  # in a CNN document, on average
LABELS = 329  # in the CNN training set


class Shape(NamedTuple):
    document: int
    query: int
    vocabulary: int
    embedding: int
    hidden: int

    @property
    def gflop(self) -> float:
        """Of the GRUs' products in one training step: two directions, and three passes for each product."""
        tokens = BATCH * (self.document + self.query)
        return tokens * 2 * 3 * 2 * (self.embedding + self.hidden) * 3 * self.hidden / 1e9


SHAPES = {"stanford": Shape(760, 13, 50_000, 100, 128), "aoa": Shape(430, 30, 53_000, 384, 256)}


def zipf(rng: np.random.Generator, vocabulary: int, size: int | tuple[int, ...]) -> np.ndarray:
    """Word numbers whose frequency falls as 1 / rank, as in real text."""
    weights = 1 / np.arange(1, vocabulary + 1)
    return rng.choice(vocabulary, size, p=weights / weights.sum())


def texts(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Documents and queries of equal lengths, which is PyTorch's fastest case."""
    rng = np.random.default_rng(0)
    documents, queries = (zipf(rng, shape.vocabulary, (BATCHES * BATCH, n)) for n in shape[:2])
    return documents, queries


def serve(steps: dict[str, Callable[[int], object]]) -> None:
    """Time one step for each name read, so that the caller can make the systems take turns."""
    for turn, name in enumerate(sys.stdin):
        started = time.perf_counter()
        steps[name.strip()](turn % BATCHES)
        print(time.perf_counter() - started, flush=True)
