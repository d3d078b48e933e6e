import math

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.report.analysis import Evaluation, default_names, read_run, read_systems
from tests.cloze_reader.report.samples import METRICS, write_guesses, write_jsonl, write_questions


def test_stored_metrics_open():
    run = read_run(METRICS, "run")
    assert len(run.evaluations) == 3
    assert run.best == Evaluation(update=200, epoch=1, seconds=90, train_loss=1.4, dev_accuracy=63)


def test_metrics_saved_on_windows_read_the_same(tmp_path):
    path = tmp_path / "metrics"
    path.write_text(METRICS.read_text().replace("\n", "\r\n\r\n"), "utf-8-sig")
    assert read_run(path, "run") == read_run(METRICS, "run")


def test_a_resumed_run_replaces_the_updates_that_it_repeats(tmp_path):
    lines = [{"update": u, "dev_accuracy": a} for u, a in [(1, 10), (2, 90), (3, 30), (2, 20), (3, None)]]
    run = read_run(write_jsonl(tmp_path / "metrics", lines), "run")
    assert [evaluation.update for evaluation in run.evaluations] == [1, 2, 3]
    assert run.best.dev_accuracy == 20 and math.isnan(run.best.train_loss)


@pytest.mark.parametrize(
    "line", ['{"update": 4', "[]", '{"update": 4}', '{"update": 4, "dev_accuracy": "x"}']
)
def test_a_bad_line_is_named(line, tmp_path):
    path = tmp_path / "metrics"
    path.write_text(METRICS.read_text() + line)
    with pytest.raises(UserError, match="metrics:4: not a whole evaluation"):
        read_run(path, "run")


def test_only_questions_with_an_answer_are_marked(tmp_path):
    data = write_questions(tmp_path / "questions", ["a b"] * 3, ["a", None, "b"])
    examples, (system,) = read_systems(data, None, [write_guesses(tmp_path / "p", "aaa")], ["p"])
    assert [example.answer for example in examples] == ["a", "b"]
    assert system.correct == [True, False]
    assert [prediction.id for prediction in system.predictions] == [0, 2]


def test_questions_without_answers_are_refused(tmp_path):
    data = write_questions(tmp_path / "questions", ["a b"], [None])
    with pytest.raises(UserError, match="has no answers"):
        read_systems(data, None, [write_guesses(tmp_path / "p", "a")], ["p"])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["runs/as.safetensors.metrics.jsonl", "runs/aoa.jsonl"], ["as", "aoa"]),
        (["as/test.jsonl", "aoa/test.jsonl"], ["as", "aoa"]),
        (["as/1/p.jsonl", "aoa/1/p.jsonl"], ["as/1/p.jsonl", "aoa/1/p.jsonl"]),
    ],
)
def test_default_names_tell_the_files_apart(paths, names):
    assert default_names(paths) == names
