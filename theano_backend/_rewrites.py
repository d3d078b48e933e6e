"""Rewrites of a finished graph that leave out repeated work. The layers keep their plain expressions.

Each matches one pattern and leaves any other graph alone, so a changed equation still gives right results.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from theano_backend import _kernels
from theano_backend._dropout import Dropout
from theano_backend._kernels import Array
from theano_backend._library import library
from theano_backend._recurrence import Inference, Recurrence, RecurrenceGradient, Tensor

import theano
import theano.tensor as T
from theano.gof import local_optimizer
from theano.gof.opt import in2out
from theano.scan_module.scan_utils import equal_computations
from theano.tensor.subtensor import AdvancedIncSubtensor1, AdvancedSubtensor1

SHARING = "cloze_sharing"  # the tag of train_on_each_text_once, which is off by default
_COLUMNS = T.TensorType("float32", [False, False, True])  # (batch, M, 1)
_ROWS = T.TensorType("float32", [False, True, False])  # (batch, 1, N)
MOST_SPARSE_DROPOUT = 0.25  # by a rate of 0.3, dense products for each token are as fast as corrections


def register() -> None:
    """They run in this order, after Theano's own. None matches on a GPU, where the graph moves at 48.5."""
    rewrites = [
        encode_each_text_once,
        project_each_word_once,
        sum_gradients_by_word,
        train_on_each_text_once,
        save_nothing,
        join_outer_products,
        sum_products_by_text,
        multiply_without_copies,
        mask_inside_softmax,
    ]
    for place, rewrite in enumerate(rewrites):
        tag = SHARING if rewrite is train_on_each_text_once else "fast_run"
        theano.compile.optdb.register(f"cloze_{rewrite}", in2out(rewrite), 48.9 + place / 100, tag)


class _ArrayOp(theano.Op):
    """An op whose subclass has a method `compute`, which takes and returns NumPy arrays."""

    __props__: tuple[str, ...] = ()
    result_types: list[T.TensorType] = []  # by default there is one result, of the first input's type

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [kind() for kind in self.result_types or [inputs[0].type]])

    def perform(self, node: theano.Apply, inputs: list[Array], outputs: list[list]) -> None:
        results = self.compute(*inputs)
        for output, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            output[0] = result


# A document with several questions


class DistinctTexts(_ArrayOp):
    """(flat word numbers, mask) -> (the first row that holds each distinct text, each row's text)."""

    result_types = [T.lvector, T.lvector]

    def compute(self, words: Array, mask: Array) -> tuple[Array, Array]:
        numbers: dict[bytes, int] = {}
        rows = (w.tobytes() + m.tobytes() for w, m in zip(words.reshape(mask.shape), mask, strict=True))
        texts = np.array([numbers.setdefault(row, len(numbers)) for row in rows], np.int64)
        return np.unique(texts, return_index=True)[1], texts


class Copies(_ArrayOp):
    """(the distinct texts' states, each row's text) -> each row's states."""

    view_map = {0: [0]}

    def compute(self, states: Array, texts: Array) -> Array:
        return states if len(states) == len(texts) else _kernels.take_rows(states, texts)


class ProductOfCopies(_ArrayOp):
    """(a, b, texts) -> batched_dot(a[texts], b), or batched_dot(a, b[texts]) if `side` is 1."""

    __props__ = ("side",)

    def __init__(self, side: int):
        self.side = side

    def make_node(self, *inputs: Tensor) -> theano.Apply:
        return theano.Apply(self, list(inputs), [T.batched_dot(*inputs[:2]).type()])

    def compute(self, a: Array, b: Array, texts: Array) -> Array:
        if self.side:
            return _kernels.batched_product(a, b, b_rows=texts)
        if a.ndim == b.ndim == 3 and len(texts) >= 2 * len(a):
            # a b = (bᵀ aᵀ)ᵀ, since the kernel prepares a right-hand side once for all its products.
            return _kernels.batched_product(b.swapaxes(1, 2), a.swapaxes(1, 2), b_rows=texts).swapaxes(1, 2)
        return _kernels.batched_product(a, b, a_rows=texts)


class SumOfCopies(_ArrayOp):
    """(each row's values, each row's text) -> their sum for each distinct text. The gradient of Copies."""

    view_map = {0: [0]}

    def compute(self, values: Array, texts: Array) -> Array:
        if (count := texts.max() + 1) < len(texts):
            return _kernels.add_rows(np.zeros((count, *values.shape[1:]), np.float32), values, texts)
        return values


class SumOfProducts(_ArrayOp):
    """(a, b, texts) -> SumOfCopies(batched_dot(a, b), texts)."""

    result_types = [T.ftensor3]
    compute = staticmethod(_kernels.summed_products)


@local_optimizer([Recurrence])
def encode_each_text_once(node: theano.Apply) -> dict | None:
    """When predicting, rows with the same words and mask have the same states, in every layer of a stack."""
    if type(node.op) is not Recurrence or node.outputs[1].clients:
        return None
    inputs, mask, xs = list(node.inputs), node.inputs[0], node.inputs[1::4]
    if (lookup := _common_lookup(xs)) and not lookup.rate:
        first, texts = DistinctTexts()(lookup.words, mask)
        words = lookup.words.reshape(mask.shape, ndim=2)[first].flatten()
        inputs, _ = _by_word(inputs, lookup._replace(words=words))
    elif all(_made_by(x, Copies) for x in xs):
        sources = [x.owner.inputs[1].owner for x in xs]
        if any(source.inputs != [sources[0].inputs[0], mask] for source in sources):
            return None
        first, texts = sources[0].outputs
        inputs[1::4] = [x.owner.inputs[0] for x in xs]
    else:
        return None
    inputs[0] = T.patternbroadcast(mask[first], [False, False])
    return {node.outputs[0]: Copies()(node.op(*inputs)[0], texts)}


@local_optimizer([RecurrenceGradient])
def train_on_each_text_once(node: theano.Apply) -> dict | None:
    """Encode each text once in training too, by summing the gradients of its copies' states.

    It is off by default because it changes results: sums have another order, and clipping inside the cell
    applies to the summed gradient.
    """
    if type(node.op) is not RecurrenceGradient or node.inputs[4].ndim != 2 or node.op.dropout:
        return None
    states, saved, d_states = node.inputs[:3]
    if not _made_by(saved, Recurrence) or len(saved.clients) > 1 or _made_by(d_states, SumOfCopies):
        return None
    mask, *weights, words = saved.owner.inputs
    first, texts = DistinctTexts()(words, mask)
    inputs = [T.patternbroadcast(mask[first], [False, False]), *weights]
    inputs.append(words.reshape(mask.shape, ndim=2)[first].flatten())
    distinct_states, distinct_saved = saved.owner.op(*inputs)
    gradients = node.op(distinct_states, distinct_saved, SumOfCopies()(d_states, texts), *inputs)
    return dict(zip(node.outputs, gradients, strict=True)) | {states: Copies()(distinct_states, texts)}


@local_optimizer([T.blas.BatchedDot])
def multiply_without_copies(node: theano.Apply) -> list[Tensor] | None:
    """A product can read a shared document's states directly, with no copy for each question."""
    if type(node.op) is not T.blas.BatchedDot or any(x.dtype != "float32" for x in node.inputs):
        return None
    for side, factor in enumerate(node.inputs):
        turned = _made_by(factor, T.DimShuffle) and tuple(factor.owner.op.new_order) == (0, 2, 1)
        if _made_by(copies := factor.owner.inputs[0] if turned else factor, Copies):
            factors, (states, texts) = list(node.inputs), copies.owner.inputs
            factors[side] = factor.owner.op(states) if turned else states
            return [ProductOfCopies(side)(factors[0], factors[1], texts)]
    return None


@local_optimizer([SumOfCopies])
def sum_products_by_text(node: theano.Apply) -> list[Tensor] | None:
    """The gradient of a document under attention is a product, which need not be made for each question."""
    if type(node.op) is not SumOfCopies or node.outputs[0].type != T.ftensor3:
        return None
    values, texts = node.inputs
    factors = values.owner.inputs if _made_by(values, T.blas.BatchedDot) else _outer_factors(values)
    if factors and all(factor.dtype == "float32" for factor in factors):
        return [SumOfProducts()(factors[0], factors[1], texts)]
    return None


# A word with many tokens


class Lookup(NamedTuple):
    """Each direction of a recurrence reads table[words], perhaps under dropout with a seed of its own."""

    table: Tensor
    words: Tensor  # flat
    rate: float
    seeds: list[Tensor]

    def rescaled(self, x: Tensor) -> Tensor:
        return x * np.float32(1 / (1 - self.rate)) if self.rate else x


class DistinctWords(_ArrayOp):
    """(word numbers, the size of their table) -> (the distinct words, each token's index among them)."""

    result_types = [T.lvector, T.lvector]

    def compute(self, words: Array, size: Array) -> tuple[Array, Array]:
        return _kernels.distinct_rows(words, int(size))


@local_optimizer([Recurrence])
def project_each_word_once(node: theano.Apply) -> list[Tensor] | None:
    """table[words] W_in = (table W_in)[words]. Dropout is then a sparse correction: see kernels/dropout.h."""
    op = node.op
    if type(op) is Recurrence and (lookup := _common_lookup(node.inputs[1::4])):
        return Recurrence(op.cell, op.backwards, op.clip, lookup.rate)(*_by_word(node.inputs, lookup)[0])
    return None


@local_optimizer([AdvancedIncSubtensor1])
def sum_gradients_by_word(node: theano.Apply) -> dict | None:
    """If the tokens' gradients are only used in a sum by word, sum the gates' gradients by word first."""
    if type(node.op) is not AdvancedIncSubtensor1 or node.op.set_instead_of_inc:
        return None
    d_table, d_tokens, words = node.inputs
    if not _made_by(d_tokens, T.Reshape) or len(d_tokens.clients) > 1 or d_table.ndim != 2:
        return None
    total, shape = d_tokens.owner.inputs
    terms = _terms(total)
    if any(term.x.type != total.type for term in terms):
        return None

    replacements: dict[Tensor, Tensor] = {}
    for backward in dict.fromkeys(term.x.owner for term in terms if _made_by(term.x, RecurrenceGradient)):
        op, xs, d_xs = backward.op, backward.inputs[4::4], backward.outputs[::4]
        if not (lookup := _common_lookup(xs)) or lookup.words is not words:
            continue
        own_terms = [_undo_dropout(x)._replace(x=d_x) for x, d_x in zip(xs, d_xs, strict=True)]
        if all(term in terms and len(term.x.clients) == 1 for term in own_terms):
            inputs, distinct = _by_word(backward.inputs[3:], lookup)
            op = RecurrenceGradient(op.cell, op.backwards, op.clip, lookup.rate)
            gradients = op(*backward.inputs[:3], *inputs)
            d_vectors = T.add(*gradients[::4]) if len(d_xs) > 1 else gradients[0]
            d_table = node.op(d_table, lookup.rescaled(d_vectors), distinct)
            pairs = zip(backward.outputs, gradients, strict=True)
            replacements |= {old: new for old, new in pairs if old not in d_xs}
            terms = [term for term in terms if term not in own_terms]
    if not replacements:
        return None
    if terms:
        rest = [Dropout(rate)(x, seed) if rate else x for x, rate, seed in terms]
        d_table = node.op(d_table, d_tokens.owner.op(T.add(*rest), shape), words)
    return replacements | {node.outputs[0]: d_table}


def _by_word(inputs: list[Tensor], lookup: Lookup) -> tuple[list[Tensor], Tensor]:
    """A Recurrence's inputs in their form with word numbers, and the rows of the table that are in use."""
    distinct, places = DistinctWords()(lookup.words, lookup.table.shape[0])
    vectors = lookup.rescaled(lookup.table[distinct])
    return [vectors if n % 4 == 1 else x for n, x in enumerate(inputs)] + [places, *lookup.seeds], distinct


# Large arrays that need not be written


@local_optimizer([Recurrence])
def save_nothing(node: theano.Apply) -> dict | None:
    """If no gradient reads the activations, do not save them."""
    if type(node.op) is not Recurrence or node.outputs[1].clients:
        return None
    return {node.outputs[0]: Inference(*node.op._props())(*node.inputs)}


class MaskedSoftmax(_ArrayOp):
    """(scores (batch, M, N), biases (batch, 1, N)) -> the softmax of their sum's rows, (batch M, N)."""

    result_types = [T.fmatrix]
    compute = staticmethod(_kernels.masked_softmax)


@local_optimizer([T.nnet.Softmax])
def mask_inside_softmax(node: theano.Apply) -> list[Tensor] | None:
    """Matches `nn_layers.masked_softmax` of a matrix for each question. The kernel skips the padding."""
    rows = node.inputs[0]
    if type(node.op) is not T.nnet.Softmax or rows.type != T.fmatrix or not _made_by(rows, T.Reshape):
        return None
    total = rows.owner.inputs[0]
    terms = total.owner.inputs if total.owner and total.owner.op == T.add else []
    if [term.type for term in terms] != [T.ftensor3, _ROWS]:
        return None
    return [MaskedSoftmax()(*terms)] if node.fgraph.shape_feature.same_shape(rows, total, 1, 2) else None


@local_optimizer([T.add])
def join_outer_products(node: theano.Apply) -> list[Tensor] | None:
    """Σ column_k row_k = [columns] [rows]. The gradient of a document under attention is such a sum."""
    if node.op != T.add or len(node.inputs) < 2 or node.outputs[0].type != T.ftensor3:
        return None
    pairs = list(map(_outer_factors, node.inputs))
    if not all(pairs):
        return None
    columns, rows = zip(*pairs, strict=True)
    return [T.batched_dot(T.concatenate(columns, axis=2), T.concatenate(rows, axis=1))]


def _outer_factors(x: Tensor) -> list[Tensor]:
    """[column, row] if x is their product, (batch, M, 1) * (batch, 1, N), perhaps with more such factors."""
    if x.owner and x.owner.op == T.true_div and x.owner.inputs[1].broadcastable[1:] == (True, True):
        factors = _outer_factors(x.owner.inputs[0]) if x.dtype == "float32" else []
        return factors and [factors[0] / x.owner.inputs[1], factors[1]]
    factors = x.owner.inputs if x.owner and x.owner.op == T.mul and x.type == T.ftensor3 else []
    columns = [factor for factor in factors if factor.broadcastable[2]]
    rows = [factor for factor in factors if not factor.broadcastable[2]]
    if not (columns and rows):
        return []
    pair = [reduce(T.mul, columns), reduce(T.mul, rows)]
    return pair if [factor.type for factor in pair] == [_COLUMNS, _ROWS] else []


def _made_by(x: Tensor, kind: type) -> bool:
    return x.owner is not None and type(x.owner.op) is kind


class _Term(NamedTuple):
    """x under dropout, or x itself if the rate is 0."""

    x: Tensor
    rate: float = 0
    seed: Tensor | None = None


def _undo_dropout(x: Tensor) -> _Term:
    """Looks inside a Dropout only where a sparse correction pays. In bf16, dense products cost much less."""
    if _made_by(x, Dropout) and 0 < x.owner.op.rate <= MOST_SPARSE_DROPOUT and not library().is_bf16():
        return _Term(x.owner.inputs[0], x.owner.op.rate, x.owner.inputs[1])
    return _Term(x)


def _terms(x: Tensor) -> list[_Term]:
    """The terms of a sum, and of the sums in it that nothing else reads. Dropout is applied to each term."""
    if len(x.clients) > 1:
        return [_Term(x)]
    if x.owner and x.owner.op == T.add:
        return [term for part in x.owner.inputs for term in _terms(part)]
    if (outer := _undo_dropout(x)).rate and not any(term.rate for term in _terms(outer.x)):
        return [outer._replace(x=term.x) for term in _terms(outer.x)]
    return [_Term(x)]


def _common_lookup(xs: list[Tensor]) -> Lookup | None:
    """Matches if each x is the same table[words], which Theano writes as a reshaped row lookup."""
    terms = list(map(_undo_dropout, xs))
    x, rate, _ = terms[0]
    if all(term.x is x and term.rate == rate for term in terms) and _made_by(x, T.Reshape):
        rows, shape = x.owner.inputs
        if _made_by(rows, AdvancedSubtensor1) and rows.ndim == 2 and _made_by(shape, T.opt.MakeVector):
            # The widths differ where several words' vectors are laid side by side for each token.
            widths = shape.owner.inputs[2], rows.fgraph.shape_feature.get_shape(rows, 1)
            if equal_computations([widths[0]], [widths[1]]):
                table, words = rows.owner.inputs
                return Lookup(table, words, rate, [term.seed for term in terms if rate])
    return None
