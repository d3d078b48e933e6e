"""Arrays and compiled recurrent layers, for the tests of the kernels in float32 and in bf16."""

from functools import cache

import numpy as np
from hypothesis import strategies as st

import theano_backend

import lasagne
import theano.tensor as T
from lasagne.layers import InputLayer

from nn_layers import stack_rnn

size = st.integers(1, 70)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@cache
def functions(case, backend):
    """(states alone, states with every gradient)"""
    layer, inputs, hidden, depth, bidir, clip = case
    x, mask, d_states = T.tensor3(), T.matrix(), T.tensor3()
    layers = InputLayer((None, None, inputs), x), InputLayer((None, None), mask)
    top = stack_rnn(*layers, depth, hidden, clip, bidir=bidir, rnn_layer=layer, rnn_backend=backend)
    params = lasagne.layers.get_all_params(top, trainable=True)
    rng = np.random.default_rng(0)
    for param in params:
        param.set_value(np.float32(rng.uniform(-1, 1, param.get_value().shape) / hidden**0.5))
    states = lasagne.layers.get_output(top)
    gradients = T.grad((states * d_states).sum(), [x, *params])
    training = theano_backend.function([x, mask, d_states], [states, *gradients])
    return backend == "fused" and theano_backend.function([x, mask], [states]), training
