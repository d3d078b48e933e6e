"""What a result depends on and where it was made: the source, the commit and the hardware."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import joblib

from cloze_reader import ROOT, source
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import digest as digest

_KERNELS = ["theano_backend/kernels/[!.]*.h", "theano_backend/kernels/[!.]*.cpp", "theano_backend/theanorc"]
_READER = ["main.py", "config.py", "utils.py", *_KERNELS]
_RERANK = ["rerank/__main__.py", "rerank/pretrained_worker.py"]
# For each kind of run, the files that decide its result, together with all that they import.
SOURCE = {
    "baseline": ["cloze_reader/baselines.py"],
    "language_model": _RERANK,
    "classifier": ["cloze_reader/classifier.py", "utils.py"],
    "reader": _READER,
    "ensemble": _READER,
    "reranker": _READER + _RERANK,
}
# These change no result: pages, a line of the log, and the device, which a fingerprint leaves out.
_NO_EFFECT = ["cloze_reader.report", "cloze_reader.baselines.log_best_baseline", "theano_backend.gpu"]
_NO_EFFECT += ["cloze_reader.classifier.Classifier"]  # `load` opens these too


def source_hash(kind: str) -> str:
    """A hash of the files that decide this kind of run, committed or not."""
    return source.source_hash(_source_files(kind))


def _source_files(kind: str) -> set[Path]:
    files = []
    for pattern in ["requirements.txt", *SOURCE[kind]]:
        if not (found := list(ROOT.glob(pattern))):
            raise UserError(f"{pattern} matches no source file; if it has moved, correct SOURCE", __file__)
        files += found
    no_network = ["cloze_reader.training"] if kind == "classifier" else []
    return source.with_imports(*files, ignoring=_NO_EFFECT + no_network)


def commit(kind: str) -> str:
    """The checkout's commit, with "+edits" if this kind of run's source differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True, stderr=subprocess.DEVNULL)

    with suppress(OSError, subprocess.CalledProcessError):
        if (ROOT / ".git").exists():
            edits = git("--no-optional-locks", "status", "--porcelain", "--", *map(str, _source_files(kind)))
            return git("rev-parse", "--short=10", "HEAD").strip() + ("+edits" if edits else "")
    return "unknown"


def hardware() -> str:
    processor = platform.machine()
    if platform.system() == "Linux":
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = names[0] if names else processor
    devices = re.findall(r"\bdevice=(?!cpu)[\w:]+", os.environ.get("THEANO_FLAGS", ""))
    return ", ".join([f"{joblib.cpu_count()} \N{MULTIPLICATION SIGN} {processor}", *devices[-1:]])
