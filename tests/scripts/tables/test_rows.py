import re

import pytest

import config
from cloze_reader.common.errors import UserError
from scripts.tables.data import find_data
from scripts.tables.flags import parse, slurm_parameters
from scripts.tables.papers import FIGURES, paper_figure
from scripts.tables.rows import main_flags, parse_rows
from scripts.tables.runs import glove_for, make_runs
from tests.scripts.tables.helpers import stories
from tests.support import ROOT

ROWS = ["base | Base | cloze_reader.baselines --method frequency", "aoa | AoA | main.py --reader aoa"]
PREDICT = ["--test_only", "--dev_file", "valid.txt"]


def script_rows(name):
    return parse_rows((ROOT / "scripts" / "tables" / f"{name}.rows").read_text().splitlines())


def test_each_of_the_papers_figures_has_a_row():
    assert FIGURES.keys() - script_rows("news").keys() == {"gpt2"}  # whose paper has no news figure
    on_cbt = {row for row in FIGURES if paper_figure("NE", row)[0]}
    assert on_cbt <= script_rows("cbt").keys()
    assert "our adaptation" in script_rows("cbt")["stanford"].label


def test_figures_belong_to_their_set():
    assert paper_figure("CN", "aoa_ensemble_reranked")[:2] == ("77.0", "74.1")
    assert paper_figure("dailymail", "stanford") == ("77.6", "76.6", "Chen 2016, v2: mean of 5 runs")
    assert paper_figure("NE", "frequency") == ("29.9", "33.5", "Hill 2016")
    assert paper_figure("dailymail", "aoa") == paper_figure("NE", "mine") == ("", "", "")


def test_rows_link_to_rows_above():
    lines = [
        "all | | main.py --pre_trained @aoa\r",
        "",
        "# why",
        "r|R|rerank train --predictions_file=@all --nbest 3",
    ]
    rows = parse_rows(ROWS + lines)
    assert [row.kind for row in rows.values()] == ["baseline", "reader", "ensemble", "reranker"]
    assert (rows["r"].base.label, rows["r"].origin.name, rows["r"].flags) == (
        "all",
        "aoa",
        {"--nbest": ["3"]},
    )


@pytest.mark.parametrize(
    "line, cause",
    [
        ("x | main.py", "a part is missing"),
        ("aoa | Again | main.py", "taken or not allowed"),
        ("../x | X | main.py", "taken or not allowed"),
        ("x | X | other.py --reader as", "not one that a table runs"),
        ("x | X | rerank train", "--predictions_file @ROW"),
        ("x | X | main.py --pre_trained @x", "names no row above"),
        ("x | X | main.py --pre_trained @base", "trains no models"),
        ("x | X | main.py --pre_trained @aoa --select_file test.txt", "the table sets --select_file"),
        ("x | X | main.py --reader as -rl 1", "unrecognized arguments: -rl"),
        ("x | X | rerank baseline --order 3 -lr 1", "has no flag -lr"),
        ("x | X | main.py --reader 'as", "No closing quotation"),
    ],
)
def test_a_bad_row_is_refused(line, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        parse_rows([*ROWS, line])


def test_a_later_flag_wins_in_either_spelling():
    rows = parse_rows(
        ["a | A | rerank baseline --a 1 --b -2 3 --a=x=y", "b | B | main.py -lr 1 --learning_rate=2"]
    )
    assert rows["a"].flags == {"--a": ["x=y"], "--b": ["-2", "3"]}
    assert rows["b"].flags == {"--learning_rate": ["2"]}


@pytest.mark.parametrize(
    "words",
    [
        "--threads 1 -lr 0.5 --bidir True",
        "--bidir -lr=5e-1 --threads=1",
        "--seeds 1 -lr .5 --threads 1 --rows aoa --bidir yes",
    ],
)
def test_main_pys_flags_mean_the_same_in_any_spelling(words):
    extra = parse("cbt", ROWS, ["--out_dir", "o", "--data_dir", "d", *words.split()]).extra
    assert extra == {"--bidir": ["True"], "--learning_rate": ["0.5"], "--threads": ["1"]}


def test_main_py_reads_our_spelling_as_it_reads_the_users():
    words = ["--l2", "0", "-lr", "1.23456789e-7", "--pre_trained", "a.0", "b c", "--lowercase", "no"]
    ours = [word for flag, values in main_flags(words).items() for word in [flag, *values]]
    assert config.get_args([*ours, *PREDICT]) == config.get_args([*words, *PREDICT])


@pytest.mark.parametrize("gap", [[], ["--"]])
def test_other_flags_are_for_the_readers(gap):
    flags = parse(
        "cbt", ROWS, ["--out_dir", "o", "--data_dir", "d", "--seeds", "3", "1", "3", *gap, "--l2", "0"]
    )
    assert (flags.seeds, flags.sets, flags.extra) == ([1, 3], ["NE", "CN"], {"--l2": ["0"]})


@pytest.mark.parametrize(
    "words, cause",
    [
        ("", "give --data_dir"),
        ("--quick --rows aao", "choose from base, aoa"),
        ("--quick --redo aao", "choose from base, aoa"),
        ("--table_only --redo aoa", "starts no runs"),
        ("--quick --jobs 0", "not a whole number from 1"),
        ("--quick --random_seed 3", "the table sets --random_seed"),
        ("--quick --reader as", "--rows"),
        ("--quick --download", "needs a --data_dir"),
        ("--quick --gpus 1", "only with --slurm"),
        ("--quick data", "unrecognized arguments: data"),
    ],
)
def test_bad_flags_are_refused(words, cause):
    with pytest.raises(UserError, match=cause):
        parse("cbt", ROWS, ["--out_dir", "o", *words.split()])


@pytest.mark.parametrize(
    "words, threads",
    [("--jobs 2000", "1"), ("--jobs 2000 --threads 3", "3"), ("--slurm all --cpus 6 --jobs 9", "6")],
)
def test_runs_side_by_side_keep_to_their_share_of_the_cores(words, threads):
    flags = parse("cbt", ROWS, ["--out_dir", "o", "--data_dir", "d", "--dry_run", *words.split()])
    assert flags.extra == {"--threads": [threads]}


@pytest.mark.parametrize(
    "row, words, size",
    [
        ("stanford", "", 100),
        ("stanford_ensemble", "--preset laptop", 100),
        ("stanford", "--embedding_size 300", 300),
        ("stanford", "--quick", None),
        ("stanford", "--embedding_file mine.txt", None),
        ("aoa", "", None),
        ("frequency", "", None),
    ],
)
def test_only_stanford_rows_without_other_vectors_get_glove(row, words, size):
    args = parse("cnn", ROWS, ["--out_dir", "o", "--data_dir", "d", *words.split()])
    expected = size and args.data_dir / "glove.6B.zip" / f"glove.6B.{size}d.txt"
    assert glove_for(script_rows("news")[row], args) == expected


def test_any_sbatch_option_can_be_given():
    words = "--out_dir o --quick --dry_run --slurm gpu --gpus 1 --jobs 8 --sbatch mem-per-cpu=4G exclusive"
    parameters = slurm_parameters(parse("cbt", ROWS, words.split()))
    assert parameters == {
        "partition": "gpu",
        "time": 1440,
        "mem": None,
        "cpus_per_task": 2,
        "gpus_per_node": 1,
        "array_parallelism": 8,
        "additional_parameters": {"requeue": True, "mem_per_cpu": "4G", "exclusive": True},
    }


def test_an_added_or_redone_row_runs_although_rows_does_not_name_it():
    flags = ["--quick", "--out_dir", "out", "--rows", "aoa", "--add_row", "mine | Mine | main.py"]
    assert [row.name for row in parse("cbt", ROWS, flags).rows] == ["aoa", "mine"]
    assert [row.name for row in parse("cbt", ROWS, [*flags, "--redo", "base"]).rows] == [
        "base",
        "aoa",
        "mine",
    ]


def test_a_row_with_a_plus_runs_only_when_named():
    lines, flags = [*ROWS, "+ga | GA | main.py --reader ga"], ["--quick", "--out_dir", "out"]
    assert [row.name for row in parse("cbt", lines, flags).rows] == ["base", "aoa"]
    assert [row.name for row in parse("cbt", lines, [*flags, "--rows", "ga"]).rows] == ["ga"]


@pytest.mark.parametrize(
    ("flags", "aided"),
    [
        ("", False),
        ("--aids True", True),
        (f"--pre_trained {ROOT}/data/aoa-small.safetensors", True),
        (f"--pre_trained {ROOT}/data/aoa-small.safetensors --aids False", True),
        (f"--pre_trained {ROOT}/tests/stored/model-v1/aoa.safetensors", False),
    ],
)
def test_a_run_counts_as_aided_if_it_or_its_starting_model_had_aids(tmp_path, flags, aided):
    args = parse(
        "cbt",
        ROWS,
        f"--data_dir {stories(tmp_path)} --out_dir {tmp_path} --rows aoa --seeds 1 {flags}".split(),
    )
    (run,) = make_runs(find_data("NE", tmp_path, tmp_path), args.rows, args)
    assert run.aided is aided
