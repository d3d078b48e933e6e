"""Recognising a format from a file's first lines."""

import re
from itertools import chain, islice

from cloze_reader._errors import UserError
from cloze_reader._output import AnyPath
from cloze_reader.formats._common import BOOK_TITLE, NEWS_GAP_PATTERN, excerpt, filled_lines, unexpected
from cloze_reader.formats._stanford import is_answer


def detect_format(path: AnyPath) -> str:
    lines = filled_lines(path)
    start = list(islice(lines, 2))
    (number, first), (_, second) = start[0], start[-1]
    if first.startswith(BOOK_TITLE):
        raise unexpected("questions", first, path, number)
    if re.match(r"(\d+|<qid\w*>)\s*\|\|\|", first):
        for _, line in chain(start, lines):  # the two Chinese formats differ only in their query lines
            if line.startswith("<qid"):
                return "cmrc"
            if line.count("|||") > 1:
                break
        return "chinese"
    if is_answer(first) or is_answer(second):
        return "stanford"
    if re.fullmatch(r"https?://\S+", first):
        return "deepmind"
    if re.match(r"""[\[{]\s*(["'{}]|$)""", first):
        return "jsonl"
    if re.match(r"1(\s|$)", first) and (len(start) == 1 or re.match(r"\d+(\s|$)", second)):
        return "cbt"
    if NEWS_GAP_PATTERN.search(first):
        return "stanford"
    remedy = "see docs/data.md, or name it with --format (LAMBADA always needs --format lambada)"
    raise UserError(f"no known question format starts with {excerpt(first)}; {remedy}", path, number)
