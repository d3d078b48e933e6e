"""No command overwrites a model, an input or a user's file."""

import json
import shutil
import subprocess
import sys

import pytest

import ask
import cloze_reader
import main
from cloze_reader import baselines
from cloze_reader.common.errors import UserError
from cloze_reader.common.outputs import PREDICTIONS, check_writable
from cloze_reader.data.stories import write_sample
from cloze_reader.report.__main__ import main as report
from rerank.__main__ import main as rerank
from scripts import halve_model, named_news
from tests.runs import flags, run
from tests.scripts.tables.helpers import table
from tests.support import ROOT, refusal

STORED = ROOT / "tests/stored/model-v1"


def contents(folder):
    return {path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def test_every_earlier_run_is_kept(tiny_sample, tmp_path):
    model, kept = tmp_path / "model", set()
    for others in [], ["--debug"], ["--debug", "-lr", 0.1], ["--pre_trained", f"{model}.previous"]:
        run(*flags(tiny_sample, model, "--max_updates", 1 + bool(others), *others))
        assert kept < contents(tmp_path)
        kept = contents(tmp_path)
    names = sorted(path.name for path in tmp_path.glob("*.state"))
    assert names == [
        "model.previous.2.state",
        "model.previous.3.state",
        "model.previous.state",
        "model.state",
    ]


def test_a_resumed_run_spares_a_model_that_was_put_in_its_place(tiny_sample, tmp_path):
    for updates in 1, 2:
        run(*flags(tiny_sample, tmp_path / "model", "--max_updates", updates, "--resume"))
    assert not list(tmp_path.glob("*.previous*"))
    shutil.copy(STORED / "as.safetensors", tmp_path / "model")
    run(*flags(tiny_sample, tmp_path / "model", "--max_updates", 3, "--resume"))
    assert (tmp_path / "model.previous").read_bytes() == (STORED / "as.safetensors").read_bytes()


@pytest.mark.parametrize("flag", ["--predictions_file", "--metrics_file", "--log_file", "--members_file"])
def test_no_other_output_lands_on_a_model(tiny_sample, tmp_path, capsys, flag):
    other = shutil.copy(STORED / "as.safetensors", tmp_path)
    with pytest.raises(SystemExit):
        run(*flags(tiny_sample, tmp_path / "model", flag, other))
    assert "holds a model" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("v.doc_query", "v.answer"),
        ("v.doc_query.gz", "v.answer"),
        ("w.doc_query", "w.answer"),
        ("questions", "questions/a.question"),
        ("glove.zip/100d.txt", "glove.zip"),
        ("v.doc_query", "hard link"),
    ],
)
def test_no_output_lands_on_a_file_that_an_input_reads(tmp_path, source, target):
    (tmp_path / "questions").mkdir()
    for name in "v.doc_query", "v.answer", "questions/a.question", "glove.zip":
        (tmp_path / name).write_text("text")
    (tmp_path / "hard link").hardlink_to(tmp_path / "v.doc_query")
    with pytest.raises(UserError, match="would destroy"):
        check_writable(tmp_path / target, PREDICTIONS, [tmp_path / source])
    check_writable(tmp_path / "questions/predictions.jsonl", PREDICTIONS, [tmp_path / source])


@pytest.mark.parametrize(
    ("redirection", "earlier"), [("/dev/stdout >>", 1), ("/dev/fd/3 3>>", 1), ("/dev/stdout >", 0)]
)
def test_writing_to_a_descriptor_keeps_what_the_file_has(tiny_sample, tmp_path, redirection, earlier):
    (tmp_path / "all").write_text("earlier\n")
    command = '"$0" -m cloze_reader.baselines --method frequency --dev_file "$1" '
    command += f'--predictions_file {redirection}"$2"'
    subprocess.run(
        ["sh", "-c", command, sys.executable, tiny_sample / "test.txt", tmp_path / "all"],
        cwd=ROOT,
        check=True,
    )
    lines = (tmp_path / "all").read_text().splitlines()
    assert lines.count("earlier") == earlier and sum(line.startswith('{"id"') for line in lines) == 10


def test_the_sample_replaces_only_itself(tmp_path):
    write_sample(tmp_path, 3, 3, 3)
    write_sample(tmp_path, 2, 2, 2, seed=5)
    (tmp_path / "test.txt").write_text("1 My own story .\n")
    before = contents(tmp_path)
    assert "test.txt: is not this sample" in refusal("data/stories.py", "--out_dir", tmp_path)
    assert contents(tmp_path) == before


def test_questions_from_books_replace_only_their_like(tmp_path):
    (tmp_path / "books").mkdir()
    (tmp_path / "books/a.txt").write_text("A book.")
    (tmp_path / "NE_train.txt").write_text("my own")
    line = refusal("scripts/make_cloze.py", "--books_dir", tmp_path / "books", "--out_dir", tmp_path)
    assert "NE_train.txt: was not made by this script" in line


QUESTION = '{"id": 0, "document": "Ada saw Rome.", "question": "XXXXX saw Rome.", "answer": "Ada"}\n'


def command_that_writes(name, path, sample):
    """A function and its arguments."""
    dev, stored = ["--dev_file", sample / "test.txt"], ROOT / "tests/stored/reranker-v1"
    asking = [
        "--document",
        ROOT / "data/story.txt",
        "--question",
        "XXXXX ran.",
        "--pre_trained",
        STORED / "aoa.safetensors",
    ]
    applying = ["--reranker", stored / "reranker", "--dev_file", stored / "questions.txt"]
    training = [
        "--train_file",
        sample / "train.txt",
        "--dev_fraction",
        0.2,
        "--test_file",
        sample / "test.txt",
    ]
    training += ["--hidden_size", 2, "--max_updates", 1, "--model_file", path.with_name("model")]
    return {
        "--split_files": (main.main, [*training, name, path, path.with_name("other part")]),
        "baselines": (baselines.main, ["--method", "frequency", *dev, "--predictions_file", path]),
        "rerank baseline": (
            rerank,
            ["baseline", "--train_file", sample / "train.txt", *dev, "--predictions_file", path],
        ),
        "rerank apply": (
            rerank,
            ["apply", *applying, "--predictions_file", stored / "reader.jsonl", "--output_file", path],
        ),
        "report": (
            report,
            ["--metrics_file", ROOT / "tests/stored/run.metrics.jsonl", "--output_file", path],
        ),
        "--html": (ask.main, [*asking, name, path]),
        "--png": (ask.main, [*asking, name, path]),
    }.get(name, (main.main, [*training, name, path]))


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        *(
            (f"--{flag}_file", "")
            for flag in ("model", "metrics", "log", "predictions", "test_predictions", "members")
        ),
        *(
            (name, "")
            for name in ("--split_files", "baselines", "rerank baseline", "rerank apply", "report", "--html")
        ),
        *(("--png", ending) for ending in (".png", ".pdf", ".svg")),
    ],
)
def test_an_output_replaces_its_own_kind_and_never_a_users_questions(
    tiny_sample, tmp_path, capsys, name, ending
):
    path = tmp_path / f"mine{ending}"
    function, arguments = command_that_writes(name, path, tiny_sample)
    path.write_text(QUESTION)
    with pytest.raises(SystemExit):
        function(list(map(str, arguments)))
    assert "that we wrote, and writing would destroy it" in capsys.readouterr().err
    assert path.read_text() == QUESTION

    path.write_text("")
    for _ in range(2):
        function(list(map(str, arguments)))
    assert path.stat().st_size


def test_one_kind_of_output_does_not_replace_another(tiny_sample, tmp_path, capsys):
    function, arguments = command_that_writes("--split_files", tmp_path / "part", tiny_sample)
    function(list(map(str, arguments)))
    with pytest.raises(SystemExit):
        run(*flags(tiny_sample, tmp_path / "model", "--predictions_file", tmp_path / "part"))
    assert "part: is not a predictions file" in capsys.readouterr().err


def test_the_scripts_spare_a_users_files_too(tmp_path):
    (mine := tmp_path / "cbt.csv").write_text("document,question,answer,candidates\n")
    assert "cbt.csv: is not a table" in table("--quick", "--out_dir", tmp_path, status=2).stderr
    for script, source in (halve_model, STORED / "as.safetensors"), (named_news, tmp_path):
        with pytest.raises(SystemExit):
            script.main([str(source), *["--output_file"] * (script is named_news), str(mine)])
    assert mine.read_text() == "document,question,answer,candidates\n"


def test_a_users_json_list_is_not_taken_for_a_list_of_members(tiny_sample, tmp_path):
    flags = {"test_only": True, "pre_trained": ROOT / "tests/stored/model-v1/as.safetensors"}
    flags |= {"dev_file": tiny_sample / "test.txt", "members_file": tmp_path / "list"}
    for _ in range(2):  # our own list may be replaced
        cloze_reader.train(**flags)
    assert json.loads((tmp_path / "list").read_text()) == [str(flags["pre_trained"])]
    (tmp_path / "list").write_text(own := '["Ann", "Bob"]\n')
    with pytest.raises(UserError, match="is not a list of members that we wrote"):
        cloze_reader.train(**flags)
    assert (tmp_path / "list").read_text() == own
