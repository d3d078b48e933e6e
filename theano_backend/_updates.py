"""An optimiser's whole step as one op: L2, norm clipping and the update, in place.

The embeddings' gradient is kept as the few rows that a batch touches, never as a full matrix.
"""

import ctypes
import math
from collections import OrderedDict
from collections.abc import Sequence
from ctypes import c_float, c_int, c_int64, c_void_p
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from theano_backend import _kernels
from theano_backend._kernels import Array, call, dense, expect_shape, fields, point
from theano_backend._recurrence import Tensor

import theano
import theano.tensor as T

# In the order of kernels/optimisers.h; a rule's index is also its number of running means.
RULES = ("sgd", "rmsprop", "adam")


class _Parameter(ctypes.Structure):
    _fields_ = [
        *fields(c_int64, "rows width"),
        *fields(c_void_p, "weights first second gradient source"),
        ("l2", c_float),
        ("later", c_int),
    ]


class Backlog:
    """Deferred optimiser steps, for the rows of an embedding table that recent batches did not use.

    Adam and RMSProp change every row at every step, which is slow for a large vocabulary. Without L2,
    the step of a row with no gradient depends only on the learning rate. So the row can take several steps
    later, while it is in cache, with exactly the same result. Call `catch_up` before reading any rows.
    """

    LONGEST = 20  # deferred steps, after which all rows catch up

    def __init__(self, table: Tensor):
        self.table = table
        self.rule, self.means = "sgd", list[Tensor]()  # set by fused_updates
        self._rates: list[float] = []  # the learning rate of each deferred step
        self._done = np.zeros(len(table.get_value(borrow=True)), np.int64)  # steps that each row has taken

    def catch_up(self, rows: Array | None = None) -> None:
        """Apply the deferred steps to these rows, or by default to all."""
        if not self._rates:
            return
        everything = rows is None or len(self._rates) >= self.LONGEST
        rows = np.arange(len(self._done)) if rows is None or everything else np.unique(rows).astype(np.int64)
        table = _describe(*(shared.get_value(borrow=True) for shared in (self.table, *self.means)))
        rule, rates = RULES.index(self.rule), np.array(self._rates, np.float32)
        call("catch_up", table, rule, len(rows), rows, self._done[rows], len(rates), rates)
        self._done[rows] = 0 if everything else len(rates)
        if everything:
            self._rates.clear()

    def note(self, rate: float, rows: Array) -> None:
        """Record a step that these rows have taken, and that is deferred for all others."""
        self._rates.append(rate)
        self._done[rows] = len(self._rates)


def _describe(weights: Array, *means: Array) -> _Parameter:
    for mean in means:
        expect_shape(mean, weights.shape)
    rows = len(weights) if weights.ndim > 1 else 1
    parameter = _Parameter(rows=rows, width=weights.size // rows)
    point(parameter, weights=weights, **dict(zip(("first", "second"), means, strict=False)))
    return parameter


@dataclass(eq=False)  # Theano compares ops by their __props__
class Update(theano.Op):
    """(step, rate, then each parameter's weights, means, gradient and any row numbers) -> weights, means."""

    __props__ = ("rule", "max_norm", "l2", "sparse", "backlogs", "in_place")

    rule: str
    max_norm: float
    l2: tuple[float, ...]  # this and the next two have an entry for each parameter
    sparse: tuple[bool, ...]
    backlogs: tuple[Backlog | None, ...]
    in_place: bool = False

    def __post_init__(self) -> None:
        self.changed = 1 + RULES.index(self.rule)  # arrays updated for each parameter
        places = self._by_parameter(range(2 + len(self.sparse) * (self.changed + 1) + sum(self.sparse)))
        self.replaced = [place for group in places for place in group[: self.changed]]
        self.destroy_map = {output: [place] for output, place in enumerate(self.replaced) if self.in_place}

    def _by_parameter(self, inputs: Sequence) -> list[list]:
        rest = iter(inputs[2:])
        return [list(islice(rest, self.changed + 1 + sparse)) for sparse in self.sparse]

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [inputs[place].type() for place in self.replaced])

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        parameters, results, alive, groups = [], [], [], self._by_parameter(inputs)
        for group, l2, backlog in zip(groups, self.l2, self.backlogs, strict=True):
            changed = [dense(x if self.in_place else x.copy()) for x in group[: self.changed]]
            gradient, source = _gradient_rows(changed[0], *group[self.changed :])
            parameter = _describe(*changed)
            parameter.l2, parameter.later = l2, backlog is not None
            point(parameter, gradient=gradient, source=source)
            parameters.append(parameter)
            results += changed
            alive += [gradient, source]

        described = len(parameters), (_Parameter * len(parameters))(*parameters)
        scale, rate, step = 1.0, float(inputs[1]), float(inputs[0])
        if self.max_norm:
            norm = math.sqrt(call("squared_gradient_norm", *described))
            scale = min(norm, self.max_norm) / (norm + 1e-7)  # as in lasagne.updates.total_norm_constraint
        if self.rule == "adam":
            rate *= math.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        call("update", *described, RULES.index(self.rule), scale, rate)
        for group, backlog in zip(groups, self.backlogs, strict=True):
            if backlog:
                backlog.note(rate, group[-1])
        for output, result in zip(outputs, results, strict=True):
            output[0] = result


class _UpdateInPlace(theano.gof.Optimizer):
    """Lets Update overwrite the weights. This is the last rewrite, since from then on Theano checks the
    graph's order after every rewrite, in a time that grows with the square of the number of parameters."""

    def apply(self, fgraph: theano.gof.FunctionGraph) -> None:
        for node in [node for node in fgraph.apply_nodes if type(node.op) is Update]:
            if not hasattr(fgraph, "destroy_handler"):
                fgraph.attach_feature(theano.gof.DestroyHandler())
            op = replace(node.op, in_place=True)
            pairs = zip(node.outputs, op(*node.inputs, return_list=True), strict=True)
            fgraph.replace_all_validate(list(pairs), reason="update in place")


# On a GPU it must come before the move to the device, at position 48.5.
_position = 100.1 if theano.config.device == "cpu" else 48.4
theano.compile.optdb.register("cloze_in_place", _UpdateInPlace(), _position, "fast_run", "fast_compile")


def move_towards(mean: Tensor, weights: Tensor, share: float) -> None:
    """mean ← (1 − share) mean + share weights, for shared variables."""
    values, target = (x.get_value(borrow=True, return_internal_type=True) for x in (mean, weights))
    if not isinstance(values, np.ndarray):
        from theano_backend.gpu._arrays import each  # needs an open device

        kept, added = np.array([1 - share, share], values.dtype)
        each("mean = kept * mean + added * x", mean=values, x=target, kept=kept, added=added)
    elif values.dtype == np.float32:
        expect_shape(target, values.shape)
        call("average", values.size, values := dense(values), 1.0 - share, dense(target), float(share))
    else:
        values = (1 - share) * values + share * target
    mean.set_value(values, borrow=True)


def can_fuse_updates(rule: str) -> bool:
    return rule in RULES and theano.config.floatX == "float32"


def fused_updates(
    rule: str,
    gradients: list[Tensor],
    params: list[Tensor],
    rate: Tensor,
    l2: list[float],
    max_norm: float,
    backlog: Backlog | None = None,
) -> OrderedDict:
    """The updates of `lasagne.updates.<rule>`, with the same state in the same order.

    Each gradient first gains l2[i] * params[i], and all are scaled to a norm of at most `max_norm`,
    unless that is 0. The `backlog` defers its table's steps where that changes no result.
    """
    steps = theano.shared(np.float32(0))
    inputs, changed, sparse, backlogs = [steps + np.float32(1), rate], [], [], []
    for param, gradient, decay in zip(params, gradients, l2, strict=True):
        shape = param.get_value(borrow=True).shape
        means = [
            theano.shared(np.zeros(shape, np.float32), broadcastable=param.broadcastable)
            for _ in range(RULES.index(rule))
        ]
        rows = _as_rows(gradient)
        inputs += [param, *means, *(rows or [gradient])]
        changed += [param, *means]
        sparse.append(rows is not None)
        can_wait = rows and means and not decay and theano.config.device == "cpu"
        backlogs.append(waiting := backlog if can_wait and backlog and backlog.table is param else None)
        if waiting:
            waiting.rule, waiting.means = rule, means
    op = Update(rule, float(max_norm), tuple(l2), tuple(sparse), tuple(backlogs))
    updates = OrderedDict(zip(changed, op(*inputs, return_list=True), strict=True))
    if rule == "adam":
        updates[steps] = inputs[0]
    return updates


def _as_rows(gradient: Tensor) -> list[Tensor] | None:
    """[values, row numbers] if the gradient is a matrix of zeros with values added to some rows."""
    node = gradient.owner
    if not node or type(node.op) is not T.subtensor.AdvancedIncSubtensor1 or node.op.set_instead_of_inc:
        return None
    base, values, rows = node.inputs
    from_zeros = T.extract_constant(base, only_process_constants=False)
    is_zero = isinstance(from_zeros, np.ndarray | np.number) and from_zeros == 0
    return [values, rows] if is_zero and base.ndim == values.ndim == 2 else None


def _gradient_rows(weights: Array, gradient: Array, rows: Array | None = None) -> tuple[Array, Array | None]:
    """The gradient with repeated rows summed, and each weight row's index in it, or -1."""
    if rows is None:
        expect_shape(gradient, weights.shape)
        return dense(gradient), None
    expect_shape(gradient, (len(rows), weights.shape[1]))
    distinct, places = _kernels.distinct_rows(rows, len(weights))
    if len(distinct) < len(rows):
        summed = np.zeros((len(distinct), weights.shape[1]), np.float32)
        gradient, rows = _kernels.add_rows(summed, gradient, places), distinct
    source = np.full(len(weights), -1, np.int64)
    source[rows] = np.arange(len(rows))
    return dense(gradient), source
