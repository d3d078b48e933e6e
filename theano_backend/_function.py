"""Compile a Theano graph so that it starts in seconds and runs on our kernels.

Theano would call the C++ compiler for nearly every op, at a second or two each. Here an op runs on
one of our kernels if there is one, on NumPy if that is as fast, and is compiled only otherwise.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from theano_backend import _kernels, _rewrites
from theano_backend._kernels import Array
from theano_backend._library import library, patiently
from theano_backend._recurrence import Tensor

import theano
import theano.tensor as T
from theano import scalar
from theano.compile import ops
from theano.gof.vm import VM_Linker
from theano.tensor import subtensor

_KERNELS: dict[type, Callable[..., Array]] = {
    T.basic.Dot: _kernels.product,
    T.blas.BatchedDot: _kernels.batched_product,
    T.nnet.Softmax: _kernels.softmax,
    T.nnet.SoftmaxGrad: _kernels.softmax_gradient,
    subtensor.AdvancedSubtensor1: _kernels.take_rows,
    subtensor.AdvancedIncSubtensor1: _kernels.add_rows,
}

# Ops whose Python implementation is one NumPy call, so that compiling them gains nothing.
_NUMPY_OPS = (
    *(T.DimShuffle, T.Reshape, T.Flatten, T.Rebroadcast, T.Join, T.Split, T.Alloc, T.ARange),
    *(T.Subtensor, T.IncSubtensor, subtensor.AdvancedSubtensor1, T.elemwise.CAReduce, T.MaxAndArgmax),
    *(T.ScalarFromTensor, T.TensorFromScalar, T.opt.MakeVector, T.opt.Assert),
    *(ops.Shape, ops.Shape_i, ops.DeepCopyOp, ops.ViewOp, scalar.ScalarOp),
)

_COMPILER = theano.config.cxx

_rewrites.register()


def function(
    inputs: list[Tensor], outputs: list[Tensor], updates: dict | None = None, share_texts: bool = False
) -> Callable[..., Any]:
    """Like theano.function. Theano compiles as usual if the graph has a `scan`, or the user set a mode.

    Prediction encodes a text only once, however many rows of a batch hold it. With `share_texts`, so does
    training.
    """
    build = partial(
        theano.function, inputs, outputs, updates=updates, accept_inplace=True, on_unused_input="ignore"
    )
    graph = theano.gof.graph.ancestors([*outputs, *(updates or {}).values()])
    has_scan = any(v.owner and isinstance(v.owner.op, theano.scan_module.scan_op.Scan) for v in graph)
    message = "Compiling the network's graph; what the C++ compiler builds is kept for later runs"
    if has_scan or theano.config.mode not in ("Mode", "FAST_RUN"):
        with patiently(message):
            return build()
    library()
    # These rewrites only prepare ops for the C++ compiler.
    optimizer = theano.compile.get_default_mode().excluding("fusion", "inplace", "BlasOpt").provided_optimizer
    optimizer = optimizer.including(_rewrites.SHARING) if share_texts else optimizer
    with patiently(message), theano.change_flags(cxx=""):  # else constant folding would call the C++ compiler
        return build(mode=theano.Mode(_Linker(use_cloop=False, c_thunks=False), optimizer))


class _Linker(VM_Linker):
    """Chooses how each op runs: on one of our kernels, on NumPy, or as Theano's compiled C."""

    def make_vm(self, nodes: list[theano.Apply], thunks: list, *storage: Any) -> Any:
        *_, compute_map, _updates = storage
        for place, (node, in_python) in enumerate(zip(nodes, thunks, strict=True)):
            if compute := _on_kernel(node) or _on_numpy(node):
                thunk = _thunk(compute, in_python.inputs, in_python.outputs[0], compute_map[node.outputs[0]])
            elif isinstance(node.op, _NUMPY_OPS) or _has_ufunc(node):
                continue
            else:
                # `storage_map` is out of date for some scalars, so use the Python thunk's storage cells.
                cells = zip(node.inputs + node.outputs, in_python.inputs + in_python.outputs, strict=True)
                with theano.change_flags(cxx=_COMPILER):
                    thunk = node.op.make_thunk(node, dict(cells), compute_map, [])
            vars(thunk).update(inputs=in_python.inputs, outputs=in_python.outputs, lazy=in_python.lazy)
            thunks[place] = thunk
        return super().make_vm(nodes, thunks, *storage)


def _thunk(compute: Callable[..., Array], inputs: list[list], output: list, done: list) -> Callable[[], None]:
    def run() -> None:
        output[0] = compute(*(cell[0] for cell in inputs))
        done[0] = True

    return run


def _on_kernel(node: theano.Apply) -> Callable[..., Array] | None:
    kernel = _KERNELS.get(type(node.op))
    if kernel is None or getattr(node.op, "set_instead_of_inc", False):
        return None
    operands = node.inputs[:-1] if kernel in (_kernels.take_rows, _kernels.add_rows) else node.inputs
    return kernel if all(operand.dtype == "float32" for operand in operands) else None


def _on_numpy(node: theano.Apply) -> Callable[..., Array] | None:
    """Element-wise ops that NumPy has, but that Theano would run in Python one element at a time."""
    if not isinstance(node.op, T.Elemwise):
        return None
    result, kind = node.outputs[0], type(node.op.scalar_op)
    if kind is scalar.Add and result.dtype == "float32" and all(x.type == result.type for x in node.inputs):
        return lambda first, *rest: reduce(_kernels.add, rest, first) if rest else first.copy()
    formulas: dict[type, Callable[..., Any]] = {
        scalar.Add: lambda *terms: reduce(operator.add, terms[1:], terms[0].astype(result.dtype)),
        scalar.Mul: lambda *factors: reduce(operator.mul, factors[1:], factors[0].astype(result.dtype)),
        scalar.Second: lambda like, x: np.broadcast_arrays(like, x)[1].copy(),
        scalar.Cast: np.copy,
        scalar.Inv: lambda x: 1 / x,
        scalar.Sqr: np.square,
        scalar.Clip: np.clip,
    }
    if kind not in formulas or _has_ufunc(node):
        return None
    return lambda *arrays: np.asarray(formulas[kind](*arrays), result.dtype)


def _has_ufunc(node: theano.Apply) -> bool:
    op = node.op
    return isinstance(op, T.Elemwise) and bool(op.nfunc) and op.nfunc_spec[1] == len(node.inputs)
