"""Arithmetic on device arrays. Only `upload` waits for the device."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

import numpy as np
import pygpu
from pygpu import blas
from pygpu._elemwise import GpuElemwise, arg
from pygpu.gpuarray import GpuArray

from theano_backend._kernels import expect_shape
from theano_backend.gpu._launch import c_type, context, dense, empty, groups_of, launch, zeros

PART = 16384  # elements that one work group reduces
PIECE = 128  # rows that one thread adds up


def each(code: str, written: int = 1, /, **operands: GpuArray | np.ndarray | np.number) -> None:
    """Run C code on each element. It may change the first `written` operands, and the others are broadcast.

    An operand on the host must have one element, and is passed as a scalar.
    """
    for name, x in operands.items():
        if not isinstance(x, GpuArray) and x.dtype == bool:  # which pygpu cannot pass
            operands[name] = x.astype(np.uint8)
    values = [x if isinstance(x, GpuArray) else x.item() for x in operands.values()]
    if values[0].size:
        kinds = tuple((name, x.dtype, not isinstance(x, GpuArray)) for name, x in operands.items())
        _element_kernel(code, written, kinds)(*values)


@cache
def _element_kernel(code: str, written: int, kinds: tuple[tuple[str, np.dtype, bool], ...]) -> GpuElemwise:
    operands = [
        arg(name, dtype, read=True, write=place < written, scalar=is_number)
        for place, (name, dtype, is_number) in enumerate(kinds)
    ]
    return GpuElemwise(context, code, operands)


def upload(array: np.ndarray) -> GpuArray:
    """A single number is passed to a kernel instead of being copied, so that the host need not wait."""
    if array.size > 1:
        return pygpu.array(np.ascontiguousarray(array), context=context)
    return spread(array, array.shape, array.dtype) if array.size else empty(array.shape, array.dtype)


def spread(array: GpuArray | np.ndarray, shape: Sequence[int], dtype: object) -> GpuArray:
    """A new array, filled by broadcasting."""
    result = empty(shape, dtype)
    each("out = x", out=result, x=array)
    return result


def cast(array: GpuArray, dtype: str) -> GpuArray:
    return array if array.dtype == dtype else spread(array, array.shape, dtype)


def reshape(array: GpuArray, shape: Sequence[int]) -> GpuArray:
    if math.prod(shape) != array.size:
        raise ValueError(f"cannot reshape an array of shape {array.shape} into {tuple(shape)}")
    return array.reshape(shape) if array.size else empty(shape, array.dtype)


def split(array: GpuArray, axis: int, sizes: Sequence[int]) -> list[GpuArray]:
    """Views of consecutive parts."""
    if sum(sizes) != array.shape[axis]:
        raise ValueError(f"cannot split an axis of {array.shape[axis]} into parts of {sizes}")
    before = (slice(None),) * (axis % array.ndim)
    return [array[*before, start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def join(arrays: Sequence[GpuArray], axis: int, dtype: object = "float32") -> GpuArray:
    sizes, shape = [array.shape[axis] for array in arrays], list(arrays[0].shape)
    shape[axis] = sum(sizes)
    result = empty(shape, dtype)
    for part, array in zip(split(result, axis, sizes), arrays, strict=True):
        expect_shape(array, part.shape)
        each("out = x", out=part, x=array)
    return result


def product(a: GpuArray, b: GpuArray, result: GpuArray | None = None) -> GpuArray:
    """a @ b, of two matrices or two stacks of them."""
    if a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"cannot multiply arrays of shapes {a.shape} and {b.shape}")
    shape = (*a.shape[:-1], b.shape[-1])
    if not a.size or not b.size:
        return zeros(shape, a.dtype)
    (a, turn_a), (b, turn_b) = _for_blas(a), _for_blas(b)
    multiply = blas.gemm if a.ndim == 2 else blas.gemmBatch_3d
    return multiply(1, a, b, 0, empty(shape, a.dtype) if result is None else result, turn_a, turn_b, True)


def _for_blas(array: GpuArray) -> tuple[GpuArray, bool]:
    """The matrices in C order, transposed if that saves a copy, and whether they are."""
    turned = array.transpose(*range(array.ndim - 2), array.ndim - 1, array.ndim - 2)
    turn = turned.flags.c_contiguous and not array.flags.c_contiguous
    array = turned if turn else array if array.flags.c_contiguous else array.copy("C")
    # BLAS checks the stride even of an axis of length 1, which may be anything; reshaping resets it.
    return array.reshape(array.size).reshape(array.shape), turn


def reduce(x: GpuArray, axes: Sequence[int], how: str) -> GpuArray:
    """Reduce along some axes. `how` is ADD, MULTIPLY, MAXIMUM or MINIMUM."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape, width = [x.shape[axis] for axis in kept], math.prod(x.shape[axis] for axis in axes)
    if not width and how in ("MAXIMUM", "MINIMUM"):
        raise ValueError(f"an empty axis has no {how.lower()}")
    x = dense(x.transpose([*kept, *axes]) if x.ndim else x)
    while True:
        parts = groups_of(width, PART) or 1
        result = empty([*shape, parts] if parts > 1 else shape, x.dtype)
        launch("reduce", result.size, x, result, width, parts, PART, T=c_type(x), HOW=how)
        if parts == 1:
            return result
        x, width = result, parts


def softmax(x: GpuArray, logarithm: bool) -> GpuArray:
    result = empty(x.shape, x.dtype)
    launch("softmax", x.size and len(x), dense(x), result, x.shape[1], T=c_type(x), LOGARITHM=int(logarithm))
    return result


def take_rows(table: GpuArray, rows: GpuArray) -> GpuArray:
    result = empty((len(rows), *table.shape[1:]), table.dtype)
    sizes = len(table), math.prod(table.shape[1:]), result.size
    types = {"T": c_type(table), "ROW": c_type(rows), "MISSING": "NAN" if table.dtype.kind == "f" else 0}
    launch("take_rows", groups_of(result.size), dense(table), dense(rows), result, *sizes, **types)
    return result


def add_rows(table: GpuArray, values: GpuArray, rows: GpuArray) -> GpuArray:
    """Add values[i] to row rows[i] of a dense `table`, in place.

    The additions are sorted by row. Atomic additions would round differently in every run.
    """
    shape = (len(rows), *table.shape[1:])
    if (values.shape, values.dtype) != (shape, table.dtype):
        values = spread(values, shape, table.dtype)
    width = math.prod(shape[1:])
    pieces = empty((groups_of(len(rows), PIECE), width), table.dtype)
    arguments = table, pieces, _sorted_keys(rows, len(table)), dense(values), len(table), width, len(rows)
    launch("add_rows", groups_of(pieces.size), *arguments, T=c_type(table), PIECE=PIECE, FIRST=1)
    launch("add_rows", groups_of(values.size), *arguments, T=c_type(table), PIECE=PIECE, FIRST=0)
    return table


def _sorted_keys(rows: GpuArray, height: int) -> GpuArray:
    """The keys of kernels/keys.h, sorted. Three launches are enough, since each merges many runs at once."""
    size, source = len(rows), dense(rows)
    ways = int(math.cbrt(size)) + 1
    for done in range(3):
        keys = empty([size], "int64")
        arguments = source, keys, height, size, ways**done, ways
        launch("sort_rows", groups_of(size), *arguments, SOURCE=c_type(source), FIRST=int(not done))
        source = keys
    return keys


def count(numbers: range, dtype: str) -> GpuArray:
    result = empty([size := len(numbers)], dtype)
    launch("count", groups_of(size), result, numbers.start, numbers.step, size, T=c_type(result))
    return result


def dropout(x: GpuArray, seed: int, rate: float) -> GpuArray:
    result, share = empty(x.shape), np.float32(rate)
    threshold, scale = int(float(share) * 0xFFFFFFFF), float(1 / (np.float32(1) - share))
    launch("dropout", groups_of(x.size), dense(x), result, x.size, seed, threshold, scale)
    return result
