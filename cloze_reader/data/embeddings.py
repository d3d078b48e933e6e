"""Word vectors: the text files of GloVe, word2vec and fastText, and the fixed vectors of unseen words."""

import hashlib
import re
import zipfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath, decode_lines, open_binary

Rows = Iterator[tuple[int, str]]

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# word2vec may cut a long word inside a UTF-8 character. A short word with such a byte is Latin-1 instead.
_CUT_WORD = re.compile(
    r"(?![!-~]{0,40}[\udc80-\udcff])[^ \udc80-\udcff]+[\udcc2-\udcf4][\udc80-\udcbf]{0,2}[ \t][\s!-~]+"
)


def vector_size(path: AnyPath, wanted: int | None = None) -> int:
    """The size of a file's vectors. If given, `wanted` must match it, and chooses among a zip's members."""
    path = _choose_member(path, wanted)
    size = _size(path)
    if wanted not in (None, size):
        remedy = "leave out --embedding_size, or use another file"
        raise UserError(f"has vectors of size {size}, not {wanted}; {remedy}", path)
    return size


def read_vectors(path: AnyPath, words: Container[str], dim: int) -> dict[str, np.ndarray]:
    """The vectors of those `words` that the file has. A word listed twice gets its first vector."""
    path = _choose_member(path, dim)
    vector_size(path, dim)
    vectors, cut = {}, 0
    for number, row in _rows(path):
        word, _, values = row.partition(" ")
        cut += not word.isascii() and _CUT_WORD.fullmatch(row) is not None
        if not word or values.count(" ") != dim - 1 or "  " in row:
            word, values = _split_odd_row(row, dim, path, number)
        if word in words and word not in vectors:
            vectors[word] = _parse(word, values, path, number)
    if cut:
        warn(f"skipped {cut} of its rows, whose word is cut in mid-character", path)
    return vectors


def _split_odd_row(row: str, dim: int, path: AnyPath, number: int) -> tuple[str, str]:
    """The last `dim` fields are the vector, and the rest is a word that may hold spaces."""
    fields = _fields(row)
    if row[0] == " " and len(fields) == dim and _NUMBER.fullmatch(fields[0]):  # the vector of a space
        return " ", " ".join(fields)
    extra = fields[1:-dim]
    if len(fields) <= dim or (extra and all(map(_NUMBER.fullmatch, extra))):
        remedy = "if the file was cut short, download it again; otherwise mend or remove the line"
        raise UserError(f"has {len(fields) - 1} values where other lines have {dim}; {remedy}", path, number)
    return " ".join(fields[:-dim]), " ".join(fields[-dim:])


def _parse(word: str, values: str, path: AnyPath, number: int) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(values.split(" "), dtype=np.float32)
        if np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise UserError(f"a value of {word!r} is not a finite number; mend or remove the line", path, number)


def _size(path: AnyPath) -> int:
    """The commonest count of numbers at the end of the first rows. A header is not trusted."""
    rows = list(islice(_rows(path), 25))
    if not rows:
        raise UserError("has a header but no vectors; download it again", path)
    size = mode(len(list(takewhile(_NUMBER.fullmatch, reversed(_fields(row)[1:])))) for _, row in rows)
    if size == 0:
        expected = "a word and its numbers, separated by spaces, as in GloVe's text files"
        raise UserError(f"does not hold word vectors; each line should be {expected}", path, rows[0][0])
    return size


def _rows(path: AnyPath) -> Rows:
    """The lines that hold a vector. Only ASCII spaces and tabs separate: a word may be a no-break space."""
    first = True
    for number, line in _lines(path):
        if line.strip():
            row = line.replace("\t", " ").rstrip()
            if not (first and re.fullmatch(r" *\d+ +\d+", row)):  # word2vec's and fastText's header
                yield number, row
            first = False


def _lines(path: AnyPath) -> Rows:
    """The lines of a file, or of a zip's member given as glove.6B.zip/glove.6B.100d.txt."""
    archive = next(filter(_is_zip, Path(path).parents), None)
    if archive is None:
        with open_binary(path) as file:
            yield from decode_lines(file, path, _CUT_WORD.fullmatch)
        return
    with _open_zip(archive) as packed:
        name = Path(path).relative_to(archive).as_posix()
        if name not in _members(packed):
            raise UserError(f"has no member {name}; choose from {', '.join(_members(packed))}", archive)
        with packed.open(name) as member:
            member.name = ""  # type: ignore[misc]  # so that xopen goes by the content, as with any file
            yield from decode_lines(member, path, _CUT_WORD.fullmatch)


def _choose_member(path: AnyPath, wanted: int | None) -> AnyPath:
    """`path` itself, or, for a zip, its only member or the only one with vectors of the wanted size."""
    if not _is_zip(Path(path)):
        return path
    with _open_zip(Path(path)) as packed:
        names = _members(packed)
    members = [Path(f"{path}/{name}") for name in names]
    if len(members) > 1:
        members = [member for member in members if wanted and _has_size(member, wanted)]
    if len(members) != 1:
        remedy = f"name one as {path}/MEMBER, or pick it by its --embedding_size"
        raise UserError(f"holds {', '.join(names) or 'no files'}; {remedy}", path)
    return members[0]


def _has_size(path: Path, wanted: int) -> bool:
    try:
        return _size(path) == wanted
    except UserError:  # a README or a licence
        return False


@contextmanager
def _open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as packed:
            yield packed
    except UserError:
        raise
    except (zipfile.BadZipFile, RuntimeError, ValueError, OSError, EOFError) as error:
        raise UserError(f"is cut short or cannot be unpacked ({error}); download it again", path) from None


def _members(packed: zipfile.ZipFile) -> list[str]:
    """Its files, without the hidden ones that macOS adds."""
    return [
        name for name in packed.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")
    ]


def _is_zip(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_binary(path) as file:
        return file.read(4) == b"PK\3\4"


def _fields(row: str) -> list[str]:
    return list(filter(None, row.split(" ")))


def unseen_vectors(words: Sequence[str], size: int, bound: float) -> np.ndarray:
    """Fixed random vectors in ±bound, made from each word's hash. Stored models depend on these values."""
    noise = b"".join(hashlib.shake_128(word.encode()).digest(2 * size) for word in words)
    return (np.frombuffer(noise, "<i2").reshape(len(words), size) * (bound / 2**15)).astype(np.float32)
