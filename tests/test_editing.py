"""The flat scripts are what runs: edits to a copy of the tree, the tutorial's among them, change the run."""

import json
import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from cloze_reader import UserError
from cloze_reader.training.checkpoints import SavedModel
from tests.runs import flags, run
from tests.support import ROOT, blocks, python

RUN_EACH = "import json, sys, main\nfor argv in json.load(sys.stdin): main.main(argv)"


@pytest.fixture
def tree(tmp_path):
    for package in ("cloze_reader", "theano_backend"):
        shutil.copytree(ROOT / package, tmp_path / package)
    for module in ROOT.glob("*.py"):
        shutil.copy(module, tmp_path)
    return tmp_path


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert text.count(old) == 1, old
    path.write_text(text.replace(old, new), "utf-8")


def append(path, code):
    path.write_text(path.read_text("utf-8") + code, "utf-8")


def trained(tree, sample, reader, *variants, read=SavedModel.read):
    paths = [tree / f"model {number}" for number in range(len(variants))]
    commands = [
        flags(sample, *[path, *own], reader=reader) for path, own in zip(paths, variants, strict=True)
    ]
    python("-c", RUN_EACH, cwd=tree, stdin=json.dumps(commands))
    return list(map(read, paths))


def test_editing_prepare_changes_only_what_it_edits(tree, tiny_sample):
    (before,) = trained(tree, tiny_sample, "aoa", ["--num_epoches", 1, "--max_train", 8])
    trained(tree, tiny_sample, "aoa", ["--max_updates", 1])  # so the cache holds the whole file
    append(tree / "utils.py", "\n\ndef prepare(examples):\n    return list(examples)[:8]\n")
    (model,) = trained(tree, tiny_sample, "aoa", ["--num_epoches", 1])
    assert len(model.passages.trained) == 8 and model.vocabulary == before.vocabulary
    np.testing.assert_equal(model.weights, before.weights)


def test_editing_a_parser_is_never_served_from_the_cache(tree, tiny_sample):
    trained(tree, tiny_sample, "aoa", ["--max_updates", 1])
    append(
        tree / "cloze_reader/formats/__init__.py",
        "\nread_all = read_examples\nread_examples = lambda *a, **k: iter(list(read_all(*a, **k))[:3])\n",
    )
    (model,) = trained(tree, tiny_sample, "aoa", ["--max_updates", 1])
    assert len(model.passages.trained) == 3


def test_editing_build_dict_changes_the_vocabulary(tree, tiny_sample):
    append(
        tree / "utils.py", '\n\ndef build_dict(counts, max_words):\n    return {"toured": 2, "visited": 3}\n'
    )
    (model,) = trained(tree, tiny_sample, "aoa", ["--max_updates", 1])
    assert model.vocabulary.words == ["toured", "visited"] and "Ada" in model.vocabulary.left_out


def test_editing_gen_embeddings_changes_the_starting_vectors(tree, tiny_sample):
    append(
        tree / "utils.py",
        "\n\ndef gen_embeddings(ids, dim, **rest):\n    return np.full((2 + len(ids), dim), 0.25)\n",
    )
    (model,) = trained(tree, tiny_sample, "aoa", ["--max_updates", 1, "-lr", 0])
    assert (model.embeddings == 0.25).all()


def test_the_stanford_reader_under_another_name_trains_as_itself(tree, tiny_sample):
    append(tree / "config.py", '\nREADERS["mine"] = READERS["stanford"]\n')
    (mine,) = trained(tree, tiny_sample, "mine", ["--max_updates", 7, "--preset", "laptop"])
    run(*flags(tiny_sample, tree / "original", "--max_updates", 7, "--preset", "laptop", reader="stanford"))
    original = SavedModel.read(tree / "original")
    assert mine.settings.reader == "mine" and mine.vocabulary == original.vocabulary
    np.testing.assert_equal(mine.weights, original.weights)


def test_each_edit_of_the_tutorial_takes_effect(tree, tiny_sample):
    for block in blocks("docs/tutorial.md", "diff"):
        header, *lines = block.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +"))
        edit(tree / header.removeprefix("--- ").strip(), old, new)

    changes = [[], ["--dropout_rate", 0.5], ["--focus", 2], ["--optimizer", "adagrad"], ["-lr", 0]]
    decay = ["--max_updates", 7, "--eval_iter", 1, "--lr_decay", 0.5]
    variants = [["--max_updates", 3, "-lr", 1, *own] for own in [*changes, decay]]
    plain, *others, still, _ = trained(tree, tiny_sample, "bilinear", *variants, read=load_file)
    assert plain["bilinear.W"].shape == (8, 8)
    assert not any(
        np.allclose(plain["bilinear.W"], other["bilinear.W"], atol=1e-6) for other in [*others, still]
    )
    metrics = map(json.loads, (tree / "model 5.metrics.jsonl").read_text().splitlines())
    rates = [line["learning_rate"] for line in metrics]  # they warm up, and halve with the second epoch
    assert rates == pytest.approx([0.01, 0.02, 0.03, 0.04, 0.05, 0.03, 0.035])
    assert (plain["d_layer1.W_in_to_hidden_update"][6] != still["d_layer1.W_in_to_hidden_update"][6]).all()
    words = json.loads(safe_open(tree / "model 0", "numpy").metadata()["cloze_reader"])["record"][
        "vocabulary"
    ]["words"]
    assert "bought" in words and "visited" not in words  # as the edit to `prepare` has it
    with pytest.raises(UserError, match="has a setting focus"):  # and the unedited code does not misread it
        SavedModel.read(tree / "model 2")


def test_the_tutorials_own_reader_needs_no_edit(tiny_sample, tmp_path):
    shutil.copytree(tiny_sample, tmp_path / "out")
    python("-c", blocks("docs/tutorial.md", "python")[0], cwd=tmp_path, env={"PYTHONPATH": str(ROOT)})
    model = SavedModel.read(tmp_path / "out/bilinear.safetensors")
    assert model.settings.network == "own.bilinear_sum" and "bilinear.W" in model.weights
