"""The records that --split_files writes. They hold both tokens and text, so they are not tokenised again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from cloze_reader.common.errors import UserError
from cloze_reader.formats.example import Example, checked_example, gap_marker
from cloze_reader.formats.tokeniser import split_sentences
from cloze_reader.formats.written import Written

_Token = Annotated[str, msgspec.Meta(pattern="^[^\\s\0\ud800-\udfff]+\\Z")]


class _Record(msgspec.Struct):
    id: str | int | None
    document: list[_Token]
    question: list[_Token]
    answers: list[_Token]
    candidates: list[_Token] | None
    as_written: Written | None


def to_record(example: Example) -> dict[str, Any]:
    """Plain JSON that reads back with the same tokens, text, spellings and id."""
    parts = example.tokens, example.query, list(example.answers), example.candidates
    return msgspec.to_builtins(_Record(example.id, *parts, example.written))


def from_record(values: Mapping) -> Example:
    try:
        record = msgspec.convert(values, _Record)
    except msgspec.ValidationError as error:
        remedy = 'remove its key "as_written", and it is read like any other'
        raise UserError(f"the record is no longer as --split_files wrote it ({error}); {remedy}") from None
    answer, others = next(iter(record.answers), None), record.answers[1:]
    document, query = split_sentences(record.document), record.question
    example = checked_example(document, query, answer, marker=gap_marker(query), candidates=record.candidates)
    return replace(example, id=record.id, other_answers=tuple(others), written=record.as_written)
