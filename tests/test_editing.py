"""The flat scripts are what runs: edits to a copy of the tree, the tutorial's among them, change the run."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from cloze_reader import UserError
from cloze_reader.training.checkpoints import SavedModel
from tests.runs import flags, run, state_of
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


def trained(tree, sample, reader, *variants, read=SavedModel.read):
    paths = [tree / f"model {number}" for number in range(len(variants))]
    commands = [
        flags(sample, *[path, *own], reader=reader) for path, own in zip(paths, variants, strict=True)
    ]
    python("-c", RUN_EACH, cwd=tree, stdin=json.dumps(commands))
    return list(map(read, paths))


@pytest.mark.parametrize(
    ("new", "word"),
    [
        ("Strings(corpus.subset(slice(8)), relabeling)", "Ada"),
        ("[x[:8] for x in Strings(corpus, True)]", "@entity9"),
    ],
)
def test_editing_load_data_changes_what_is_trained_on(tree, tiny_sample, new, word):
    edit(tree / "utils.py", "return Strings(corpus, relabeling)", f"return {new}")
    (model,) = trained(tree, tiny_sample, "aoa", ["--num_epoches", 1])
    assert len(model.passages.trained) == 8 and word in model.vocabulary.words
    assert state_of(model.path)[0]["updates"] == 1


def test_editing_build_dict_changes_the_vocabulary(tree, tiny_sample):
    edit(tree / "utils.py", "counts.most_common(max_words)", "sorted(counts.items())[-3:]")
    (model,) = trained(tree, tiny_sample, "aoa", ["--max_updates", 1])
    assert model.vocabulary.words == ["toured", "visited", "wanted"] and "Ada" in model.vocabulary.left_out


def test_editing_gen_embeddings_changes_the_starting_vectors(tree, tiny_sample):
    edit(tree / "utils.py", "    return embeddings\n", "    return 0 * embeddings + 0.25\n")
    (model,) = trained(tree, tiny_sample, "aoa", ["--max_updates", 1, "-lr", 0])
    assert (model.embeddings == 0.25).all()


def test_the_stanford_reader_under_another_name_trains_as_itself(tree, tiny_sample):
    edit(
        tree / "config.py",
        "PAPER_PRESETS: dict",
        'READERS["mine"] = READERS["stanford"]\nPAPER_PRESETS: dict',
    )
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
    with pytest.raises(UserError, match="has a setting focus"):  # and the unedited code does not misread it
        SavedModel.read(tree / "model 2")


def test_the_tutorials_own_reader_needs_no_edit(tiny_sample, tmp_path):
    shutil.copytree(tiny_sample, tmp_path / "out")
    python("-c", blocks("docs/tutorial.md", "python")[0], cwd=tmp_path, env={"PYTHONPATH": str(ROOT)})
    model = SavedModel.read(tmp_path / "out/bilinear.safetensors")
    assert model.settings.network == "own.bilinear_sum" and "bilinear.W" in model.weights
