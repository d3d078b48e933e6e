"""Move a graph to the device: every op that touches an array runs there, and shapes stay on the host.

This replaces Theano's own GPU ops, many of which run only on CUDA and so cannot be tested without a card.
An op that must stay on the CPU is named in a warning.
"""

import logging
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pygpu

from theano_backend.gpu import _arrays
from theano_backend.gpu._launch import context
from theano_backend.gpu._ops import Form, form_of

import theano
import theano.tensor as T
from theano.gpuarray import GpuArrayType
from theano.gpuarray.basic_ops import GpuFromHost, HostFromGpu

Variable: TypeAlias = theano.Variable
log = logging.getLogger("cloze_reader.device")


def move_graphs_to_device() -> None:
    """From now on, do so for every function that Theano compiles."""
    optdb = theano.compile.optdb
    optdb.register("cloze_device", _Mover(), 48.5, "fast_run", "fast_compile")  # as Theano's own GPU pass
    optdb.remove_tags("BlasOpt", "fast_run", "fast_compile")  # it turns products into ops for the CPU's BLAS


class OnDevice(theano.Op):
    """An ordinary op, run in its form for the device."""

    def __init__(self, op: theano.Op, form: Form, dtype: str | None):
        self.op, self.form, self.dtype = op, form, dtype
        self.destroy_map = getattr(op, "destroy_map", {})
        self.view_map = getattr(op, "view_map", {})
        if isinstance(op, T.Split):
            self.view_map = {part: [0] for part in range(op.len_splits)}

    def __str__(self) -> str:
        return f"OnDevice{{{self.op}}}"

    def perform(self, node: theano.Apply, inputs: list, outputs: list[list]) -> None:
        results = self.form.run(self, *inputs)
        results = results if isinstance(results, list) else [results]
        for variable, output, result in zip(node.outputs, outputs, results, strict=True):
            # Theano frees an array after its last use, so it would never free an unused result.
            output[0] = result if variable.clients else None


class Upload(theano.Op):
    __props__ = ()

    def make_node(self, x: Variable) -> theano.Apply:
        return theano.Apply(self, [x], [_device_type(x)()])

    def perform(self, node: theano.Apply, inputs: list, outputs: list[list]) -> None:
        outputs[0][0] = _arrays.upload(inputs[0])


class Download(theano.Op):
    __props__ = ()

    def make_node(self, x: Variable) -> theano.Apply:
        return theano.Apply(self, [x], [T.TensorType(x.dtype, x.broadcastable)()])

    def perform(self, node: theano.Apply, inputs: list, outputs: list[list]) -> None:
        outputs[0][0] = np.asarray(inputs[0])


class _Mover(theano.gof.Optimizer):
    def add_requirements(self, fgraph: theano.gof.FunctionGraph) -> None:
        fgraph.attach_feature(theano.gof.toolbox.ReplaceValidate())

    def apply(self, fgraph: theano.gof.FunctionGraph) -> None:
        if not any(map(_is_on_device, fgraph.variables)):
            return  # no weights: the body of a scan, or a constant
        copy = _Copy(fgraph.inputs)
        for node in theano.gof.graph.io_toposort(fgraph.inputs, fgraph.outputs):
            copy.add(node)
        for place, new in enumerate([copy.like(old) for old in fgraph.outputs]):
            fgraph.change_input("output", place, new, reason="move to the device")
        fgraph.validate()


class _Copy:
    """A new graph, in which each old variable has a copy on the host, on the device, or on both."""

    def __init__(self, inputs: list[Variable]):
        self.host: dict[Variable, Variable] = {}
        self.device: dict[Variable, Variable] = {}
        self.same: dict[Variable, Variable] = {}  # the source of each transfer that Theano inserted
        # What is computed from these belongs on the device. The rest is arithmetic on shapes and counters.
        self.data = {x for x in inputs if getattr(x, "ndim", 0) or _is_on_device(x)}

    def add(self, node: theano.Apply) -> None:
        sources = [self.same.get(x, x) for x in node.inputs]
        if isinstance(node.op, HostFromGpu | GpuFromHost):
            self.same[node.outputs[0]] = sources[0]
            return
        form, reads_data = form_of(node), not self.data.isdisjoint(sources)
        if form and form.measures and not self._made_on_device(sources[0]):
            self._keep(node)
        elif form and (reads_data or form.creates):
            self._move(node, form)
        else:
            if reads_data:
                _warn(type(node.op).__name__ if type(node.op) is not T.Elemwise else str(node.op))
                self.data.update(node.outputs)
            self._keep(node)

    def like(self, old: Variable) -> Variable:
        return self._on_device(old) if _is_on_device(old) else self._on_host(old)

    def _keep(self, node: theano.Apply) -> None:
        new = theano.Apply(node.op, list(map(self.like, node.inputs)), [x.clone() for x in node.outputs])
        self._record(node, new)

    def _move(self, node: theano.Apply, form: Form) -> None:
        inputs = []
        for place, x in enumerate(node.inputs):
            is_array = place in range(len(node.inputs))[form.arrays]
            if is_array and form.takes_numbers and all(x.broadcastable):  # one element: leave it where it is
                is_array = self._made_on_device(x)
            inputs.append(self._on_device(x) if is_array else self._on_host(x))
        outputs = [x.type() if form.measures else _device_type(x)() for x in node.outputs]
        self._record(node, theano.Apply(OnDevice(node.op, form, node.outputs[0].dtype), inputs, outputs))
        if not form.measures:
            self.data.update(node.outputs)

    def _record(self, old: theano.Apply, new: theano.Apply) -> None:
        for before, after in zip(old.outputs, new.outputs, strict=True):
            (self.device if _is_on_device(after) else self.host)[before] = after

    def _made_on_device(self, old: Variable) -> bool:
        old = self.same.get(old, old)
        if not old.owner:
            return _is_on_device(old)
        return old in self.device and not isinstance(self.device[old].owner.op, Upload)

    def _on_host(self, old: Variable) -> Variable:
        old = self.same.get(old, old)
        if not old.owner and not _is_on_device(old):
            return old
        if old not in self.host:
            self.host[old] = Download()(self._on_device(old))
        return self.host[old]

    def _on_device(self, old: Variable) -> Variable:
        old = self.same.get(old, old)
        if not old.owner and _is_on_device(old):
            return old
        if old not in self.device:
            if isinstance(old, theano.Constant):
                self.device[old] = _device_type(old).make_constant(pygpu.array(old.data, context=context))
            else:
                self.device[old] = Upload()(self._on_host(old))
        return self.device[old]


@cache
def _warn(name: str) -> None:
    log.warning(f"{name} is not implemented on the device; it runs on the CPU, with copies at every step")


def _is_on_device(x: Variable) -> bool:
    return isinstance(x.type, GpuArrayType)


def _device_type(x: Any) -> GpuArrayType:
    return GpuArrayType(x.dtype, x.broadcastable)
