"""The losses. Each takes a reader's outputs as Theano expressions, its inputs and its settings."""

import numpy as np

from theano_backend import Tensor

import theano.tensor as T
from lasagne.utils import floatX

from cloze_reader.common.settings import Settings
from cloze_reader.data.batches import NO_COLUMN, Batch
from cloze_reader.network.graph import Inputs, Outputs


def answer_probability(y: Outputs, x: Inputs) -> Tensor:
    """P(answer), (batch,)."""
    batch, columns = y.probabilities.shape
    return y.probabilities.flatten()[T.arange(batch) * columns + x.answer]


def cross_entropy(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """The mean of −log P(answer)."""
    return -_log(answer_probability(y, x)).mean()


def cross_entropy_among_choices(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """Cross-entropy, with the probabilities renormalised over the candidates, or the entities."""

    def is_choice(batch: Batch) -> np.ndarray:
        mask = np.zeros((len(batch.answer), len(batch.spellings)))
        for row, columns, answer in zip(mask, batch.choice_columns, batch.answer, strict=True):
            row[columns[columns != NO_COLUMN]] = row[answer] = 1
        return mask

    total = (y.probabilities * x.feature(is_choice, (None, None)).input_var).sum(axis=1)
    return cross_entropy(y, x, s) + _log(total).mean()


def stanford_loss(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """−log P(answer), clipped as in the authors' code.

    With this loss alone, the attention stays flat for thousands of updates, because the labels mean nothing
    until it finds the answer. So --gap_guide adds −log Σ α_i, over the positions that hold the answer.
    """
    papers = -T.log(T.clip(answer_probability(y, x), floatX(1e-7), floatX(1 - 1e-7)))
    if not s.gap_guide:
        return papers.mean()
    return fade(papers - _log((y.attention * x.at_answer).sum(axis=1)), papers, x, s)


def aoa_loss(y: Outputs, x: Inputs, s: Settings) -> Tensor:
    """−log P(answer).

    With this loss alone, β settles on the query's last token. So --gap_guide starts from another loss:
    −log P(answer | β on the gap) − 0.1 log β(gap).
    """
    if not s.gap_guide:
        return cross_entropy(y, x, s)
    gap = x.gap.input_var  # (batch, |Q|)
    from_gap = (T.batched_dot(y.matrix, gap) * x.at_answer).sum(axis=1)
    guide = -(_log(from_gap) + floatX(0.1) * _log((y.beta * gap).sum(axis=1)))
    return fade(guide, -_log(answer_probability(y, x)), x, s, needs_gap=True)


def fade(guide: Tensor, papers: Tensor, x: Inputs, s: Settings, needs_gap: bool = False) -> Tensor:
    """The batch's mean loss, which moves linearly from `guide` to the paper's over --gap_guide updates.

    With `needs_gap`, a query that has no gap gets the paper's loss throughout.
    """

    def guidance(batch: Batch) -> np.ndarray:
        return (batch.gaps.any(axis=1) | (not needs_gap)) * max(0, 1 - batch.update / s.gap_guide)

    share = x.feature(guidance, (None,)).input_var
    return (share * guide + (1 - share) * papers).mean()


def _log(probability: Tensor) -> Tensor:
    """The small term keeps the logarithm finite when the answer gets no attention."""
    return T.log(probability + floatX(1e-20))
