"""The fused GRU and LSTM against Lasagne's, on `scan`."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import theano_backend

from lasagne.layers import GRULayer, LSTMLayer

from tests.networks import uncompiled_scan
from tests.theano_backend.samples import functions

# (layer, inputs, hidden, layers, both directions, clipping). The sizes straddle a vector and a panel.
CASES = [
    (GRULayer, 1, 1, 1, True, 0),
    (GRULayer, 7, 23, 1, True, 0.05),
    (GRULayer, 131, 67, 1, False, 0),
    (GRULayer, 3, 16, 2, True, 10),
    (LSTMLayer, 1, 1, 1, False, 0),
    (LSTMLayer, 9, 17, 1, True, 0.05),
    (LSTMLayer, 4, 33, 2, True, 0),
]


@pytest.fixture(autouse=True)
def usual_threads():
    yield
    theano_backend.set_threads()


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join([case[0].__name__, *map(str, case[1:])]))
@settings(max_examples=8)
@given(
    lengths=st.lists(st.integers(1, 6), min_size=1, max_size=9),
    threads=st.integers(1, 8),
    holes=st.booleans(),
)
@example(lengths=[1], threads=2, holes=False)
@example(lengths=[9] * 25 + [3, 12], threads=1, holes=False)  # more tokens than one chunk holds
def test_fused_and_scan_agree(case, lengths, threads, holes):
    _, inputs, hidden, _, bidir, _ = case
    rng = np.random.default_rng(lengths)
    mask = np.float32(np.arange(max(lengths)) < np.array(lengths)[:, None])
    if holes:
        mask *= rng.random(mask.shape) < 0.7
    x, d_states = (
        np.float32(rng.normal(size=(*mask.shape, size))) for size in (inputs, hidden * (1 + bidir))
    )
    with uncompiled_scan():
        expected = functions(case, "scan")[1](x, mask, d_states)
    theano_backend.set_threads(threads)
    predict, train = functions(case, "fused")
    for ours, theirs in zip(
        [*predict(x, mask), *train(x, mask, d_states)], [expected[0], *expected], strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, abs(theirs).max()))


def test_clipping_changes_the_gradients():
    clipped = CASES[1]
    x, mask, d_states = np.ones((2, 4, 7), "f"), np.ones((2, 4), "f"), np.ones((2, 4, 46), "f")
    cut, whole = (functions(case, "fused")[1](x, mask, d_states)[1] for case in (clipped, (*clipped[:-1], 0)))
    assert abs(cut).sum() < abs(whole).sum() / 2


def test_a_wrong_shape_is_refused_before_it_reaches_c():
    with pytest.raises(ValueError, match="expected an array of shape"):
        functions(CASES[1], "fused")[0](np.ones((2, 4, 7), "f"), np.ones((2, 5), "f"))
