"""What tests in several files share."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def shared(relative):
    """A path in the folder of real data beside the checkout; skips the test where it is absent."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}, which is not part of the repository")
    return path


def python(*arguments, status=0, env=None, cwd=ROOT, stdin=None):
    """Run Python as a user would, and check its exit status."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def refusal(*arguments, **options):
    """Run a command that must end with status 2 and one line, and return that line."""
    lines = python(*arguments, status=2, **options).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def news_question():
    """The flags of the README's command."""
    lines = "".join(blocks("README.md", "sh")).replace("\\\n", "").splitlines()
    words = shlex.split(next(line for line in lines if "--pre_trained news" in line))[2:]
    return [str(ROOT / word) if word.startswith("data/") else word for word in words]
