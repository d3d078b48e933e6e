"""What scripts/setup.sh --gpu runs on a card."""

import numpy as np

from theano_backend import device_name, function

import theano
import theano.tensor as T


def try_device() -> str:
    """Check the BLAS, an element-wise kernel and one of ours by running them. Returns the device's name."""
    matrix = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
    x = theano.shared(matrix)
    (found,) = function([], [T.tanh(T.dot(x, x)).sum(1)])()
    if not np.allclose(found, np.tanh(matrix @ matrix).sum(1), atol=1e-4):
        remedy = "try another driver, or set THEANO_FLAGS=device=cpu"
        raise OSError(f"{device_name()} gives wrong results; {remedy}")
    return device_name()
