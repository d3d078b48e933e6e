"""The two shapes that are timed, and how. PyTorch's environment imports this too, so it needs only NumPy."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BATCH = 32
BATCHES = 4  # different generated batches, taken in turn
SAMPLED_BATCHES = 20  # stand for a real epoch; the optimiser's deferred updates recur within this many
QUESTIONS = 4  # on a news article
ENTITIES = 26  # in a CNN document, on average
LABELS = 329  # in the CNN training set


class Shape(NamedTuple):
    document: int
    query: int
    vocabulary: int
    embedding: int
    hidden: int


TASKS = {
    "train": "training",
    "predict": "prediction",
    "predict_several": f"prediction, {QUESTIONS} questions a document",
}
SHAPES = {"stanford": Shape(760, 13, 50_000, 100, 128), "aoa": Shape(430, 30, 53_000, 384, 256)}


def zipf(
    rng: np.random.Generator, vocabulary: int, size: int | tuple[int, ...], exponent: float = 1.25
) -> np.ndarray:
    """Word numbers by the Zipf-Mandelbrot law, set to give about 3,000 distinct in 16,000, as CBT does."""
    weights = (np.arange(1, vocabulary + 1) + 2.7) ** -exponent
    return rng.choice(vocabulary, size, p=weights / weights.sum())


def texts(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Documents (BATCHES, BATCH, |D|) and their queries (BATCHES, BATCH, QUESTIONS, |Q|).

    Their lengths are equal, which is PyTorch's fastest case.
    """
    rng = np.random.default_rng(0)
    documents = zipf(rng, shape.vocabulary, (BATCHES, BATCH, shape.document))
    return documents, zipf(rng, shape.vocabulary, (BATCHES, BATCH, QUESTIONS, shape.query))


def describe(shape: Shape) -> str:
    """A batch with one question a document."""
    documents, queries = texts(shape)
    distinct = np.mean([len(np.union1d(d, q[:, 0])) for d, q in zip(documents, queries, strict=True)])
    return f"{distinct:,.0f} distinct words in {BATCH * (shape.document + shape.query):,} tokens"


def serve(steps: dict[str, Callable[[int], object]], wait: Callable[[], None], stands_for: float = 1) -> None:
    """Time one step for each name on standard input, so that the caller can make the systems take turns.

    Each time is multiplied by `stands_for`: the number of an epoch's batches that a sampled batch represents.
    """
    for turn, name in enumerate(sys.stdin):
        started = time.perf_counter()
        steps[name.strip()](turn)
        wait()  # for the work that is still queued on a card
        print(stands_for * (time.perf_counter() - started), flush=True)
