"""What an output may replace: an empty file, or one that we wrote as the same kind of output."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cloze_reader.common import files
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import QUESTION_ENDINGS, AnyPath

MAKER = "cloze-reader"  # in a picture's metadata

_ENDS = 1 << 16  # bytes that are looked at, at each end of a file
_STRING = rb'"(?:[^"\\]|\\.)*"'
_STORED = rb'(?s:.{8})\{"__metadata__":\{"cloze_reader":"\{\\"kind\\": \\"'


class Kind(NamedTuple):
    name: str
    start: bytes  # a pattern for how our files of this kind begin


MODEL = Kind("a model", _STORED + b"model")
CLASSIFIER = Kind("a classifier", _STORED + b"classifier")
STATE = Kind("a run's state", _STORED + b"run state")
METRICS = Kind("a metrics file", rb'\{"update": \d+, "epoch": ')
LOG = Kind("a log", rb"\d\d-\d\d \d\d:\d\d")
_JSON_LINE = rb'\{"id": (-?\d+|%s), "prediction": %s, "answer": ' % (_STRING, _STRING)
# A spreadsheet saves this header without its quotes, so a table that the user has edited is not replaced.
_TABLE_HEADER = rb'\xef\xbb\xbf"id"[,\t]"question"[,\t]"prediction"[,\t]"probability"'
PREDICTIONS = Kind("a predictions file", _JSON_LINE + b"|" + _TABLE_HEADER)
SPLIT = Kind("a part from --split_files", rb'\{"cloze_reader": "split", ')
# A JSON list cannot say who wrote it, so we recognise ours by this unusual white space at its end.
MEMBERS_MARK = " \t "
MEMBERS = Kind("a list of members", rb"\[%s(, %s)*\]%s\n\Z" % (_STRING, _STRING, MEMBERS_MARK.encode()))
PAGE = Kind("a page", rb"<!doctype html>\n(.*\n){5} *content=.default-src 'none'; img-src data:;")
PICTURE = Kind("a picture", rb"(?s)(\x89PNG|%PDF|<\?xml).*" + MAKER.encode())
PLOT = Kind("a plot", rb"(?s)\x89PNG.{,200}Matplotlib")  # only for plots whose names we choose


def check_writable(path: AnyPath, kind: Kind | None, inputs: Iterable[AnyPath | None] = ()) -> None:
    """Make an output's folder, or refuse its path early. An existing file must be of the given `kind`."""
    target = Path(path)
    if target.is_dir():
        raise UserError("is a folder; give the name of a file to write", path)
    if target.is_char_device() or target.is_fifo():
        return
    for other in filter(None, inputs):
        if _same_file(target, Path(other)):
            cause = "is given twice, and writing it would destroy the other use"
            raise UserError(f"{cause}; pick another name", path)
        if _is_part_of(target, Path(other)):
            raise UserError(
                f"is read as part of {other}, which writing it would destroy; pick another name", path
            )
    if files.open_descriptor(target) is not None:
        return
    check_folder_of(path)
    if target.is_file() and (content := _ends(target)) and not (kind and re.match(kind.start, content)):
        cause = f"is not {kind.name} that we wrote" if kind else "exists"
        cause = "holds a model" if re.match(_STORED, content) else cause
        raise UserError(f"{cause}, and writing would destroy it; pick another name, or delete it first", path)


def check_all_writable(
    outputs: Iterable[tuple[AnyPath | None, Kind]], inputs: Iterable[AnyPath | None]
) -> None:
    """Check each output that was asked for, and that no two of them are the same file."""
    in_use = list(inputs)
    for path, kind in outputs:
        if path:
            check_writable(path, kind, in_use)
            in_use.append(path)


def is_of_kind(path: AnyPath, kind: Kind) -> bool:
    with files.open_binary(path) as file:
        return bool(re.match(kind.start, file.read(_ENDS)))


def check_folder_of(path: AnyPath) -> None:
    """Make the folder, and check that a file can be written in it."""
    with files.writing(path, "choose another path"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=Path(path).resolve().parent).close()


def _ends(path: Path) -> bytes:
    """The first and the last bytes of a file. A PDF has its metadata at the end."""
    with path.open("rb") as file:
        start = file.read(_ENDS)
        file.seek(max(len(start), path.stat().st_size - _ENDS))
        return start + file.read()


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _is_part_of(target: Path, source: Path) -> bool:
    """Whether reading `source` reads `target`, or would once it was written."""
    if source.is_dir():
        return _same_file(target.resolve().parent, source) and target.name.lower().endswith(QUESTION_ENDINGS)
    parts = [*files.answer_files(source), *source.parents]  # a parent may be a zip archive
    return any(_same_file(target, part) for part in parts)
