"""The files that hold records: JSON Lines, a JSON array, CSV, TSV and Parquet."""

import ast
import csv
import io
import json
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import MAX_LINE_CHARACTERS, AnyPath, decode_lines, open_binary, read_lines
from cloze_reader.formats.example import excerpt
from cloze_reader.formats.records import KEYS, Rows, option_keys, plain_key, used_keys

_HEADER_WITHIN = 20  # lines; a spreadsheet may have a title above it
_LIST_START = re.compile(r"""[\[({][\[\s]*+(?P<quote>['"])|\[[\[\s]*+[-\d\]]""")
_MISSING = ("NA", "NaN", "NULL", "#N/A")  # as R, databases and spreadsheets write an empty cell


def detect_container(path: AnyPath) -> str | None:
    with open_binary(path) as file:
        if file.read(4) == b"PAR1":
            return "parquet"
    start = "".join(islice(filter(str.strip, _pieces(path)), 3))
    if re.match(r"""(\[\s*)?\{\s*("[^"\n]*"\s*:|'\w+':|\}|$)|\[\s*\]?$""", start.strip()):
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
        return json.loads(text.strip() if line else text, strict=False, parse_float=str)  # 3.50 stays so
    except (ValueError, RecursionError) as error:
        remedy = "write one whole record on each line, or one array; if it was cut short, copy it again"
        cause = f"not JSON ({re.sub('line [0-9]+ ', '', str(error))})"
        raise UserError(f"{cause}; {remedy}", path, line or getattr(error, "lineno", 1)) from None


def csv_rows(path: AnyPath) -> Rows:
    """Commas, semicolons or tabs, whichever the header has."""
    if not (found := _header(path)):
        remedy = "start the file with a row that names them, such as document,question,answer"
        raise UserError(f"no header names the columns; {remedy}", path, 1)
    start, delimiter = found
    rows = _cells(path, start, delimiter, '"' if delimiter != "\t" or _is_quoted(path, start) else None)
    _, header = next(rows)
    names = list(filter(None, map(plain_key, header)))
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"two columns are named {excerpt(twice[0])}; rename one", path, start)
    used = _used(header)
    for number, cells in rows:
        if cells == header or not any(cells):  # files joined by `cat` have a header at each joint
            continue
        if len(cells) < len(names) or any(cells[len(header) :]):
            cause = f"the row has {len(cells)} cells and the header {len(header)}"
            remedy = f"put a cell that holds {delimiter!r} in quotes; if it was cut short, copy it again"
            raise UserError(f"{cause}; {remedy}", path, number)
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name in used}
        for word in _MISSING:  # unless the question's own text has that word
            if word in cells and not any(re.search(rf"\b{word}\b", c) for c in row.values() if c != word):
                row = {name: cell for name, cell in row.items() if cell != word}
        yield number, {name: _cell(row.get(name, ""), path, number) for name in header}


def _used(columns: list[str]) -> list[str]:
    """The columns that are read. The others are never parsed, so they may hold anything."""
    used = {*used_keys(list(map(plain_key, columns))), "qas"} - {""}
    return [name for name in columns if plain_key(name) in used]


def _header(path: AnyPath) -> tuple[int, str] | None:
    """The line that names the columns, and its delimiter."""
    lines = ((number, line) for number, line in read_lines(path) if line.strip())
    for place, (number, line) in enumerate(islice(lines, _HEADER_WITHIN)):
        for delimiter in ",;\t|" if len(line) < 1000 else "":
            names = set(map(plain_key, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
            parts = [part for part, usual in KEYS.items() if names.intersection(usual)]
            parts += option_keys(names)[:1]
            # LAMBADA's header has only one name that we know, so it must be a first line of bare names.
            is_lambada = place == 0 and "text" in names and re.fullmatch(r'[\w",;\t]+', line.strip())
            if len(parts) > 1 and ("question" in parts or place == 0) or is_lambada:
                return number, delimiter
    return None


def _cells(path: AnyPath, start: int, delimiter: str, quote: str | None) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = (line.rstrip(" ") + "\n" for number, line in read_lines(path) if number >= start)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    number = start
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num
    except csv.Error as error:
        remedy = 'put a cell that holds " in quotes, and double that "; if it was cut short, copy it again'
        raise UserError(f"not CSV ({error}); {remedy}", path, number) from None


def _is_quoted(path: AnyPath, start: int) -> bool:
    """Whether a TSV file quotes its cells, as pandas does. If not, a quote in a cell is ordinary text."""
    with suppress(UserError):
        rows = (cells for _, cells in _cells(path, start, "\t", quote='"'))
        tabs = max(len(next(rows)) - 1, 1)  # a quote closed in a later row would swallow a row's tabs
        return not any("\n" in cell and cell.count("\t") >= tabs for cells in rows for cell in cells)
    return False


def _cell(text: str, path: AnyPath, line: int) -> object:
    """A list or a mapping, if JSON's or Python's parser says so; else text."""
    if not (start := _LIST_START.match(text)) or text[0] + text[-1] not in ("[]", "()", "{}"):
        return text or None
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError):
        # NumPy writes no commas, and Python would join ['a' 'b'] into ['ab'].
        tokens = filter(None, map(_python_token, tokenize.generate_tokens(io.StringIO(text).readline)))
        code = "".join(a + "," * (a not in "[({,:-" and b not in "])},:") for a, b in pairwise([*tokens, ""]))
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(code)
    if start["quote"] and text[0] != "(":  # prose may stand in round brackets, or begin with [1]
        raise UserError(f'cannot read the list {excerpt(text)}; write it as ["cat", "dog"]', path, line)
    return text


def _python_token(token: tokenize.TokenInfo) -> str:
    if token.type == tokenize.ERRORTOKEN or (text := token.string.strip()) == "...":  # a list cut short
        raise ValueError
    return repr(text) if token.type == tokenize.NUMBER and "." in text else text  # 3.50 stays so


def parquet_rows(path: AnyPath) -> Rows:
    import pyarrow.parquet  # slow to load

    def check_size(size: float) -> None:
        if size > MAX_LINE_CHARACTERS:
            raise UserError(f"a row passes the limit of {MAX_LINE_CHARACTERS:,} bytes; shorten it", path)

    with open_binary(path) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True)
            used = _used(names := table.schema_arrow.names)
            for group in map(table.metadata.row_group, range(table.num_row_groups)):  # before any is unpacked
                for column in map(group.column, range(group.num_columns)):
                    if column.path_in_schema.partition(".")[0] in used:
                        check_size(column.total_uncompressed_size / max(group.num_rows, 1))
            for row in table.iter_batches(1, columns=used):
                check_size(row.nbytes)
                yield None, dict.fromkeys(names) | row.to_pylist()[0]
        except UserError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            cause = f"is not a whole Parquet file ({excerpt(str(error))})"
            raise UserError(f"{cause}; download it again, or check --format", path) from None


def _pieces(path: AnyPath) -> Iterator[str]:
    """The lines. JSON that passes their limit, as a whole array on one line may, comes in pieces."""
    with open_binary(path) as file:
        pieces = decode_lines(file, path, lambda piece: len(piece) == MAX_LINE_CHARACTERS and '":' in piece)
        yield from (text for _, text in pieces)
