"""From result files to the three tables."""

import json
import shutil
from dataclasses import replace

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import digest
from cloze_reader.evaluation.results import (
    Fingerprint,
    pack,
    read_result,
    read_results,
    result_path,
    write_result,
)
from cloze_reader.report import plots
from scripts.tables.rendering import write_plots, write_tables
from scripts.tables.rows import parse_rows
from scripts.tables.summary import summarise
from tests.scripts.tables.helpers import csv_rows, table
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "table-v1"
ROWS = list(parse_rows(f"{name} | {name.upper()} | main.py" for name in ["as", "cas_avg", "aoa"]).values())


def result(row, seed, valid, right_on_test, **changes):
    """Of 100 validation questions `valid` are right, and of 100 test questions those listed."""
    made = replace(
        read_result(STORED / "NE" / "aoa.1.json"),
        row=row,
        seed=seed,
        questions={"train": 1000, "valid": 100, "test": 100},
        right={"valid": valid, "test": len(right_on_test)},
        marks=pack([index in right_on_test for index in range(100)]),
        fingerprint=Fingerprint("settings", "data"),
        finished="2020",
        by_length={"0–99": [len(right_on_test), 100]},
        by_rank={"1": [len(right_on_test), 100]},
    )
    return replace(made, **changes)


def written(tmp_path, *results):
    write_tables(tmp_path / "cbt", [summarise("NE", ROWS, results, other_rows=True)])
    return csv_rows(tmp_path), (tmp_path / "cbt.md").read_text(), (tmp_path / "cbt.tex").read_text()


def test_a_row_gives_the_best_on_validation_and_the_mean(tmp_path):
    runs = result("aoa", 1, 60, range(80)), result("aoa", 2, 70, range(50)), result("aoa", 3, 50, range(65))
    rows, markdown, latex = written(tmp_path, *runs)
    figures = "best_seed valid test test_low test_high valid_mean valid_sd test_mean test_sd paper_test"
    assert [rows["aoa"][name] for name in figures.split()] == (
        ["2", "70.00", "50.00", "40.38", "59.62", "60.00", "10.00", "65.00", "15.00", "72.0"]
    )
    details = "3 | 70.0 / 50.0 | 40.4–59.6 | 60.0 ± 10.0 / 65.0 ± 15.0 | 77.8 / 72.0 | Cui 2017"
    assert f"| AOA, with our aids | {details}" in markdown
    assert "| AOA | 77.8 / 72.0 | 70.0 / 50.0 |" in markdown
    assert r"AOA & 77.8 / 72.0 & 60.0 $\pm$ 10.0 / 65.0 $\pm$ 15.0 \\" in latex and "over 3 seeds." in latex
    assert (rows["as"]["status"], rows["as"]["test"], rows["as"]["paper_test"]) == ("not run", "", "68.6")
    for text in markdown, latex, (tmp_path / "cbt.csv").read_text():
        assert "CBT (rebuilt)" in text and "not the papers' questions" in text
    assert "not run" in markdown and "not run" not in latex and "AS &" not in latex


def test_the_latex_has_no_empty_column_and_one_seed_has_no_spread(tmp_path):
    *_, latex = written(tmp_path, result("mine", 1, 60, range(50), label="Mine"))
    assert r"Model & With our aids \\" in latex and r"Mine & 60.0 / 50.0 \\" in latex and "seeds" not in latex


def test_the_curves_show_every_seed_with_and_without_aids(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "learning_curves", lambda runs: drawn.extend(runs) or b"")
    kinds = [(1, False), (1, True), (2, True)]
    runs = [
        result("aoa", seed, 50, range(50), aided=aided, curve={"1": 5, "2": seed}) for seed, aided in kinds
    ]
    list(write_plots(tmp_path, summarise("NE", ROWS, runs, False)))
    last = [(run.name, run.evaluations[-1].dev_accuracy) for run in drawn]
    assert last == [("AOA", 1), ("AOA, with our aids", 1), ("AOA, with our aids", 2)]


def test_the_recipe_and_the_aids_have_a_column_each_and_neither_replaces_the_other(tmp_path):
    runs = [result("aoa", 1, 60, range(50)), result("aoa", 1, 40, range(30), aided=False, finished="2021")]
    for order in runs, runs[::-1]:
        shutil.rmtree(tmp_path / "NE", ignore_errors=True)
        for run in order * 2:
            write_result(result_path(tmp_path / "NE", run.name, run.aided), run)
        assert read_result(tmp_path / "NE/aoa.1.json") == order[0]
        _, markdown, _ = written(tmp_path, *read_results(tmp_path, "NE"))
        assert "| Model | The paper's figure | Its recipe here | With our aids |" in markdown
        assert "| AOA | 77.8 / 72.0 | 40.0 / 30.0 | 60.0 / 50.0 |" in markdown
        assert "| aoa.1 with aids | 1 | 60.00 |" in markdown and "Left out" not in markdown


@pytest.mark.parametrize(
    "row, flags, aided",
    [
        ("as", "--preset cbt-ne", True),
        ("as", "--preset cnn", False),
        ("aoa_local", "--preset cnn", True),
        ("aoa_unaided", "--preset laptop", False),
        ("frequency", "", False),
    ],
)
def test_a_result_of_format_1_had_the_aids_that_were_then_the_default(tmp_path, row, flags, aided):
    stored = json.loads((STORED / "NE/aoa.1.json").read_text())
    (tmp_path / "result").write_text(json.dumps(stored | {"row": row, "flags": flags}))
    assert read_result(tmp_path / "result").aided is aided


def test_the_notes_say_which_questions_are_official():
    def notes(test_questions):
        questions = {"train": 7, "valid": 2000, "test": test_questions}
        run = result("aoa", 1, 60, range(80), title="CBT (rebuilt training)", questions=questions)
        return summarise("NE", ROWS, [run], False).origin

    assert "official ones, but for our training questions, which are rebuilt" in notes(2500)
    assert "not the papers' questions" not in notes(2500) and "not the papers' questions" in notes(100)


def test_a_tie_on_validation_is_not_broken_by_the_test_set():
    summary = summarise("NE", ROWS, [result("aoa", 2, 60, range(90)), result("aoa", 1, 60, range(10))], False)
    assert summary.lines[-1].best.seed == 1


def test_differences_are_tested_from_the_result_files_alone(tmp_path):
    aoa = result("aoa", 1, 60, range(1, 59))
    before = {"kind": "reranker", "inputs": {"aoa.1": digest(aoa.marks)}, "marks_before": aoa.marks}
    reranked = result("aoa_reranked", 1, 60, range(1, 62), **before)
    _, markdown, _ = written(tmp_path, result("as", 1, 50, range(50)), aoa, reranked)
    assert "| aoa.1 | as.1 | +8.0 | 9 | 1 | 0.021 | yes |" in markdown  # 2 * 11 / 1024
    assert "| aoa_reranked.1 | aoa.1 | +3.0 | 3 | 0 | 0.25 | no |" in markdown
    assert "another training" not in markdown
    _, markdown, _ = written(tmp_path, aoa, replace(aoa, aided=False), reranked)
    assert "| aoa_reranked.1 | aoa.1 with aids |" in markdown
    _, markdown, _ = written(tmp_path, result("aoa", 1, 60, range(58)), reranked)
    assert "another training of their readers than the one shown: aoa_reranked.1." in markdown


def test_the_combination_with_gpt2_is_tested_against_gpt2_alone(tmp_path):
    both = result("aoa_ensemble_gpt2", None, 60, range(1, 59))
    _, markdown, _ = written(tmp_path, result("gpt2", None, 50, range(50)), both)
    assert "| aoa_ensemble_gpt2 | gpt2 | +8.0 | 9 | 1 | 0.021 | yes |" in markdown
    assert "| 83.4 / – | Radford 2019" in markdown
    assert "McNemar" not in written(tmp_path, both)[1]


def test_unlike_runs_are_never_mixed_silently(tmp_path):
    rows, markdown, _ = written(
        tmp_path,
        result("as", 1, 50, range(50), fingerprint=Fingerprint("settings", "other data")),
        result("cas_avg", 1, 50, range(50), commit="old", flags="--l2 0"),
        result("cas_avg", 2, 50, range(50), commit="new"),
        result("aoa", 1, 90, range(50), fingerprint=Fingerprint("other settings", "data")),
        result("aoa", 2, 50, range(50), finished="2021"),
    )
    assert (rows["as"]["status"], rows["aoa"]["seeds"]) == ("not run", "2")
    assert "newer runs have other data or settings: as.1, aoa.1." in markdown
    assert "another commit than other seeds of their row: cas_avg.1, cas_avg.2." in markdown
    assert "Flags of cas_avg.1: --l2 0" in markdown


def test_a_label_stays_text(tmp_path):
    rows, markdown, latex = written(tmp_path, result("mine", 1, 50, range(50), label=r"=1|<b>*a_b* & 5% \x"))
    assert rows["mine"]["label"] == r"'=1|<b>*a_b* & 5% \x"
    assert r"| =1\|\<b\>\*a_b\* \& 5% \\x |" in markdown
    assert r"=1\textbar{}\textless{}b\textgreater{}{*}a\_b{*} \& 5\% \textbackslash{}x &" in latex


def test_stored_results_make_a_table_with_no_data_or_models(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    assert "Incomplete: no row of this set" in table("--table_only", "--out_dir", out).stdout
    table("--table_only", "--out_dir", out, "--sets", "NE")
    assert "Incomplete: 18 of the 20 rows" in (out / "cbt.md").read_text()
    assert sorted(path.name for path in out.glob("*.png")) == ["NE_by_length.png", "NE_by_rank.png"]
    rows = csv_rows(out)
    assert [row for row in rows if rows[row]["status"] == "done"] == ["aoa", "aoa_reranked"]
    assert (rows["aoa"]["valid"], rows["aoa"]["test"], len(rows)) == ("7.50", "10.00", 20)
    table("--table_only", "--out_dir", out, "--sets", "NE", "--rows", "as", "frequency")
    assert list(csv_rows(out)) == ["frequency", "as"]


def test_a_stored_result_is_written_back_as_it_was(tmp_path):
    for path in STORED.glob("NE/*.json"):
        write_result(tmp_path / path.name, read_result(path))
        added = {"format_version": 2, "aided": True}
        assert json.loads((tmp_path / path.name).read_text()) == json.loads(path.read_text()) | added
    (path,) = STORED.with_name("table-v2").glob("NE/*.json")
    write_result(tmp_path / path.name, read_result(path))
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_the_plots_show_the_stored_counts_of_the_best_run(tmp_path, monkeypatch):
    drawn = {}

    def record(names, counts, axis):
        drawn[axis.split(";")[0]] = dict(zip(names, counts, strict=True))
        return b""

    monkeypatch.setattr(plots, "accuracy_plot", record)
    best, other = {"1": [40, 70], "2": [10, 30]}, {"1": [20, 70], "2": [30, 30]}
    runs = [result("aoa", 1, 50, range(50), by_rank=other), result("aoa", 2, 60, range(50), by_rank=best)]
    runs.append(result("as", 1, 50, range(50), by_rank=other))
    list(write_plots(tmp_path, summarise("NE", ROWS, runs, False)))
    assert drawn["Frequency rank of the answer"] == {"AS, with our aids": other, "AOA, with our aids": best}
    assert drawn["Document length (tokens)"]["AOA, with our aids"] == {"0–99": [50, 100]}


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"format_version": 3}, "comes from a newer version .*; upgrade cloze-reader"),
        ({"right": {"valid": 1, "test": 49}}, "not a whole result"),
        ({"marks": ""}, "not a whole result"),
        ({"by_rank": {"1": [50, 99]}}, "not a whole result"),
        ({"by_length": {}}, "not a whole result"),
        ({"seconds": float("nan")}, "not a whole result"),
        ({"chosen": []}, "not a whole result"),
        ({"label": None}, "not a whole result"),
        ({"fingerprint": []}, "not a whole result"),
        ({"by_rank": {"1": [60, 50], "2": [-10, 50]}}, "not a whole result"),
        ({"marks_before": pack([True] * 100), "inputs": {}}, "not a whole result"),
        ({"questions": {"valid": 100, "test": 100}}, "not a whole result"),
        ({"seed": 7}, "holds the result NE/aoa.7.json"),
    ],
)
def test_a_damaged_result_is_refused(tmp_path, change, cause):
    write_result(path := tmp_path / "NE" / "aoa.1.json", result("aoa", 1, 50, range(50)))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=cause):
        read_results(tmp_path, "NE")
