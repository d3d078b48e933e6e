"""The CPU kernels as functions of NumPy arrays. Shapes and indices are checked here, and not in C++."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import c_float, c_int64, c_void_p
from typing import Any

import numpy as np

from theano_backend._library import library

Array = np.ndarray
Argument = Array | int | float | ctypes.Structure | ctypes.Array | None


def call(name: str, *arguments: Argument) -> Any:
    def convert(value: Argument) -> object:
        if value is None:
            return c_void_p()
        if isinstance(value, np.ndarray):
            return c_void_p(value.ctypes.data)
        if isinstance(value, ctypes.Structure | ctypes.Array):
            return ctypes.byref(value)
        return c_float(value) if isinstance(value, float) else c_int64(value)

    return getattr(library(), name)(*map(convert, arguments))


def fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


def point(struct: ctypes.Structure, **arrays: Array | None) -> None:
    """Set a struct's pointers. The caller keeps the arrays alive."""
    for name, array in arrays.items():
        setattr(struct, name, None if array is None else array.ctypes.data)


def dense(array: Array) -> Array:
    return np.require(array, np.float32, ["C", "A"])


def empty(*shape: int) -> Array:
    """An array that starts on a cache line, so that no SIMD load crosses into a second line."""
    size = math.prod(shape)
    spare = np.empty(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def expect_shape(array: Array, shape: Sequence[int]) -> None:
    if array.shape != tuple(shape):
        raise ValueError(f"expected an array of shape {tuple(shape)}, not {array.shape}")


def row_numbers(rows: Array, count: int) -> Array:
    if rows.size and not -count <= rows.min() <= rows.max() < count:
        raise IndexError(f"a row number is outside a table of {count} rows")
    return np.where(rows < 0, rows + np.int64(count), rows).astype(np.int64, copy=False)


def distinct_rows(rows: Array, count: int) -> tuple[Array, Array]:
    """np.unique(rows, return_inverse=True) for row numbers of a table, with no sorting."""
    rows, present = row_numbers(rows, count), np.zeros(count, bool)
    present[rows] = True
    distinct, places = np.flatnonzero(present), np.empty(count, np.int64)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[rows]


def batched_product(a: Array, b: Array, a_rows: Array | None = None, b_rows: Array | None = None) -> Array:
    """(n, M, K) and (n, K, N) give (n, M, N). As in Theano's batched_dot, M or N may be left out.

    With row numbers, the factor is a[a_rows] or b[b_rows], which is never built.
    """
    a_rows = np.arange(len(a)) if a_rows is None else row_numbers(a_rows, len(a))
    b_rows = np.arange(len(b)) if b_rows is None else row_numbers(b_rows, len(b))
    shape = (len(a_rows), *a.shape[1:-1], *b.shape[2:])
    a, b = (a if a.ndim == 3 else a[:, None, :]), (b if b.ndim == 3 else b[:, :, None])
    (_, rows, depth), columns = a.shape, b.shape[2]
    expect_shape(b, (len(b), depth, columns))
    expect_shape(b_rows, a_rows.shape)
    if not a.size or not b.size:
        return np.zeros(shape, np.float32)
    result = empty(*shape)
    left, right = (a, a_rows, _steps(a)), (b, b_rows, _steps(b))
    call("product", len(result), rows, depth, columns, *left, *right, None, result)
    return result


def summed_products(a: Array, b: Array, groups: Array) -> Array:
    """(n, M, K) and (n, K, N) give the sum of their products for each group. Groups are 0, 1, 2 and so on.

    Σ_r a_r b_r = [a_1 a_2 …] [b_1; b_2; …], so a group takes one product.
    Columns of `a` that are all zero, as a gradient's are on padding, are left out.
    """
    (count, rows, depth), columns, sizes = a.shape, b.shape[2], np.bincount(groups)
    expect_shape(b, (count, depth, columns))
    expect_shape(groups, (count,))
    if not (a.size and b.size and sizes.all()):
        raise ValueError("a product or a group is empty")
    used = a.any(axis=1)
    used[:, 0] = True  # so that no product is empty
    depths = np.bincount(groups, used.sum(axis=1)).astype(np.int64)
    order, firsts = np.argsort(groups, kind="stable"), np.cumsum(depths) - depths
    places, ks = np.nonzero(used[order])
    left = dense(a[order[places], :, ks]), firsts, np.array([rows, 1, rows])
    right = dense(b[order[places], ks]), firsts, np.array([columns, columns, 1])
    result = empty(len(sizes), rows, columns)
    call("product", len(sizes), rows, int(depths.max()), columns, *left, *right, depths, result)
    return result


def product(a: Array, b: Array) -> Array:
    return batched_product(a[None], b[None]).reshape(a.shape[:-1] + b.shape[1:])


def softmax(scores: Array) -> Array:
    result = empty(*scores.shape)
    call("softmax", *scores.shape, dense(scores), result)
    return result


def masked_softmax(scores: Array, biases: Array) -> Array:
    """The softmax of each row of scores + biases, for (n, M, N) and (n, 1, N), as (n M, N)."""
    count, rows, width = scores.shape
    expect_shape(biases, (count, 1, width))
    result = empty(count * rows, width)
    if result.size:
        call("masked_softmax", *scores.shape, scores, _steps(scores), dense(biases), result)
    return result


def softmax_gradient(d_result: Array, result: Array) -> Array:
    d_scores, d_result = empty(*result.shape), np.broadcast_to(d_result, result.shape)
    call("softmax_gradient", *result.shape, dense(d_result), dense(result), d_scores)
    return d_scores


def take_rows(table: Array, rows: Array) -> Array:
    result = empty(len(rows), *table.shape[1:])
    call("take_rows", len(rows), _width(table), dense(table), row_numbers(rows, len(table)), result)
    return result


def add_rows(table: Array, values: Array, rows: Array) -> Array:
    """A copy of `table` with values[i] added to row rows[i]."""
    result = np.array(table, np.float32, order="C")
    values = dense(np.broadcast_to(values, (len(rows), *table.shape[1:])))
    call("add_rows", len(rows), _width(table), result, row_numbers(rows, len(table)), values)
    return result


def add(a: Array, b: Array) -> Array:
    expect_shape(b, a.shape)
    if not (a.flags.c_contiguous and b.flags.c_contiguous):
        axes = np.argsort(a.strides)[::-1]  # the sum keeps a's layout, which saves a transposed copy
        return np.add(a.transpose(axes), b.transpose(axes), order="C").transpose(np.argsort(axes))
    result = empty(*a.shape)
    call("add", a.size, dense(a), dense(b), result)
    return result


def dropout(x: Array, seed: int, rate: float) -> Array:
    result = empty(*x.shape)
    call("dropout", x.size, dense(x), seed, float(rate), result)
    return result


def _steps(array: Array) -> Array:
    return np.array(array.strides) // array.itemsize


def _width(table: Array) -> int:
    return math.prod(table.shape[1:])
