"""Word vectors: the table that training starts from, and the fixed vectors of unseen words."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cloze_reader._output import AnyPath
from cloze_reader._vectors import read_vectors

log = logging.getLogger(__name__)


def initial_embeddings(
    rows: Mapping[str, int],
    size: int,
    path: AnyPath | None,
    init: Callable[[tuple[int, int]], np.ndarray],
    ignore_case: bool = False,
) -> np.ndarray:
    """Random rows, except for the file's words. With `ignore_case`, "Fox" may take the vector of "fox"."""
    table = init((max(rows.values(), default=1) + 1, size))
    if path is not None:
        fallbacks = {word: word.lower() if ignore_case else word for word in rows}
        vectors = read_vectors(path, {*rows, *fallbacks.values()}, size)
        found = [word for word in rows if word in vectors or fallbacks[word] in vectors]
        for word in found:
            table[rows[word]] = vectors[word if word in vectors else fallbacks[word]]
        log.info(
            f"Pre-trained vectors: {len(found)} of {len(rows)} words ({len(found) / max(len(rows), 1):.2%})"
        )
    return table


def unseen_vectors(words: Sequence[str], size: int, bound: float) -> np.ndarray:
    """Uniform in ±bound, and a function of the spelling alone. Stored models depend on these values."""
    noise = b"".join(hashlib.shake_128(word.encode()).digest(2 * size) for word in words)
    return (np.frombuffer(noise, "<i2").reshape(len(words), size) * (bound / 2**15)).astype(np.float32)
