"""Writing a model as ARPA, the text format that every n-gram toolkit reads."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rerank._kneser_ney import NgramModel

_LINES_AT_ONCE = 1 << 15
_UNITS = np.array([b"-%d." % units for units in range(100)], object)
_DIGITS = np.array([b"%03d" % digits for digits in range(1000)], object)


def write_arpa(model: NgramModel, path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"\\data\\\n")
        for n, grams in enumerate(model.orders, 1):
            file.write(b"ngram %d=%d\n" % (n, len(grams.word)))
        file.writelines(_sections(model))
        file.write(b"\n\\end\\\n")


def _sections(model: NgramModel) -> Iterator[bytes]:
    """Lines are joined from tables of ready-made pieces, which is several times faster than formatting."""
    first_words = np.array([b"\t" + word.encode() for word in model.words], object)
    later_words = np.array([b" " + word.encode() for word in model.words], object)
    for n, grams in enumerate(model.orders, 1):
        yield b"\n\\%d-grams:\n" % n
        for start in range(0, len(grams.word), _LINES_AT_ONCE):
            rows = np.arange(start, min(start + _LINES_AT_ONCE, len(grams.word)))
            first, *later = _word_ids(model, n, rows)
            columns = [*_number(grams.log_prob[rows]), first_words[first], *(later_words[i] for i in later)]
            if n < len(model.orders):
                columns += [b"\t", *_number(grams.log_backoff[rows])]
            pieces = np.empty((len(rows), len(columns) + 1), object)
            for position, column in enumerate([*columns, b"\n"]):
                pieces[:, position] = column
            yield b"".join(pieces.ravel().tolist())


def _word_ids(model: NgramModel, n: int, rows: np.ndarray) -> list[np.ndarray]:
    backwards = []
    for grams in reversed(model.orders[:n]):
        backwards.append(grams.word[rows])
        rows = grams.context[rows]
    return backwards[::-1]


def _number(logs: np.ndarray) -> list[np.ndarray]:
    """Numbers from -99 to 0, to six decimals, in three pieces each."""
    millionths = np.rint(logs.astype(np.float64) * -1e6).astype(np.int64)
    return [_UNITS[millionths // 10**6], _DIGITS[millionths // 1000 % 1000], _DIGITS[millionths % 1000]]
