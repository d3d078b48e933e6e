"""Where a result was made: the commit and the hardware."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import joblib

from cloze_reader import ROOT

_CODE = ["*.py", "theano_backend", "requirements.txt"]


def commit() -> str:
    """The checkout's commit, followed by "+edits" if any code differs from it. Without Git, "unknown"."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True, stderr=subprocess.DEVNULL)

    with suppress(OSError, subprocess.CalledProcessError):
        if (ROOT / ".git").exists():
            edits = git("--no-optional-locks", "status", "--porcelain", "--", *_CODE)
            return git("rev-parse", "--short=10", "HEAD").strip() + ("+edits" if edits else "")
    return "unknown"


def hardware() -> str:
    processor = platform.machine()
    if platform.system() == "Linux":
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = names[0] if names else processor
    devices = re.findall(r"\bdevice=(?!cpu)[\w:]+", os.environ.get("THEANO_FLAGS", ""))
    return ", ".join([f"{joblib.cpu_count()} \N{MULTIPLICATION SIGN} {processor}", *devices[-1:]])
