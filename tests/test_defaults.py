"""Commands that once gave a wrong number under default settings: each is now right, or refused."""

import gzip
import json

import numpy as np
import pytest

import cloze_reader
from cloze_reader import UserError
from tests.runs import assert_same_run, flags, run
from tests.support import ROOT, refusal

STORED = ROOT / "tests/stored/model-v1"


@pytest.fixture
def train(tiny_sample, tmp_path):
    def call(name="model", **others):
        files = {"train_file": tiny_sample / "train.txt", "dev_file": tiny_sample / "valid.txt"}
        options = {"model_file": tmp_path / name, "hidden_size": 4, "max_updates": 1, "threads": 1}
        return cloze_reader.train(**files | options | others).members[0]

    return call


@pytest.fixture
def own_data(tmp_path):
    records = [
        {"document": f"Zed saw Quill and w{n} .", "question": "XXXXX saw Ada", "answer": "Zed"}
        for n in range(4)
    ]
    (tmp_path / "own").write_text("\n".join(map(json.dumps, records)))
    return {"train_file": tmp_path / "own", "dev_file": tmp_path / "own"}


def vectors(folder, *words):
    (folder / "vectors").write_text("".join(f"{word} 1 2 3 4 5 6\n" for word in words), "utf-8")
    return folder / "vectors"


def test_without_vectors_the_default_reader_takes_adam_and_says_why(train, tmp_path, capsys):
    def optimiser(**others):
        settings = train(**others).settings
        return settings.optimizer, settings.learning_rate, "optimizer sgd to adam" in capsys.readouterr().out

    assert optimiser() == ("adam", 0.001, True) and optimiser(lr=0.5) == ("adam", 0.5, True)
    assert optimiser(embedding_file=vectors(tmp_path, "saw")) == ("sgd", 0.1, False)
    assert optimiser(optimizer="sgd") == ("sgd", 0.1, False)


@pytest.mark.parametrize("relabeling", [True, False])
def test_the_default_reader_refuses_text_with_nothing_to_choose_among(train, own_data, relabeling):
    for files in own_data, {"test_file": own_data["dev_file"]}:
        with pytest.raises(UserError, match="own: .* has neither.* --reader aoa"):
            train(relabeling=relabeling, **files)


def test_vectors_that_match_no_word_are_refused(train, tmp_path):
    with pytest.raises(UserError, match="vectors: has a vector for no word"):
        train(embedding_file=vectors(tmp_path, "小猫", "."))


def test_fine_tuning_adds_words_and_takes_its_own_rate_and_seed(train, own_data, tmp_path):
    first = train("first", reader="aoa", embedding_size=6, lr=0.3, random_seed=7)
    options = own_data | {"pre_trained": first.path}
    question = "Zed saw Quill and Ada .", "XXXXX saw Ada"

    grown = train(lr=0, **options)
    assert grown.vocabulary.words[: len(first.vocabulary.words)] == first.vocabulary.words
    assert "Zed" in grown.vocabulary.ids and "Zed" not in first.vocabulary.ids
    before, after = (cloze_reader.load(model.path).answer(*question).attention for model in (first, grown))
    np.testing.assert_allclose(after, before, rtol=1e-6)

    seeded = train(lr=0, embedding_file=vectors(tmp_path, "zed", "saw"), **options)
    changed = (seeded.embeddings != grown.embeddings).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [seeded.vocabulary.ids["Zed"]]
    assert seeded.embeddings[changed].tolist() == [[1, 2, 3, 4, 5, 6]]
    settings = train(**options).settings
    assert (settings.learning_rate, settings.random_seed) == (0.001, 1013)


def test_fine_tuning_takes_the_laptop_presets_rate(train):
    first = train("first", reader="aoa", lr=0.3)
    assert train(pre_trained=first.path, preset="laptop").settings.learning_rate == 0.002


def test_fine_tuning_takes_the_aids_that_a_trained_model_can_use(train):
    def aids(model, **others):
        settings = train(pre_trained=model.path, **others).settings
        return settings.hide_names, settings.average_weights, settings.gap_guide, settings.count_vectors

    plain, aided = train("plain", reader="aoa"), train("aided", reader="aoa", aids=True)
    assert aids(plain) == (0, 0, 0, False) and aids(plain, preset="laptop") == (0.5, 400, 0, False)
    assert aids(aided) == (0.5, 400, 0, True) and aids(aided, aids=False, gap_guide=7) == (0, 0, 7, True)
    with pytest.raises(UserError, match="--hops is a setting of ga, and not of aoa"):
        aids(plain, hops=2)


def test_the_originals_command_for_testing_works_and_says_what_it_leaves_unused(train, tmp_path, capsys):
    files = {"pre_trained": STORED / "stanford.safetensors", "embedding_file": vectors(tmp_path, "saw")}
    train(test_only=True, max_updates=None, optimizer="sgd", dropout_rate=0.2, att_func="bilinear", **files)
    unused = "--train_file, --embedding_file, --optimizer, --dropout_rate, --model_file"
    assert f"not used in testing, since a model holds all that it needs: {unused}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flag", [{"preset": "laptop"}, {"aids": True}, {"max_train": 5}, {"max_dev": 5}, {"debug": True}], ids=str
)
def test_testing_refuses_our_flags_that_would_change_nothing(tiny_sample, flag):
    files = {"pre_trained": STORED / "as.safetensors", "test_file": tiny_sample / "test.txt"}
    with pytest.raises(UserError, match=f"--{next(iter(flag))}"):
        cloze_reader.train(test_only=True, **files | flag)


def test_resuming_needs_neither_the_first_model_nor_its_flags(tiny_sample, tmp_path):
    first = ["--pre_trained", STORED / "aoa.safetensors", "-lr", 0.05, "--eval_iter", 2]
    run(*flags(tiny_sample, tmp_path / "unbroken", *first, "--max_updates", 4))
    run(*flags(tiny_sample, tmp_path / "model", *first, "--max_updates", 2))
    run(*flags(tiny_sample, tmp_path / "model", "--eval_iter", 2, "--max_updates", 4, "--resume"))
    assert_same_run(tmp_path / "model", tmp_path / "unbroken")


@pytest.mark.parametrize("flag", ["dev_file", "test_file"])
def test_an_ensemble_is_never_chosen_on_the_questions_that_it_is_scored_on(tiny_sample, tmp_path, flag):
    (tmp_path / "copy").write_bytes(gzip.compress((tiny_sample / "test.txt").read_bytes()))
    members = {"test_only": True, "pre_trained": [STORED / "as.safetensors"] * 2, "ensemble": "greedy"}
    members[flag] = tiny_sample / "test.txt"
    with pytest.raises(UserError, match="holds 10 of the 10 questions that are to be scored"):
        cloze_reader.train(select_file=tmp_path / "copy", **members)
    assert len(cloze_reader.train(select_file=tiny_sample / "valid.txt", **members).members) == 1


def test_a_cache_that_cannot_be_made_gets_one_line(tiny_sample, tmp_path):
    (tmp_path / "file").touch()
    environment = {"CLOZE_READER_CACHE": "", "XDG_CACHE_HOME": str(tmp_path / "file")}
    assert "choose another --cache_dir" in refusal(
        "main.py", *flags(tiny_sample, tmp_path / "m"), env=environment
    )


def test_a_run_says_when_it_ends_below_a_baseline(train, tmp_path, capsys):
    def log_for(document):
        question = {
            "document": document,
            "question": "XXXXX saw Rome .",
            "answer": "Ben",
            "candidates": ["Ada", "Ben"],
        }
        (tmp_path / "dev").write_text(json.dumps(question))
        train(
            reader="as", embedding_size=6, lr=0, dev_file=tmp_path / "dev"
        )  # its even attention counts words
        return capsys.readouterr().out

    below, level = log_for("Ada met Ada and Ada . Then Ben saw Rome ."), log_for("Ben met Ben and Ada .")
    assert "word_distance, 100.00 % (1 of 1 examples); the model: 0.00 %" in below
    assert "worse than the baseline word_distance" in below
    assert "the model: 100.00 %" in level and "worse" not in level
