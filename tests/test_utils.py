"""The original's functions and layers, called as its own code calls them."""

import numpy as np
import pytest

import theano_backend

import lasagne
import theano.tensor as T

import nn_layers
import utils
from tests.networks import uncompiled_scan
from tests.support import python

FILE = """@placeholder met @entity9 and @entity4
@entity2
The @entity4 saw @entity2 , The @entity4

@placeholder won
@entity7
@entity7 WON

"""


@pytest.mark.parametrize("module", ["utils", "nn_layers", "aoa_layers"])
def test_importing_one_first_makes_theano_and_lasagne_work(module):
    assert python("-c", f"import {module}, lasagne, theano; print(theano.__version__)").stdout == "1.0.5\n"


def test_load_data(tmp_path):
    (tmp_path / "train.txt").write_text(FILE)
    assert utils.load_data(tmp_path / "train.txt") == (
        ["the @entity0 saw @entity1 , the @entity0", "@entity0 won"],
        ["@placeholder met @entity2 and @entity0", "@placeholder won"],
        ["@entity1", "@entity0"],
    )
    assert utils.load_data(tmp_path / "train.txt", 1, relabeling=False) == (
        ["the @entity4 saw @entity2 , the @entity4"],
        ["@placeholder met @entity9 and @entity4"],
        ["@entity2"],
    )


def test_build_dict():
    assert utils.build_dict(["c b a", "a b a"]) == {"a": 2, "b": 3, "c": 4}
    assert utils.build_dict(["c b a", "a b a"], max_words=1) == {"a": 2}


def test_gen_embeddings(tmp_path):
    (tmp_path / "vectors").write_text("b 1 2\nz 3 4\n")
    table = utils.gen_embeddings({"a": 2, "b": 3}, 2, tmp_path / "vectors", lasagne.init.Constant(7))
    assert table.tolist() == [[7, 7], [7, 7], [7, 7], [1, 2]]
    assert 0 < abs(utils.gen_embeddings({"a": 2}, 50)).max() <= 0.01


def test_bilinear_attention_works_alone():
    rng = np.random.default_rng(0)
    d, q, W = (np.float32(rng.normal(size=shape)) for shape in [(1, 4, 3), (1, 3), (3, 3)])
    document, question, mask = (
        lasagne.layers.InputLayer(s) for s in [(None, None, 3), (None, 3), (None, None)]
    )
    layer = nn_layers.BilinearAttentionLayer([document, question], 3, mask_input=mask, init=W)
    run = theano_backend.function(
        [x.input_var for x in (document, question, mask)], [lasagne.layers.get_output(layer)]
    )
    odds = np.exp(q[0] @ W @ d[0, :3].T)
    np.testing.assert_allclose(
        run(d, q, np.float32([[1, 1, 1, 0]]))[0][0], odds / odds.sum() @ d[0, :3], 1e-5
    )


def test_stack_rnn_takes_any_recurrent_layer():
    x = T.tensor3()
    inputs = lasagne.layers.InputLayer((None, None, 2), x)
    top = nn_layers.stack_rnn(
        inputs, None, 1, 3, only_return_final=True, rnn_layer=lasagne.layers.RecurrentLayer
    )
    assert (
        sum(type(layer) is lasagne.layers.RecurrentLayer for layer in lasagne.layers.get_all_layers(top)) == 2
    )
    with uncompiled_scan():
        assert lasagne.layers.get_output(top).eval({x: np.ones((5, 4, 2), "f")}).shape == (5, 6)
