"""Lasagne's GRU and LSTM as version 0.2 defines them, each with a `scan` form and a fused one."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from theano_backend._recurrence import Recurrence, Tensor

import theano
import theano.tensor as T
from lasagne import layers

GRU_GATES = ("resetgate", "updategate", "hidden_update")
LSTM_GATES = ("ingate", "forgetgate", "cell", "outgate")
PEEPHOLES = ("ingate", "forgetgate", "outgate")


class ScanLSTMLayer(layers.LSTMLayer):
    """Lasagne 0.1 adds the output gate's peephole after the sigmoid; this is the LSTM of later versions."""

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        x, mask = _sequences_and_mask(inputs)
        W_in, W_hid, b = (_joined(self, prefix, LSTM_GATES) for prefix in ("W_in_to", "W_hid_to", "b"))
        H = self.num_units

        def step(from_input: Tensor, real: Tensor, c: Tensor, h: Tensor) -> list[Tensor]:
            z = from_input + T.dot(h, W_hid)
            if self.grad_clipping:
                z = theano.gradient.grad_clip(z, -self.grad_clipping, self.grad_clipping)
            ingate = T.nnet.sigmoid(z[:, :H] + self.W_cell_to_ingate * c)
            forgetgate = T.nnet.sigmoid(z[:, H : 2 * H] + self.W_cell_to_forgetgate * c)
            new_c = forgetgate * c + ingate * T.tanh(z[:, 2 * H : 3 * H])
            new_h = T.nnet.sigmoid(z[:, 3 * H :] + self.W_cell_to_outgate * new_c) * T.tanh(new_c)
            return [real * new_c + (1 - real) * c, real * new_h + (1 - real) * h]

        start = T.unbroadcast(T.zeros((x.shape[0], H), x.dtype), 1)
        sequences = [T.dot(x.dimshuffle(1, 0, 2), W_in) + b, mask.dimshuffle(1, 0, "x")]
        (_, states), _ = theano.scan(step, sequences, [start, start], go_backwards=self.backwards)
        return (states[::-1] if self.backwards else states).dimshuffle(1, 0, 2)


class FusedGRULayer(layers.GRULayer):
    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        return _fused(self, "gru", GRU_GATES, _joined(self, "b", GRU_GATES), inputs)


class FusedLSTMLayer(layers.LSTMLayer):
    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        bias = T.concatenate([_joined(self, "b", LSTM_GATES), _joined(self, "W_cell_to", PEEPHOLES)])
        return _fused(self, "lstm", LSTM_GATES, bias, inputs)


class BidirectionalLayer(layers.MergeLayer):
    """Two directions' states side by side. Two fused directions become one op, and run at the same time."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        first, second = input_shapes
        return (*first[:-1], first[-1] + second[-1])

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        first, second = (states.owner for states in inputs)
        if all(node and isinstance(node.op, Recurrence) for node in (first, second)):
            both = Recurrence(first.op.cell, first.op.backwards + second.op.backwards, first.op.clip)
            return both(*first.inputs, *second.inputs[1:])[0]
        return T.concatenate(inputs, axis=inputs[0].ndim - 1)


def recurrent_layer(rnn_layer: Any, fused: bool, weights: Any = None) -> Callable[..., layers.Layer]:
    """Our version of Lasagne's GRULayer or LSTMLayer, with `weights` as its matrices' initialiser.

    Any other layer is returned as it is.
    """
    fused = fused and theano.config.floatX == "float32"
    gates: tuple[str, ...]
    if rnn_layer is layers.GRULayer:
        layer, gates, tanh_gate = FusedGRULayer if fused else layers.GRULayer, GRU_GATES, "hidden_update"
    elif rnn_layer is layers.LSTMLayer:
        layer, gates, tanh_gate = FusedLSTMLayer if fused else ScanLSTMLayer, LSTM_GATES, "cell"
    else:
        return rnn_layer
    matrices = {} if weights is None else {"W_in": weights, "W_hid": weights}
    options = {
        gate: layers.Gate(**matrices, nonlinearity=T.tanh if gate == tanh_gate else T.nnet.sigmoid)
        for gate in gates
    }
    return partial(layer, learn_init=False, **options)


def _fused(
    layer: layers.Layer, cell: str, gates: tuple[str, ...], bias: Tensor, inputs: list[Tensor]
) -> Tensor:
    x, mask = _sequences_and_mask(inputs)
    op = Recurrence(cell, (layer.backwards,), float(layer.grad_clipping or math.inf))
    W_in, W_hid = _joined(layer, "W_in_to", gates), _joined(layer, "W_hid_to", gates)
    return op(T.cast(mask, "float32"), T.cast(x, "float32"), W_in, W_hid, bias)[0]


def _sequences_and_mask(inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    x = T.flatten(inputs[0], 3) if inputs[0].ndim > 3 else inputs[0]
    return x, T.cast(inputs[1], x.dtype) if len(inputs) > 1 else T.ones((x.shape[0], x.shape[1]), x.dtype)


def _joined(layer: layers.Layer, prefix: str, gates: tuple[str, ...]) -> Tensor:
    parts = [getattr(layer, f"{prefix}_{gate}") for gate in gates]
    return T.concatenate(parts, axis=parts[0].ndim - 1)
