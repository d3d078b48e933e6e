"""Questions from files and records. Every format yields the same `Example`; docs/data.md shows each one."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.formats import containers, published
from cloze_reader.formats.example import Example
from cloze_reader.formats.health import Health
from cloze_reader.formats.markers import anonymise
from cloze_reader.formats.records import read_records
from cloze_reader.formats.text import make_example

__all__ = ["FORMATS", "Example", "make_example", "read_examples"]

Questions = AnyPath | Iterable[Mapping | Example]

_PUBLISHED = {
    "stanford": published.read_stanford,
    "deepmind": published.read_deepmind,
    "cbt": published.read_cbt,
    "chinese": published.read_chinese,
    "cmrc": published.read_cmrc,
    "lambada": published.read_lambada,
}
_CONTAINERS = {
    "jsonl": containers.json_rows,
    "json": containers.json_rows,
    "csv": containers.csv_rows,
    "tsv": containers.csv_rows,
    "parquet": containers.parquet_rows,
}
FORMATS = (*_PUBLISHED, *_CONTAINERS)


def read_examples(
    path: Questions, format: str | None = None, health: Health | None = None, *, find_names: bool = False
) -> Iterator[Example]:
    """Stream the examples of a file, a .question folder, or records like those of JSON Lines.

    The format is detected from the content unless it is given. After the last example, faults of the whole
    set raise a warning or an error. If `health` is given, they are only counted there.
    With `find_names`, entity markers replace the names, in examples that have no markers yet.
    """
    counts = health or Health()
    examples = map(counts.count, _parse(path, format, counts))
    examples = map(anonymise, examples) if find_names else examples

    def reported() -> Iterator[Example]:
        yield from examples
        counts.report(path if isinstance(path, str | os.PathLike) else None)

    return examples if health else reported()


def _parse(path: Questions, format: str | None, health: Health) -> Iterator[Example]:
    if format is not None and format not in FORMATS:
        raise UserError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    if not isinstance(path, str | os.PathLike):
        return read_records(((None, record) for record in path), None, health)
    if Path(path).is_dir():
        format = format or "deepmind"
    elif (container := containers.detect_container(path)) and format in (None, "lambada", *_CONTAINERS):
        # With --format lambada, a file of records is still read as records: any line looks like a passage.
        format = format if format in _CONTAINERS else container
    else:
        published.refuse_raw_book(path)
        format = format or published.detect_format(path)
    if format in _CONTAINERS:
        return read_records(_CONTAINERS[format](path), path, health)
    return _PUBLISHED[format](path)


def read_compactly(
    path: AnyPath, format: str | None, health: Health | None = None, *, find_names: bool = False
) -> list[Example]:
    """All the examples, with one copy of each word: a token then takes 8 bytes instead of about 60."""
    return [
        replace(example, document=[list(map(sys.intern, sentence)) for sentence in example.document])
        for example in read_examples(path, format, health, find_names=find_names)
    ]
