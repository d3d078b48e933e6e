"""The layers of the readers that answer by pointing into the document: AS, CAS, AoA and GA.

|D| and |Q| are the padded lengths of the document and the query. Masks are 1 on words and 0 on padding.
"""

from typing import Any

from theano_backend import Tensor

import theano.tensor as T
from lasagne.layers import Layer, MergeLayer

from nn_layers import masked_softmax

__all__ = [
    "AttentionOverAttentionLayer",
    "AttentionSumLayer",
    "ColumnAttentionLayer",
    "ConsensusLayer",
    "GatedAttentionLayer",
    "PairwiseMatchingLayer",
    "PointerAttentionLayer",
    "RowAttentionLayer",
]


class PointerAttentionLayer(MergeLayer):
    """s = softmax_i(d_i · q) (Kadlec et al. 2016). Takes [document, query vector, document mask]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][:2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        document, query, document_mask = inputs  # (batch, |D|, 2h), (batch, 2h), (batch, |D|)
        return masked_softmax(T.batched_dot(document, query), document_mask)  # (batch, |D|)


class PairwiseMatchingLayer(MergeLayer):
    """Score every document word against every query word: M(i, j) = d_i · q_j (Cui et al. 2017)."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        document, query = input_shapes
        return document[0], document[1], query[1]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        document, query = inputs  # (batch, |D|, 2h), (batch, |Q|, 2h)
        return T.batched_dot(document, query.dimshuffle(0, 2, 1))  # (batch, |D|, |Q|)


class ColumnAttentionLayer(MergeLayer):
    """Each query word's attention over the document: α(t) = softmax_i M(i, t). Takes [M, document mask]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        matching, document_mask = inputs  # (batch, |D|, |Q|), (batch, |D|)
        columns = masked_softmax(matching.dimshuffle(0, 2, 1), document_mask.dimshuffle(0, "x", 1))
        return columns.dimshuffle(0, 2, 1)  # (batch, |D|, |Q|)


class RowAttentionLayer(MergeLayer):
    """The query words' weights: β = mean_i softmax_t M(i, t). Takes [M, document mask, query mask]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][0], input_shapes[0][2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        matching, document_mask, query_mask = inputs
        rows = masked_softmax(matching, query_mask.dimshuffle(0, "x", 1))  # (batch, |D|, |Q|)
        return T.batched_dot(_normalised(document_mask), rows)  # (batch, |Q|)


class AttentionOverAttentionLayer(MergeLayer):
    """s = Σ_t β_t α(t) (Cui et al. 2017). Takes [α, β]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][:2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        alpha, beta = inputs  # (batch, |D|, |Q|), (batch, |Q|)
        return T.batched_dot(alpha, beta)  # (batch, |D|)


class ConsensusLayer(MergeLayer):
    """Merge the α(t) by their sum, mean or maximum over t (Cui et al. 2016).

    Takes [α, document mask, query mask]. The paper prints a second softmax over the merged values.
    By default they are divided by their sum instead.
    """

    def __init__(self, incomings: list[Layer], mode: str = "avg", softmax: bool = False, **kwargs: Any):
        if mode not in ("sum", "avg", "max"):
            raise ValueError(f"mode is 'sum', 'avg' or 'max', not {mode!r}")
        super().__init__(incomings, **kwargs)
        self.mode, self.softmax = mode, softmax

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][:2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        alpha, document_mask, query_mask = inputs
        if self.mode == "max":
            merged = T.max(alpha * query_mask.dimshuffle(0, "x", 1), axis=2)
        else:
            merged = T.batched_dot(alpha, query_mask if self.mode == "sum" else _normalised(query_mask))
        return masked_softmax(merged, document_mask) if self.softmax else _normalised(merged)  # (batch, |D|)


class GatedAttentionLayer(MergeLayer):
    """x_i = d_i ⊙ Σ_t softmax_t(d_i · q_t) q_t (Dhingra et al. 2017). Takes [document, query, query mask]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        document, query, query_mask = inputs  # (batch, |D|, 2h), (batch, |Q|, 2h), (batch, |Q|)
        matching = T.batched_dot(document, query.dimshuffle(0, 2, 1))  # (batch, |D|, |Q|)
        return document * T.batched_dot(masked_softmax(matching, query_mask.dimshuffle(0, "x", 1)), query)


class AttentionSumLayer(MergeLayer):
    """P(w) = Σ s_i over the positions i that hold w (Kadlec et al. 2016).

    Takes [s, the document's word numbers]. These are all below `num_words`, an int or a Theano scalar.
    """

    def __init__(self, incomings: list[Layer], num_words: int | Tensor, **kwargs: Any):
        super().__init__(incomings, **kwargs)
        self.num_words = num_words

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][0], self.num_words if isinstance(self.num_words, int) else None

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        attention, words = inputs  # both (batch, |D|)
        batch = words.shape[0]
        row_starts = T.arange(batch) * self.num_words  # in the flattened result
        cells = words + row_starts.dimshuffle(0, "x")
        sums = T.zeros((batch * self.num_words,), attention.dtype)
        return T.inc_subtensor(sums[cells.flatten()], attention.flatten()).reshape((batch, self.num_words))


def _normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(axis=1, keepdims=True)
