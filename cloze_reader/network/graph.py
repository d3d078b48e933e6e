"""A reader's graph: its inputs, its loss, and the functions compiled from them on first use."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from theano_backend import Backlog, DropoutLayer, Tensor, function, move_towards

import lasagne
import theano
import theano.tensor as T
from lasagne.layers import InputLayer, Layer, MergeLayer, get_all_layers, get_all_params, get_output

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.common.settings import Settings, Traits
from cloze_reader.common.storage import Arrays
from cloze_reader.data.batches import Batch
from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.network.optimisers import updates_for

AVERAGE_EVERY = 10  # updates; averaging all the embeddings after every update would slow training


class Inputs:
    """A batch as Lasagne layers: what every reader starts from."""

    def __init__(self, embeddings: np.ndarray, num_labels: int):
        self.sources: dict[Tensor, Callable[[Batch], np.ndarray]] = {}  # where each input's values come from
        arrays = {
            field.name: self._input(field.name, attrgetter(field.name), **field.metadata)
            for field in fields(Batch)
            if field.metadata
        }
        self.vectors = _WordVectorsLayer([arrays["word_ids"], arrays["unseen_vectors"]], embeddings)
        self.document_words, self.query_words = arrays["document"], arrays["query"]
        self.document = LookupLayer([self.vectors, self.document_words])  # (batch, |D|, embedding size)
        self.query = LookupLayer([self.vectors, self.query_words])  # (batch, |Q|, embedding size)
        self.document_mask, self.query_mask = arrays["document_mask"], arrays["query_mask"]
        self.num_words = sum(layer.input_var.shape[0] for layer in self.vectors.input_layers)  # in the batch
        self.label_mask, self.num_labels = arrays["label_mask"], num_labels
        self.answer = arrays["answer"].input_var

    @cached_property
    def gap(self) -> InputLayer:
        """Weights over the query that pick its gap, (batch, |Q|). With no gap, all weights are equal."""

        def gap_weights(batch: Batch) -> np.ndarray:
            weights = np.where(batch.gaps.any(axis=1, keepdims=True), batch.gaps, batch.query_mask)
            return weights / weights.sum(axis=1, keepdims=True)

        return self.feature(gap_weights, (None, None))

    @cached_property
    def at_answer(self) -> Tensor:
        """For a loss: 1 where the document has the answer, (batch, |D|)."""

        def at_answer(batch: Batch) -> np.ndarray:
            return (batch.document == np.reshape(batch.answer_word, (-1, 1))) * batch.document_mask

        return self.feature(at_answer, (None, None)).input_var

    def feature(self, compute: Callable[[Batch], np.ndarray], shape: tuple[int | None, ...]) -> InputLayer:
        """An extra input, computed from each batch in NumPy. In `shape`, None is a length that varies."""
        return self._input(compute.__name__, compute, shape, "float")

    def _input(self, name: str, source: Callable[[Batch], np.ndarray], shape: tuple, kind: str) -> InputLayer:
        dtype = theano.config.floatX if kind == "float" else "int32"
        variable = T.TensorType(dtype, [False] * len(shape))(name)
        self.sources[variable] = source
        return InputLayer(shape, variable, name=name)


class Outputs(NamedTuple):
    """A reader returns layers, and its loss is given their Theano expressions."""

    probabilities: Any  # (batch, words or labels); the other fields are for the pages, or for a loss
    attention: Any = None  # (batch, |D|)
    matrix: Any = None  # (batch, |D|, |Q|)
    beta: Any = None  # (batch, |Q|)


Loss = Callable[[Outputs, Inputs, Settings], Tensor]


class Reader(NamedTuple):
    build: Callable[[Inputs, Settings], Outputs]
    traits: Traits
    loss: Loss
    like: str | None


def reader(traits: Traits, loss: Loss, like: str | None = None) -> Callable[..., Reader]:
    """Decorates a function that builds a network.

    If config.py does not list it, it takes the settings, presets and aids of the reader named by `like`:
    by default AS if it points into the document, and Stanford if it picks a label.
    """
    return partial(Reader, traits=traits, loss=loss, like=like)


class Network:
    def __init__(self, reader: Reader, settings: Settings, vocabulary: Vocabulary, embeddings: np.ndarray):
        self.reader, self.traits, self.settings, self.vocabulary = reader, reader.traits, settings, vocabulary
        self.inputs = Inputs(embeddings, len(vocabulary.labels))
        outputs = reader.build(self.inputs, settings)
        self.outputs = {name: layer for name, layer in outputs._asdict().items() if layer is not None}
        self.parameters: dict[str, Tensor] = {}
        for param in get_all_params(outputs.probabilities, trainable=True):
            # Unnamed layers give their parameters the same names.
            taken = param.name in self.parameters
            self.parameters[f"{param.name}.{len(self.parameters)}" if taken else param.name] = param
        self.learning_rate = T.dscalar("learning_rate")
        self._backlog = Backlog(self.inputs.vectors.W)  # postpones updates of words that are not in use
        # In predicting, our CPU kernels encode a document once, so a batch can hold more questions about it.
        on_kernels = (settings.rnn_backend, theano.config.device) == ("fused", "cpu")
        self.questions_per_document = 6 if on_kernels else 1

    @cached_property
    def loss(self) -> Tensor:
        """The training loss, with dropout on."""
        expressions = dict(zip(self.outputs, get_output(list(self.outputs.values())), strict=True))
        return self.reader.loss(Outputs(**expressions), self.inputs, self.settings)

    def train(self, batch: Batch, learning_rate: float) -> float:
        """Make one update, and return the loss before it."""
        self._backlog.catch_up(batch.word_ids)
        loss = float(self._train(batch, learning_rate)[0])
        if self._means:
            self._average(batch.update + 1)
        return loss

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """With --average_weights, the network uses the averaged weights inside this block."""

        def swap() -> None:
            for name, mean in self._means.items():
                pair = mean, self.parameters[name]
                arrays = [x.get_value(borrow=True, return_internal_type=True) for x in pair]  # not copied
                for shared, array in zip(pair, reversed(arrays), strict=True):
                    shared.set_value(array, borrow=True)

        self._backlog.catch_up()
        swap()
        try:
            yield
        finally:
            swap()

    def prepare_training(self) -> None:
        """Compile now what `train` would compile on its first call."""
        _ = self._train

    def predict(self, batch: Batch) -> np.ndarray:
        """(batch, words or labels)"""
        self._backlog.catch_up()
        return self._predict(batch)[0]

    def inspect(self, batch: Batch) -> dict[str, np.ndarray]:
        """Every field of `Outputs` that this reader has."""
        self._backlog.catch_up()
        return dict(zip(self.outputs, self._inspect(batch), strict=True))

    def compile(self, outputs: list[Tensor], updates: dict | None = None) -> Callable[..., Any]:
        """A function of a batch and, if it has `updates`, of the learning rate."""
        needed = set(theano.gof.graph.inputs([*outputs, *(updates or {}).values()]))
        inputs = [variable for variable in self.inputs.sources if variable in needed]
        rate = [self.learning_rate] if updates else []
        compiled = function([*inputs, *rate], outputs, updates, self.settings.share_documents)
        return lambda batch, *rate: compiled(*self.values(batch, inputs), *rate)

    def values(self, batch: Batch, inputs: list[Tensor] | None = None) -> list[np.ndarray]:
        sources = self.inputs.sources
        return [np.asarray(sources[variable](batch), variable.dtype) for variable in inputs or sources]

    def get_weights(self) -> Arrays:
        """Copies of the weights for a model file. With --average_weights, they are the averaged ones."""
        self._backlog.catch_up()
        return {name: shared.get_value() for name, shared in (self._means or self.parameters).items()}

    def set_weights(self, weights: Arrays, path: AnyPath) -> None:
        self._backlog.catch_up()
        for targets in filter(None, [self.parameters, self._means]):
            _assign(targets, weights, path)

    def get_state(self) -> Arrays:
        """All that the next update depends on. The arrays are not copies."""
        self._backlog.catch_up()
        return {name: np.asarray(shared.get_value(borrow=True)) for name, shared in self._state.items()}

    def set_state(self, state: Arrays, path: AnyPath) -> None:
        self._backlog.catch_up()
        _assign(self._state, state, path)

    def _average(self, updates: int) -> None:
        """Update the moving average. Its window starts short, so that it soon forgets the first weights."""
        window = min(self.settings.average_weights, updates / 5)
        if window <= AVERAGE_EVERY or updates % AVERAGE_EVERY == 0:
            share = min(1, AVERAGE_EVERY / window)
            self._backlog.catch_up()
            for name, mean in self._means.items():
                move_towards(mean, self.parameters[name], share)

    @cached_property
    def _means(self) -> dict[str, Tensor]:
        averaged = self.parameters if self.settings.average_weights else {}
        return {name: theano.shared(param.get_value(), borrow=True) for name, param in averaged.items()}

    @cached_property
    def updates(self) -> OrderedDict:
        """The optimiser's step, as Theano updates."""
        params, table = list(self.parameters.values()), self.inputs.vectors.W
        max_norm = self.settings.grad_clipping if self.traits.clips_norm else 0
        # Updates of the embeddings can be postponed only if the reader looks up no rows but the batch's.
        uses = [node for node in theano.gof.graph.io_toposort([], [self.loss]) if table in node.inputs]
        word_ids = self.inputs.vectors.input_layers[0].input_var
        backlog = self._backlog if all(word_ids in node.inputs for node in uses) else None
        return updates_for(self.loss, params, table, self.learning_rate, max_norm, self.settings, backlog)

    @cached_property
    def _state(self) -> dict[str, Tensor]:
        layers = get_all_layers(self.outputs["probabilities"])
        optimiser = [shared for shared in self.updates if shared not in self.parameters.values()]
        seeds = [layer.seed for layer in layers if isinstance(layer, DropoutLayer)]
        state = {f"weights/{name}": shared for name, shared in self.parameters.items()}
        state |= {f"means/{name}": shared for name, shared in self._means.items()}
        state |= {f"optimiser/{number}": shared for number, shared in enumerate(optimiser)}
        state |= {f"dropout/{number}": seed for number, seed in enumerate(seeds)}
        return state

    @cached_property
    def _train(self) -> Callable[..., Any]:
        return self.compile([self.loss], self.updates)

    @cached_property
    def _predict(self) -> Callable[..., Any]:
        return self.compile([get_output(self.outputs["probabilities"], deterministic=True)])

    @cached_property
    def _inspect(self) -> Callable[..., Any]:
        return self.compile(get_output(list(self.outputs.values()), deterministic=True))


def _assign(targets: dict[str, Tensor], arrays: Arrays, path: AnyPath) -> None:
    shapes = {name: np.shape(shared.get_value(borrow=True)) for name, shared in targets.items()}
    if differing := shapes.items() ^ {(name, array.shape) for name, array in arrays.items()}:
        cause = f"does not fit the reader as its source now defines it (see {min(differing)[0]})"
        raise UserError(f"{cause}; undo the change to the layers, or train again", path)
    for name, shared in targets.items():
        shared.set_value(arrays[name].astype(shared.dtype), borrow=True)


class _WordVectorsLayer(MergeLayer):
    """The vectors of a batch's distinct words: the known words' embeddings, then the unseen words'."""

    def __init__(self, incomings: list[Layer], W: np.ndarray):
        super().__init__(incomings, name="embeddings")
        self.size = W.shape[1]
        self.W = self.add_param(lasagne.utils.floatX(W), W.shape, name="W")

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        return None, self.size

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        word_ids, unseen_vectors = inputs
        return T.concatenate([self.W[word_ids], unseen_vectors])


class LookupLayer(MergeLayer):
    """Takes [the batch's vectors (words, size), a text's word numbers (batch, length)]."""

    def get_output_shape_for(self, input_shapes: list[tuple]) -> tuple:
        vectors, words = input_shapes
        return (*words, vectors[1])

    def get_output_for(self, inputs: list[Tensor], **kwargs: object) -> Tensor:
        vectors, words = inputs
        return vectors[words]
