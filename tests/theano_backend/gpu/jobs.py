"""What the tests compute twice: in their own process on the CPU, and in a worker on the device."""

import json
import logging
from dataclasses import fields, replace
from unittest.mock import patch

import numpy as np

from theano_backend import function
from theano_backend._dropout import Dropout
from theano_backend._recurrence import BLOCKS, Recurrence

import theano
import theano.tensor as T

import config
from cloze_reader.data.batches import Batch
from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.training.recipes import settings_for
from tests.networks import new_network, traits_of

WORDS, LABELS, EMBEDDING, HIDDEN = 23, 6, 7, 5


def settings_of(*flags):
    return settings_for(config.parse_flags([*flags, "--train_file=-", "--dev_file=-"]).given)


def small_network(reader, aids=False, **changes):
    """Its weights are large enough to give every parameter a gradient."""
    settings = settings_of("--reader", reader, f"--aids={aids}")
    sizes = {"embedding_size": EMBEDDING, "hidden_size": HIDDEN, "dropout_rate": 0.2}
    settings = replace(settings, **sizes | changes)
    labels = list(map(str, range(LABELS))) if traits_of(settings).picks_label else []
    network = new_network(settings, Vocabulary(list(map(str, range(WORDS))), [], labels, False))
    rng, scale = np.random.default_rng(0), settings.hidden_size**-0.5
    network.set_weights(
        {name: rng.normal(0, scale, w.shape) for name, w in network.get_weights().items()}, "-"
    )
    return network


def small_batch(network, seed=0, size=4, document=11, query=3, unseen=2):
    rng, points = np.random.default_rng(seed), not network.traits.picks_label
    known, unseen = 9, unseen * points
    texts = []
    for length in (document, query):
        mask = np.arange(length) < rng.integers(1, length + 1, (size, 1))
        texts += [np.int32(rng.integers(known + unseen, size=mask.shape) * mask), np.float32(mask)]
    answer = texts[0][:, 0] if points else np.int32(rng.integers(LABELS - 1, size=size))
    label_mask = np.float32(np.tile(np.arange(0 if points else LABELS) < LABELS - 1, (size, 1)))
    vectors = np.float32(rng.normal(size=(unseen, network.settings.embedding_size)))
    spellings = ["XXXXX" if word == texts[2][0, 0] else "word" for word in range(known + unseen)]
    word_ids = np.int32(rng.choice(WORDS, known, replace=False))
    return Batch(word_ids, vectors, *texts, label_mask, answer, spellings, list(texts[0][:, :6]), answer)


def loss_and_gradients(reader, shape=(), copies=slice(None), **changes):
    """`copies` gives each row's document."""
    network = small_network(reader, **changes)
    batch = small_batch(network, 0, *shape)
    batch = replace(
        batch, **{name: getattr(batch, name)[copies] for name in ("document", "document_mask", "answer")}
    )
    gradients = T.grad(network.loss, list(network.parameters.values()))
    results = network.compile([network.loss, *map(T.as_tensor_variable, gradients)])(batch)
    return dict(zip(["loss", *network.parameters], results, strict=True))


def short_run(reader, **changes):
    """Updates on batches of awkward shapes, then all that the network can show."""
    network = small_network(reader, **changes)
    shapes = [{}, {"size": 1, "unseen": 0}, {"query": 1, "unseen": 1}, {"document": 300}]
    batches = [small_batch(network, seed, **shape) for seed, shape in enumerate(shapes)]
    results = {
        "losses": np.array(
            [network.train(batch, network.settings.learning_rate * 0.9**n) for n, batch in enumerate(batches)]
        )
    }
    results |= {f"prediction {n}": network.predict(batch) for n, batch in enumerate(batches)}
    return results | network.inspect(batches[0]) | network.get_state()


def averaged_run():
    """Updates late in a run, when a step moves the means only part of the way; then both sets of weights."""
    network = small_network("as", average_weights=30, optimizer="sgd")  # Adam would magnify rounding errors
    for update in (199, 200, 209):
        network.train(replace(small_batch(network, update), update=update), 1.0)
    batch = small_batch(network)
    with network.averaged():
        results = {"by the means": network.predict(batch)}
    return results | {"by the weights": network.predict(batch)} | network.get_state()


def crossings(compiled):
    """The inputs that go to the device, the outputs that come back, and whatever else crosses."""
    graph = compiled.maker.fgraph
    found = {"in": [], "out": [], "other": []}
    for node in graph.toposort():
        kind, source, result = type(node.op).__name__, node.inputs[:1], node.outputs[0]
        if kind == "Upload" and source[0] in graph.inputs:
            found["in"].append(source[0].name)
        elif kind == "Download" and all(user == "output" for user, _ in result.clients):
            found["out"].append(graph.outputs.index(result))
        elif kind in ("Download", "HostFromGpu", "GpuFromHost") or (
            kind == "Upload" and not all(result.broadcastable)
        ):
            found["other"].append(str(source[0].owner))
    return found


def reader_crossings(reader, **changes):
    network = small_network(reader, **changes)
    with patch.object(network, "compile") as compile:  # only to learn the two graphs
        network.prepare_training()
        network.predict(None)
    inputs = [*network.inputs.sources, network.learning_rate]
    return tuple(crossings(function(inputs, *call.args)) for call in compile.call_args_list)


def stanford_reference_step(path):
    """The loss, the count of right answers, and the weights after the step that the file describes."""
    case = np.load(path)
    flags = json.loads(str(case["flags"]))
    before = [case[key] for key in sorted(case) if key.startswith("before/")]
    settings = settings_of()
    known = {field.name: flags[field.name] for field in fields(settings) if field.name in flags}
    (words, size), labels = before[0].shape, case["label_mask"].shape[1]
    settings = replace(settings, **known | {"embedding_size": size, "learning_rate": 1, "dropout_rate": 0})
    network = new_network(settings, Vocabulary(list(map(str, range(words - 2))), [], ["-"] * labels, False))
    network.set_weights(dict(zip(network.parameters, before, strict=True)), path)
    texts = [case[key] for key in ("document", "document_mask", "question", "question_mask")]
    rows, unseen = np.arange(words, dtype=np.int32), np.zeros((0, size), np.float32)
    batch = Batch(rows, unseen, *texts, case["label_mask"], case["answer"])
    correct = (network.predict(batch).argmax(1) == batch.answer).sum()
    return network.train(batch, 1), correct, list(network.get_weights().values())


def recurrence(cell, backwards, clip, batch, time, hidden, one_launch=True):
    """The states and all gradients of a layer, on sequences with gaps anywhere."""
    rng, (gates, biases, _) = np.random.default_rng([batch, time]), BLOCKS[cell]
    shapes = [(batch, time, 3), (3, gates * hidden), (hidden, gates * hidden), (biases * hidden,)]
    scales = [1, 1, hidden**-0.5, 1]
    inputs = [
        theano.shared(np.float32(rng.normal(0, scale, shape)))
        for _ in backwards
        for shape, scale in zip(shapes, scales, strict=True)
    ]
    mask = theano.shared(np.float32(rng.random((batch, time)) < 0.8))
    states = Recurrence(cell, backwards, clip)(mask, *inputs)[0]
    weights = theano.shared(np.float32(rng.normal(size=(batch, time, len(backwards) * hidden))))
    gradients = T.grad(None, inputs, known_grads={states: T.as_tensor_variable(weights)})
    compiled = function([], [states, *map(T.as_tensor_variable, gradients)])
    if one_launch or theano.config.device == "cpu":
        return dict(enumerate(compiled()))
    with patch("theano_backend.gpu._recurrence.MOST_WEIGHTS", 0):
        return dict(enumerate(compiled()))


def expression(source, cases, plain=False):
    """A Theano expression's value for each set of named arrays, and what crosses besides the value."""
    shared = {name: theano.shared(array) for name, array in cases[0].items()}
    names = {name: T.as_tensor_variable(variable) for name, variable in shared.items()}
    result = eval(source, {"T": T, "Dropout": Dropout, "np": np} | names)
    compiled, values = (theano.function if plain else function)([], [result]), {}
    for place, arrays in enumerate(cases):
        for name, array in arrays.items():
            shared[name].set_value(array)
        values[place] = compiled()[0]
    return values, crossings(compiled)["other"]


def with_warnings(job, *arguments, **options):
    with patch.object(logging.getLogger("cloze_reader.device"), "warning") as warn:
        return job(*arguments, **options), [call.args[0] for call in warn.call_args_list]


def assert_close(found, expected):
    """To 1e-4 of each array's largest element."""
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype), name
        limit = 1e-4 * np.abs(array).max(initial=0) if array.dtype.kind == "f" else 0
        np.testing.assert_allclose(found[name], array, rtol=0, atol=limit, equal_nan=False, err_msg=str(name))
