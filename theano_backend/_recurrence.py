"""A whole GRU or LSTM, in one or both directions, as a single Theano op with its own gradient."""

import ctypes
from collections.abc import Sequence
from ctypes import c_float, c_int64, c_void_p
from typing import Any, TypeAlias

from theano_backend._kernels import Array, call, dense, empty, expect_shape, fields, point, row_numbers

import theano
import theano.tensor as T
from theano.gradient import DisconnectedType, grad_undefined

Tensor: TypeAlias = T.TensorVariable

# How many blocks of H floats a cell has for its gates, for its biases and peepholes, and for the activations
# that each token saves. H is the hidden size, and E the input size. See kernels/cells.h.
BLOCKS = {"gru": (3, 3, 4), "lstm": (4, 7, 5)}


class _Direction(ctypes.Structure):
    _fields_ = fields(c_int64, "backwards seed") + fields(
        c_void_p, "x W_in W_hid bias saved d_x d_W_in d_W_hid d_bias"
    )


class _Problem(ctypes.Structure):
    _fields_ = [
        *fields(c_int64, "lstm batch time E H directions word_count"),
        *fields(c_float, "clip dropout"),
        *fields(c_void_p, "mask words out d_out"),
        ("direction", _Direction * 2),
    ]


def in_fours(items: Sequence[Any]) -> list[Sequence[Any]]:
    """One (x, W_in, W_hid, bias) for each direction."""
    return [items[start : start + 4] for start in range(0, len(items), 4)]


class _RecurrentOp(theano.Op):
    """`backwards` has an entry for each direction; `clip` bounds the gates' gradients, and may be infinite.

    Each x is (batch, time, E). Or one more input gives the tokens' word numbers, and each x is (words, E):
    _rewrites.py makes that form, for the CPU. It may have a `dropout` rate, and then ends with a seed for
    each direction. A token loses the numbers that the Dropout op would zero, but the rest are not rescaled.
    """

    __props__ = ("cell", "backwards", "clip", "dropout")

    def __init__(self, cell: str, backwards: tuple[bool, ...], clip: float, dropout: float = 0):
        self.cell, self.backwards, self.clip, self.dropout = cell, backwards, clip, dropout

    def _describe(self, inputs: list[Array]) -> _Problem:
        """Recurrence's inputs, checked and laid out for C."""
        count, (gates, biases, _) = 1 + 4 * len(self.backwards), BLOCKS[self.cell]
        mask, *rest = map(dense, inputs[:count])
        directions, words = in_fours(rest), None
        E, H = len(rest[1]), len(rest[2])
        problem = _Problem(
            self.cell == "lstm", *mask.shape, E, H, len(directions), 0, self.clip, self.dropout
        )
        if len(inputs) > count:
            expect_shape(inputs[count], (mask.size,))
            problem.word_count = len(rest[0])
            words = row_numbers(inputs[count], problem.word_count)
        for d, (x, W_in, W_hid, bias) in enumerate(directions):
            expect_shape(W_in, (E, gates * H))
            expect_shape(W_hid, (H, gates * H))
            expect_shape(bias, (biases * H,))
            expect_shape(x, (*mask.shape, E) if words is None else (problem.word_count, E))
            problem.direction[d].backwards = self.backwards[d]
            point(problem.direction[d], x=x, W_in=W_in, W_hid=W_hid, bias=bias)
        for d, seed in enumerate(inputs[count + 1 :]):
            problem.direction[d].seed = int(seed)
        point(problem, mask=mask, words=words)
        problem.kept_alive = mask, words, rest
        return problem

    def _forward(self, problem: _Problem) -> Array:
        states = empty(problem.batch, problem.time, problem.directions * problem.H)
        point(problem, out=states)
        call("recurrence_forward", problem)
        return states


class Recurrence(_RecurrentOp):
    """(mask, then x, W_in, W_hid, bias for each direction) -> (states side by side, saved activations)."""

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(map(T.as_tensor_variable, inputs)), [T.ftensor3(), T.ftensor4()])

    def infer_shape(self, node: theano.Apply, shapes: list[tuple]) -> list[tuple]:
        (batch, time), H, count = shapes[0], shapes[3][0], len(self.backwards)
        return [(batch, time, count * H), (count, batch, time, BLOCKS[self.cell][2] * H)]

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        problem = self._describe(inputs)
        saved = empty(problem.directions, problem.batch, problem.time, BLOCKS[self.cell][2] * problem.H)
        for d in range(problem.directions):
            point(problem.direction[d], saved=saved[d])
        outputs[0][0], outputs[1][0] = self._forward(problem), saved

    def connection_pattern(self, node: theano.Apply) -> list[list[bool]]:
        return [[True, False] for _ in node.inputs]

    def L_op(self, inputs: list[Tensor], outputs: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        assert isinstance(gradients[1].type, DisconnectedType)
        backward = RecurrenceGradient(*self._props())
        d_inputs = backward(*outputs, T.cast(gradients[0], "float32"), *inputs)
        return [grad_undefined(self, 0, inputs[0]), *d_inputs]


class RecurrenceGradient(_RecurrentOp):
    """(states, saved, the states' gradient, then Recurrence's inputs) -> gradients of each x and weight."""

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [x.type() for x in inputs[4 : 4 + 4 * len(self.backwards)]])

    def infer_shape(self, node: theano.Apply, shapes: list[tuple]) -> list[tuple]:
        return shapes[4 : 4 + len(node.outputs)]

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        out, saved, d_out = map(dense, inputs[:3])
        expect_shape(d_out, out.shape)
        problem = self._describe(inputs[3:])
        point(problem, out=out, d_out=d_out)
        results = [empty(*array.shape) for array in inputs[4 : 4 + len(outputs)]]
        for d, (d_x, d_W_in, d_W_hid, d_bias) in enumerate(in_fours(results)):
            direction = problem.direction[d]
            point(direction, saved=saved[d], d_x=d_x, d_W_in=d_W_in, d_W_hid=d_W_hid, d_bias=d_bias)
        call("recurrence_backward", problem)
        for output, result in zip(outputs, results, strict=True):
            output[0] = result


class Inference(_RecurrentOp):
    """A Recurrence for prediction, which saves no activations."""

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [T.ftensor3()])

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        outputs[0][0] = self._forward(self._describe(inputs))
