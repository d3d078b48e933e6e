"""The fused GRU and LSTM on the device. BLAS projects the inputs, and our kernels step through time."""

from collections.abc import Sequence

from pygpu.gpuarray import GpuArray

from theano_backend._kernels import expect_shape
from theano_backend._recurrence import BLOCKS, Recurrence, RecurrenceGradient, in_fours
from theano_backend.gpu._arrays import join, product, reduce, reshape
from theano_backend.gpu._launch import context, dense, empty, groups_of, kernel, zeros

WARP = 32
# In a single launch, each work group reads all of W_hid at every step. For more weights than this, one launch
# for each time step should be faster. The number is an estimate; time_launches.py times both ways.
MOST_WEIGHTS = 4 * 256 * 256
THREADS = min(512, context.maxlsize0)
LOCAL_FLOATS = min(48 * 1024, context.lmemsize) // 4 - 64


def forward(op: Recurrence, mask: GpuArray, *rest: GpuArray) -> list[GpuArray]:
    xs, W_ins, W_hids, biases = zip(*in_fours(rest), strict=True)
    (gates, bias_blocks, saved_blocks), count, H = BLOCKS[op.cell], len(xs), len(W_hids[0])
    from_input = empty((count, mask.size, gates * H))
    for d, (x, W_in, W_hid, bias) in enumerate(in_fours(rest)):
        expect_shape(x, (*mask.shape, len(W_in)))
        expect_shape(W_in, (len(W_in), gates * H))
        expect_shape(W_hid, (H, gates * H))
        expect_shape(bias, (bias_blocks * H,))
        product(_by_token(x), W_in, from_input[d])
    out, saved = empty((*mask.shape, count * H)), empty((count, *mask.shape, saved_blocks * H))
    arguments = dense(mask), from_input, join(W_hids, 0), join(biases, 0), out, saved
    _step_through("recurrence_forward", op, arguments, H, depth=H, blocks=gates)
    return [out, saved]


def backward(
    op: RecurrenceGradient, out: GpuArray, saved: GpuArray, d_out: GpuArray, mask: GpuArray, *rest: GpuArray
) -> list[GpuArray]:
    expect_shape(d_out, out.shape)
    xs, W_ins, W_hids, biases = zip(*in_fours(rest), strict=True)
    count, (H, G) = len(xs), W_hids[0].shape
    d_from_input, before = empty((count, mask.size, G)), empty((count, mask.size, H))
    d_from_hidden = d_from_input if op.cell == "lstm" else empty(d_from_input.shape)
    d_biases, carried = zeros((count, len(mask), len(biases[0]))), zeros((count, len(mask), 2 * H))
    known = dense(mask), join([W.T for W in W_hids], 0), join(biases, 0), *map(dense, (out, saved, d_out))
    arguments = *known, d_from_input, d_from_hidden, before, d_biases, carried, op.clip
    _step_through("recurrence_backward", op, arguments, H, depth=G, blocks=1)

    gradients = []
    for d, (x, W_in) in enumerate(zip(xs, W_ins, strict=True)):
        gradients += [
            reshape(product(d_from_input[d], W_in.T), x.shape),
            product(_by_token(x).T, d_from_input[d]),
            product(before[d].T, d_from_hidden[d]),
            reduce(d_biases[d], [0], "ADD"),
        ]
    return gradients


def _by_token(x: GpuArray) -> GpuArray:
    return reshape(x, (x.shape[0] * x.shape[1], x.shape[2]))


def _step_through(
    name: str, op: Recurrence | RecurrenceGradient, arguments: Sequence, H: int, depth: int, blocks: int
) -> None:
    """Run a pass whose product at each step is of (batch, depth) and (depth, blocks H); see kernels/tile.h.

    A small layer has a work group for each sequence and direction, which loops over time in one launch.
    A large layer's units are spread over many groups. They need each other's states, and groups can wait for
    each other only between launches, so each time step is a launch.
    """
    batch, time = arguments[0].shape
    if not batch * time:
        return
    whole = depth * blocks * H <= MOST_WEIGHTS and H <= THREADS
    rows, units = (1, groups_of(H, WARP) * WARP) if whole else (_largest(8, LOCAL_FLOATS // depth), WARP)
    split = _largest(THREADS // units, LOCAL_FLOATS // (blocks * rows * units))
    arguments = *arguments, batch, time
    run = kernel(
        name,
        (*arguments, 0, time),
        **dict(zip(("GATES", "BIASES", "SAVED"), BLOCKS[op.cell], strict=True)),
        **{"H": H, "LSTM": int(op.cell == "lstm"), "DEPTH": depth, "BLOCKS": blocks},
        **{"ROWS": rows, "UNITS": units, "SPLIT": split, "THREADS": units * split},
        DIRECTIONS=len(op.backwards),
        BACKWARDS=sum(backwards << d for d, backwards in enumerate(op.backwards)),
    )
    groups, threads = (groups_of(H, units), groups_of(batch, rows), len(op.backwards)), (units * split, 1, 1)
    steps = time if whole else 1
    for first in range(0, time, steps):
        run(*arguments, first, first + steps, gs=groups, ls=threads)


def _largest(*limits: int) -> int:
    """The largest power of two within the limits."""
    if not min(limits):
        raise ValueError("this recurrent layer has too many units for the device's local memory")
    return 1 << min(limits).bit_length() - 1
