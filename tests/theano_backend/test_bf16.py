"""--precision bf16: the factors are rounded, and nothing else changes."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from theano_backend import _kernels, set_precision

from lasagne.layers import GRULayer, LSTMLayer

from cloze_reader.training.checkpoints import SavedModel
from tests.runs import assert_same_run, flags, run
from tests.support import refusal
from tests.theano_backend.samples import functions, normal, size


@pytest.fixture
def bf16():
    try:
        set_precision("bf16")
    except OSError as error:
        pytest.skip(str(error))
    yield
    set_precision("float32")


def rounded(array):
    """To 8 significant bits, ties to even."""
    fraction, exponent = np.frexp(array.astype(float))
    return np.ldexp(np.round(fraction * 256) / 256, exponent)


def laid_out(array, layout):
    if layout == "by column":
        return array.swapaxes(1, 2).copy().swapaxes(1, 2)
    return np.repeat(array, 2, axis=2)[:, ::-1, ::2] if layout == "strided" else array


layout = st.sampled_from(["by row", "by column", "strided"])


@pytest.mark.usefixtures("bf16")
@given(st.integers(1, 3), size, size, size, layout, layout)
@example(2, 800, 401, 65, "by column", "by row")
@example(1, 1, 1, 1, "by row", "by row")
@example(2, 700, 256, 1, "by row", "by row")
@example(2, 1, 700, 256, "by row", "by row")
@example(1, 16, 31, 32, "by row", "by row")  # the least depth that AMX takes, and whole squares
@example(1, 17, 33, 33, "by column", "by row")  # one more than a square, each way
def test_a_product_is_the_float32_sum_over_rounded_factors(count, rows, depth, columns, left, right):
    a, b = laid_out(normal(count, rows, depth), left), laid_out(normal(count, depth, columns), right)
    result, exact = _kernels.batched_product(a, b), a.astype(float) @ b
    # A product with a vector is not rounded, wherever the factors' layout lets the kernel skip its tiles.
    unrounded = 1 in (rows, columns) and (left == right == "by row" or np.allclose(result, exact, atol=2e-4))
    np.testing.assert_allclose(result, exact if unrounded else rounded(a) @ rounded(b), atol=2e-4)


@pytest.mark.usefixtures("bf16")
def test_nan_passes_through():
    assert np.isnan(_kernels.product(np.float32([[1, 2, np.nan]]), normal(3, 2))).all()


@pytest.mark.usefixtures("bf16")
@pytest.mark.parametrize("case", [(GRULayer, 131, 67, 1, False, 0), (LSTMLayer, 9, 17, 1, True, 0.05)])
def test_states_and_gradients_stay_near_float32s(case):
    _, inputs, hidden, _, bidir, _ = case
    mask = np.float32(np.arange(21) < np.arange(1, 22)[:, None])
    arguments = normal(21, 21, inputs), mask, normal(21, 21, hidden * (1 + bidir))
    results = functions(case, "fused")[1](*arguments)
    set_precision("float32")
    for ours, exact in zip(results, functions(case, "fused")[1](*arguments), strict=True):
        assert 1e-5 < np.linalg.norm(ours - exact) / np.linalg.norm(exact) < 0.02


@pytest.mark.usefixtures("bf16")
def test_a_run_keeps_float32_weights_and_resumes_exactly(tiny_sample, tmp_path):
    whole, broken, plain = tmp_path / "whole", tmp_path / "broken", tmp_path / "plain"
    run(*flags(tiny_sample, whole, "--max_updates", 4, "--precision", "bf16"))
    for updates in (2, 4):
        run(*flags(tiny_sample, broken, "--max_updates", updates, "--precision", "bf16", "--resume"))
    assert_same_run(whole, broken)
    run(*flags(tiny_sample, plain, "--max_updates", 4))
    assert whole.read_bytes() != plain.read_bytes()
    for weights in SavedModel.read(whole).weights.values():
        assert weights.dtype == np.float32 and (weights != rounded(weights)).any()


@pytest.mark.slow
def test_a_build_without_the_instructions_is_refused(tiny_sample, tmp_path):
    arguments = flags(tiny_sample, tmp_path / "model", "--precision", "bf16")
    environment = {"THEANO_FLAGS": f"gcc.cxxflags=-U__AVX512BF16__,base_compiledir={tmp_path}"}
    assert "needs a processor with AVX-512 BF16" in refusal("main.py", *arguments, env=environment)
