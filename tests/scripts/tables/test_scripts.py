"""Small tables, made by the real scripts and the real commands."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from cloze_reader.formats import read_examples
from cloze_reader.formats.published import cbt_text
from tests.scripts.tables.helpers import (
    TINY,
    csv_rows,
    file_of,
    json_lines,
    planned,
    result_of,
    started,
    stories,
    table,
)
from tests.support import ROOT

CHAIN = [
    *("--add_row", "greedy | Greedy | main.py --pre_trained @aoa --ensemble greedy"),
    *("--add_row", "final | Final | rerank train --predictions_file @greedy"),
    *("--sets", "NE", "--seeds", "1", "2", *TINY),
]
RUNS = ["NE/frequency", "NE/aoa.1", "NE/aoa.2", "NE/greedy", "NE/final"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return stories(tmp_path_factory.mktemp("data with a space"))


@pytest.fixture(scope="module")
def made(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("out $HOME [1]")
    result = table("--data_dir", data, "--out_dir", out, *CHAIN, "--rows", "frequency", "final", "--jobs", 2)
    assert sorted(started(result)) == sorted(RUNS)
    return out


def only_results(made, tmp_path):
    shutil.copytree(made / "NE", tmp_path / "out" / "NE")
    return tmp_path / "out"


def test_each_result_describes_its_run(made, data):
    for run in RUNS:
        result, text = result_of(made, run), (made / f"{run}.json").read_text()
        for split in "valid", "test":
            lines = json_lines(file_of(made, run, f"{split}.jsonl"))
            assert result["right"][split] == sum(line["prediction"] == line["answer"] for line in lines)
        assert result["questions"] == {"train": 64, "valid": 40, "test": 50}
        assert result["seconds"] > 0 and result["hardware"] and result["commit"]
        assert not any(str(path) in text for path in (made.parent, data, ROOT))
    (command,) = result_of(made, "NE/aoa.2")["commands"]
    assert command.startswith("python main.py --preset cbt-ne") and "--random_seed 2" in command
    assert "--select_file DATA/NE_valid.txt" in result_of(made, "NE/greedy")["commands"][0]
    assert set() < result_of(made, "NE/greedy")["chosen"].keys() <= {"aoa.1", "aoa.2"}
    assert list(result_of(made, "NE/final")["chosen"]) == ["reader", "global", "local", "class"]


def test_the_test_answers_change_no_model_member_weight_or_prediction(made, data, tmp_path):
    other, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "out"
    # Make the second seed look perfect, which would sway any choice that peeked.
    guesses = [line["prediction"] for line in json_lines(file_of(made, "NE/aoa.2", "test.jsonl"))]
    pairs = zip(read_examples(data / "NE_test.txt"), guesses, strict=True)
    (other / "NE_test.txt").write_text("\n".join(cbt_text(replace(e, answer=guess)) for e, guess in pairs))
    table("--data_dir", other, "--out_dir", out, *CHAIN, "--rows", "frequency", "final", "--jobs", 2)

    assert result_of(made, "NE/aoa.2")["right"]["test"] < result_of(out, "NE/aoa.2")["right"]["test"] == 50
    assert csv_rows(made)["aoa"]["best_seed"] == csv_rows(out)["aoa"]["best_seed"]
    for run in RUNS:
        assert result_of(made, run)["chosen"] == result_of(out, run)["chosen"]
        for name in "valid.jsonl", "test.jsonl":
            first, second = (json_lines(file_of(folder, run, name)) for folder in (made, out))
            assert [line | {"answer": None} for line in first] == [line | {"answer": None} for line in second]
    for run in "NE/aoa.1", "NE/aoa.2":
        np.testing.assert_equal(
            *(load_file(file_of(folder, run, "model.safetensors")) for folder in (made, out))
        )
    first, second = (file_of(folder, "NE/final", "reranker/reranker.json") for folder in (made, out))
    assert json.loads(first.read_text()) == json.loads(second.read_text())


def test_another_machine_runs_only_what_is_missing(made, data, tmp_path, tree):
    out, moved = only_results(made, tmp_path), shutil.copytree(data, tmp_path / "moved")
    flags = ["--data_dir", moved, "--out_dir", out, *CHAIN]
    assert started(table(*flags, "--rows", "frequency", "final", "--threads", 1, root=tree)) == []
    assert csv_rows(out) == csv_rows(made)

    result = table(*flags[:4], "--sets", "NE", "--seeds", 1, *TINY, "--rows", "aoa_global", "aoa_reranked")
    assert started(result) == ["NE/aoa.1", "NE/aoa_reranked.1", "NE/aoa_global.1"]
    assert result_of(out, "NE/aoa.1") == result_of(made, "NE/aoa.1")
    assert "Reusing" in file_of(out, "NE/aoa_global.1", "log.txt").read_text()
    assert csv_rows(out)["final"]["status"] == csv_rows(out)["aoa_global"]["status"] == "done"


def test_changed_settings_or_data_and_redo_run_a_row_again(made, data, tmp_path):
    out = only_results(made, tmp_path)

    def plan(*more, data=data):
        flags = ["--data_dir", data, "--out_dir", out, *CHAIN, "--rows", "frequency", "final", "--dry_run"]
        return planned(table(*flags, *more, "--slurm", "any"))  # so that no reader is timed

    assert plan("--l2", "0.5") == dict.fromkeys(RUNS[1:], "the settings changed since its result was made")
    assert list(plan("--threads", "1", "-lr", "0.5")) == RUNS[1:]
    other = shutil.copytree(data, tmp_path / "data")
    (other / "NE_train.txt").write_text((data / "NE_train.txt").read_text().replace("Ada", "Ida"))
    assert plan(data=other) == dict.fromkeys(RUNS, "the data changed since its result was made")
    assert plan("--redo", "aoa") == dict.fromkeys(RUNS[1:], "--redo asked for it")
    assert plan() == {}


def test_rows_that_build_on_a_redone_reader_get_its_new_models(made, data):
    flags = ["--data_dir", data, "--out_dir", made, *CHAIN, "--rows", "final", "--dry_run", "--slurm", "any"]
    models = re.findall(r"NE/aoa\.1/([^/]+)/model", table(*flags, "--redo", "aoa").stdout)
    trained, averaged = models
    assert trained == averaged != file_of(made, "NE/aoa.1", "log.txt").parent.name


def test_a_kept_result_of_other_code_gets_a_warning_and_redo_replaces_it(data, tmp_path, tree):
    def git(*words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=tree, text=True).strip()

    def run(*more, status=0):
        flags = ["--data_dir", data, "--out_dir", tmp_path, "--sets", "NE", "--rows", "frequency"]
        result = table(*flags, *more, root=tree, status=status)
        return started(result), result.stderr.endswith("run it again: --redo frequency\n")

    git("init"), git("add", "."), git("commit", "-m", "First")
    assert run() == (["NE/frequency"], False)
    assert run("--dry_run") == ([], False)
    first, baselines = result_of(tmp_path, "NE/frequency"), tree / "cloze_reader/baselines.py"
    source = baselines.read_text()

    baselines.write_text(source + "assert __name__ != '__main__'\n")
    assert run("--dry_run") == ([], True)
    assert run("--dry_run", "--keep_old_source") == ([], False)
    assert run("--redo", "frequency", status=1)[0] == ["NE/frequency"]
    assert result_of(tmp_path, "NE/frequency") == first

    # The unfinished --redo continues without the flag, and under another commit.
    baselines.write_text(source + "# Mended.\n")
    git("commit", "-am", "Second")
    assert run() == (["NE/frequency"], False)
    assert result_of(tmp_path, "NE/frequency")["commit"] == git("rev-parse", "--short=10", "HEAD")
    git("commit", "--allow-empty", "-m", "Third")
    assert run("--dry_run") == ([], True)


def test_the_work_of_an_earlier_version_is_reused_or_resumed_with_a_warning(made, data, tmp_path):
    shutil.copytree(made / "work", tmp_path / "work")
    for folder in list(tmp_path.glob("work/NE/*/*/")):  # their names used to end with a hash of the source
        (folder / "commits").unlink()
        folder.rename(f"{folder}-0123456789ab")
    file_of(tmp_path, "NE/aoa.1", "result.json").unlink()
    result = table("--data_dir", data, "--out_dir", tmp_path, *CHAIN, "--rows", "frequency", "aoa")
    assert started(result) == ["NE/aoa.1"] and "from commit unknown" in result.stderr
    assert "Resumed" in file_of(tmp_path, "NE/aoa.1", "log.txt").read_text()
    assert result_of(tmp_path, "NE/aoa.1")["commit"].startswith("unknown")
    assert all(result_of(tmp_path, run)["marks"] == result_of(made, run)["marks"] for run in RUNS)


def test_a_table_stops_at_a_failed_stage_and_continues_from_there(data, tmp_path):
    flags = ["--data_dir", data, "--out_dir", tmp_path, "--sets", "NE", "--rows", "frequency", "mine", "last"]

    def rows(method):
        return [
            *("--add_row", f"mine | Mine | cloze_reader.baselines --method {method}"),
            *("--add_row", "last | Last | rerank baseline --order 2"),
        ]

    failed = table(*flags, *rows("telepathy"), status=1)
    assert started(failed) == ["NE/frequency", "NE/mine"]
    assert failed.stderr.splitlines()[-1].endswith(f"see {file_of(tmp_path, 'NE/mine', 'log.txt')}")
    assert "telepathy" in failed.stderr and "Traceback" not in failed.stderr
    assert [csv_rows(tmp_path)[row]["status"] for row in ("frequency", "mine")] == ["done", "not run"]

    assert started(table(*flags, *rows("word_distance"))) == ["NE/mine", "NE/last"]
    first = result_of(tmp_path, "NE/mine")
    assert started(table(*flags, *rows("sliding_window"))) == ["NE/mine"]
    # The replaced result was kept, and comes back with its settings.
    assert started(table(*flags, *rows("word_distance"))) == []
    assert result_of(tmp_path, "NE/mine") == first


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--sets NE CN", "has no cbtest_CN_train"),
        ("--sets NE --num_epochz 2", "--num_epochz"),
        ("--sets NE --preset desktop", "desktop"),
        ("--sets NE --embedding_file nowhere.txt", "nowhere.txt: no such file"),
        ("--sets NE --rows frequency as_top --seeds 1", "at least two --seeds"),
        ("--sets NE --quick", "holds real results"),
    ],
)
def test_inputs_are_checked_before_anything_runs(made, data, tmp_path, flags, cause):
    result = table("--data_dir", data, "--out_dir", only_results(made, tmp_path), *flags.split(), status=2)
    assert cause in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    assert started(result) == []


def test_a_dry_run_lists_every_command_and_runs_none(tmp_path):
    (vectors := tmp_path / "vectors.txt").write_text("the" + " 0.5" * 16)
    result = table("--quick", "--dry_run", "--out_dir", tmp_path, "--embedding_file", vectors)
    assert len(planned(result)) == 5 + 2 * (8 + 3) + 4
    assert result.stdout.count(f"--embedding_file {vectors}") == 2 * 8
    assert not (tmp_path / "NE").exists() and not (tmp_path / "work" / "NE").exists()


def test_the_published_table_trains_its_readers_alike(data, tmp_path):
    data = shutil.copytree(data, tmp_path / "my data")
    (data / "glove.6B.50d.subset.txt.xz").write_text("the" + " 0.5" * 50)
    result = table("NE", data, tmp_path / "out", "--dry_run", "--slurm", "any", name="published")
    commands = dict(re.findall(r"^NE/(\S+): to run .*\n(.*--reader .*)", result.stdout, re.MULTILINE))
    once = ["stanford.1", "as.1", "cas_renormalised.1"]
    assert list(commands) == [*once, "aoa.1", "aoa.2", "aoa.3", "aoa.4"]
    assert all("--preset laptop" in text and "--num_epoches 1 " in text for text in commands.values())
    assert [run for run, text in commands.items() if "--embedding_file" in text] == ["stanford.1"]
    assert "usage" in table("ne", data, tmp_path / "out", name="published", status=2).stderr


def test_the_published_recipes_change_none_of_the_papers_settings(data, tmp_path):
    result = table("recipes", data, tmp_path / "out", "--dry_run", "--slurm", "any", name="published")
    flags = dict(re.findall(r"^NE/(\S+): to run .*\n.*main.py (.*) --reader", result.stdout, re.MULTILINE))
    assert flags == dict.fromkeys(["as.1", "cas_renormalised.1", "aoa.1"], "--preset cbt-ne --threads 1")
    assert all(f"NE/aoa_{row}.1: to run" in result.stdout for row in ("global", "local", "reranked"))


def test_a_flag_for_every_reader_reaches_those_that_have_the_setting(tmp_path):
    flags = [
        "--quick",
        "--dry_run",
        "--out_dir",
        tmp_path,
        "--seeds",
        1,
        "--gap_guide",
        7,
        "--in_query",
        True,
    ]
    commands = table(*flags, "--aids", True, "--rows", "stanford", "as", "aoa").stdout.splitlines()
    reached = {
        re.search(r"--reader (\w+)", line)[1]: [
            flag in line for flag in ("--aids", "--in_query", "--gap_guide")
        ]
        for line in commands
        if "--reader" in line
    }
    assert reached == {"stanford": [True, False, True], "as": [True, True, False], "aoa": [True] * 3}
    assert "has the setting --gap_guide" in table(*flags, "--rows", "as", status=2).stderr
