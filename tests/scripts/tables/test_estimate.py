"""The estimate of --dry_run, by a clock of the test's own."""

from argparse import Namespace
from collections import Counter
from unittest.mock import patch

import pytest

import config
from cloze_reader.formats import read_examples
from cloze_reader.formats.published import cbt_text
from scripts.tables import estimate
from scripts.tables.data import find_data
from scripts.tables.flags import parse
from scripts.tables.runs import make_runs
from tests.scripts.tables.helpers import stories, table

ROWS = ["base | Base | cloze_reader.baselines --method frequency", "aoa | AoA | main.py --reader aoa"]
SMALL = ["--sets", "NE", "--embedding_size", "8", "--hidden_size", "8"]


@pytest.mark.parametrize(
    "max_updates, patience, expected",
    [(None, 0, (1000, 1000)), (None, 2, (100, 1000)), (None, 7, (160, 1000)), (50, 7, (50, 50))],
)
def test_a_run_lasts_from_its_patience_to_its_epochs(max_updates, patience, expected):
    args = Namespace(num_epoches=10, eval_iter=20, max_updates=max_updates, patience=patience)
    assert estimate.update_range(args, updates_in_epoch=100) == expected


def test_the_hours_follow_from_the_timed_steps(tmp_path, monkeypatch, capsys):
    spent = []  # time passes only in the work: a minute for an update, and 3.75 s for scoring a question
    monkeypatch.setattr(estimate, "perf_counter", lambda: sum(spent))
    monkeypatch.setattr("cloze_reader.network.graph.Network.train", lambda *_: spent.append(60))
    monkeypatch.setattr(estimate, "score", lambda network, corpus: spent.append(3.75 * len(corpus)))
    question = cbt_text(next(read_examples(stories(tmp_path) / "NE_train.txt")))
    for split, size in ("train", 64), ("valid", 80):  # all of one length
        (tmp_path / f"NE_{split}.txt").write_text("\n".join([question] * size))
    words = f"--data_dir {tmp_path} --out_dir {tmp_path} --batch_size 8 --eval_iter 5 --seeds 1 2 3"
    args = parse("cbt", ROWS, [*words.split(), *SMALL])
    estimate.print_estimate(make_runs(find_data("NE", tmp_path, tmp_path), args.rows, args))
    # Five updates take 300 s, and so does the evaluation of 80 questions after them.
    # An epoch is 8 updates, and a run has from 40 to 80.
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "NE/aoa: 16 min an epoch; 3 × 1 h 20 min to 2 h 40 min",
        "Training would take 4 h 00 min to 8 h 00 min, one run at a time; the other rows come on top",
    ]


def test_the_timed_steps_average_the_weights_as_seldom_as_later_updates_do(tmp_path):
    files = [
        "--train_file",
        str(stories(tmp_path) / "NE_train.txt"),
        "--dev_file",
        str(tmp_path / "NE_valid.txt"),
    ]
    with patch("cloze_reader.network.graph.move_towards") as average:
        estimate.measure(config.get_args(["--reader", "aoa", "--average_weights", "400", *files, *SMALL[2:]]))
    times_by_mean = Counter(call.args[0] for call in average.call_args_list)
    assert set(times_by_mean.values()) == {2}  # in the step that compiles, and in one of the timed ones


def test_a_dry_run_gives_the_estimate_and_trains_nothing(tmp_path):
    result = table(
        "--data_dir", stories(tmp_path), "--out_dir", tmp_path, *SMALL, "--rows", "stanford", "--dry_run"
    )
    assert "NE/stanford: " in result.stdout and "Training would take" in result.stdout
    assert not (tmp_path / "NE").exists() and not (tmp_path / "work" / "NE").exists()
