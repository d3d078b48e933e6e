"""Training, saving and predicting, as the command line does them."""

import json
import re

import numpy as np
import pytest

from cloze_reader.data.corpus import Corpus
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.evaluation.scores import score
from cloze_reader.formats import read_examples
from cloze_reader.model import network_of
from cloze_reader.training.checkpoints import SavedModel
from tests.runs import flags, run, vectors
from tests.support import ROOT, python, shared

TINY = ["--embedding_size", 6, "--hidden_size", 4]


def accuracies(output, name="Dev"):
    return re.findall(rf"{name} accuracy: (\d+\.\d\d) % \(\d+ of (\d+) examples\)", output)


def write_jsonl(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def models(tiny_sample, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("models") / name for name in ("first model.pkl.gz", "second")]
    for path, reader in zip(paths, ["aoa", "stanford"], strict=True):
        run(*flags(tiny_sample, path, "--max_updates", 2, reader=reader))
    return paths


@pytest.mark.parametrize("reader", ["stanford", "as", "cas", "aoa", "ga"])
def test_real_news_trains_saves_and_reloads(reader, tmp_path, capsys):
    questions, model = shared("data/cnn_dm/cnn/questions"), tmp_path / "model"
    dev = ["--dev_file", questions / "validation", "--max_dev", 40]
    vectors = ["--embedding_file", shared("data/embeddings/glove.6B.100d.head.txt")]
    train = ["--reader", reader, "--train_file", questions / "training", "--max_train", 40]
    train += ["--num_epoches", 1, "--hidden_size", 4, "--model_file", model]
    run(*train, *dev, *vectors, "--predictions_file", tmp_path / "a")
    run("--test_only", "True", "--pre_trained", model, *dev, "--predictions_file", tmp_path / "b")
    first, *others = accuracies(capsys.readouterr().out)
    assert others == [first, first] and first[1] == "40"
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert SavedModel.read(model).settings.embedding_size == 100
    for prediction, example in zip(read_predictions(tmp_path / "a"), read_examples(dev[1]), strict=False):
        assert {choice.word for choice in prediction.nbest} <= set(example.choices)  # as the file spells them


@pytest.mark.parametrize("reader", ["stanford", "as", "cas", "aoa", "ga"])
def test_each_reader_learns(reader, tmp_path, capsys):
    rng = np.random.default_rng(0)
    records = []
    for _ in range(64):
        names = [f"@entity{n}" for n in rng.permutation(4)]
        document = [
            word
            for name, verb in zip(names, rng.permutation(list("abcd")), strict=True)
            for word in (name, verb)
        ]
        records.append(
            {"document": document, "question": ["XXXXX", "a"], "answer": document[document.index("a") - 1]}
        )
    data = write_jsonl(tmp_path / "data", *records)
    training = [
        "--optimizer",
        "adam",
        "-lr",
        0.02,
        "--num_epoches",
        60,
        "--embedding_size",
        16,
        "--hidden_size",
        16,
    ]
    run(
        "--reader",
        reader,
        *training,
        "--train_file",
        data,
        "--dev_file",
        data,
        "--model_file",
        tmp_path / "m",
    )
    assert float(accuracies(capsys.readouterr().out)[-1][0]) > 90


def test_the_best_model_is_kept_and_scores_the_test_set_once(tiny_sample, tmp_path, capsys):
    model, log = tmp_path / "model", tmp_path / "log"
    outputs = ["--log_file", log, "--test_predictions_file", tmp_path / "test", "--nbest", 3]
    schedule = ["--max_updates", 7, "--eval_iter", 2, "-lr", 0.1]
    run(*flags(tiny_sample, model, *schedule, "--test_file", tiny_sample / "test.txt", *outputs))
    output = capsys.readouterr().out
    *during, final = (float(score) for score, _ in accuracies(output))
    metrics = [json.loads(line) for line in (tmp_path / "model.metrics.jsonl").read_text().splitlines()]
    assert [(line["update"], line["epoch"]) for line in metrics] == [(2, 1), (4, 1), (6, 2), (7, 2)]
    assert [line["dev_accuracy"] for line in metrics] == during and final == max(during) > min(during)
    assert [count for _, count in accuracies(output, "Test")] == ["10"]
    assert [(p.id, len(p.nbest)) for p in read_predictions(tmp_path / "test")] == [(n, 3) for n in range(10)]
    assert re.findall(r"Update (\d+)\. Dev accuracy", output) == ["2", "4", "6", "7"]
    assert "An epoch has 5 updates, and the run ends at update 7" in output
    assert log.read_text() == output and "\r" not in output


def test_the_seed_fixes_the_run(tiny_sample, models, tmp_path):
    python("main.py", *flags(tiny_sample, tmp_path / "same", "--max_updates", 2), env={"PYTHONHASHSEED": "5"})
    run(*flags(tiny_sample, tmp_path / "other", "--max_updates", 2, "--random_seed", 1))
    assert (tmp_path / "same").read_bytes() == models[0].read_bytes()
    first, other = (SavedModel.read(path).weights for path in (models[0], tmp_path / "other"))
    assert not np.allclose(first["embeddings.W"], other["embeddings.W"])


def test_odd_examples_stay_in_the_predictions_and_the_count(models, tmp_path, capsys):
    data = write_jsonl(
        tmp_path / "odd",
        {"id": "absent", "document": "Ada saw Rome .", "question": "XXXXX saw", "answer": "Ben"},
        {"id": "no query", "document": "Zoë", "question": "", "answer": "Zoë"},
        {
            "id": "no answer",
            "document": "Ada saw Rome .",
            "question": "XXXXX",
            "candidates": ["Oslo", "Rome"],
        },
    )
    run("--test_only", "--pre_trained", models[0], "--dev_file", data, "--predictions_file", tmp_path / "out")
    absent, no_query, no_answer = read_predictions(tmp_path / "out")
    assert (absent.id, no_query.prediction, no_answer.answer) == ("absent", "Zoë", None)
    assert [(choice.word, choice.prob > 0) for choice in no_answer.nbest] == [("Rome", True), ("Oslo", False)]
    output = capsys.readouterr().out
    assert accuracies(output) == [("50.00", "2")]
    assert "unseen in training: 100.00 % (1 of 1 examples)" in output


def test_one_file_is_split_and_unanswerable_examples_are_skipped(tmp_path, capsys):
    records = [{"document": f"a b w{n // 2}", "question": "XXXXX", "answer": "ac"[n % 2]} for n in range(20)]
    data = write_jsonl(tmp_path / "data", *records)
    run("--reader", "as", *TINY, "--train_file", data, "--dev_fraction", 0.2, "--max_updates", 1,
        "--model_file", tmp_path / "model")  # fmt: skip
    output = capsys.readouterr().out
    assert (
        "Skipped 8 of 16" in output
        and "10 of 20 answers are not in their document" in output
        and "training documents: 0 of 2 documents" in output
    )
    assert accuracies(output)[-1][1] == "4"


def test_an_ensemble_averages_its_members_own_probabilities_before_scaling_them(
    tiny_sample, models, tmp_path
):
    files = ["--dev_file", tiny_sample / "valid.txt", "--predictions_file", tmp_path / "out"]
    run("--test_only", "True", "--pre_trained", *models, *files, "--nbest", 10)
    corpus = Corpus.of(read_examples(tiny_sample / "valid.txt"))
    pointer, labeller = (np.array(score(network_of(SavedModel.read(path)), corpus)) for path in models)
    assert pointer.sum(axis=1).max() < 0.9
    for said, example, total in zip(
        read_predictions(tmp_path / "out"), corpus, pointer + labeller, strict=True
    ):
        expected = dict(zip(example.choices, total / total.sum(), strict=True))
        assert {choice.word: choice.prob for choice in said.nbest} == pytest.approx(expected, rel=1e-5)


def test_help_is_grouped_shows_defaults_and_loads_no_theano():
    result = python("-X", "importtime", "main.py", "--help")
    assert "training:" in result.stdout and "(default: 1013)" in result.stdout
    assert "theano" not in result.stderr


@pytest.mark.parametrize("aids, times", [(False, 1), (True, 0)])
def test_the_log_says_once_that_the_papers_plateau_is_normal(tiny_sample, tmp_path, capsys, aids, times):
    run(*flags(tiny_sample, tmp_path / "model", "--num_epoches", 2, "--aids", aids, reader="stanford"))
    assert capsys.readouterr().out.count("stay flat for thousands of updates") == times


def test_without_vectors_the_default_reader_takes_adam_and_says_why(train, tmp_path, capsys):
    def optimiser(**others):
        settings = train(**others).settings
        return (
            settings.optimizer,
            settings.learning_rate,
            "optimizer adam (the paper: sgd)" in capsys.readouterr().out,
        )

    assert optimiser() == ("adam", 0.001, True) and optimiser(lr=0.5) == ("adam", 0.5, True)
    assert optimiser(embedding_file=vectors(tmp_path, "saw")) == ("sgd", 0.1, False)
    assert optimiser(optimizer="sgd") == ("sgd", 0.1, False)


def test_the_originals_command_for_testing_works_and_says_what_it_leaves_unused(train, tmp_path, capsys):
    files = {
        "pre_trained": ROOT / "tests/stored/model-v1/stanford.safetensors",
        "embedding_file": vectors(tmp_path, "saw"),
    }
    train(test_only=True, max_updates=None, optimizer="sgd", dropout_rate=0.2, att_func="bilinear", **files)
    unused = "--train_file, --embedding_file, --optimizer, --dropout_rate, --model_file"
    assert f"not used in testing, since a model holds all that it needs: {unused}" in capsys.readouterr().out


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
    assert below.index("baseline to beat, without a network: word_distance, 100.00 %") < below.index(
        "Update 1. Dev"
    )
    assert "word_distance: 100.00 % (1 of 1 examples); the model: 0.00 %" in below
    assert "worse than the baseline word_distance" in below
    assert "the model: 100.00 %" in level and "worse" not in level
