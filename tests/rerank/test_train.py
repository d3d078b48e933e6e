import math
import random
import re
import shutil
from collections import Counter

import kenlm
import pytest

from rerank import FEATURES, LEARNERS, Reranker, features, reranker, store
from tests.rerank.world import (
    apply,
    contents,
    guesses,
    manifest,
    read_jsonl,
    run,
    stories,
    train,
    write_cbt,
    write_jsonl,
)
from tests.support import ROOT


def made(capsys):
    return set(re.findall(r"^Made (\w+)", capsys.readouterr().out, re.MULTILINE))


def test_prints_both_tables(world, tmp_path, capsys):
    folder = train(world, tmp_path / "new" / "reranker")
    said, warned = capsys.readouterr()
    assert not warned
    assert "Word classes, pass 1: objective" in said
    accuracies, weights = said.split("as each feature is added (measured on the tuning data)")[1].split(
        "Weights"
    )

    right = dict(re.findall(r"  (\S.*?)  +[\d.]+ % \((\d+) of 50", accuracies))
    assert list(right) == ["reader", "+ global", "+ local", "+ class"]
    given = read_jsonl(world.valid_guesses)
    ceiling = sum(line["answer"] in [choice["word"] for choice in line["nbest"][:5]] for line in given)
    assert int(right["reader"]) == sum(line["prediction"] == line["answer"] for line in given)
    assert int(right["reader"]) + 10 < int(right["+ global"]) < int(right["+ local"]) == ceiling

    stored = Reranker.load(folder).weights
    ratio = {"(global + class)/local": (stored["global"] + stored["class"]) / stored["local"]}
    printed = {name: float(value) for name, value in re.findall(r"  (\S.*?)  +(-?[\d.]+)", weights)}
    assert printed == pytest.approx(stored | ratio, abs=0.005)
    assert sum(map(abs, stored.values())) == pytest.approx(1)


def test_the_same_command_writes_the_same_bytes(world, trained, tmp_path):
    assert contents(train(world, tmp_path / "again")) == contents(trained)


def test_defaults_are_the_papers(world, tmp_path):
    files = [
        "--train_file",
        world.train,
        "--dev_file",
        world.valid,
        "--predictions_file",
        world.valid_guesses,
    ]
    run("train", *files, "--reranker", tmp_path)
    assert (manifest(tmp_path)["order"], manifest(tmp_path)["nbest"]) == (8, 5)
    assert [kenlm.Model(str(path)).order for path in tmp_path.glob("*.arpa")] == [8, 8]


def test_the_class_model_is_the_global_one_over_classes(trained):
    (classes,), (model,) = trained.glob("classes.*.txt"), trained.glob("class.*.arpa")
    class_of = dict(line.split("\t") for line in classes.read_text().splitlines())
    grams = {line.split("\t")[1] for line in model.read_text().splitlines() if "\t" in line}
    assert {gram for gram in grams if " " not in gram} == {*class_of.values(), "<s>", "</s>", "<unk>"}
    assert " ".join(class_of[word] for word in ["Ada", "ate", "the"]) in grams


def test_new_predictions_reuse_the_models(world, copy, tmp_path, capsys, monkeypatch):
    before = manifest(copy)
    monkeypatch.delattr(store, "read_corpus")
    other = write_jsonl(tmp_path / "other.jsonl", guesses(stories(50, 2), seed=9))
    train(world, copy, "--predictions_file", other)
    assert "Reusing" in capsys.readouterr().out
    assert manifest(copy)["files"] == before["files"] and manifest(copy)["stages"] != before["stages"]


def test_reuse_makes_a_folder_that_stands_alone(world, trained, copy, tmp_path, capsys):
    second = train(world, tmp_path / "second", "--reuse", copy)
    assert made(capsys) == set()
    shutil.rmtree(copy)
    assert contents(second) == contents(trained)


def test_fewer_features_keep_the_other_models_for_later(world, copy, capsys):
    train(world, copy, "--features", "reader", "local")
    train(world, copy)
    assert made(capsys) == set()


@pytest.mark.parametrize(
    "flags, parts",
    [
        (["--order", 3], {"global", "class"}),
        (["--prune", 0], {"global", "class"}),
        (["--classes", 4], {"classes", "class"}),
        (["--class_passes", 1], {"classes", "class"}),
        (["--seed", 2], {"classes", "class"}),
        (["--memory", 0.25005], {"global", "classes", "class", "overlap"}),
    ],
)
def test_a_new_setting_makes_its_models_afresh(world, copy, capsys, flags, parts):
    train(world, copy, *flags)
    assert made(capsys) >= parts
    assert {path.name for path in copy.iterdir()} == {"reranker.json", *manifest(copy)["files"]}


def test_new_text_makes_everything_afresh(world, copy, tmp_path, capsys):
    train(world, copy, "--train_file", write_cbt(tmp_path / "train.txt", stories(60, 9)))
    assert made(capsys) == {"global", "classes", "class", "overlap"}


@pytest.mark.parametrize(
    "name, matters",
    [
        *((f"rerank/{name}.py", True) for name in ("kneser_ney", "exchange", "corpus")),
        ("cloze_reader/data/sentences.py", True),
        ("cloze_reader/formats/tokeniser.py", True),
        ("rerank/features.py", False),
        ("rerank/mira.py", False),
    ],
)
def test_an_edited_equation_makes_new_models(world, copy, tmp_path, capsys, monkeypatch, name, matters):
    for package in "cloze_reader", "rerank":
        shutil.copytree(ROOT / package, tmp_path / package)
    monkeypatch.setattr(store, "ROOT", tmp_path)
    with (tmp_path / name).open("a") as file:
        file.write("FALLBACK_DISCOUNTS = [0, 0.7, 0.7, 0.7]\n")
    train(world, copy)
    assert made(capsys) == ({"global", "classes", "class", "overlap"} if matters else set())


def test_the_documented_trained_feature_is_stored_in_the_folder(world, tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reranking.md").read_text(), re.S)
    for table in FEATURES, LEARNERS:
        monkeypatch.setitem(table, "frequency", None)  # so that it is taken out again
    exec(code, dict(vars(features)))
    text = shutil.copy(world.train, tmp_path / "text")
    folder = train(world, tmp_path / "reranker", "--train_file", text, "--features", "reader", "frequency")
    text.unlink()
    sentences = {sentence for story, *_ in stories(60, 1) for sentence in story}
    counts = Counter(" ".join(sentences).split())
    for line in apply(folder, world.test, world.test_guesses, tmp_path / "out.jsonl"):
        assert all(c["features"]["frequency"] == math.log1p(counts[c["word"]]) for c in line["nbest"])

    monkeypatch.setitem(LEARNERS, "frequency", lambda sentences: {"pie": 1})
    train(world, folder, "--features", "reader", "frequency")
    assert Reranker.load(folder).models.learned == {"frequency": {"pie": 1}}


@pytest.mark.parametrize(
    "given, used, parts",
    [
        (["reader"], ["reader"], {"overlap"}),
        (["local", "reader", "local"], ["reader", "local"], {"overlap"}),
        (["global", "local"], ["global", "local"], {"global", "overlap"}),
        (["class"], ["class"], {"classes", "class", "overlap"}),
    ],
)
def test_features_picks_a_subset(world, tmp_path, capsys, given, used, parts):
    folder = train(world, tmp_path / "reranker", "--features", *given)
    assert made(capsys) == parts
    after = apply(folder, world.test, world.test_guesses, tmp_path / "out.jsonl")
    assert list(after[0]["nbest"][0]["features"]) == used


def test_a_perfect_reader_is_left_alone(world, copy, tmp_path):
    perfect = [
        {"nbest": [{"word": word, "prob": 0.5 if word == answer else 0.1} for word in candidates]}
        | {"prediction": answer}
        for _, _, answer, candidates in stories(50, 2)
    ]
    train(world, copy, "--predictions_file", write_jsonl(tmp_path / "perfect.jsonl", perfect))
    assert Reranker.load(copy).weights == {"reader": 1, "global": 0, "local": 0, "class": 0}


@pytest.mark.parametrize(
    "count, feature, cause", [(13, "local", "are too few to show a gain"), (50, "noise", "show no sure gain")]
)
def test_weights_that_show_no_gain_keep_the_readers_answers(
    world, copy, tmp_path, capsys, monkeypatch, count, feature, cause
):
    rng, questions = random.Random(0), list(stories(count, 2))
    monkeypatch.setitem(FEATURES, "noise", lambda example, nbest, models: [rng.random() for _ in nbest])
    flags = ["--dev_file", write_cbt(tmp_path / "q.txt", questions), "--features", "reader", feature]
    train(world, copy, *flags, "--predictions_file", write_jsonl(tmp_path / "p", guesses(questions, 5)))
    assert Reranker.load(copy).weights == {"reader": 1, feature: 0}
    assert f"its {count} questions {cause}" in capsys.readouterr().err


def test_a_gain_that_holds_leaves_the_weights_as_a_large_set_would(world, trained, copy, monkeypatch):
    monkeypatch.setattr(reranker, "ENOUGH_QUESTIONS", 50)
    monkeypatch.delattr(reranker, "held_out_changes")  # a large set is spared the check
    assert manifest(train(world, copy))["stages"] == manifest(trained)["stages"]


def test_a_users_feature_is_tuned_and_never_sees_the_answer(world, tmp_path, monkeypatch, refused):
    def restated(example, nbest, models):
        assert example.answer is None
        return [[*example.query[:3], choice.word, "."] in example.document for choice in nbest]

    monkeypatch.setitem(FEATURES, "restated", restated)
    folder = train(world, tmp_path / "reranker", "--features", "reader", "restated", "--nbest", 6)
    arguments = folder, world.test, world.test_guesses, tmp_path / "out.jsonl"
    assert all(line["prediction"] == line["answer"] for line in apply(*arguments))

    for broken in ([1.0], [float("nan")] * 6):
        monkeypatch.setitem(FEATURES, "restated", lambda *_, values=broken: values)
        assert "one finite number for each candidate" in refused(apply, *arguments)
    monkeypatch.delitem(FEATURES, "restated")
    assert "tuned with the feature 'restated'" in refused(apply, *arguments)


def test_a_phrase_that_the_training_text_gives_away_is_noticed(world, tmp_path, capsys):
    text = "one two three four five six {} eight nine"
    question = {"document": text.format("Bob Reed"), "question": text.format("___"), "answer": "Bob Reed"}
    both = write_jsonl(tmp_path / "both", [question | {"candidates": ["Bob Reed", "one"]}])
    predictions = write_jsonl(tmp_path / "p", [{"nbest": [{"word": "Bob Reed", "prob": 1}]}])
    train(
        world, tmp_path / "out", "--train_file", both, "--dev_file", both, "--predictions_file", predictions
    )
    assert "1 of its 1 gaps lie in an 8-gram" in capsys.readouterr().err


def test_warns_when_tuned_on_the_training_text(world, tmp_path, capsys):
    sentence = "one two three four five six seven {} nine"
    questions = [([sentence.format("eight"), "the end"], sentence.format("XXXXX"), "eight", ["eight", "end"])]
    both = write_cbt(tmp_path / "both.txt", questions)
    predictions = write_jsonl(tmp_path / "both.jsonl", guesses(questions, 1))
    train(
        world, tmp_path / "out", "--train_file", both, "--dev_file", both, "--predictions_file", predictions
    )
    assert "1 of its 1 gaps lie in an 8-gram" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--features", "magic"], "invalid choice: 'magic'"),
        (["--order", 1], "--order: '1' is not a whole number from 2"),
        (["--order", 99], "MAX_ORDER=99"),
        (["--nbest", "five"], "--nbest: 'five' is not a whole number"),
        (["--memory", "8GB"], "is not a number of gigabytes"),
        (["--memory", "nan"], "is not a number of gigabytes"),
        (["--memory", 0.1], "leaves no room for any text"),
        (["--classes", 50_000], "leaves no room for any text"),
        (["--prune", 1], "--prune must start with 0"),
        (["--prune", 0, 2, 1], "--prune must start with 0 and never fall"),
        (["--features", "reader", "--global_lm", "x"], "--global_lm would go unused"),
        (["--features", "reader", "--word_classes", "x"], "--word_classes would go unused"),
        (["--global_lm", "absent.arpa"], "absent.arpa: no such file"),
        (["--word_classes", "absent.txt"], "absent.txt: no such file"),
        (["--train_file", "absent.txt"], "absent.txt: no such file"),
        (["--reuse", "absent"], "absent: is not a re-ranker"),
    ],
)
def test_mistakes_are_refused_before_any_model_is_made(world, tmp_path, refused, monkeypatch, flags, message):
    monkeypatch.delattr(store, "estimate")
    assert message in refused(train, world, tmp_path / "reranker", *flags)
    assert not list(tmp_path.iterdir())


def test_refuses_to_tune_without_answers(world, tmp_path, refused):
    questions = write_jsonl(tmp_path / "q.jsonl", [{"document": "Ada ran.", "question": "XXXXX ran."}])
    predictions = write_jsonl(tmp_path / "p.jsonl", [{"nbest": [{"word": "Ada", "prob": 1}]}])
    flags = "--dev_file", questions, "--predictions_file", predictions
    assert "has no answers" in refused(train, world, tmp_path / "reranker", *flags)


def test_tuning_rewards_every_right_answer(world, copy, tmp_path):
    # The first answer is in no list, so only the second can teach anything.
    questions = [
        {"document": [*map(str.split, story)], "question": query, "answers": ["the", answer]}
        for story, query, answer, _ in stories(50, 2)
    ]
    expected = Reranker.load(copy).weights
    train(world, copy, "--dev_file", write_jsonl(tmp_path / "q.jsonl", questions))
    assert Reranker.load(copy).weights == expected
