import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from theano_backend import _kernels

from tests.theano_backend.samples import normal, size


@given(st.integers(1, 3), size, st.integers(0, 70), size, st.booleans(), st.booleans())
@example(2, 800, 400, 65, False, True)
@example(2, 769, 9, 257, False, True)  # a last block of one row, and a last strip of one column
@example(2, 800, 21, 1, False, True)  # a matrix, either way round, and a vector
@example(2, 19, 21, 1, True, True)
@example(2, 1, 21, 19, False, True)
def test_batched_product(count, rows, depth, columns, transpose_a, transpose_b):
    a = normal(count, depth, rows).swapaxes(1, 2) if transpose_a else normal(count, rows, depth)
    b = (
        normal(count, columns, depth).swapaxes(1, 2)
        if transpose_b
        else normal(count, depth, columns)[:, ::-1]
    )
    np.testing.assert_allclose(_kernels.batched_product(a, b), a.astype(float) @ b, atol=2e-4)


@given(size, size, size, st.sampled_from(["C", "F"]), st.lists(st.integers(0, 1), min_size=1, max_size=6))
@example(769, 9, 300, "C", [0, 0, 1])  # whole blocks and strips are padding
@example(5, 400, 129, "F", [0, 0, 0, 1])
def test_products_with_padding(rows, depth, columns, order, texts):
    """Padding repeats a row or a column, or is zero. The kernel skips it, and must give the same result."""
    texts = np.unique(texts, return_inverse=True)[1]
    rng = np.random.default_rng([rows, depth, columns])
    a, b = normal(len(texts), rows, depth), normal(len(texts), depth, columns)
    for left, right in zip(a, b, strict=True):
        i, j, k, gap = rng.integers([rows, columns, depth + 1, depth])
        left[i:], right[:, j:] = left[i], right[:, j, None]
        left[:, k:] = left[:, gap] = 0
        left[-1, gap] = rng.integers(2)  # one number can make the padding real
    a, b = (np.moveaxis(np.moveaxis(x, 0, 2).copy("F"), 2, 0) if order == "F" else x for x in (a, b))
    np.testing.assert_allclose(_kernels.batched_product(a, b, b_rows=texts), a @ b[texts], atol=2e-4)
    sums = [(a @ b)[texts == text].sum(axis=0) for text in range(texts.max() + 1)]
    np.testing.assert_allclose(_kernels.summed_products(a, b, texts), sums, atol=2e-4)


def test_a_vector_times_a_matrix_by_rows():
    a, b = normal(3, 21), normal(3, 21, 19)
    np.testing.assert_allclose(_kernels.batched_product(a, b), np.einsum("nk,nkj->nj", a, b), atol=1e-5)


@given(size, size, st.sampled_from([1, 30, 1e6]))
def test_softmax_and_its_gradient(rows, width, scale):
    scores, d_result = np.float32(scale) * normal(rows, width), normal(width, rows).T
    odds = np.exp(scores.astype(float) - scores.max(axis=1, keepdims=True))
    result = _kernels.softmax(scores)
    np.testing.assert_allclose(result, odds / odds.sum(axis=1, keepdims=True), rtol=1e-5, atol=1e-37)
    expected = result * (d_result - (result * d_result).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(_kernels.softmax_gradient(d_result, result), expected, atol=1e-6)


@given(size, size, st.lists(st.integers(0, 70), min_size=1, max_size=4), st.booleans())
def test_the_masked_softmax_skips_padding_and_changes_no_bit(rows, width, lengths, transposed):
    scores = (
        normal(len(lengths), width, rows).swapaxes(1, 2) if transposed else normal(len(lengths), rows, width)
    )
    scores[0, rows // 2 :] = scores[0, -1]
    biases = np.float32(np.where(np.arange(width) < np.reshape(lengths, (-1, 1, 1)), 0.5, -1e30))
    biases[-1, :, width // 3] = -1e30  # a hole before the padding
    expected = _kernels.softmax((scores + biases).reshape(-1, width))
    np.testing.assert_array_equal(_kernels.masked_softmax(scores, biases), expected)


@given(st.permutations(range(3)), st.permutations(range(3)))
def test_adding_arrays_of_any_layout(first, second):
    a, b = (normal(*np.array([2, 19, 5])[axes]).transpose(np.argsort(axes)) for axes in (first, second))
    np.testing.assert_array_equal(_kernels.add(a, b), a + b)


def test_softmax_lets_nan_through():
    assert np.isnan(_kernels.softmax(np.float32([[0, np.nan, 1]]))).all()


@given(size, size, st.integers(0, 5000))
def test_taking_and_adding_rows(rows, width, count):
    table, values = normal(rows, width), normal(count, width)
    chosen = np.random.default_rng(count).integers(-rows, rows, count)
    np.testing.assert_array_equal(_kernels.take_rows(table, chosen), table[chosen])
    added = _kernels.add_rows(table, values, chosen)
    np.add.at(table, chosen, values)
    np.testing.assert_array_equal(added, table)


@pytest.mark.parametrize("row", [3, -4])
def test_a_row_outside_the_table_is_refused(row):
    with pytest.raises(IndexError):
        _kernels.take_rows(normal(3, 2), np.array([row]))


def test_dropout_is_unbiased_and_independent_between_seeds_and_neighbours():
    first, second = (_kernels.dropout(np.ones(400_001, np.float32), seed, 0.2) for seed in (7, 8))
    assert set(np.unique(first)) == {0, np.float32(1.25)}
    assert (first == 0).mean() == pytest.approx(0.2, abs=0.003)
    for a, b in [(first, second), *((first[lag:], first[:-lag]) for lag in (1, 16, 128, 131072))]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.008


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), size, size, size)
@example([0] * 9 + [1, 0, 1], 30, 17, 65)
def test_products_with_copies_and_their_sums(texts, rows, depth, columns):
    texts = np.unique(texts, return_inverse=True)[1]
    a, b = normal(len(texts), rows, depth), normal(len(texts), depth, columns)
    np.testing.assert_allclose(_kernels.batched_product(a, b, b_rows=texts), a @ b[texts], atol=1e-4)
    sums = [(a @ b)[texts == text].sum(axis=0) for text in range(texts.max() + 1)]
    np.testing.assert_allclose(_kernels.summed_products(a, b, texts), sums, atol=1e-4)
