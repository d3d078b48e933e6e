"""Each op's form on the device, against the CPU's."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.benchmarks.shapes import zipf
from tests.theano_backend.gpu import jobs

pytestmark = pytest.mark.slow

# x (a, b, c), y (a, c, b), m (a, b), n (b, c), v (b,), and rows of x, which repeat and may be negative.
EXPRESSIONS = [
    *("x.dimshuffle(2, 'x', 0, 1)", "x.dimshuffle(1, 0, 2).flatten(2)", "x[:, ::-1, 1:]", "x[-1, :, 0]"),
    *("x[:, 5:2]", "x[m.shape[0] - 1, 0, -1]", "x.reshape((-1, x.shape[2]))", "T.zeros_like(x) + v.shape[0]"),
    *("T.concatenate([x, y.dimshuffle(0, 2, 1), x[:, :0]], axis=1)", "T.concatenate([m, m], axis=-1)"),
    *("T.inc_subtensor(x[:, -1], y[:, :, 0])", "T.set_subtensor(x[1:, ::2], 3)", "T.alloc(v, 3, v.shape[0])"),
    *("x[rows]", "m.T[rows[:0]]", "T.inc_subtensor(x[rows], x[rows])", "T.inc_subtensor(m[rows], v)"),
    *("T.arange(x.shape[1], -3, -2) + rows[0]", "rows // 2 + rows % 2", "T.switch(m > 0, T.exp(m), abs(v))"),
    *("T.switch(T.floor(m), 0, v)", "T.exp(T.switch(T.floor(m), m, v))", "T.switch(m.shape[0] > 1, m, v)"),
    *("x.sum()", "x.sum([0, 2])", "x.max(1)", "x.min(2)", "m.prod(0)", "m.mean(1)", "(m > 0).sum(0)"),
    *(
        "T.dot(m, n)",
        "T.dot(n.T, m.T)",
        "T.dot(m, v)",
        "T.dot(v, n)",
        "T.dot(v, v)",
        "T.dot(m[:, :0], n[:0])",
    ),
    *("T.dot(m[:, ::2], n[::2])", "T.batched_dot(x, y)", "T.batched_dot(m, x)", "T.batched_dot(y, m)"),
    *("T.batched_dot(y.dimshuffle(0, 2, 1), x.dimshuffle(0, 2, 1))", "T.batched_dot(x[1:], y[:-1])"),
    *("T.nnet.softmax(99 * m)", "T.nnet.softmax(m + v)", "T.nnet.logsoftmax(m)", "T.nnet.sigmoid(m)"),
    *("T.grad(T.dot(T.nnet.softmax(m), v).sum(), m)", "Dropout(0.3)(x.dimshuffle(2, 1, 0), np.int64(2**62))"),
]
ADD_ROWS = "T.inc_subtensor(table[rows], values)"


def arrays(a, b, c):
    rng = np.random.default_rng([a, b, c])
    shapes = {"x": (a, b, c), "y": (a, c, b), "m": (a, b), "n": (b, c), "v": (b,)}
    return {"rows": rng.integers(-a, a, 7)} | {
        n: rng.normal(size=s).astype("float32") for n, s in shapes.items()
    }


@pytest.mark.parametrize("source", EXPRESSIONS)
def test_an_op_gives_the_cpus_result_with_no_transfer(device, source):
    # Axes of length 1, rows longer than a group, and sums in several parts.
    cases = [arrays(*shape) for shape in [(3, 4, 5), (1, 1, 1), (2, 1, 3), (1, 3, 1), (2, 300, 31)]]
    found, crossings = device(jobs.expression, source, cases)
    jobs.assert_close(found, jobs.expression(source, cases)[0])
    assert crossings == []


@pytest.mark.parametrize(
    "source", ["m + v[1:]", "T.dot(m, m)", "T.concatenate([m, n])", "x.reshape((7, -1))"]
)
def test_shapes_that_do_not_fit_are_an_error(device, source):
    with pytest.raises(ValueError):
        device(jobs.expression, source, [arrays(3, 4, 5)])


def test_a_row_outside_the_table_is_not_a_number(device):
    found, _ = device(jobs.expression, "m[rows]", [arrays(3, 4, 5) | {"rows": np.array([0, 3, -4])}])
    assert np.isnan(found[0]).all(1).tolist() == [False, True, True]


@settings(max_examples=20)
@given(
    count=st.sampled_from([0, 1, 8, 27, 28, 127, 128, 129, 256, 1000, 5000]),
    height=st.sampled_from([1, 3, 40, 3000]),
    width=st.sampled_from([1, 5]),
)
def test_every_value_is_added_to_its_row_once(device, count, height, width):
    rng = np.random.default_rng([count, height])  # of whole numbers, whose sums are exact in any order
    table, values = (np.float32(rng.integers(-99, 99, (rows, width))) for rows in (height, count))
    rows = rng.integers(-height - 1, height + 1, count)
    found, _ = device(jobs.expression, ADD_ROWS, [{"table": table, "rows": rows, "values": values}])
    inside = (-height <= rows) & (rows < height)
    np.add.at(table, rows[inside], values[inside])
    np.testing.assert_array_equal(found[0], table)


def test_rows_are_summed_in_one_order_however_the_threads_run(device):
    rng, piece = np.random.default_rng(0), 128
    rows, values = zipf(rng, 50, 20_000), np.float32(rng.normal(size=(20_000, 3)))
    case = {"table": np.zeros((50, 3), "float32"), "rows": rows, "values": values}

    # A row's values in the order given, summed in the pieces that the sorted list is cut into.
    expected, order = case["table"].copy(), np.argsort(rows, kind="stable")
    for part in np.split(order, range(piece, len(order), piece)):
        sums = np.zeros_like(expected)
        np.add.at(sums, rows[part], values[part])
        expected += sums
    for found in device(jobs.expression, ADD_ROWS, [case] * 3)[0].values():
        np.testing.assert_array_equal(found, expected)


def test_an_array_too_large_for_the_device_is_a_memory_error(device):
    with pytest.raises(MemoryError, match="is out of memory"):
        device(jobs.expression, "T.alloc(v[0], 2**48)", [arrays(3, 4, 5)])


def test_theanos_own_function_uses_the_device_too(device):
    source, cases = "T.dot(m, n) * 2", [arrays(3, 4, 5)]
    found, crossings = device(jobs.expression, source, cases, plain=True)
    jobs.assert_close(found, jobs.expression(source, cases)[0])
    assert crossings == []


def test_an_op_with_no_device_form_runs_on_the_cpu_and_says_so(device):
    source, cases = "T.sort(m + m) * m", [arrays(3, 4, 5)]
    (found, crossings), warnings = device(jobs.with_warnings, jobs.expression, source, cases)
    jobs.assert_close(found, jobs.expression(source, cases)[0])
    assert len(crossings) == 2
    assert [line.split(";")[0] for line in warnings] == ["SortOp is not implemented on the device"]


@settings(max_examples=6)
@given(batch=st.integers(1, 11), time=st.integers(1, 9))
@pytest.mark.parametrize(
    ("cell", "backwards", "clip", "hidden", "one_launch"),
    [
        ("gru", (True, False), 0.05, jobs.HIDDEN, True),
        ("lstm", (True,), 0.05, jobs.HIDDEN, True),
        ("gru", (True, False), math.inf, 70, True),
        ("gru", (False,), 0.05, 70, False),
        ("lstm", (True, False), math.inf, 33, False),
    ],
)
def test_a_recurrence_gives_the_cpus_states_and_gradients(
    device, cell, backwards, clip, hidden, one_launch, batch, time
):
    case = cell, backwards, clip, batch, time, hidden, one_launch
    jobs.assert_close(device(jobs.recurrence, *case), jobs.recurrence(*case))


@pytest.mark.parametrize("hidden", [128, 256, 384, 512])
def test_so_does_one_of_the_papers_sizes(device, hidden):
    case = "gru", (True, False), 10.0, 9, 4, hidden
    jobs.assert_close(device(jobs.recurrence, *case), jobs.recurrence(*case))
