"""Which of our source files a result depends on, and their hash: nothing stale is served after an edit."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from cloze_reader import ROOT
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, digest

_PACKAGES = ("cloze_reader", "rerank", "theano_backend")
_LAYERS = ("nn_layers.py", "aoa_layers.py")


def with_imports(*files: AnyPath, ignoring: Sequence[str] = ()) -> set[Path]:
    """These files, and every module of ours that they import, directly or not, and even inside a function.

    An import is not followed if `ignoring` has the full name of what it takes, or of its module or package.
    """
    modules = _our_modules()
    found: set[Path] = set()
    waiting = [Path(file) for file in files]
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        for name in _read(path)[0]:
            if name.startswith("."):  # each further dot is one package up
                package = next((known for known, file in modules.items() if file == path), "").split(".")
                package += ["__init__"] * (path.stem == "__init__")
                rest = name.lstrip(".")
                name = ".".join([*package[: len(rest) - len(name)], rest])
            outwards = [name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)]  # a.b.c, a.b, a
            if set(outwards).isdisjoint(ignoring):
                waiting += [modules[known] for known in outwards if known in modules][:1]
    return found


def source_hash(files: Iterable[Path]) -> str:
    """Of the files as they are on disk. For Python, comments, docstrings and layout do not count."""
    return digest(sorted(_read(path)[1] for path in files))


def _our_modules() -> dict[str, Path]:
    top = ROOT if (ROOT / "cloze_reader").is_dir() else ROOT.parent  # a checkout, or site-packages
    flat = list(ROOT.glob("*.py"))
    files = [*flat, *(top / name for name in _LAYERS)]
    files += [path for package in _PACKAGES for path in (top / package).rglob("*.py")]
    modules = {f"cloze_reader.{path.stem}": path for path in flat}
    for path in files:
        modules[".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")] = path
    return modules


def _read(path: Path) -> tuple[list[str], str]:
    """The full names of what a file imports, and its hash."""
    return _parse(path.read_bytes(), path)


@cache
def _parse(content: bytes, path: Path) -> tuple[list[str], str]:
    names = []
    if path.suffix == ".py":
        try:
            tree = ast.parse(content)
        except SyntaxError as error:
            raise UserError(f"is not valid Python ({error.msg}); repair it", path, error.lineno) from None
        for node in _statements(tree):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = "." * node.level + (f"{node.module}." if node.module else "")
                names += [start + alias.name for alias in node.names]
            elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                del node.body[0]
        content = ast.dump(tree).encode()
    return names, hashlib.sha256(content).hexdigest()


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those that can run. Unlike `ast.walk`, this spends no time inside expressions."""
    yield node
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            blocks = ["orelse"]
        case _:
            blocks = ["body", "orelse", "handlers", "finalbody", "cases"]
    for block in blocks:
        for child in getattr(node, block, []):
            yield from _statements(child)
