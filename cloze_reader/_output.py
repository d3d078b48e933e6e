"""Writing files so that a crash or a full disk never leaves half of one."""

import glob
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cloze_reader._errors import UserError

AnyPath = str | os.PathLike[str]


def check_writable(path: AnyPath, inputs: Iterable[AnyPath | None] = ()) -> None:
    """Make the folder of an output file, or refuse the path before any slow work."""
    target = Path(path)
    if target.is_dir():
        raise UserError("is a folder; give the name of a file to write", path)
    if _is_stream(target):
        return
    if any(other is not None and Path(other).resolve() == target.resolve() for other in inputs):
        raise UserError("is given twice, and writing it would destroy the other use; pick another name", path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise UserError(f"cannot be written ({error.strerror}); choose another path", path) from None


@contextmanager
def atomic(path: AnyPath) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` only once it is whole and on disk."""
    if _is_stream(Path(path)):
        yield Path(path)
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        cause = error.strerror or error
        raise UserError(
            f"cannot be written ({cause}); free some space or choose another path", path
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def remove_leftovers(path: AnyPath) -> None:
    """Delete the partial files of killed processes. The caller holds a lock on `path`."""
    target = Path(path).resolve()
    for partial in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        if partial.name.removeprefix(f".{target.name}.").removesuffix(".partial").isdigit():
            partial.unlink(missing_ok=True)


def write_lines(path: AnyPath, lines: Iterable[str]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


def _is_stream(path: Path) -> bool:
    """/dev/null, /dev/stdout and pipes are written in place: renaming over one would destroy it."""
    return path.is_char_device() or path.is_fifo()
