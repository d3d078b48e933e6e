"""Work that is left out: each rewrite takes place where it should, and changes no result."""

from collections import Counter
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import theano_backend
from theano_backend import _recurrence
from theano_backend._dropout import Dropout
from theano_backend._recurrence import Inference, Recurrence, RecurrenceGradient

import lasagne
import theano
import theano.tensor as T
from lasagne.layers import GRULayer, InputLayer, LSTMLayer

from nn_layers import stack_rnn
from tests.networks import batch_of, corpus_of, network_for, uncompiled_scan
from tests.runs import assert_same_run, flags, run

E = 7


def twice(vectors):
    """The gradient of the vectors has a part that no encoder gives."""
    return vectors, (vectors**2).sum()


def in_pairs(vectors):
    """Also a reshaped lookup, but with two words to a token."""
    return vectors.reshape((vectors.shape[0], vectors.shape[1], 2 * E)), 0


def dropped(vectors):
    """Both encoders and both directions have one mask."""
    return Dropout(0.1)(vectors, np.int64(3)), 0


def dropped_twice(vectors):
    return Dropout(0.2)(dropped(vectors)[0], np.int64(4)), 0


def dropped_and_reused(vectors):
    return twice(dropped(vectors)[0])


# (layer, hidden, layers, both directions, clipping, what the encoders read). Two encoders share the words.
CASES = {
    "gru": (GRULayer, 19, 1, True, 0, None),
    "stacked": (GRULayer, 3, 2, True, 0.05, None),
    "lstm": (LSTMLayer, 17, 1, False, 0.05, None),
    "other use": (GRULayer, 2, 1, True, 0, twice),
    "pairs": (GRULayer, 2, 1, False, 0, in_pairs),
    "one mask": (GRULayer, 23, 1, True, 0.05, dropped),
    "two masks in a row": (GRULayer, 2, 1, False, 0, dropped_twice),
    "one mask, other use": (LSTMLayer, 2, 1, False, 0, dropped_and_reused),
    "a mask for each direction": (LSTMLayer, 17, 1, True, 0, None),
    "high rate": (GRULayer, 2, 1, False, 0, None),
}
DROPOUT_INSIDE = {"a mask for each direction": 0.25, "high rate": 0.7}


@cache
def functions(case, backend):
    """States alone; with the gradients of the table and the weights; and with each token's gradient too."""
    layer, hidden, depth, bidir, clip, change = CASES[case]
    table, mask, d_states = T.matrix(), T.matrix(), T.tensor3()
    words = T.itensor3() if change is in_pairs else T.imatrix()
    x, extra = change(table[words]) if change else (table[words], 0)
    layers = InputLayer((None, None, E * (words.ndim - 1)), x), InputLayer((None, None), mask)
    options = {"bidir": bidir, "rnn_layer": layer, "rnn_backend": backend}
    tops = [stack_rnn(*layers, depth, hidden, clip, DROPOUT_INSIDE.get(case, 0), **options) for _ in range(2)]
    for number, each in enumerate(lasagne.layers.get_all_layers(tops)):
        if isinstance(each, theano_backend.DropoutLayer):
            each.seed = T.constant(np.int64(number))  # the same masks on both backends, at every call
    params = lasagne.layers.get_all_params(tops, trainable=True)
    rng = np.random.default_rng(0)
    for param in params:
        param.set_value(np.float32(rng.uniform(-1, 1, param.get_value().shape) / hidden**0.5))
    states = T.mul(*lasagne.layers.get_output(tops))
    outputs = [states, *T.grad((states * d_states).sum() + extra, [table, *params, x])]
    counts = [1, len(outputs) - 1, len(outputs)] if backend == "fused" else [len(outputs)]
    return [theano_backend.function([table, words, mask, d_states], outputs[:count]) for count in counts]


def arguments(case, lengths, count):
    """In a small batch, all rows but the last have the same words, so that only their masks differ."""
    _, hidden, _, bidir, _, change = CASES[case]
    rng = np.random.default_rng([count, *lengths])
    mask = np.float32(np.arange(max(lengths)) < np.array(lengths)[:, None])
    words = rng.integers(-count, count, mask.shape + (2,) * (change is in_pairs), np.int32)
    if len(lengths) < 20:
        words[:-1] = words[0]
    d_states = np.float32(rng.normal(size=(*mask.shape, hidden * (1 + bidir))))
    return np.float32(rng.normal(size=(count, E))), words, mask, d_states


@pytest.fixture(autouse=True)
def usual_threads():
    yield
    theano_backend.set_threads()


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=8)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=9), st.integers(1, 12), st.integers(1, 8))
@example([9] * 35 + [3, 12], 900, 1)  # more tokens, and more words, than one chunk holds
@example([9] * 35 + [3, 12], 40, 8)  # a word's tokens fall to several threads
def test_lookups_agree_with_scan(case, lengths, count, threads):
    given = arguments(case, lengths, count)
    with uncompiled_scan():
        expected = functions(case, "scan")[0](*given)
    theano_backend.set_threads(threads)
    for compiled in functions(case, "fused"):
        for ours, theirs in zip(compiled(*given), expected, strict=False):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, abs(theirs).max()))


def by_word(compiled):
    """How many recurrent ops of each kind take word numbers."""
    nodes = compiled.maker.fgraph.apply_nodes
    recurrent = [node for node in nodes if isinstance(node.op, Inference | Recurrence | RecurrenceGradient)]
    return Counter(type(node.op) for node in recurrent if node.inputs[-1].dtype == "int64")


@pytest.mark.parametrize(
    ("case", "count"),
    [
        *{"gru": 2, "stacked": 4, "other use": 2, "pairs": 0}.items(),
        *{"one mask": 2, "a mask for each direction": 2, "high rate": 0}.items(),
    ],
)
def test_each_word_is_projected_once_unless_a_tokens_own_gradient_is_wanted(case, count):
    predict, train, by_token = map(by_word, functions(case, "fused"))
    assert predict == Counter({Inference: count})
    assert train == Counter({Recurrence: count, RecurrenceGradient: count})
    assert by_token == Counter({Recurrence: count})


@pytest.mark.parametrize("case", ["gru", "one mask"])
def test_sums_by_word_have_a_fixed_order(case):
    theano_backend.set_threads(8)
    train, given = functions(case, "fused")[1], arguments(case, [40] * 32, 30)
    first = train(*given)
    for _ in range(10):
        np.testing.assert_equal(train(*given), first)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_a_run_on_several_threads_resumes_exactly(tiny_sample, tmp_path, rate):
    options = "--threads", 6, "--dropout_rate", rate
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run(*flags(tiny_sample, whole, "--max_updates", 4, *options, reader="as"))
    for updates in (2, 4):
        run(*flags(tiny_sample, broken, "--max_updates", updates, *options, "--resume", reader="as"))
    assert_same_run(whole, broken)


ARTICLES = "@entity1 a b @entity2 c a", "b @entity2 @entity1"
NEWS = corpus_of(
    (ARTICLES[0], "a XXXXX", "@entity1"),
    (ARTICLES[1], "XXXXX b c", "@entity2"),
    (ARTICLES[0], "XXXXX @entity1 a", "@entity2"),
    (ARTICLES[0], "c XXXXX", "@entity2"),
    (ARTICLES[1], "a XXXXX", "@entity1"),
)


@pytest.mark.parametrize(
    ("reader", "options"),
    [
        ("aoa", {}),
        ("as", {}),
        ("cas", {}),
        ("ga", {"hops": 1}),
        ("stanford", {"num_layers": 2}),
        ("stanford", {"att_func": "mlp"}),
    ],
)
def test_a_document_is_encoded_once_for_all_its_questions(reader, options):
    network = network_for(NEWS, reader, **options)
    batch = batch_of(NEWS, network)
    with patch.object(Inference, "perform", autospec=True, side_effect=Inference.perform) as perform:
        probabilities = network.predict(batch)
    assert {call.args[2][0].shape for call in perform.call_args_list} == {(2, 6), (4, 3)}  # of the masks
    with uncompiled_scan():
        expected = network_for(NEWS, reader, rnn_backend="scan", **options).predict(batch)
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)


def ops_of(network, updates, **options):
    """The ops of a reader's compiled training or prediction."""
    output = (
        network.loss
        if updates
        else lasagne.layers.get_output(network.outputs["probabilities"], deterministic=True)
    )
    compiled = theano_backend.function(
        [*network.inputs.sources, network.learning_rate], [output], updates, **options
    )
    return compiled.maker.fgraph.toposort()


@pytest.mark.parametrize("reader", ["aoa", "as", "cas", "stanford"])
def test_attention_reads_a_documents_states_without_copies(reader):
    names = Counter(type(node.op).__name__ for node in ops_of(network_for(NEWS, reader), None))
    assert names["ProductOfCopies"] and names["Copies"] == 1  # the query's


@pytest.mark.parametrize(
    ("reader", "options"),
    [
        ("aoa", {"dropout_rate": 0.1, "word_dropout": True}),
        ("aoa", {"dropout_rate": 0.1}),
        ("stanford", {"dropout_rate": 0.2}),
        ("as", {"dropout_rate": 0.0}),
        ("cas", {"dropout_rate": 0.1}),
    ],
)
def test_the_readers_train_by_word(reader, options):
    network = network_for(NEWS, reader, **options)
    backward = [node for node in ops_of(network, network.updates) if isinstance(node.op, RecurrenceGradient)]
    assert [node.inputs[4].ndim for node in backward] == [2, 2]


def test_aoas_attention_masks_inside_its_softmaxes_and_joins_its_guides_gradient():
    network = network_for(NEWS, "aoa", gap_guide=10)
    nodes = ops_of(network, network.updates)
    names = Counter(type(node.op).__name__ for node in nodes)
    assert (names["MaskedSoftmax"], names["Softmax"]) == (2, 0)
    assert not [node for node in nodes if node.op == T.true_div and node.outputs[0].type == T.ftensor3]


def test_a_softmax_over_other_rows_than_the_masks_is_left_alone():
    scores, biases = T.ftensor3(), T.fmatrix()
    whole = T.nnet.softmax((scores + biases.dimshuffle(0, "x", 1)).reshape((scores.shape[0], -1), ndim=2))
    [result] = theano_backend.function([scores, biases], [whole])(
        np.zeros((2, 3, 4), "f"), np.ones((2, 4), "f")
    )
    np.testing.assert_allclose(result, np.full((2, 12), 1 / 12), rtol=1e-6)


def test_weights_change_in_place_and_theano_checks_that_once():
    """A check after every rewrite kept a reader with three hops in the compiler for half a minute."""
    network, handler = network_for(NEWS, "aoa"), theano.gof.DestroyHandler
    with patch.object(handler, "validate", autospec=True, side_effect=handler.validate) as validate:
        nodes = ops_of(network, network.updates)
    assert validate.call_count == 1
    assert [node.op.in_place for node in nodes if type(node.op).__name__ == "Update"] == [True]


# Sharing in training

SHARING = {
    "aoa": {"dropout_rate": 0.3, "word_dropout": True, "gap_guide": 10},
    "as": {"rnn_type": "lstm", "bidir": False},
    "cas": {"dropout_rate": 0.3},
    "ga": {"hops": 2},
    "stanford": {"dropout_rate": 0.3, "gap_guide": 10, "num_layers": 1},
    "stanford, stacked": {"dropout_rate": 0.3, "word_dropout": True, "num_layers": 2, "att_func": "mlp"},
}


@cache
def gradients_of(case, backend):
    """A network, and a function of a batch that gives its loss, its output and every gradient."""
    network = network_for(
        NEWS, case.partition(",")[0], rnn_backend=backend, share_documents=True, **SHARING[case]
    )
    layers = lasagne.layers.get_all_layers(network.outputs["probabilities"])
    seeds = [layer.seed for layer in layers if isinstance(layer, theano_backend.DropoutLayer)]
    gradients = T.grad(network.loss, list(network.parameters.values()))
    compiled = network.compile([network.loss, *gradients])

    def with_the_same_masks(batch):
        for number, seed in enumerate(seeds):
            seed.set_value(number)
        return compiled(batch)

    return network, with_the_same_masks


text = st.lists(st.sampled_from(["a", "b", "c", "@entity1", "@entity2"]), max_size=6).map(" ".join)


@pytest.mark.parametrize("case", SHARING)
@settings(max_examples=6)
@given(
    st.lists(text, min_size=3, max_size=3),
    st.lists(st.tuples(st.integers(0, 2), text), min_size=1),
    st.integers(1, 5),
)
@example(["a b", "c", ""], [(0, "a")] * 11 + [(1, "b c"), (0, "")], 2)
def test_shared_documents_give_scans_loss_and_gradients(case, documents, questions, threads):
    corpus = corpus_of(
        *((f"{documents[n]} @entity2 @entity1", f"XXXXX {query}", "@entity1") for n, query in questions)
    )
    network, shared = gradients_of(case, "fused")
    batch = batch_of(corpus, network)
    with uncompiled_scan():
        expected = gradients_of(case, "scan")[1](batch)
    theano_backend.set_threads(threads)
    for ours, theirs in zip(shared(batch), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, abs(theirs).max()))


@pytest.mark.parametrize("reader", ["aoa", "as", "cas", "stanford"])
@pytest.mark.parametrize(("share", "rows"), [(True, {(2, 6), (4, 3)}), (False, {(5, 6), (5, 3)})])
def test_training_encodes_a_document_once_only_if_asked(reader, share, rows):
    network = network_for(NEWS, reader, share_documents=share, word_dropout=True)
    with patch.object(_recurrence, "call", side_effect=_recurrence.call) as call:
        network.train(batch_of(NEWS, network), 0.1)
    problems = [
        one.args[1] for one in call.call_args_list
    ]  # forward and backward, for the document and the query
    assert len(problems) == 4 and {(problem.batch, problem.time) for problem in problems} == rows


@pytest.mark.parametrize("reader", ["aoa", "as", "cas", "stanford"])
def test_training_makes_no_copies_of_a_documents_states_or_their_gradient(reader):
    network = network_for(NEWS, reader, gap_guide=10 * (reader == "stanford"))
    names = Counter(type(node.op).__name__ for node in ops_of(network, network.updates, share_texts=True))
    assert names["SumOfProducts"] >= 1 and names["Copies"] <= 1 and names["SumOfCopies"] <= 1  # the query's
