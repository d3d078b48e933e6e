"""Counting each sentence of a set once: CBT has every sentence in dozens of documents."""

from collections.abc import Callable, Iterable
from typing import AnyStr, Generic

import numpy as np


class DistinctSentences(Generic[AnyStr]):
    """Sentences in order of first appearance. Each is packed into a string, and `length` counts its tokens.

    To sample whole documents, give each a random number from 0 to 1, its `lot`, and call `trim`.
    A sentence gets the lowest number among its documents, so it is kept if any of them is.
    """

    def __init__(self, length: Callable[[AnyStr], int]):
        self.length: Callable[[AnyStr], int] = length
        self.lots: dict[AnyStr, float] = {}
        self.tokens = 0

    def add(self, document: Iterable[AnyStr], lot: float = 0) -> None:
        lots = self.lots
        for sentence in document:
            held = lots.get(sentence)
            if held is None:
                self.tokens += self.length(sentence)
            if held is None or lot < held:
                lots[sentence] = lot

    def trim(self, limit: int) -> float:
        """Lower the sampling threshold until at most `limit` tokens are left, and return the threshold."""
        drawn = np.fromiter(self.lots.values(), float)
        lengths = np.fromiter(map(self.length, self.lots), int)
        by_lot = np.argsort(drawn)
        threshold = float(drawn[by_lot[np.searchsorted(lengths[by_lot].cumsum(), limit, side="right")]])
        self.lots = {sentence: lot for sentence, lot in self.lots.items() if lot < threshold}
        self.tokens = int(lengths[drawn < threshold].sum())
        return threshold
