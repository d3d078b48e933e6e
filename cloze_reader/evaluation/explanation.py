"""What a model returns for one question: its ranked answers, and where it looked."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from cloze_reader.evaluation.predictions import Choice
from cloze_reader.formats.example import Example


@dataclass(frozen=True, eq=False, repr=False)  # arrays have no single truth value, so no ==
class Explanation:
    """The answers to `example`, best first, and the attention behind them."""

    example: Example
    nbest: list[Choice]
    attention: np.ndarray  # (|D|,), over example.tokens; all zero for a reader without attention
    matrix: np.ndarray | None = None  # (|D|, |Q|); column t is α(t), query word t's attention
    beta: np.ndarray | None = None  # (|Q|,), the weight of each column

    @property
    def word(self) -> str:
        return self.nbest[0].word

    @property
    def prob(self) -> float:
        return self.nbest[0].prob

    @property
    def token(self) -> str:
        """`word`, as it stands in `example.tokens`."""
        return self.example.token(self.word)

    @property
    def sentence(self) -> list[str]:
        """The sentence in which the best word gets most attention; empty if it gets none anywhere."""
        return self.example.tokens[self._sentence_span()]

    @property
    def sentence_text(self) -> str:
        """That sentence as it was written, on one line."""
        pieces = self.example.document_pieces[self._sentence_span()]
        return " ".join("".join(map("".join, pieces)).split())

    def _sentence_span(self) -> slice:
        tokens, token = self.example.tokens, self.token
        weights = {
            span: sum(float(self.attention[i]) for i in span if tokens[i] == token)
            for span in sentence_spans(self.example)
        }
        best = max(weights, key=weights.__getitem__)
        return slice(best.start, best.stop) if weights[best] > 0 else slice(0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(word={self.word!r}, prob={self.prob:.3f})"


def sentence_spans(example: Example) -> list[range]:
    """Each sentence's positions in `example.tokens`."""
    edges = accumulate(map(len, example.sentences), initial=0)
    return [range(start, stop) for start, stop in pairwise(edges) if start < stop]
