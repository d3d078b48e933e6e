"""Counting each sentence of a set once: CBT has every sentence in dozens of documents."""

from collections.abc import Callable, Iterable
from typing import AnyStr, Generic

import numpy as np


class DistinctSentences(Generic[AnyStr]):
    """Sentences in order of first appearance, each packed into a string whose tokens `length` counts.

    To sample whole documents, give each a lot from 0 to 1. A sentence holds the lowest lot of its documents.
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
        """Drop the highest lots until at most `limit` tokens are left. Returns the lowest lot dropped."""
        drawn = np.fromiter(self.lots.values(), float)
        lengths = np.fromiter(map(self.length, self.lots), int)
        by_lot = np.argsort(drawn)
        bar = float(drawn[by_lot[np.searchsorted(lengths[by_lot].cumsum(), limit, side="right")]])
        self.lots = {sentence: lot for sentence, lot in self.lots.items() if lot < bar}
        self.tokens = int(lengths[drawn < bar].sum())
        return bar
