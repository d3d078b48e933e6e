"""Each Theano op's implementation on the device, called its form. To add one, write a function under `@runs`.

The function gets a node (`.op`, and `.dtype` of the first result) and the op's inputs, and returns a new
device array or a list of them. A result may share an input's memory only if the op declares it a view.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from pygpu.gpuarray import GpuArray, dtype_to_ctype

from theano_backend._dropout import Dropout
from theano_backend._recurrence import Recurrence, RecurrenceGradient
from theano_backend._updates import Update
from theano_backend.gpu import _arrays, _recurrence, _updates
from theano_backend.gpu._arrays import each
from theano_backend.gpu._launch import empty

import theano
import theano.tensor as T
from theano import scalar
from theano.compile import ops
from theano.tensor import subtensor
from theano.tensor.elemwise import CAReduce, Prod, Sum

FLOATS = ("float32", "float64")
REDUCTIONS = {scalar.add: "ADD", scalar.mul: "MULTIPLY", scalar.maximum: "MAXIMUM", scalar.minimum: "MINIMUM"}
NONE, FIRST, TWO, ALL, REST = slice(0), slice(1), slice(2), slice(None), slice(1, None)


@dataclass(frozen=True)
class Form:
    run: Callable[..., Any]
    arrays: slice  # the inputs that are on the device; the others are shapes, axes and the like
    suits: Callable[[theano.Apply], bool] = lambda node: True  # a node that it does not suit stays on the CPU
    takes_numbers: bool = False  # an input of one element may stay on the host
    creates: bool = False  # it makes an array from scalars, so it runs on the device even with no array input
    measures: bool = False  # its result is a shape, which stays on the host


_FORMS: dict[type, Form] = {}


def form_of(node: theano.Apply) -> Form | None:
    form = _FORMS.get(type(node.op))
    dtypes = {getattr(x, "dtype", "") for x in [*node.inputs, *node.outputs]}
    return form if form and dtypes.isdisjoint(["float16", *T.complex_dtypes]) and form.suits(node) else None


def runs(*kinds: type, arrays: slice = ALL, **traits: Any) -> Callable[[Callable], Callable]:
    def register(run: Callable) -> Callable:
        _FORMS.update(dict.fromkeys(kinds, Form(run, arrays, **traits)))
        return run

    return register


def _of_floats(node: theano.Apply) -> bool:
    return node.outputs[0].dtype in FLOATS


# Shapes and views


@runs(ops.Shape, ops.Shape_i, measures=True)
def _shape(node: Any, x: GpuArray) -> np.ndarray:
    return np.array(x.shape[node.op.i] if isinstance(node.op, ops.Shape_i) else x.shape, np.int64)


@runs(ops.ViewOp, ops.Rebroadcast, theano.gradient.GradClip, theano.gradient.ZeroGrad, arrays=FIRST)
def _same(node: Any, x: GpuArray) -> GpuArray:
    return x


@runs(T.opt.Assert, arrays=FIRST)
def _checked(node: Any, x: GpuArray, *conditions: np.ndarray) -> GpuArray:
    assert all(conditions), node.op.msg
    return x


@runs(T.DimShuffle)
def _shuffle(node: Any, x: GpuArray) -> GpuArray:
    shape = [1 if axis == "x" else x.shape[axis] for axis in node.op.new_order]
    return _arrays.reshape(x.transpose(node.op.shuffle + node.op.drop) if x.ndim > 1 else x, shape)


@runs(T.Reshape, arrays=FIRST)
def _reshape(node: Any, x: GpuArray, shape: np.ndarray) -> GpuArray:
    sizes = shape.tolist()
    return _arrays.reshape(x, [size if size != -1 else x.size // -math.prod(sizes) for size in sizes])


@runs(T.Subtensor, arrays=FIRST)
def _part(node: Any, x: GpuArray, *bounds: int) -> GpuArray:
    return x[subtensor.get_idx_list([x, *map(int, bounds)], node.op.idx_list)]


@runs(T.Split, arrays=FIRST)
def _split(node: Any, x: GpuArray, axis: np.ndarray, sizes: np.ndarray) -> list[GpuArray]:
    return _arrays.split(x, int(axis), sizes.tolist())


# New arrays


@runs(T.Alloc, arrays=FIRST, takes_numbers=True, creates=True)
def _filled(node: Any, value: GpuArray | np.ndarray, *shape: np.ndarray) -> GpuArray:
    return _arrays.spread(value, list(map(int, shape)), node.dtype)


@runs(T.ARange, arrays=NONE, creates=True, suits=lambda node: node.op.dtype in T.integer_dtypes)
def _count(node: Any, *limits: np.ndarray) -> GpuArray:
    return _arrays.count(range(*map(int, limits)), node.dtype)


@runs(T.Join, arrays=REST)
def _join(node: Any, axis: np.ndarray, *parts: GpuArray) -> GpuArray:
    return _arrays.join(parts, int(axis), node.dtype)


@runs(T.IncSubtensor, arrays=TWO)
def _change_part(node: Any, x: GpuArray, values: GpuArray, *bounds: int) -> GpuArray:
    result = x.copy("C")
    code = "part = values" if node.op.set_instead_of_inc else "part += values"
    each(code, part=_part(node, result, *bounds), values=values)
    return result


@runs(subtensor.AdvancedSubtensor1)
def _take_rows(node: Any, table: GpuArray, rows: GpuArray) -> GpuArray:
    return _arrays.take_rows(table, rows)


@runs(subtensor.AdvancedIncSubtensor1, suits=lambda node: _of_floats(node) and not node.op.set_instead_of_inc)
def _add_rows(node: Any, table: GpuArray, values: GpuArray, rows: GpuArray) -> GpuArray:
    return _arrays.add_rows(table.copy("C"), values, rows)


# Arithmetic


@cache
def _c_code(op: scalar.ScalarOp, *dtypes: np.dtype | str) -> str | None:
    """Theano's C for `out = op(x0, x1, ...)`, if a kernel can hold it."""
    node = op.make_node(*(scalar.get_scalar_type(str(dtype))() for dtype in dtypes))
    try:
        code = op.c_code(node, "element", [f"x{n}" for n in range(len(dtypes))], ["out"], {"fail": "return;"})
    except (theano.gof.MethodNotDefined, NotImplementedError):
        return None
    support = "" if type(op).c_support_code is scalar.ScalarOp.c_support_code else op.c_support_code()
    if op.nout > 1 or "(" in re.sub(r"#define .*", "", support):  # a kernel's body can hold no function
        return None
    code = re.sub(r"= (\w+) \?", r"= \1 != 0 ?", code)  # OpenCL takes no float as a condition
    return re.sub(r"\bnpy_(bool|[a-z]+\d+)\b", lambda name: dtype_to_ctype(name[1]), f"\n{support}\n{code}")


@runs(
    T.Elemwise,
    takes_numbers=True,
    suits=lambda node: _c_code(node.op.scalar_op, *(x.dtype for x in node.inputs)) is not None,
)
def _element_wise(node: Any, *operands: GpuArray | np.ndarray) -> GpuArray:
    shapes = [x.shape for x in operands]
    result = empty([0 if 0 in sizes else max(sizes) for sizes in zip(*shapes, strict=True)], node.dtype)
    code = _c_code(node.op.scalar_op, *(x.dtype for x in operands))
    assert code is not None
    each(code, out=result, **{f"x{n}": x for n, x in enumerate(operands)})
    return result


@runs(CAReduce, Sum, Prod, suits=lambda node: node.op.scalar_op in REDUCTIONS)
def _reduce(node: Any, x: GpuArray) -> GpuArray:
    axes = range(x.ndim) if node.op.axis is None else node.op.axis
    return _arrays.reduce(_arrays.cast(x, node.dtype), axes, REDUCTIONS[node.op.scalar_op])


@runs(T.basic.Dot, suits=_of_floats)
def _dot(node: Any, a: GpuArray, b: GpuArray) -> GpuArray:
    return _product(a, b, 0, node.dtype)


@runs(T.blas.BatchedDot, suits=_of_floats)
def _batched_dot(node: Any, a: GpuArray, b: GpuArray) -> GpuArray:
    return _product(a, b, 1, node.dtype)


def _product(a: GpuArray, b: GpuArray, stacked: int, dtype: str) -> GpuArray:
    """Either operand may hold vectors instead of matrices. `stacked` is 1 if there is a batch axis."""
    shape = (*a.shape[:-1], *b.shape[stacked + 1 :])
    if a.ndim == stacked + 1:
        a = _arrays.reshape(a, (*a.shape[:-1], 1, a.shape[-1]))
    if b.ndim == stacked + 1:
        b = _arrays.reshape(b, (*b.shape, 1))
    return _arrays.reshape(_arrays.product(_arrays.cast(a, dtype), _arrays.cast(b, dtype)), shape)


@runs(T.nnet.Softmax, T.nnet.LogSoftmax, T.nnet.SoftmaxWithBias, suits=_of_floats)
def _softmax(node: Any, scores: GpuArray, bias: GpuArray | None = None) -> GpuArray:
    if bias is not None:
        each("out = a + b", out=(total := empty(scores.shape, node.dtype)), a=scores, b=bias)
        scores = total
    return _arrays.softmax(scores, logarithm=isinstance(node.op, T.nnet.LogSoftmax))


@runs(T.nnet.SoftmaxGrad, suits=_of_floats)
def _softmax_gradient(node: Any, d_y: GpuArray, y: GpuArray) -> GpuArray:
    d_x = empty(y.shape, node.dtype)
    each("d_x = d_y * y", d_x=d_x, d_y=d_y, y=y)
    total = _arrays.reshape(_arrays.reduce(d_x, [1], "ADD"), (len(y), 1))
    each("d_x -= y * total", d_x=d_x, y=y, total=total)
    return d_x


# Our own ops


@runs(Dropout, arrays=FIRST)
def _dropout(node: Any, x: GpuArray, seed: np.ndarray) -> GpuArray:
    return _arrays.dropout(x, int(seed), node.op.rate)


runs(Recurrence)(lambda node, *inputs: _recurrence.forward(node.op, *inputs))
runs(RecurrenceGradient)(lambda node, *inputs: _recurrence.backward(node.op, *inputs))
runs(Update, arrays=slice(2, None))(lambda node, *inputs: _updates.update(node.op, *inputs))
