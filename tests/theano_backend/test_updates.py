"""The fused optimisers against Lasagne's, through a whole reader."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from theano_backend import Backlog, move_towards

import theano

from tests.networks import batch_of, corpus_of, network_for

CORPUS = corpus_of(("a b a c", "a XXXXX", "b"), ("d e", "XXXXX d d", "e"), ("f g h", "XXXXX", "h"))


@pytest.mark.parametrize(
    ("optimizer", "l2", "grad_clipping", "whole_words"),
    [
        ("sgd", 0, 0, True),
        ("sgd", 0.3, 0.05, True),
        ("rmsprop", 0, 100, True),
        ("adam", 0.3, 0.05, True),
        ("adam", 0.3, 0.05, False),
    ],
)
def test_fused_updates_are_lasagnes(optimizer, l2, grad_clipping, whole_words):
    def train():
        options = {"optimizer": optimizer, "l2": l2, "grad_clipping": grad_clipping}
        network = network_for(CORPUS, "aoa", dropout_rate=0.2, word_dropout=whole_words, **options)
        # A word's running means also change in the steps whose batch lacks it.
        for step, examples in enumerate([(0, 1), (2,), (2,), (0,)]):
            network.train(batch_of(CORPUS, network, *examples), 0.05 / (1 + step))
        return network.get_state()

    with patch("cloze_reader.network.optimisers.can_fuse_updates", return_value=False):
        plain = train()
    fused = train()
    assert fused.keys() == plain.keys()
    for name in fused:
        np.testing.assert_allclose(fused[name], plain[name], rtol=1e-4, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
@given(st.lists(st.sampled_from([(0,), (1,), (2,), (0, 2), "read"]), min_size=1, max_size=12))
@example([(0,), *[(1,)] * 45, (0,), (2,)])  # longer than a backlog may grow
@settings(max_examples=4)
def test_rows_that_wait_for_their_steps_end_bit_for_bit_as_if_they_had_not(optimizer, steps):
    def train(network):
        seen = []
        for number, step in enumerate(steps):
            batch = batch_of(CORPUS, network, *(() if step == "read" else step))
            seen.append(
                network.predict(batch) if step == "read" else network.train(batch, 0.05 / (1 + number))
            )
        return seen, network.get_state()

    waiting = network_for(CORPUS, "as", optimizer=optimizer, embedding_size=19)
    of_another_table = Backlog(theano.shared(np.zeros((1, 1))))  # so that nothing is deferred
    with patch("cloze_reader.network.graph.Backlog", return_value=of_another_table):
        prompt = network_for(CORPUS, "as", optimizer=optimizer, embedding_size=19)
    with patch.object(Backlog, "note", autospec=True, side_effect=Backlog.note) as note:
        np.testing.assert_equal(train(waiting), train(prompt))
    assert note.call_count == len(steps) - steps.count("read")


@pytest.mark.parametrize("shape", [(), (7,), (3000, 101)])
def test_a_running_mean_is_rounded_as_in_numpy(shape):
    before, weights = np.random.default_rng(0).normal(size=(2, *shape, 1)).astype(np.float32)
    mean = theano.shared(before)
    move_towards(mean, theano.shared(weights), 0.3)
    np.testing.assert_array_equal(mean.get_value(), 0.7 * before + 0.3 * weights)
