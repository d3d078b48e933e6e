import shutil

import pytest

from cloze_reader import source
from cloze_reader.common.errors import UserError
from scripts.tables import provenance
from scripts.tables.provenance import SOURCE, source_hash

READERS = {"reader", "ensemble", "reranker"}


@pytest.fixture(autouse=True)
def root(tree, monkeypatch):
    monkeypatch.setattr(provenance, "ROOT", tree)
    monkeypatch.setattr(source, "ROOT", tree)


@pytest.mark.parametrize(
    "name, kinds",
    [
        ("utils.py", READERS | {"classifier"}),
        ("cloze_reader/classifier.py", {"classifier"}),
        ("cloze_reader/readers.py", READERS),  # imported only inside functions
        ("theano_backend/kernels/cells.h", READERS),
        ("theano_backend/_rewrites.py", READERS),
        ("cloze_reader/formats/tokeniser.py", set(SOURCE)),
        ("requirements.txt", set(SOURCE)),
        (
            "cloze_reader/baselines.py",
            {"baseline", "classifier", "language_model", "reranker"},
        ),  # for word_distance
        ("rerank/kneser_ney.py", {"language_model", "reranker"}),
        ("rerank/pretrained_worker.py", {"language_model", "reranker"}),
        ("cloze_reader/report/attention.py", set()),
        ("theano_backend/gpu/_device.py", set()),
        ("cloze_reader/imported_by_nothing.py", set()),
    ],
)
def test_an_edit_changes_the_hashes_of_the_runs_that_it_can_affect(tree, name, kinds):
    before = {kind: source_hash(kind) for kind in SOURCE}
    with (tree / name).open("a") as file:
        file.write("value = 1\n")
    assert {kind for kind in SOURCE if source_hash(kind) != before[kind]} == kinds


def test_a_new_module_counts_once_it_is_imported(tree):
    (tree / "my_layers.py").write_text("value = 1\n")
    with (tree / "nn_layers.py").open("a") as file:
        file.write("import my_layers\n")
    before = source_hash("reader")
    (tree / "my_layers.py").write_text("value = 2\n")
    assert source_hash("reader") != before


@pytest.mark.parametrize("folder", ["rerank", "theano_backend/kernels"])
def test_a_pattern_that_matches_nothing_is_an_error(tree, folder):
    shutil.move(tree / folder, tree / "moved")
    with pytest.raises(UserError, match=f"{folder}/.* matches no source file"):
        source_hash("reranker")
