"""Word classes by the exchange algorithm (Kneser & Ney 1993), with mkcls's objective (Och 1999):

    Σ f(N(c, c')) - Σ f(N_left(c)) - Σ f(N_right(c)),    f(n) = n ln n

where N counts class bigrams. Sentence boundaries are one more class, which no word may join, so every
class is as often on the left as on the right.

Numba compiles the loops again in each process. That is quick, and needs no writable cache folder.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from rerank.corpus import END, MARKERS, Text

_SMALLEST_GAIN = 1e-6  # above rounding error, so that the objective never falls


class Exchange(NamedTuple):
    """The state of the search. There are `width` classes, of which the last is the boundary."""

    class_of: np.ndarray  # (words,)
    frequency: np.ndarray  # (words,)
    repeats: np.ndarray  # (words,): how often each follows itself, as in "very very"
    # A sparse matrix: entries first[w] to first[w + 1] list the other words next to w, and how many times.
    # A neighbour that follows w has the vocabulary's size added to its id.
    first: np.ndarray
    neighbour: np.ndarray
    times: np.ndarray
    pairs: np.ndarray  # (2 width, width): N above its transpose, so a neighbouring class's counts are a row
    size: np.ndarray  # (width,): tokens in each class
    f: np.ndarray  # a table of n ln n, which is faster than the logarithm

    @classmethod
    def at_random(cls, text: Text, classes: int, seed: int) -> "Exchange":
        words = len(text.words)
        boundary = min(classes, words - len(MARKERS))
        start = np.random.default_rng(seed).permutation(words - len(MARKERS)) % boundary
        class_of, width = np.concatenate([np.full(len(MARKERS), boundary), start]), boundary + 1

        within_sentence = text.ids[:-1] != END
        left, right = text.ids[:-1][within_sentence], text.ids[1:][within_sentence]
        bigrams = sparse.csr_matrix((np.ones(len(left), np.int32), (left, right)), (words, words))
        frequency, repeats = bigrams.sum(axis=1).A1, bigrams.diagonal()
        others = bigrams - sparse.diags(repeats, dtype=np.int32)
        beside = sparse.hstack([others.T.tocsr(), others], "csr")
        members = sparse.csr_matrix((np.ones(words, np.int32), (np.arange(words), class_of)), (words, width))
        pairs = (members.T @ bigrams @ members).toarray()

        f = np.arange(len(left) + 1, dtype=np.float64)
        f[1:] *= np.log(f[1:])
        neighbours = beside.indptr, beside.indices, beside.data
        stacked = np.concatenate([pairs, pairs.T]).astype(np.uint32, "C")
        return cls(class_of, frequency, repeats, *neighbours, stacked, pairs.sum(axis=1), f)

    def objective(self) -> float:
        return float(self.f[self.pairs[: len(self.size)]].sum() - 2 * self.f[self.size].sum())

    def sweep(self) -> int:
        """Move each word, commonest first, to its best class. Returns how many moved."""
        return self.move(np.argsort(-self.frequency[len(MARKERS) :], kind="stable") + len(MARKERS))

    def move(self, words: np.ndarray) -> int:
        beside, rows = np.zeros((2, len(self.pairs)), np.uint32)
        return _move(self, words, beside, rows, np.empty(len(self.size)))


@njit(nogil=True)
def _move(state: Exchange, words: np.ndarray, beside: np.ndarray, rows: np.ndarray, gain: np.ndarray) -> int:
    """`beside` counts how often each class precedes a word, then how often each follows it."""
    width, moved = len(state.size), 0
    for word in words:
        found = 0  # rows[:found] is where `beside` is not 0
        for entry in range(state.first[word], state.first[word + 1]):
            side, other = divmod(state.neighbour[entry], len(state.class_of))
            row = side * width + state.class_of[other]
            if not beside[row]:
                rows[found] = row
                found += 1
            beside[row] += state.times[entry]
        old = best = state.class_of[word]
        _add(state, word, old, beside, rows[:found], -1)
        _gains(state, word, beside, rows[:found], gain)
        most = gain[old] + _SMALLEST_GAIN
        for target in range(width - 1):
            if gain[target] > most:
                best, most = target, gain[target]
        _add(state, word, best, beside, rows[:found], +1)
        state.class_of[word] = best
        moved += best != old
        for row in rows[:found]:
            beside[row] = 0
    return moved


@njit
def _gains(state: Exchange, word: int, beside: np.ndarray, rows: np.ndarray, gain: np.ndarray) -> None:
    """For each class, how much the objective rises if the word, now in no class, joins it."""
    f, pairs, width = state.f, state.pairs, len(state.size)
    frequency, repeats = state.frequency[word], state.repeats[word]
    for c in range(width):
        gain[c] = 2 * (f[state.size[c]] - f[state.size[c] + frequency])
        # N(c, c) grows from both sides at once, which the rows below count as two separate steps.
        before, after = beside[c], beside[width + c]
        if repeats or (before and after):
            same = pairs[c, c]
            gain[c] += f[same + before + after + repeats] - f[same + before] - f[same + after] + f[same]

    def row(i: int) -> tuple[np.ndarray, np.ndarray]:
        """A row of N, and the table of f(n + the word's own count). Past the last row, that count is 0."""
        return (pairs[rows[i]], f[beside[rows[i]] :]) if i < len(rows) else (pairs[0], f[0:])

    for i in range(0, len(rows), 4):  # four at once, since this loop takes most of the time
        (n0, f0), (n1, f1), (n2, f2), (n3, f3) = row(i), row(i + 1), row(i + 2), row(i + 3)
        for c in range(width):
            joined = f0[n0[c]] + f1[n1[c]] + f2[n2[c]] + f3[n3[c]]
            gain[c] += joined - (f[n0[c]] + f[n1[c]] + f[n2[c]] + f[n3[c]])


@njit
def _add(state: Exchange, word: int, target: int, beside: np.ndarray, rows: np.ndarray, sign: int) -> None:
    pairs, width = state.pairs, len(state.size)
    for row in rows:
        pairs[row, target] += sign * beside[row]
        pairs[target + width * (row < width), row % width] += sign * beside[row]  # the same cell, transposed
    pairs[target, target] += sign * state.repeats[word]
    pairs[target + width, target] += sign * state.repeats[word]
    state.size[target] += sign * state.frequency[word]
