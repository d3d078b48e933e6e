"""The optimisers' step on the device, in place and in the equations of ../kernels/optimisers.h."""

import math

import numpy as np
from pygpu.gpuarray import GpuArray

from theano_backend._updates import Update
from theano_backend.gpu._arrays import add_rows, each, reduce, reshape, split
from theano_backend.gpu._launch import empty, zeros

GRADIENT = "const float g = scale * (gradient + l2 * w);"
STEPS = {
    "sgd": "w -= rate * g",
    "rmsprop": "first = 0.9f * first + 0.1f * g * g; w -= rate * g / sqrt(first + 1e-6f)",
    "adam": (
        "first = 0.9f * first + 0.1f * g; second = 0.999f * second + 0.001f * g * g;"
        "w -= rate * first / (sqrt(second) + 1e-8f)"
    ),
}


def update(op: Update, step: np.ndarray, learning_rate: np.ndarray, *arrays: GpuArray) -> list[GpuArray]:
    groups = op._by_parameter([step, learning_rate, *arrays])
    weights = [group[0] for group in groups]
    gradients = [_full_gradient(group[0], *group[op.changed :]) for group in groups]
    decays = list(map(np.float32, op.l2))
    scale = _clipping_factor(weights, gradients, decays, op.max_norm) if op.max_norm else np.float32(1)
    rate = float(learning_rate)
    if op.rule == "adam":
        rate *= math.sqrt(1 - 0.999 ** float(step)) / (1 - 0.9 ** float(step))
    for group, gradient, l2 in zip(groups, gradients, decays, strict=True):
        changed = dict(zip(("w", "first", "second"), group[: op.changed], strict=False))
        known = {"gradient": gradient, "l2": l2, "scale": scale, "rate": np.float32(rate)}
        each(GRADIENT + STEPS[op.rule], op.changed, **changed, **known)
    return [array for group in groups for array in group[: op.changed]]


def _full_gradient(weights: GpuArray, gradient: GpuArray, rows: GpuArray | None = None) -> GpuArray:
    return gradient if rows is None else add_rows(zeros(weights.shape), gradient, rows)


def _clipping_factor(
    weights: list[GpuArray], gradients: list[GpuArray], decays: list[np.float32], max_norm: float
) -> GpuArray:
    """As in lasagne.updates.total_norm_constraint. The factor stays on the device, so nothing waits."""
    sizes = [w.size for w in weights]
    squares = empty([sum(sizes)])
    for part, w, gradient, l2 in zip(split(squares, 0, sizes), weights, gradients, decays, strict=True):
        code = "out = (gradient + l2 * w) * (gradient + l2 * w)"
        each(code, out=reshape(part, w.shape), gradient=gradient, w=w, l2=l2)
    factor = reduce(squares, [0], "ADD")
    each("x = sqrt(x); x = (x > limit ? limit : x) / (x + 1e-7f)", x=factor, limit=np.float32(max_norm))
    return factor
