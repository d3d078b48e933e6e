import shutil

import pytest

from cloze_reader.errors import UserError
from scripts.tables import provenance
from scripts.tables.provenance import SOURCE, source_hash

READERS = {"reader", "ensemble", "reranker"}


@pytest.fixture(autouse=True)
def root(tree, monkeypatch):
    monkeypatch.setattr(provenance, "ROOT", tree)


@pytest.mark.parametrize(
    "name, kinds",
    [
        ("utils.py", READERS),
        ("cloze_reader/training/new.py", READERS),
        ("cloze_reader/formats/new.py", set(SOURCE)),
        ("cloze_reader/baselines.py", {"baseline", "language_model"}),
        ("rerank/new.py", {"language_model", "reranker"}),
        ("cloze_reader/report/new.py", set()),
    ],
)
def test_an_edit_changes_the_hashes_of_the_runs_that_it_can_affect(tree, name, kinds):
    before = {kind: source_hash(kind) for kind in SOURCE}
    with (tree / name).open("a") as file:
        file.write("value = 1\n")
    assert {kind for kind in SOURCE if source_hash(kind) != before[kind]} == kinds


@pytest.mark.parametrize("folder", ["rerank", "cloze_reader/report"])
def test_a_pattern_that_matches_nothing_is_an_error(tree, folder):
    shutil.move(tree / folder, tree / "moved")
    with pytest.raises(UserError, match=f"{folder}/.* matches no source file"):
        source_hash("reranker")
