"""Dropout with hashed masks: they are quick to make, and one integer seed is all that a checkpoint saves."""

import numpy as np

from theano_backend import _kernels
from theano_backend._recurrence import Tensor

import lasagne
import theano
import theano.tensor as T
from theano.gradient import DisconnectedType


class Dropout(theano.Op):
    """(x, seed) -> x with a share `rate` of its elements zeroed, and the rest divided by 1 - rate."""

    __props__ = ("rate",)

    def __init__(self, rate: float):
        self.rate = rate

    def make_node(self, x: Tensor, seed: Tensor) -> theano.Apply:
        x = T.as_tensor_variable(x)
        return theano.Apply(self, [x, T.as_tensor_variable(seed)], [x.type()])

    def infer_shape(self, node: theano.Apply, shapes: list[tuple]) -> list[tuple]:
        return shapes[:1]

    def perform(self, node: theano.Apply, inputs: list[np.ndarray], outputs: list[list]) -> None:
        outputs[0][0] = _kernels.dropout(inputs[0], int(inputs[1]), self.rate)

    def connection_pattern(self, node: theano.Apply) -> list[list[bool]]:
        return [[True], [False]]

    def grad(self, inputs: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        return [self(T.cast(gradients[0], "float32"), inputs[1]), DisconnectedType()()]


class DropoutLayer(lasagne.layers.DropoutLayer):
    """Lasagne's layer with our Dropout op. `seed` advances by one at every call of a compiled function.

    With `whole_rows`, the elements along the last axis are dropped together: in embeddings, whole words.
    """

    def __init__(
        self, incoming: lasagne.layers.Layer, p: float, name: str | None = None, whole_rows: bool = False
    ):
        lasagne.layers.Layer.__init__(self, incoming, name)
        self.p, self.rescale, self.whole_rows = p, True, whole_rows
        self.seed = theano.shared(np.int64(lasagne.random.get_rng().randint(2**62)), "dropout_seed")
        self.seed.default_update = self.seed + 1

    def get_output_for(self, input: Tensor, deterministic: bool = False, **kwargs: object) -> Tensor:
        if deterministic or self.p == 0:
            return input
        if self.whole_rows:
            rows = T.ones([input.shape[axis] for axis in range(input.ndim - 1)], "float32")
            return input * T.shape_padright(Dropout(self.p)(rows, self.seed))
        if input.dtype == "float32":
            return Dropout(self.p)(input, self.seed)
        return input * Dropout(self.p)(T.ones(input.shape, "float32"), self.seed)
