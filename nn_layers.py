"""The encoder that all the readers share, and the attentions that score a document against one vector."""

from typing import Any

from theano_backend import BidirectionalLayer, DropoutLayer, Tensor, recurrent_layer

import lasagne
import theano.tensor as T
from lasagne.layers import Layer, MergeLayer

__all__ = [
    "AttentionWeightsLayer",
    "AveragePoolingLayer",
    "BilinearAttentionLayer",
    "DotProductAttentionLayer",
    "MLPAttentionLayer",
    "MaskedSoftmaxLayer",
    "masked_softmax",
    "stack_rnn",
]

_SMALL_UNIFORM = lasagne.init.Uniform()  # U(±0.01)


def stack_rnn(
    l_emb: Layer,
    l_mask: Layer | None,
    num_layers: int,
    num_units: int,
    grad_clipping: float = 10,
    dropout_rate: float = 0.0,
    bidir: bool = True,
    only_return_final: bool = False,
    name: str = "",
    rnn_layer: Any = lasagne.layers.LSTMLayer,
    *,
    rnn_backend: str = "fused",
    init: Any = None,
    drop_input: bool = True,
) -> Layer:
    """Encode (batch, length, features) as (batch, length, 2h), or as its final states (batch, 2h).

    As in Chen et al.'s code, the backward direction comes first and is the one that `bidir=False`
    keeps, and each direction is a stack of its own, with its own dropout before every layer
    (but the first, without `drop_input`).
    Lasagne's GRULayer and LSTMLayer run fused unless `rnn_backend` is "scan", and `init` initialises
    their matrices. Any other `rnn_layer` is used as it is.
    """
    if rnn_backend not in ("fused", "scan"):
        raise ValueError(f"rnn_backend is 'fused' or 'scan', not {rnn_backend!r}")
    make_layer = recurrent_layer(rnn_layer, fused=rnn_backend == "fused", weights=init)

    def stack(backwards: bool, prefix: str) -> Layer:
        network = l_emb
        for depth in range(1, num_layers + 1):
            if dropout_rate > 0 and (drop_input or depth > 1):
                network = DropoutLayer(network, dropout_rate)
            network = make_layer(
                network,
                num_units,
                grad_clipping=grad_clipping or False,
                mask_input=l_mask,
                backwards=backwards,
                name=f"{prefix}_layer{depth}",
            )
        return network

    network = stack(True, name)
    if bidir:
        network = BidirectionalLayer([network, stack(False, f"{name}_back")])
    return _FinalStatesLayer(network, num_units) if only_return_final else network


def masked_softmax(scores: Tensor, mask: Tensor | None = None) -> Tensor:
    """Softmax over the last axis. Where the broadcast mask is 0, the result is exactly 0."""
    if mask is not None:
        # Not (mask - 1) * 1e30: Theano may multiply that out, and the scores vanish in the rounding.
        scores = scores + T.switch(mask, 0, T.constant(-1e30, dtype=scores.dtype))
    rows = scores.reshape((-1, scores.shape[-1]), ndim=2)
    return T.nnet.softmax(rows).reshape(scores.shape, ndim=scores.ndim)


class MaskedSoftmaxLayer(MergeLayer):
    """Takes [scores, mask]. It equals a softmax that is renormalised over the mask, but cannot underflow."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        return masked_softmax(*inputs)


class _FinalStatesLayer(Layer):
    """Each direction's final state. The backward one is at position 0; padding leaves a state unchanged."""

    def __init__(self, incoming: Layer, num_units: int):
        super().__init__(incoming)
        self.num_units = num_units

    def get_output_shape_for(self, input_shape: tuple) -> tuple:
        return input_shape[0], input_shape[2]

    def get_output_for(self, states: Tensor, **kwargs: object) -> Tensor:
        if self.input_shape[2] == self.num_units:
            return states[:, 0]
        return T.concatenate([states[:, 0, : self.num_units], states[:, -1, self.num_units :]], axis=1)


class _AttentionLayer(MergeLayer):
    """o = Σ_i α_i d_i, where α is the softmax of a subclass's scores over the document.

    Takes [document (batch, |D|, h), question (batch, h)] and a mask (batch, |D|); gives (batch, h).
    """

    def __init__(self, incomings: list[Layer], mask_input: Layer | None = None, **kwargs: Any):
        self.masked = mask_input is not None
        # AttentionWeightsLayer reuses the same expression for α, so that its gradient is computed once.
        self._alphas: dict[tuple, Tensor] = {}
        super().__init__([*incomings, mask_input] if self.masked else incomings, **kwargs)

    def scores(self, document: Tensor, question: Tensor) -> Tensor:
        raise NotImplementedError

    def attention(self, inputs: list[Tensor]) -> Tensor:
        """α, (batch, |D|)."""
        if (key := tuple(inputs)) not in self._alphas:
            texts, mask = (inputs[:-1], inputs[-1]) if self.masked else (inputs, None)
            self._alphas[key] = masked_softmax(self.scores(*texts), mask)
        return self._alphas[key]

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][0], input_shapes[0][2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        return T.batched_dot(self.attention(inputs), inputs[0])


class BilinearAttentionLayer(_AttentionLayer):
    """α = softmax_i(qᵀ W d_i) (Chen et al. 2016)."""

    def __init__(
        self,
        incomings: list[Layer],
        num_units: int,
        mask_input: Layer | None = None,
        init: Any = _SMALL_UNIFORM,
        **kwargs: Any,
    ):
        super().__init__(incomings, mask_input, **kwargs)
        self.num_units = num_units
        self.W = self.add_param(init, (num_units, num_units), name="W_bilinear")

    def scores(self, document: Tensor, question: Tensor) -> Tensor:
        return T.batched_dot(document, T.dot(question, self.W))


class MLPAttentionLayer(_AttentionLayer):
    """α = softmax_i(w_bᵀ tanh(d_i W0 + q W1)) (Hermann et al. 2015)."""

    def __init__(
        self,
        incomings: list[Layer],
        num_units: int,
        mask_input: Layer | None = None,
        init: Any = _SMALL_UNIFORM,
        **kwargs: Any,
    ):
        super().__init__(incomings, mask_input, **kwargs)
        self.num_units = num_units
        self.W0 = self.add_param(init, (num_units, num_units), name="W0_mlp")
        self.W1 = self.add_param(init, (num_units, num_units), name="W1_mlp")
        self.Wb = self.add_param(init, (num_units,), name="Wb_mlp")

    def scores(self, document: Tensor, question: Tensor) -> Tensor:
        hidden = T.tanh(T.dot(document, self.W0) + T.dot(question, self.W1).dimshuffle(0, "x", 1))
        return T.dot(hidden, self.Wb)


class DotProductAttentionLayer(_AttentionLayer):
    """α = softmax_i(d_i · q)."""

    def scores(self, document: Tensor, question: Tensor) -> Tensor:
        return T.batched_dot(document, question)


class AveragePoolingLayer(_AttentionLayer):
    """The mean of the d_i: equal attention everywhere, with no question."""

    def __init__(self, incoming: Layer, mask_input: Layer | None = None, **kwargs: Any):
        super().__init__([incoming], mask_input, **kwargs)

    def scores(self, document: Tensor, question: Tensor = None) -> Tensor:
        return T.zeros((document.shape[0], document.shape[1]), document.dtype)


class AttentionWeightsLayer(MergeLayer):
    """The α of one of the layers above, (batch, |D|), for the attention page and for losses."""

    def __init__(self, attention: _AttentionLayer, **kwargs: Any):
        super().__init__(attention.input_layers, **kwargs)
        self.attention = attention.attention

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return input_shapes[0][:2]

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        return self.attention(inputs)
