"""One SGD step of the original code, for each of its options: tests/reference/stanford."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

from cloze_reader.data.batches import Batch
from cloze_reader.data.vocabulary import FIRST_WORD, Vocabulary
from tests.networks import new_network, settings_for, uncompiled_scan
from tests.support import ROOT

FILES = sorted((ROOT / "tests/reference/stanford").glob("*.npz"))


def check_step(path, backend):
    stored = np.load(path)
    flags = json.loads(str(stored["flags"]))
    size, labels = flags.pop("vocab_size"), flags.pop("num_labels")
    vocabulary = Vocabulary([f"w{n}" for n in range(size - FIRST_WORD)], [], ["label"] * labels, False)
    network = new_network(settings_for("stanford", rnn_backend=backend, **flags), vocabulary)

    # The original's layers outside the RNNs have no names.
    ours = {name.removeprefix("output."): name for name in network.parameters}
    keys = sorted(key.removeprefix("before/") for key in stored if key.startswith("before/"))
    names = {key: "embeddings.W" if key == "00_W" else ours[key[3:]] for key in keys}
    network.set_weights({name: stored[f"before/{key}"] for key, name in names.items()}, path)

    fields = ("document", "document_mask", "question", "question_mask", "label_mask", "answer")
    no_unseen = np.zeros((0, flags["embedding_size"]), np.float32)
    batch = Batch(np.arange(size, dtype=np.int32), no_unseen, *(stored[field] for field in fields))
    assert (network.predict(batch).argmax(axis=1) == batch.answer).sum() == stored["correct"]
    assert network.train(batch, 1) == pytest.approx(stored["loss"], abs=1e-5)
    after = network.get_weights()
    for key, name in names.items():
        np.testing.assert_allclose(after[name], stored[f"after/{key}"], rtol=0, atol=1e-5, err_msg=name)


def test_all_nine_files_are_here():
    assert len(FILES) == 9


@pytest.mark.parametrize("backend", ["fused", "scan"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_step_matches_the_original(path, backend):
    with uncompiled_scan() if backend == "scan" else nullcontext():
        check_step(path, backend)


@pytest.mark.slow
def test_compiled_scan_matches_the_original():
    check_step(ROOT / "tests/reference/stanford/gru_bilinear_clipped.npz", "scan")
