import math
import re
from dataclasses import replace

import pytest

from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from rerank import Reranker
from tests.rerank.world import (
    apply,
    guesses,
    read_jsonl,
    record,
    run,
    stories,
    train,
    write_cbt,
    write_jsonl,
)
from tests.support import python, shared


def right(lines):
    return [line["prediction"] == line["answer"] for line in lines]


def words(line):
    return [choice["word"] for choice in line["nbest"]]


def test_writes_the_five_best_in_order_of_their_weighted_features(world, trained, tmp_path):
    before = read_jsonl(world.test_guesses)
    after = apply(trained, world.test, world.test_guesses, tmp_path / "out.jsonl")
    weights = Reranker.load(trained).weights
    for old, new in zip(before, after, strict=True):
        assert (new["id"], new["answer"], new["prediction"]) == (old["id"], old["answer"], words(new)[0])
        logs = {choice["word"]: math.log(choice["prob"]) for choice in old["nbest"][:5]}
        assert {choice["word"]: choice["features"]["reader"] for choice in new["nbest"]} == logs
        odds = [math.exp(sum(weights[n] * c["features"][n] for n in weights)) for c in new["nbest"]]
        assert odds == sorted(odds, reverse=True)
        assert [choice["prob"] for choice in new["nbest"]] == pytest.approx([x / sum(odds) for x in odds])
    assert sum(right(before)) < 40 and sum(right(after)) > 55


def test_reports_what_changed(world, trained, tmp_path, capsys):
    # To the re-ranker these are five questions whose answer is "pie".
    story = ["Ada ate the pie .", "Ben wore the hat .", "Cy rode the bus ."]
    cases = [
        ("pie", "hat pie"),
        ("pie", "hat pie"),
        ("hat", "hat pie"),
        ("pie", "pie hat"),
        ("bus", "hat pie"),
    ]
    questions = [(story, "Ada ate the XXXXX .", answer, ["bus", "hat", "pie"]) for answer, _ in cases]
    lines = [record(dict(zip(listed.split(), [0.6, 0.4], strict=True))) for _, listed in cases]
    files = write_cbt(tmp_path / "q.txt", questions), write_jsonl(tmp_path / "p.jsonl", lines)
    apply(trained, *files, tmp_path / "out.jsonl")
    said, warned = capsys.readouterr()
    assert (
        "Before re-ranking: 40.00 % (2 of 5 examples)\n"
        "After re-ranking: 60.00 % (3 of 5 examples)\n"
        "Gain: +20.00 points (2 answers fixed, 1 broken)\n"
        "5-best ceiling: 80.00 % (4 of 5 examples)\n"
    ) in said
    assert re.search(r"reader +40.00 %.*\+ global +60.00 %.*\+ local +60.00 %.*\+ class +60.00 %", said, re.S)
    assert "tuning data" not in said and not warned


def test_changing_the_test_answers_changes_no_choice(world, trained, tmp_path):
    def choices(questions, predictions):
        lines = apply(trained, questions, predictions, tmp_path / "out.jsonl")
        return [line.pop("answer") for line in lines], lines

    answers, expected = choices(world.test, world.test_guesses)
    wrong = [
        (s, q, next(w for w in listed if w != answer), listed) for s, q, answer, listed in stories(60, 3)
    ]
    lines = [line | {"answer": q[2]} for line, q in zip(read_jsonl(world.test_guesses), wrong, strict=True)]
    others, found = choices(write_cbt(tmp_path / "q.txt", wrong), write_jsonl(tmp_path / "p.jsonl", lines))
    assert all(one != other for one, other in zip(answers, others, strict=True))
    assert found == expected


def test_works_with_no_answers_at_all(world, trained, tmp_path, capsys):
    expected = apply(trained, world.test, world.test_guesses, tmp_path / "out.jsonl")
    questions = [{"document": " ".join(story), "question": query} for story, query, _, _ in stories(60, 3)]
    lines = [line | {"answer": None} for line in read_jsonl(world.test_guesses)]
    files = write_jsonl(tmp_path / "q.jsonl", questions), write_jsonl(tmp_path / "p.jsonl", lines)
    assert apply(trained, *files, tmp_path / "out.jsonl") == [line | {"answer": None} for line in expected]
    assert "there are no answers to score them by" in capsys.readouterr().out


def test_the_library_gives_what_the_command_writes(world, trained, tmp_path):
    apply(trained, world.test, world.test_guesses, tmp_path / "out.jsonl")
    pairs = read_examples(world.test), read_predictions(world.test_guesses)
    assert list(map(Reranker.load(trained).rerank, *pairs)) == read_predictions(tmp_path / "out.jsonl")


@pytest.mark.parametrize(
    "tuning, fresh, note", [(50, 0, "on the"), (10, 0, "on the"), (10, 5, "partly on the")]
)
def test_warns_on_its_own_tuning_data_however_it_is_saved(trained, tmp_path, capsys, tuning, fresh, note):
    questions = [*stories(tuning, 2), *stories(fresh, 3)][::-1]
    files = write_cbt(tmp_path / "q.txt", questions), write_jsonl(tmp_path / "p.jsonl", guesses(questions, 5))
    apply(trained, *files, tmp_path / "out.jsonl")
    said, warned = capsys.readouterr()
    assert f"{tuning} of its {tuning + fresh} questions are the re-ranker's own tuning data" in warned
    assert re.search(rf"After re-ranking: .* \(measured {note} tuning data\)", said)


def test_reports_the_gain_without_leaked_questions(world, tmp_path, capsys):
    training = [*stories(60, 1), (["a b c d e f g pie h", "i j k l"], "XXXXX", "a", ["a", "b"])]
    folder = train(world, tmp_path / "reranker", "--train_file", write_cbt(tmp_path / "t.txt", training))
    cases = [
        ("a b c d e f g XXXXX", "pie"),  # leaked
        ("z b c d e f g XXXXX h z", "pie"),  # leaked
        ("z b c d e f g XXXXX z", "pie"),  # only a 7-gram
        ("e f g XXXXX h i j k", "pie"),  # runs over the end of the training sentence
        ("a b c d e f g XXXXX", "hat"),  # only when wrongly filled
        ("a b c d e f g pie XXXXX", "hat"),  # the 8-gram lies beside the gap
    ]
    questions = [(["g pie", "hat"], query, answer, ["hat", "pie"]) for query, answer in cases]
    lines = [record({"hat": 0.51, "pie": 0.49})] * len(cases)
    files = write_cbt(tmp_path / "q.txt", questions), write_jsonl(tmp_path / "p.jsonl", lines)
    clean = sum(right(apply(folder, *files, tmp_path / "out.jsonl"))[2:])
    assert capsys.readouterr().out.endswith(
        "Without the 2 questions whose filled gap lies in a training 8-gram:\n"
        "  before  50.00 % (2 of 4 examples)\n"
        f"  after   {25 * clean:.2f} % ({clean} of 4 examples)\n"
        f"  gain    {25 * clean - 50:+.2f} points\n"
    )


def test_short_lists_no_gap_and_one_sentence_work_in_both_commands(world, copy, tmp_path, capsys):
    story, listed = ["Ada ate the pie .", "Ben wore the hat ."], ["hat", "pie"]
    questions = [
        (story, "Ada ate the XXXXX .", "pie", listed),
        (story, "Ada ate the XXXXX .", "pie", listed),
        (story, "What did Ada eat ?", "pie", listed),
        (story[:1], "Ada ate the XXXXX .", "pie", listed),
        (["pie"], "XXXXX", "pie", listed),
    ]
    lines = [record({"hat": 1.0})] + [record({"hat": 0.55, "pie": 0.45})] * 4
    files = write_cbt(tmp_path / "q.txt", questions), write_jsonl(tmp_path / "p.jsonl", lines)
    after = apply(copy, *files, tmp_path / "out.jsonl")
    assert list(map(words, after[:4])) == [["hat"], ["pie", "hat"], ["hat", "pie"], ["pie", "hat"]]
    assert [choice["prob"] for choice in after[2]["nbest"]] == [0.55, 0.45]
    assert "1 of 5 queries have no gap" in capsys.readouterr().err

    # Ten times over, so that they are enough to show a gain.
    files = write_cbt(tmp_path / "q.txt", questions * 10), write_jsonl(tmp_path / "p.jsonl", lines * 10)
    train(world, copy, "--dev_file", files[0], "--predictions_file", files[1])
    assert re.search(r"\+ class +60.00 %", capsys.readouterr().out)


def test_another_models_file_needs_only_nbest(world, trained, tmp_path):
    expected = apply(trained, world.test, world.test_guesses, tmp_path / "out.jsonl")
    lines = [
        {"model": "mine", "nbest": [line["nbest"][0], *line["nbest"][:0:-1]]}
        for line in read_jsonl(world.test_guesses)
    ]
    assert (
        apply(trained, world.test, write_jsonl(tmp_path / "p.jsonl", lines), tmp_path / "o.jsonl") == expected
    )


def test_warns_where_reranking_makes_no_sense(world, trained, tmp_path, capsys):
    apply(trained, world.test, world.test_guesses, tmp_path / "once.jsonl")
    apply(trained, world.test, tmp_path / "once.jsonl", tmp_path / "twice.jsonl")
    assert "has been re-ranked already" in capsys.readouterr().err
    lines = [line | {"nbest": line["nbest"][:1]} for line in read_jsonl(world.test_guesses)]
    apply(trained, world.test, write_jsonl(tmp_path / "p.jsonl", lines), tmp_path / "out.jsonl")
    assert "nothing can change" in capsys.readouterr().err


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda text: text[:-30], r"p.jsonl:60: not a whole prediction"),
        (lambda text: text[: text.index("\n")], r"1 predictions, but \S+ has 60 examples"),
        (
            lambda text: "\n".join(text.replace('"id"', '"n"').splitlines()[::-1]),
            r"p.jsonl:1: '\w+' is not in example 1",
        ),
        (
            lambda text: text.replace('"prediction": "', '"prediction": "x'),
            r"p.jsonl: .* for the id 0 is not the most prob",
        ),
        (lambda text: text.replace('"answer": "', '"answer": "x'), r"p.jsonl:1: its answer is 'x"),
        (lambda text: "", "is empty"),
    ],
)
def test_both_commands_refuse_predictions_that_do_not_fit(world, trained, tmp_path, refused, spoil, message):
    path = tmp_path / "p.jsonl"
    path.write_text(spoil(world.test_guesses.read_text()))
    assert re.search(message, refused(apply, trained, world.test, path, tmp_path / "out.jsonl"))
    flags = "--dev_file", world.test, "--predictions_file", path
    assert re.search(message, refused(train, world, tmp_path / "reranker", *flags))
    assert list(tmp_path.iterdir()) == [path]


def test_never_writes_over_an_input(world, copy, refused):
    for output in (world.test, world.test_guesses, copy / "reranker.json"):
        assert "would destroy" in refused(apply, copy, world.test, world.test_guesses, output)


def test_never_writes_over_answers_that_lie_beside_the_questions(world, trained, tmp_path, refused):
    questions, answers = tmp_path / "v.doc_query", tmp_path / "v.answer"
    questions.write_text("1 ||| pie\n<qid_0> ||| XXXXX\n")
    answers.write_text("<qid_0> ||| pie\n")
    guess = write_jsonl(tmp_path / "p.jsonl", [record({"pie": 1})])
    assert "would destroy" in refused(apply, trained, questions, guess, answers)
    files = "--train_file", world.train, "--dev_file", questions, "--predictions_file", answers
    assert "would destroy" in refused(run, "baseline", *files)
    assert answers.read_text() == "<qid_0> ||| pie\n"


@pytest.mark.slow
def test_real_news(world, tmp_path):
    folder = shared("data/cnn_dm/dailymail/questions")
    for split in ("validation", "test"):
        files = "--dev_file", folder / split, "--predictions_file", tmp_path / split
        python("-m", "cloze_reader.baselines", "--method", "frequency", *files)
    flags = "--dev_file", folder / "validation", "--predictions_file", tmp_path / "validation"
    reranker = train(world, tmp_path / "reranker", "--train_file", folder / "training", *flags)
    assert not any(re.search(r"@entity\d", path.read_text("utf-8")) for path in reranker.glob("*.arpa"))
    for line in apply(reranker, folder / "test", tmp_path / "test", tmp_path / "out.jsonl"):
        values = {name: {c["features"][name] for c in line["nbest"]} for name in ("global", "class", "local")}
        assert len(values["global"]) == len(values["class"]) == 1 < len(values["local"])


def test_runs_as_a_command_without_theano(world, trained, tmp_path):
    files = (
        "--dev_file",
        world.test,
        "--predictions_file",
        world.test_guesses,
        "--output_file",
        tmp_path / "o",
    )
    result = python("-X", "importtime", "-m", "rerank", "apply", "--reranker", trained, *files)
    assert "After re-ranking" in result.stdout
    assert "kenlm" in result.stderr and "theano" not in result.stderr


def test_scaling_a_questions_probabilities_changes_no_ranking(world, trained):
    """So predictions that give shares of the whole document are ranked like those that sum to 1."""
    reranker = Reranker.load(trained)
    for example, given in zip(read_examples(world.test), read_predictions(world.test_guesses), strict=True):
        scaled = replace(given, nbest=[replace(choice, prob=choice.prob / 256) for choice in given.nbest])
        first, second = (reranker.rerank(example, said).nbest for said in (given, scaled))
        assert [choice.word for choice in first] == [choice.word for choice in second]
