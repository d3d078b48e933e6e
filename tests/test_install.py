"""The demo, and the commands that a wheel and a git URL install, as a new user meets them."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.runs import flags
from tests.support import ROOT, news_question

pytestmark = pytest.mark.slow

UV = shutil.which("uv") or ROOT / ".tools/bin/uv"
COMMANDS = ["cloze-reader", "cloze-ask", "cloze-classifier", "cloze-rerank", "cloze-report"]
ASK = ["--document", ROOT / "data/story.txt", "--question", '"Climb in," said XXXXX.', "--json"]


def call(*command, cwd=ROOT, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "--wheel", "--out-dir", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}/.git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    call("git", "init", folder)
    call(*git, f"--work-tree={ROOT}", "add", "--all")
    call(*git, f"--work-tree={ROOT}", "commit", "--message", "Snapshot")
    return f"git+{folder.as_uri()}"


def test_common_names_stay_out_of_the_top_of_site_packages(wheel):
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert tops == {"cloze_reader", "rerank", "theano_backend", "nn_layers.py", "aoa_layers.py"}


def with_uv(source, folder):
    """By the README's command, with any variables that it sets."""
    readme = (ROOT / "README.md").read_text("utf-8")
    variables, options = re.search(r"^((?:\w+=\S+ )*)uv tool install (.*) SOURCE$", readme, re.M).groups()
    options = options.replace("--python 3.11", f"--python {sys.executable}").split()
    places = {"UV_TOOL_DIR": folder / "tools", "UV_TOOL_BIN_DIR": folder / "bin"}
    call("env", *variables.split(), UV, "tool", "install", *options, source, cwd=folder, **places)


def with_pip(source, folder):
    call(UV, "venv", "--seed", "--no-project", "--python", sys.executable, folder)
    call(folder / "bin/pip", "install", "--no-cache-dir", source, cwd=folder, MAX_ORDER=10)


@pytest.mark.parametrize(("install", "source"), [(with_uv, "wheel"), (with_pip, "git_url")])
def test_the_installed_commands_work_beside_a_users_own_utils(
    request, install, source, tiny_sample, tmp_path
):
    install(request.getfixturevalue(source), tmp_path)

    (home := tmp_path / "my work").mkdir()
    for name in ("utils", "config", "main", "ask"):
        (home / f"{name}.py").write_text("raise SystemExit('this file is the user\\'s own')")

    def command(name, *arguments):
        return call(tmp_path / "bin" / name, *arguments, cwd=home, PYTHONPATH=home)

    for name in COMMANDS:
        assert command(name, "--help").startswith(f"usage: {name}")
    dev = ["--dev_file", tiny_sample / "valid.txt", "--predictions_file", "valid.jsonl"]
    assert "Dev accuracy" in command("cloze-reader", *flags(tiny_sample, "model", "--max_updates", 2, *dev))
    train = ["--train_file", tiny_sample / "train.txt", "--classes", 5]
    command("cloze-rerank", "train", *train, *dev, "--reranker", "reranker")
    assert json.loads((home / "reranker/reranker.json").read_text())["order"] == 8
    assert "After" in command("cloze-rerank", "apply", "--reranker", "reranker", *dev, "--output_file", "out")
    command("cloze-report", *dev, "--metrics_file", "model.metrics.jsonl")
    assert "Learning curves" in (home / "report.html").read_text("utf-8")
    assert json.loads(command("cloze-ask", *ASK, "--html", "page.html"))["prediction"] == "Tom"
    assert "%  Ingrid Solvang" in command("cloze-ask", *news_question()).splitlines()[0]
    assert "Dev accuracy" in command("cloze-classifier", *train[:2], *dev)


def test_the_demos_reader_is_30_points_ahead_of_counting_words(tmp_path):
    output = call(ROOT / "scripts/demo.sh", tmp_path)

    def accuracy(name):
        records = list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text().splitlines()))
        return 100 * sum(record["prediction"] == record["answer"] for record in records) / len(records)

    assert accuracy("aoa") >= accuracy("frequency") + 30
    assert all(f"{accuracy(name):.2f} %" in output for name in ("aoa", "frequency", "reranked"))
    assert "%  Tom" in output and (tmp_path / "attention.html").exists()
    assert "%  Ingrid Solvang" in output and accuracy("reranked") >= accuracy("aoa") + 1
