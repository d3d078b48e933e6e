"""The losses. Each takes a reader's outputs as Theano expressions, its inputs and its settings."""

import numpy as np

from theano_backend import Tensor

import theano.tensor as T
from lasagne.utils import floatX

from cloze_reader.data.batches import NO_COLUMN, Batch
from cloze_reader.settings import Settings
from cloze_reader.training.network import Inputs, Outputs


def answer_probability(y: Outputs, x: Inputs) -> Tensor:
    """P(answer), (batch,)."""
    batch, columns = y.probabilities.shape
    return y.probabilities.flatten()[T.arange(batch) * columns + x.answer]


def cross_entropy(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """The mean of −log P(answer). The small term keeps it finite when the answer gets no attention."""
    return -T.log(answer_probability(y, x) + floatX(1e-20)).mean()


def clipped_cross_entropy(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    return -T.log(T.clip(answer_probability(y, x), floatX(1e-7), floatX(1 - 1e-7))).mean()


def cross_entropy_among_choices(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """With the probabilities renormalised over the candidates, or the entities."""

    def is_choice(batch: Batch) -> np.ndarray:
        mask = np.zeros((len(batch.answer), len(batch.spellings)))
        for row, columns, answer in zip(mask, batch.choice_columns, batch.answer, strict=True):
            row[columns[columns != NO_COLUMN]] = row[answer] = 1
        return mask

    total = (y.probabilities * x.feature(is_choice, (None, None)).input_var).sum(axis=1)
    return cross_entropy(y, x, s) + T.log(total + floatX(1e-20)).mean()


def guided_cross_entropy(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """Ours, not the paper's: left alone, β settles on the query's last token. So training starts with

        −log P(answer | β on the gap) − 0.1 log β(gap)

    and moves evenly to −log P(answer) over --gap_guide updates. A query with no gap gets that throughout.
    """
    if not s.gap_guide:
        return cross_entropy(y, x, s)

    def guidance(batch: Batch) -> np.ndarray:
        return batch.gaps.any(axis=1) * max(0, 1 - batch.update / s.gap_guide)

    def at_answer(batch: Batch) -> np.ndarray:
        return batch.document == batch.answer[:, None]

    gap, answer = x.gap.input_var, x.feature(at_answer, (None, None)).input_var  # over Q, and D
    share, tiny = x.feature(guidance, (None,)).input_var, floatX(1e-20)
    from_gap = (T.batched_dot(y.matrix, gap) * answer).sum(axis=1)
    guided = T.log(from_gap + tiny) + floatX(0.1) * T.log((y.beta * gap).sum(axis=1) + tiny)
    return -(share * guided + (1 - share) * T.log(answer_probability(y, x) + tiny)).mean()
