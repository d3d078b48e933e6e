"""Whole readers on the device, against the CPU and against the original Stanford code."""

import numpy as np
import pytest

from scripts.benchmarks.shapes import BATCH, SHAPES
from tests.support import ROOT
from tests.theano_backend.gpu import jobs

pytestmark = pytest.mark.slow

READERS = [(reader, {}) for reader in ("stanford", "as", "cas", "aoa")]
READERS += [("ga", {"in_query": True}), ("aoa", {"gap_guide": 100})]
VARIANTS = [
    *READERS,
    *(("stanford", {"att_func": name}) for name in ("mlp", "dot", "avg", "last")),
    ("stanford", {"rnn_type": "lstm", "num_layers": 2, "bidir": False}),
    ("cas", {"cas_mode": "max"}),
    ("cas", {"cas_mode": "sum", "cas_softmax": True}),
    ("aoa", {"rnn_type": "lstm"}),
]
REFERENCES = sorted((ROOT / "tests/reference/stanford").glob("*.npz"))


@pytest.mark.parametrize(("reader", "changes"), VARIANTS, ids=str)
def test_the_loss_and_gradients_are_the_cpus(device, reader, changes):
    expected = jobs.loss_and_gradients(reader, **changes)
    assert all(array.any() for array in expected.values())
    jobs.assert_close(device(jobs.loss_and_gradients, reader, **changes), expected)


@pytest.mark.parametrize("reader", ["stanford", "aoa"])
def test_a_device_encodes_each_copy_of_a_shared_document_with_the_same_result(device, reader):
    options = {"copies": [0, 1, 0, 0], "share_documents": True, "word_dropout": True}
    jobs.assert_close(
        device(jobs.loss_and_gradients, reader, **options), jobs.loss_and_gradients(reader, **options)
    )


@pytest.mark.parametrize("reader", SHAPES)
def test_so_they_are_at_the_benchmarks_shapes(device, device_name, reader):
    shape = SHAPES[reader]
    batch = BATCH if device_name.startswith("cuda") else 2, shape.document, shape.query  # PoCL is slow
    sizes = {"embedding_size": shape.embedding, "hidden_size": shape.hidden}
    expected = jobs.loss_and_gradients(reader, batch, **sizes)
    jobs.assert_close(device(jobs.loss_and_gradients, reader, batch, **sizes), expected)


@pytest.mark.parametrize(
    ("reader", "changes"),
    [
        *READERS,
        ("as", {"optimizer": "rmsprop"}),
        ("aoa", {"optimizer": "sgd", "grad_clipping": 0.1, "l2": 0.1}),
    ],
    ids=str,
)
def test_training_and_predictions_follow_the_cpus(device, reader, changes):
    jobs.assert_close(device(jobs.short_run, reader, **changes), jobs.short_run(reader, **changes))


def test_averaged_weights_follow_the_cpus(device):
    expected = jobs.averaged_run()
    assert not np.allclose(expected["by the means"], expected["by the weights"], atol=0.01)
    jobs.assert_close(device(jobs.averaged_run), expected)


@pytest.mark.parametrize("reader", ["stanford", "aoa"])
def test_a_run_repeats_bit_for_bit(device, reader):
    np.testing.assert_equal(device(jobs.short_run, reader), device(jobs.short_run, reader))


@pytest.mark.parametrize(("reader", "changes"), VARIANTS, ids=str)
def test_only_the_batch_goes_in_and_only_the_result_comes_out(device, reader, changes):
    for step in device(jobs.reader_crossings, reader, **changes):
        assert {"word_ids", "document", "document_mask"} <= set(step["in"])
        assert (step["out"], step["other"]) == ([0], [])


@pytest.mark.parametrize("place", range(9), ids=[path.stem for path in REFERENCES])
def test_a_step_is_the_original_stanford_codes(device, place):
    case = np.load(REFERENCES[place])
    loss, correct, weights = device(jobs.stanford_reference_step, REFERENCES[place])
    assert (loss, correct) == (pytest.approx(case["loss"], abs=1e-5), case["correct"])
    for found, key in zip(weights, sorted(key for key in case if key.startswith("after/")), strict=True):
        np.testing.assert_allclose(found, case[key], rtol=0, atol=2e-6, err_msg=key)
