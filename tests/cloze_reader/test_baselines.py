import json
import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader import baselines
from cloze_reader.evaluation.predictions import count_correct, read_matching, read_predictions
from cloze_reader.formats import make_example, read_examples
from cloze_reader.formats.example import GAP, Example
from tests.support import python, shared

# The worked example of docs/reports.md.
STORY = "Ann met Bob . Bob fed the cat . Ann saw Eve . Ann left ."
QUERY = "Ann knew XXXXX fed the cat"
NAMES = ["Ann", "Bob", "Eve"]
WORKED = Example([STORY.split()], QUERY.split(), 2, "Bob", NAMES)


@st.composite
def examples(draw):
    letters = st.sampled_from("abcdefg")
    document, query = draw(st.lists(letters, min_size=1, max_size=30)), draw(st.lists(letters, max_size=8))
    gap = draw(st.none() | st.integers(0, len(query)))
    if gap is not None:
        query.insert(gap, GAP)
    return Example([document], query, gap, None, draw(st.none() | st.just(list("abcz"))))


def placed(example):
    """The query's words by their offset from the gap."""
    gap = len(example.query) if example.gap is None else example.gap
    return {index - gap: word for index, word in enumerate(example.query) if index != gap}


@pytest.fixture
def questions(tmp_path):
    record = {"document": STORY, "question": QUERY, "candidates": NAMES}
    path = tmp_path / "questions.jsonl"
    path.write_text(f"{json.dumps(record | {'answer': 'Bob'})}\n{json.dumps(record | {'id': 'open'})}\n")
    return path


@pytest.mark.parametrize(
    ("method", "scores"),
    [
        ("frequency", [3, 2, 1]),
        ("exclusive_frequency", [0, 2, 1]),
        ("word_distance", [-22, -10, -20]),
        ("sliding_window", [math.log(2**3 * 4 / 3), math.log(2**3 * 1.5**2), math.log(2**3 * 4 / 3)]),
    ],
)
def test_worked_example(method, scores):
    assert baselines.METHODS[method](WORKED, NAMES).tolist() == pytest.approx(scores)


def test_without_candidates_a_match_may_lie_anywhere_and_the_cap_is_eight():
    # With the gap on the second Bob, Ann is 2 away from her place and "knew" has no match.
    assert baselines.word_distance(replace(WORKED, candidates=None), ["Bob"]).tolist() == [-(2 + 8)]


def test_exclusive_frequency_counts_as_usual_when_the_query_names_every_choice():
    assert baselines.exclusive_frequency(replace(WORKED, query=NAMES, gap=None), NAMES).tolist() == [3, 2, 1]


@given(examples(), st.integers(1, 9))
def test_word_distance_follows_its_definition(example, cap):
    query = placed(example)

    def cost(anchor):
        span = range(anchor + min([0, *query]), anchor + max([0, *query]) + 1)
        seen = [(i, token) for i, token in enumerate(example.tokens) if i in span or not example.candidates]
        return sum(
            min([cap] + [abs(anchor + offset - i) for i, token in seen if token == word])
            for offset, word in query.items()
        )

    expected = [
        -min(
            (cost(i) for i, token in enumerate(example.tokens) if token == word), default=cap * len(query) + 1
        )
        for word in example.choices
    ]
    assert baselines.word_distance(example, example.choices, cap).tolist() == expected


@given(examples())
def test_sliding_window_follows_its_definition(example):
    tokens, words = example.tokens, list(placed(example).values())
    windows = [tokens[start : start + len(words) + 1] for start in range(len(tokens))]
    expected = [
        max(sum(math.log(1 + 1 / tokens.count(t)) for t in w if t in [*words, choice]) for w in windows)
        for choice in example.choices
    ]
    assert baselines.sliding_window(example, example.choices).tolist() == pytest.approx(expected)


@given(examples(), st.sampled_from(list(baselines.METHODS)))
def test_neither_the_answer_nor_the_order_of_the_candidates_changes_the_ranking(example, method):
    ranking = baselines.rank_choices(example, method)
    probs = [choice.prob for choice in ranking]
    assert probs == sorted(probs, reverse=True) and sum(probs) == pytest.approx(1)
    backwards = example.candidates and example.candidates[::-1]
    other = replace(example, answer=ranking[-1].word, candidates=backwards)
    assert baselines.rank_choices(other, method) == ranking


def test_sliding_window_takes_the_longest_document_with_every_word_a_choice():
    words = [f"w{number}" for number in range(100_000)]
    scores = baselines.sliding_window(Example([words], ["w7", GAP], 1), words) / math.log(2)
    assert scores.round(6).tolist() == [2 if word in ("w6", "w8") else 1 for word in words]


@pytest.mark.parametrize("method", baselines.METHODS)
def test_punctuation_is_an_answer_only_if_listed_or_if_there_is_nothing_else(method):
    def ranked(text, candidates=None):
        example = Example([text.split()], ["a", GAP, "b"], 1, None, candidates)
        return {choice.word for choice in baselines.rank_choices(example, method)}

    assert ranked("x , b ， 。 `` -LRB- ... U.S. 3.5 猫 ,") == {"x", "b", "U.S.", "3.5", "猫"}
    assert ranked("a , b", [",", "b"]) == {",", "b"} and ranked(", !") == {",", "!"}


@pytest.mark.parametrize("method", ["frequency", "exclusive_frequency"])
def test_function_words_count_only_as_candidates(method):
    example = Example([["The", "The", "The", "的", "的", "的", "cat", "cat", "dog"]], [GAP], 0)
    assert baselines.rank_choices(example, method)[0].word == "cat"
    assert baselines.rank_choices(replace(example, candidates=["The", "cat"]), method)[0].word == "The"


def test_ties_favour_no_word():
    tied = [Example([NAMES], [GAP, str(number)], 0, "Ann", NAMES) for number in range(900)]
    wins = Counter(baselines.rank_choices(example, "frequency")[0].word for example in tied)
    assert all(200 < wins[name] < 400 for name in NAMES)


@pytest.mark.parametrize("method", baselines.METHODS)
def test_command_writes_a_predictions_file(method, questions, tmp_path, capsys):
    output = tmp_path / "new" / "predictions.jsonl"
    baselines.main(f"--method {method} --dev_file {questions} --predictions_file {output} --nbest 2".split())
    predictions = read_predictions(output)
    assert read_matching(output, list(read_examples(questions)), questions) == predictions
    said, accuracy = ("Ann", "0.00 % (0") if method == "frequency" else ("Bob", "100.00 % (1")
    assert [(p.id, p.prediction, p.answer, len(p.nbest)) for p in predictions] == [
        (0, said, "Bob", 2),
        ("open", said, None, 2),
    ]
    assert f" Dev accuracy: {accuracy} of 1 examples)\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--method guess", "invalid choice"),
        ("--method frequency --nbest 0", "not a whole number from 1"),
        ("--method frequency --max_distance 3", "only for word_distance"),
        ("--method word_distance --max_distance 0", "from 1 to"),
        ("--method frequency --predictions_file {questions}", "given twice"),
        ("--method frequency --dev_file {questions}.lost", "no such file"),
    ],
)
def test_mistakes_are_one_line(flags, cause, questions, capsys):
    with pytest.raises(SystemExit, match="2"):
        baselines.main(["--dev_file", str(questions), *flags.format(questions=questions).split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_predictions_do_not_replace_the_answers_beside_the_questions(tmp_path, capsys):
    (questions := tmp_path / "v.doc_query").write_text("1 ||| a b\n2 ||| XXXXX b ||| <qid_1>\n")
    (answers := tmp_path / "v.answer").write_text("<qid_1> ||| a\n")
    with pytest.raises(SystemExit, match="2"):
        baselines.main(f"--method frequency --dev_file {questions} --predictions_file {answers}".split())
    assert "is read as part of" in capsys.readouterr().err and answers.read_text() == "<qid_1> ||| a\n"


def test_runs_as_a_module_without_theano(questions):
    result = python("-Ximporttime", "-mcloze_reader.baselines", "--method=frequency", "--dev_file", questions)
    assert "Dev accuracy" in result.stdout and "theano" not in result.stderr


@pytest.mark.parametrize(
    ("name", "published"), [("NE_valid", 27.4), ("NE_test", 29.6), ("CN_valid", 28.0), ("CN_test", 25.4)]
)
def test_frequency_on_the_rebuilt_sets(name, published, tmp_path):
    data, output = shared(f"data/cbt/rebuilt/{name}.txt.xz"), tmp_path / "predictions.jsonl"
    baselines.main(["--method", "frequency", "--dev_file", str(data), "--predictions_file", str(output)])
    right, asked = count_correct(read_predictions(output))
    assert 100 * right / asked == pytest.approx(published, abs=1)


def test_word_distance_looks_past_the_gapped_sentence_and_function_words():
    document = "小猫 抓 了 一 条 鱼 。 我 的 XXXXX 抓 了 一 条 鱼 。"
    example = make_example(document, "我 的 XXXXX 抓 了 一 条 鱼 。")
    ranked = [choice.word for choice in baselines.rank_choices(example, "word_distance")]
    assert ranked[0] == "小猫" and "的" not in ranked
