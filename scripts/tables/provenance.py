"""What a result depends on and where it was made: the source, the commit and the hardware."""

import ast
import hashlib
import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import joblib

from cloze_reader.errors import UserError

ROOT = Path(__file__).resolve().parents[2]

# Whole folders, so that a new or renamed file counts unless it is listed as having no effect.
_LIBRARY = ["requirements.txt", "cloze_reader/**/*.py"]
_READERS = [*_LIBRARY, "*.py", "theano_backend/**/*"]
_NO_EFFECT = ["ask.py", "cloze_reader/report/**/*", "theano_backend/gpu/**/*"]
_NETWORKS = ["cloze_reader/readers.py", "cloze_reader/training/**/*"]
_BASELINES = ["cloze_reader/baselines.py"]
# For each kind of run: the files that decide its result, and the exceptions among them.
SOURCE = {
    "baseline": (_LIBRARY, _NO_EFFECT + _NETWORKS),
    "language_model": ([*_LIBRARY, "rerank/**/*.py"], _NO_EFFECT + _NETWORKS),
    "reader": (_READERS, _NO_EFFECT + _BASELINES),
    "ensemble": (_READERS, _NO_EFFECT + _BASELINES),
    "reranker": ([*_READERS, "rerank/**/*.py"], _NO_EFFECT + _BASELINES),
}
_NOT_SOURCE = r"^[.#]|(\.pyc|\.md|~)$"  # caches, notes and editors' copies


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def source_hash(kind: str) -> str:
    """A hash of the files that decide this kind of run, as they are on disk, committed or not."""
    paths, exceptions = map(_find, SOURCE[kind])
    return digest({str(p.relative_to(ROOT)): _meaning(p.read_bytes(), p) for p in paths - exceptions})


def _find(patterns: list[str]) -> set[Path]:
    paths = set()
    for pattern in patterns:
        found = [p for p in ROOT.glob(pattern) if p.is_file() and not re.search(_NOT_SOURCE, p.name)]
        if not found:
            raise UserError(f"{pattern} matches no source file; if it has moved, correct SOURCE", __file__)
        paths.update(found)
    return paths


@cache
def _meaning(content: bytes, path: Path) -> str:
    """A file's hash. For Python, comments, docstrings and layout do not count."""
    if path.suffix == ".py":
        try:
            tree = ast.parse(content)
        except SyntaxError as error:
            raise UserError(f"is not valid Python ({error.msg}); repair it", path, error.lineno) from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                del node.body[0]
        content = ast.dump(tree).encode()
    return hashlib.sha256(content).hexdigest()


def commit(kind: str) -> str:
    """The checkout's commit, with "+edits" if this kind of run's source differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True, stderr=subprocess.DEVNULL)

    with suppress(OSError, subprocess.CalledProcessError):
        if (ROOT / ".git").exists():
            patterns, exceptions = SOURCE[kind]
            source = [f":(glob){p}" for p in patterns] + [f":(glob,exclude){p}" for p in exceptions]
            edits = git("--no-optional-locks", "status", "--porcelain", "--", *source)
            return git("rev-parse", "--short=10", "HEAD").strip() + ("+edits" if edits else "")
    return "unknown"


def hardware() -> str:
    processor = platform.machine()
    if platform.system() == "Linux":
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = names[0] if names else processor
    devices = re.findall(r"\bdevice=(?!cpu)[\w:]+", os.environ.get("THEANO_FLAGS", ""))
    return ", ".join([f"{joblib.cpu_count()} \N{MULTIPLICATION SIGN} {processor}", *devices[-1:]])
