"""A whole GRU or LSTM, in one or both directions, as a single Theano op with its own gradient."""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_int64, c_void_p
from typing import Any, TypeAlias

import numpy as np

from theano_backend import _kernels
from theano_backend._kernels import Array, call, dense, empty, expect_shape, fields, point

import theano
import theano.tensor as T
from theano.gradient import DisconnectedType, grad_undefined

Tensor: TypeAlias = T.TensorVariable

# Blocks of H floats: gates, biases with peepholes, and values saved for each token. See kernels/cells.h.
BLOCKS = {"gru": (3, 3, 4), "lstm": (4, 7, 5)}


class _Direction(ctypes.Structure):
    _fields_ = fields(c_int64, "backwards") + fields(
        c_void_p, "x W_in W_hid bias words saved d_x d_W_in d_W_hid d_bias"
    )


class _Problem(ctypes.Structure):
    _fields_ = [
        *fields(c_int64, "lstm batch time E H directions"),
        ("clip", c_float),
        *fields(c_void_p, "mask out d_out"),
        ("direction", _Direction * 2),
    ]


def in_fours(items: Sequence[Any]) -> list[Sequence[Any]]:
    """One (x, W_in, W_hid, bias) for each direction."""
    return [items[start : start + 4] for start in range(0, len(items), 4)]


class _RecurrentOp(theano.Op):
    """`backwards` has an entry for each direction; `clip`, maybe infinite, bounds the gates' gradients."""

    __props__ = ("cell", "backwards", "clip")

    def __init__(self, cell: str, backwards: tuple[bool, ...], clip: float):
        self.cell, self.backwards, self.clip = cell, backwards, clip

    def _describe(self, mask: Array, directions: list[Sequence[Array]], **arrays: Array) -> _Problem:
        gates, biases, _ = BLOCKS[self.cell]
        E, H = len(directions[0][1]), len(directions[0][2])
        problem = _Problem(self.cell == "lstm", *mask.shape, E, H, len(directions), self.clip)
        point(problem, mask=mask, **arrays)
        for d, (x, W_in, W_hid, bias) in enumerate(directions):
            expect_shape(W_in, (E, gates * H))
            expect_shape(W_hid, (H, gates * H))
            expect_shape(bias, (biases * H,))
            expect_shape(x, (*mask.shape, E) if x.ndim == 3 else (len(x), gates * H))
            problem.direction[d].backwards = self.backwards[d]
            point(problem.direction[d], x=x, W_in=W_in, W_hid=W_hid, bias=bias)
        return problem

    def _new_output(self, mask: Array, directions: list[Sequence[Array]]) -> Array:
        return empty(*mask.shape, len(directions) * len(directions[0][2]))


class Recurrence(_RecurrentOp):
    """(mask, then x, W_in, W_hid, bias for each direction) -> (states side by side, saved activations)."""

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(map(T.as_tensor_variable, inputs)), [T.ftensor3(), T.ftensor4()])

    def infer_shape(self, node: theano.Apply, shapes: list[tuple]) -> list[tuple]:
        (batch, time), H, count = shapes[0], shapes[3][0], len(self.backwards)
        return [(batch, time, count * H), (count, batch, time, BLOCKS[self.cell][2] * H)]

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        mask, *rest = map(dense, inputs)
        directions = in_fours(rest)
        out = self._new_output(mask, directions)
        problem = self._describe(mask, directions, out=out)
        saved = empty(len(directions), *mask.shape, BLOCKS[self.cell][2] * problem.H)
        for d in range(len(directions)):
            point(problem.direction[d], saved=saved[d])
        call("recurrence_forward", problem)
        outputs[0][0], outputs[1][0] = out, saved

    def connection_pattern(self, node: theano.Apply) -> list[list[bool]]:
        return [[True, False] for _ in node.inputs]

    def L_op(self, inputs: list[Tensor], outputs: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        assert isinstance(gradients[1].type, DisconnectedType)
        backward = RecurrenceGradient(self.cell, self.backwards, self.clip)
        return [
            grad_undefined(self, 0, inputs[0]),
            *backward(*outputs, T.cast(gradients[0], "float32"), *inputs),
        ]


class RecurrenceGradient(_RecurrentOp):
    """(states, saved, the states' gradient, then Recurrence's inputs) -> gradients of all but the mask."""

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [variable.type() for variable in inputs[4:]])

    def infer_shape(self, node: theano.Apply, shapes: list[tuple]) -> list[tuple]:
        return shapes[4:]

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        out, saved, d_out, mask, *rest = map(dense, inputs)
        expect_shape(d_out, out.shape)
        problem = self._describe(mask, in_fours(rest), out=out, d_out=d_out)
        results = [empty(*array.shape) if array.ndim == 3 else np.zeros_like(array) for array in rest]
        for d, (d_x, d_W_in, d_W_hid, d_bias) in enumerate(in_fours(results)):
            point(
                problem.direction[d], saved=saved[d], d_x=d_x, d_W_in=d_W_in, d_W_hid=d_W_hid, d_bias=d_bias
            )
        call("recurrence_backward", problem)
        for output, result in zip(outputs, results, strict=True):
            output[0] = result


class Inference(_RecurrentOp):
    """Recurrence when no gradient follows: it saves nothing.

    With a last input of word numbers, each x is the table that they index, and each distinct word
    is multiplied by W_in once.
    """

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [T.ftensor3()])

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        count = 1 + 4 * len(self.backwards)
        mask, *rest = map(dense, inputs[:count])
        directions, words = in_fours(rest), None
        if len(inputs) > count:
            expect_shape(inputs[count], (mask.size,))
            distinct, words = np.unique(inputs[count], return_inverse=True)
            directions = [
                (_kernels.product(_kernels.take_rows(table, distinct), W_in), W_in, W_hid, bias)
                for table, W_in, W_hid, bias in directions
            ]
        out = self._new_output(mask, directions)
        problem = self._describe(mask, directions, out=out)
        for d in range(len(directions)):
            point(problem.direction[d], words=words)
        call("recurrence_forward", problem)
        outputs[0][0] = out


@theano.gof.local_optimizer([Recurrence])
def use_inference(node: theano.Apply) -> dict | None:
    if type(node.op) is not Recurrence or node.outputs[1].clients:
        return None
    inputs = list(node.inputs)
    lookups = [_as_lookup(x) for x in inputs[1::4]]
    if lookups[0] and all(lookup == lookups[0] for lookup in lookups):
        table, words = lookups[0]
        inputs[1::4] = [table] * len(lookups)
        inputs.append(words)
    return {node.outputs[0]: Inference(node.op.cell, node.op.backwards, node.op.clip)(*inputs)}


# After the graph is simplified, and after any move to a GPU (48.5), which replaces Recurrence itself.
theano.compile.optdb.register("cloze_inference", theano.gof.opt.in2out(use_inference), 48.9, "fast_run")


def _as_lookup(x: Tensor) -> list[Tensor] | None:
    """[table, flat word numbers] if x is table[words], which Theano writes as a reshaped row lookup."""
    if x.owner and isinstance(x.owner.op, T.Reshape):
        lookup = x.owner.inputs[0].owner
        if lookup and type(lookup.op) is T.subtensor.AdvancedSubtensor1 and lookup.inputs[0].ndim == 2:
            return lookup.inputs
    return None
