"""Word classes by the exchange algorithm (Kneser & Ney 1993), with mkcls's objective (Och 1999):

    Σ f(N(c, c')) - Σ f(N_left(c)) - Σ f(N_right(c)),    f(n) = n ln n

where N counts class bigrams. Sentence boundaries are one more class, which no word may join, so every
class is as often on the left as on the right.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath, read_lines
from cloze_reader.formats.example import ENTITY_PREFIX, is_entity
from rerank.corpus import END, MARKERS, Text, escape

NO_CLASS = "none"  # the class of every word that is not listed

_ENTRY = re.compile(r"[ \t]*([^ \t]+)[ \t]+([0-9]+)[ \t]*")  # a line of mkcls's format: word, class
_ROWS_AT_ONCE = 32  # keeps the work on one word in the processor's cache
_SETTLED = 0.01  # a pass that moves a smaller share of the words is the last
_SMALLEST_GAIN = 1e-6  # above rounding error, so that the objective never falls


def cluster(text: Text, classes: int, passes: int, seed: int, log: Callable[[str], object]) -> np.ndarray:
    """The class of each word of the text, markers aside."""
    exchange = Exchange(text, classes, seed)
    log(f"pass 0: objective {exchange.objective():.1f}")
    for number in range(1, passes + 1):
        moved = exchange.sweep()
        log(f"pass {number}: objective {exchange.objective():.1f}, {moved} words moved")
        if moved < _SETTLED * len(text.words):
            break
    return exchange.class_of[len(MARKERS) :]


class Exchange:
    def __init__(self, text: Text, classes: int, seed: int):
        words = len(text.words) - len(MARKERS)
        self.boundary = min(classes, words)  # the last class
        self.width = self.boundary + 1
        start = np.random.default_rng(seed).permutation(words) % self.boundary
        self.class_of = np.concatenate([np.full(len(MARKERS), self.boundary), start])

        within_sentence = text.ids[:-1] != END
        left, right = text.ids[:-1][within_sentence], text.ids[1:][within_sentence]
        self.frequency = np.bincount(left, minlength=len(text.words))
        self.repeats = np.bincount(left[left == right], minlength=len(text.words))  # "very very"
        self.neighbours = _neighbours(left, right, len(text.words))

        pairs = np.bincount(self.class_of[left] * self.width + self.class_of[right], minlength=self.width**2)
        pairs = pairs.reshape(self.width, self.width)
        # N above its transpose: one row then holds a neighbouring class's count with every other class.
        self.pairs = np.concatenate([pairs, pairs.T])
        self.size = pairs.sum(axis=1)
        self.f = np.arange(len(left) + 1, dtype=np.float64)  # a table is faster than the logarithm
        self.f[1:] *= np.log(self.f[1:])
        self.f_step = np.diff(self.f)  # f(n + 1) - f(n)

    def objective(self) -> float:
        return float(self.f[self.pairs[: self.width]].sum() - 2 * self.f[self.size].sum())

    def sweep(self) -> int:
        """Move each word, commonest first, to its best class. Returns how many moved."""
        by_frequency = np.argsort(-self.frequency[len(MARKERS) :], kind="stable") + len(MARKERS)
        return sum(self._move(word) for word in by_frequency.tolist())

    def _move(self, word: int) -> bool:
        others, side, counts = self.neighbours[word]
        # How often each class precedes the word, then how often each follows it.
        beside = np.bincount(self.class_of[others] + side * self.width, counts, 2 * self.width).astype(int)
        rows = beside.nonzero()[0]
        old = self.class_of[word]
        self._add(word, old, beside, rows, -1)
        gain = self._gains(word, beside, rows)
        best = int(gain[: self.boundary].argmax())
        new = best if gain[best] > gain[old] + _SMALLEST_GAIN else old
        self._add(word, new, beside, rows, +1)
        self.class_of[word] = new
        return bool(new != old)

    def _gains(self, word: int, beside: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What the objective gains if a word that is in no class joins each of them."""
        f = self.f
        gain = 2 * (f[self.size] - f[self.size + self.frequency[word]])
        once = beside[rows] == 1  # most neighbours, and one look-up does for them
        for some in _blocks(rows[once]):
            gain += self.f_step[self.pairs[some]].sum(axis=0)
        for some in _blocks(rows[~once]):
            pairs = self.pairs[some]  # (neighbouring classes, classes)
            gain -= f[pairs].sum(axis=0)
            pairs += beside[some, None]
            gain += f[pairs].sum(axis=0)
        # N(c, c) grows from both sides at once, which the rows above counted as two separate steps.
        same, before, after = self.pairs.diagonal(), beside[: self.width], beside[self.width :]
        both = same + before + after + self.repeats[word]
        return gain + f[both] - f[same + before] - f[same + after] + f[same]

    def _add(self, word: int, target: int, beside: np.ndarray, rows: np.ndarray, sign: int) -> None:
        change = sign * beside
        self.pairs[:, target][rows] += change[rows]
        self.pairs[target] += change[self.width :]
        self.pairs[self.width + target] += change[: self.width]
        if self.repeats[word]:
            self.pairs[[target, self.width + target], target] += sign * self.repeats[word]
        self.size[target] += sign * self.frequency[word]


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]


def _neighbours(left: np.ndarray, right: np.ndarray, size: int) -> list[tuple[np.ndarray, ...]]:
    """For each word: the other words beside it, their side (0 before, 1 after) and how often."""
    bigrams, counts = np.unique((left.astype(np.int64) * size + right)[left != right], return_counts=True)
    first, second = np.divmod(bigrams, size)
    word = np.concatenate([second, first])
    by_word = np.argsort(word, kind="stable")
    edges = np.searchsorted(word[by_word], np.arange(1, size))
    columns = np.concatenate([first, second]), np.repeat([0, 1], len(counts)), np.tile(counts, 2) * 1.0
    return list(zip(*(np.split(column[by_word], edges) for column in columns), strict=True))


def read_classes(path: AnyPath) -> dict[str, str]:
    """Each word's class. Entity markers are one word, which takes the first marker's class."""
    classes: dict[str, str] = {}
    for number, line in read_lines(path):
        if entry := _ENTRY.fullmatch(line):
            word, name = entry[1], entry[2].lstrip("0") or "0"
            if is_entity(word):
                classes.setdefault(ENTITY_PREFIX, name)
            elif classes.setdefault(word, name) != name:
                raise UserError(f"{word!r} is already in class {classes[word]}; list it once", path, number)
        elif line.strip():
            remedy = "give the file that mkcls writes for -V, not its .cats file"
            raise UserError(f"expected a word, a tab and a class number; {remedy}", path, number)
    return classes


def write_classes(entries: Iterable[tuple[str, object]], path: Path) -> None:
    path.write_text("".join(f"{word}\t{name}\n" for word, name in entries), "utf-8")


def to_classes(sentence: Sequence[str], classes: dict[str, str]) -> list[str]:
    return [classes.get(escape(word), NO_CLASS) for word in sentence]
