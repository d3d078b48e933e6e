"""Reading users' files as text, and writing files so that a crash never leaves half of one."""

import glob
import hashlib
import io
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from xopen import xopen

from cloze_reader.common.errors import UserError

AnyPath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 10_000_000

_BLOCK = 1 << 16  # bytes hashed at once
_COMPRESSED = ("", ".gz", ".xz", ".bz2")
QUESTION_ENDINGS = tuple(".question" + ending for ending in _COMPRESSED)


@contextmanager
def atomic(path: AnyPath) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` only once it is whole and on disk."""
    target = Path(path)
    if (descriptor := open_descriptor(target)) is not None:
        # Opening /dev/stdout anew would empty a file that the shell is appending to.
        with tempfile.NamedTemporaryFile() as whole, open(descriptor, "wb", closefd=False) as stream:
            yield Path(whole.name)
            sys.stdout.flush()
            shutil.copyfileobj(whole, stream)
        return
    if target.is_char_device() or target.is_fifo():  # renaming over one would destroy it
        yield target
        return
    target = target.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with writing(path, "free some space or choose another path"):
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: AnyPath, remedy: str) -> Iterator[None]:
    """Turn the system's refusal to write, inside this block, into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot be written ({error.strerror or error}); {remedy}", path) from None


def remove_leftovers(path: AnyPath) -> None:
    """Delete the partial files of killed processes. The caller holds a lock on `path`."""
    target = Path(path).resolve()
    for partial in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        if partial.name.removeprefix(f".{target.name}.").removesuffix(".partial").isdigit():
            partial.unlink(missing_ok=True)


def write_lines(path: AnyPath, lines: Iterable[str]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


def open_descriptor(path: Path) -> int | None:
    """The descriptor, if `path` names a file that is already open, such as /dev/stdout or /dev/fd/3."""
    numbered = [int(path.name)] if path.parent.name == "fd" and path.name.isdecimal() else []
    for descriptor in numbered or [1, 2]:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def read_lines(path: AnyPath) -> Iterator[tuple[int, str]]:
    """Each line of a plain or compressed UTF-8 file, numbered from 1, without its line end."""
    with open_binary(path) as file:
        for number, line in decode_lines(file, path):
            yield number, line.rstrip("\n")


def read_text(path: AnyPath) -> str:
    """The whole text of a file, or of a pipe such as /dev/stdin, without its last line end."""
    with open_binary(path, allow_pipe=True) as file:
        return "".join(line for _, line in decode_lines(file, path)).removesuffix("\n")


def open_binary(path: AnyPath, allow_pipe: bool = False) -> IO[bytes]:
    """Open by descriptor, so that xopen detects compression from the content and not from the name."""
    try:
        mode = Path(path).stat().st_mode
        if stat.S_ISDIR(mode):
            raise UserError("is a folder; give the name of a file in it", path)
        if not stat.S_ISREG(mode) and not allow_pipe:
            raise UserError("is a pipe or a device, but is read twice; save it to a file first", path)
        return os.fdopen(os.open(path, os.O_RDONLY), "rb")
    except (FileNotFoundError, NotADirectoryError):
        raise UserError("no such file; check the path", path) from None
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}); check its permissions", path) from None


def decode_lines(
    file: IO[bytes], path: AnyPath, tolerate: Callable[[str], object] = lambda line: False
) -> Iterator[tuple[int, str]]:
    """The numbered lines of an open file; `path` is only for messages. Every line end becomes \\n.

    A line that is not text, or is too long, is refused unless `tolerate` accepts it.
    """
    number, empty = 0, True
    try:
        unpacked = xopen(file, "rb", threads=0)
        # Bad bytes are let through as surrogates, so that the message can give their line.
        with io.TextIOWrapper(unpacked, "utf-8", "surrogateescape") as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                number += 1
                if ("\0" in line or len(line) == MAX_LINE_CHARACTERS) and not tolerate(line):
                    raise _not_a_line(line, path, number)
                if not line.isascii():
                    if re.search("[\udc80-\udcff]", line) and not tolerate(line):
                        raise _not_a_line(line, path, number)
                    line = line.lstrip("\ufeff")  # files joined by `cat` have a byte-order mark at each joint
                empty = empty and not line.strip()
                yield number, line
    except UserError:
        raise
    except Exception as error:  # the platform picks the decompressor, and each has its own errors
        cause = f"is cut short or damaged ({error}); download or copy it again"
        raise UserError(cause, path, number + 1) from None
    if empty:
        raise UserError("is empty; check that it was written or copied in full", path)


def question_files(folder: AnyPath) -> list[str]:
    """The paths of a folder's .question files, in file-name order, without hidden or stray ones."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir()]
    names = sorted(name for name in names if name.lower().endswith(QUESTION_ENDINGS))
    if not names:
        raise UserError("holds no .question files; give a file, or a folder like questions/training", folder)
    return [os.path.join(folder, name) for name in names]  # noqa: PTH118 - a Path each is slow for 880,000 files


def answer_file(path: AnyPath) -> Path | None:
    """CMRC's X.answer, plain or compressed, where it lies beside X.doc_query."""
    return next(filter(Path.is_file, answer_files(Path(path))), None)


def answer_files(path: Path) -> list[Path]:
    stem, found, rest = path.name.rpartition(".doc_query")
    return [path.with_name(f"{stem}.answer{ending}") for ending in (rest, *_COMPRESSED)] if found else []


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return Path(os.environ.get("CLOZE_READER_CACHE") or caches / "cloze-reader")


def fingerprint(path: AnyPath) -> str:
    """A SHA-256 of every byte that reading this file or folder would use."""
    hashed = hashlib.sha256()
    if archive := next(filter(Path.is_file, Path(path).parents), None):  # glove.6B.zip/glove.6B.100d.txt
        hashed.update(bytes(Path(path).relative_to(archive)))
        path = archive
    parts = question_files(path) if Path(path).is_dir() else [path, answer_file(path)]
    for part in filter(None, parts):
        with open_binary(part) as file:
            hashed.update(b"%d:" % os.fstat(file.fileno()).st_size)
            while block := file.read(_BLOCK):
                hashed.update(block)
    return hashed.hexdigest()


def checksum(path: AnyPath) -> int:
    """The CRC-32 of a file that we wrote, which shows damage at little cost."""
    crc = 0
    with open_binary(path) as file:
        while block := file.read(_BLOCK):
            crc = zlib.crc32(block, crc)
    return crc


def digest(*parts: object) -> str:
    """A short hash of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _not_a_line(line: str, path: AnyPath, number: int) -> UserError:
    ending = Path(path).suffix.lower()
    if ending in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
        return UserError("is a spreadsheet; save it as CSV (UTF-8) and give that file", path)
    if ending in (".docx", ".doc", ".odt", ".pdf"):
        return UserError("is a formatted document; save it as plain text (UTF-8) and give that file", path)
    if number == 1 and line.startswith("PK\3\4"):
        return UserError("is a zip archive; unpack it (unzip) and give a file from inside", path)
    if number == 1 and "\0ustar" in line[:270]:
        return UserError("is a tar archive; unpack it (tar xf) and give a file or folder from inside", path)
    if re.search("[\0\udc80-\udcff]", line):
        remedy = "save UTF-16, GBK or Latin-1 text as UTF-8, and export a binary file (.bin, .pkl) as text"
        found = "a NUL byte" if "\0" in line else "a byte of another encoding"
        return UserError(f"is not UTF-8 text; {remedy} (the line holds {found})", path, number)
    cause = f"the line reaches the limit of {MAX_LINE_CHARACTERS:,} characters"
    return UserError(f"{cause}; check that this is the right file, with its line breaks", path, number)
