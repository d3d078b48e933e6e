"""The files that carry a format version: records as JSON, and arrays with a record as safetensors."""

import json
import os
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, atomic, open_binary, read_text, write_lines

Arrays = dict[str, np.ndarray]
Record = TypeVar("Record")

_KEY = "cloze_reader"
_PICKLE_STARTS = (b"\x1f\x8b\x08", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"(dp")


def write_record(path: AnyPath, record: object, version: int) -> None:
    """A dataclass as JSON, with a line for each field."""
    fields = {"format_version": version} | msgspec.to_builtins(record)
    lines = (f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    write_lines(path, ["{", ",\n".join(lines), "}"])


def read_record(
    path: AnyPath, kind: type[Record], newest: int, is_consistent: Callable[[Record], bool], damaged: str
) -> Record:
    """A dataclass, whose annotations say what each field may hold. `damaged` is the message otherwise."""
    text = read_text(path)
    try:
        fields = msgspec.json.decode(text)
        _check_version(fields["format_version"], newest, path)
        if is_consistent(record := msgspec.convert(fields, kind)):
            return record
    except UserError:
        raise
    except (msgspec.DecodeError, KeyError, TypeError, ValueError):
        pass
    raise UserError(damaged, path)


def store(path: AnyPath, kind: str, version: int, record: dict[str, Any], arrays: Arrays) -> None:
    arrays = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    header = {"kind": kind, "version": version, "checksum": _checksum(record, arrays), "record": record}
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, {_KEY: json.dumps(header)})
        except SafetensorError as error:
            raise OSError(str(error)) from None
        partial.chmod(mode)  # safetensors writes for the owner alone, whatever the umask


def fetch(path: AnyPath, kind: str, newest: int) -> tuple[dict[str, Any], Arrays]:
    """The record and the arrays of a file of this kind, up to version `newest`."""
    with open_binary(path) as file:
        start = file.read(9)
    if start.startswith(_PICKLE_STARTS) and not start.endswith(b"\0\0\0{"):
        cause = "is compressed, or a pickle as the original code wrote, which holds no vocabulary"
        raise UserError(f"{cause} and is never unpickled; unpack it, or train the model again", path)
    try:
        with safe_open(os.fspath(path), "numpy") as stored:
            header = json.loads(stored.metadata()[_KEY])
            if header["kind"] != kind:
                raise UserError(f"is a {header['kind']}, not a {kind}; check the path", path)
            _check_version(header["version"], newest, path)
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if header["checksum"] == _checksum(header["record"], arrays):
            return header["record"], arrays
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError, AttributeError):
        pass
    raise UserError(f"is damaged, or is not a cloze-reader {kind}; copy it again, or check the path", path)


def _check_version(version: int, newest: int, path: AnyPath) -> None:
    if version > newest:
        cause = f"comes from a newer version (format {version}; this one reads up to {newest})"
        raise UserError(f"{cause}; upgrade cloze-reader", path)


def _checksum(record: dict[str, Any], arrays: Arrays) -> int:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    checksum = zlib.crc32(json.dumps([record, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum
