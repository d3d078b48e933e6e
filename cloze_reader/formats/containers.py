"""The files that hold records: JSON Lines, a JSON array, CSV, TSV and Parquet."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cloze_reader.errors import UserError
from cloze_reader.files import MAX_LINE_CHARACTERS, AnyPath, decode_lines, open_binary, read_lines
from cloze_reader.formats.example import excerpt
from cloze_reader.formats.records import KEYS, Rows, plain_key

_HEADER_WITHIN = 20  # lines; a spreadsheet may have a title above it
_STRING = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def detect_container(path: AnyPath) -> str | None:
    with open_binary(path) as file:
        if file.read(4) == b"PAR1":
            return "parquet"
    start = "".join(islice(filter(str.strip, _pieces(path)), 3))
    if re.match(r"""\s*(\[\s*)?\{\s*("[^"\n]*"\s*:|'\w+':|\}|$)|\s*\[\s*\]?\s*$""", start):
        return "json"
    return "csv" if _header(path) else None


def json_rows(path: AnyPath) -> Rows:
    """A record on each line, or one value that holds them all: an array, perhaps under the key "data"."""
    first = next(filter(None, map(str.strip, _pieces(path))))
    if re.match(r'\[|\{$|\{("version": ?"[^"]*", ?)?"data": ?\[', first):
        whole = _parse("".join(_pieces(path)), path)
        records = whole.get("data", [whole]) if isinstance(whole, dict) else whole
        yield from ((None, record) for record in (records if isinstance(records, list) else [records]))
    else:
        yield from ((number, _parse(line, path, number)) for number, line in read_lines(path) if line.strip())


def _parse(text: str, path: AnyPath, line: int | None = None) -> object:
    try:
        return json.loads(text.strip() if line else text, strict=False)
    except (ValueError, RecursionError) as error:
        remedy = (
            "write one whole record on each line, or one array of them; if it was cut short, copy it again"
        )
        cause = f"not JSON ({re.sub('line [0-9]+ ', '', str(error))})"
        raise UserError(f"{cause}; {remedy}", path, line or getattr(error, "lineno", 1)) from None


def csv_rows(path: AnyPath) -> Rows:
    """Commas, semicolons or tabs, whichever the header has."""
    if not (found := _header(path)):
        remedy = "start the file with a row that names them, such as document,question,answer"
        raise UserError(f"no header names the columns; {remedy}", path, 1)
    start, delimiter = found
    quoted = delimiter != "\t" or _is_quoted(path, start)
    rows = _cells(path, start, delimiter, quoted)
    _, header = next(rows)
    names = list(filter(None, map(plain_key, header)))
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"two columns are named {excerpt(twice[0])}; rename one", path, start)
    for number, cells in rows:
        if cells == header or not any(cells):  # files joined by `cat` have a header at each joint
            continue
        if len(cells) < len(names) or any(cells[len(header) :]):
            remedy = (
                f"put a cell that holds {delimiter!r} in quotes; if the file was cut short, copy it again"
            )
            raise UserError(
                f"the row has {len(cells)} cells and the header {len(header)}; {remedy}", path, number
            )
        yield number, {name: _cell(cell, path, number) for name, cell in zip(header, cells, strict=False)}


def _header(path: AnyPath) -> tuple[int, str] | None:
    """The line that names the columns, and its delimiter."""
    lines = ((number, line) for number, line in read_lines(path) if line.strip())
    for place, (number, line) in enumerate(islice(lines, _HEADER_WITHIN)):
        for delimiter in ",;\t|":
            names = {plain_key(cell.strip().strip('"')) for cell in line.split(delimiter)}
            parts = [part for part, usual in KEYS.items() if names.intersection(usual)]
            # LAMBADA's has one column that we read, so it must also look like nothing else.
            is_lambada = place == 0 and "text" in names and re.fullmatch(r'[\w",;\t]+', line.strip())
            if len(parts) > 1 and ("question" in parts or place == 0) and len(line) < 1000 or is_lambada:
                return number, delimiter
    return None


def _cells(path: AnyPath, start: int, delimiter: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = (line.rstrip(" ") + "\n" for number, line in read_lines(path) if number >= start)
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    number = start
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num
    except csv.Error as error:
        remedy = (
            'put a cell that holds " in quotes, and double those inside; if it was cut short, copy it again'
        )
        raise UserError(f"not CSV ({error}); {remedy}", path, number) from None


def _is_quoted(path: AnyPath, start: int) -> bool:
    """pandas and spreadsheets quote the cells of TSV. Scripts do not, so a cell may begin with speech."""
    try:
        return all(number for number, _ in _cells(path, start, "\t", quoted=True))
    except UserError:
        return False


def _cell(text: str, path: AnyPath, line: int) -> object:
    """A list or a mapping, as JSON, Python or NumPy spells it; else text."""
    if not re.fullmatch(r"""\[\s*(\[\s*)?(['"].*['"\]]|[\d.,\s]*)\s*\]|\{['"].*\}""", text, re.DOTALL):
        return text or None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    # NumPy writes no commas, and Python would join ['a' 'b'] into ['ab'].
    spelled = re.sub(rf"{_STRING}(?!\s*[,:])|(\d|\])(?=\s+[\d\[])|{_STRING}", _with_comma, text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(spelled)
    raise UserError(f'cannot read the list {excerpt(text)}; write it as ["cat", "dog"]', path, line)


def _with_comma(found: re.Match[str]) -> str:
    return found[0] if found[3] else found[0] + ","


def parquet_rows(path: AnyPath) -> Rows:
    import pyarrow.parquet  # slow to load

    with open_binary(path) as file:
        try:
            for batch in pyarrow.parquet.ParquetFile(file, page_checksum_verification=True).iter_batches(
                1024
            ):
                yield from ((None, record) for record in batch.to_pylist())
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            cause = f"is not a whole Parquet file ({excerpt(str(error))})"
            raise UserError(f"{cause}; download it again, or check --format", path) from None


def _pieces(path: AnyPath) -> Iterator[str]:
    """The lines. JSON that passes their limit, as a whole array on one line may, comes in pieces."""

    def is_long_json(piece: str) -> bool:
        return len(piece) == MAX_LINE_CHARACTERS and '":' in piece

    with open_binary(path) as file:
        yield from (text for _, text in decode_lines(file, path, is_long_json))
