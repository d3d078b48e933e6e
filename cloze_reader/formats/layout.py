"""Sentence ends that no full stop of their own marks: after a headline, and after an abbreviation."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cloze_reader.formats.lexicon import TITLES, WEEKDAYS, is_common, is_function_word, plain, word_set

NAME_SUFFIXES = word_set("jr sr inc corp co ltd")  # a name ends with these, so a capital after one is new
_PLACES_AND_TIMES = word_set("U.S. U.S.A. U.K. U.N. E.U. D.C. L.A. a.m. p.m. etc. Ave. Blvd. Rd.")
_FULL_LINE = 0.85  # of the longest line: hard-wrapped prose fills at least this much, with the next word


def set_headings_apart(text: str) -> str:
    """Add a blank line after each headline, byline or dateline that has only a line break after it."""
    lines = text.split("\n")
    width = max(len(line.strip()) for line in lines)
    starts_sentence = True
    for number, (line, following) in enumerate(pairwise(map(str.strip, lines.copy()))):
        is_heading = starts_sentence and _is_heading(line, following, width)
        lines[number] += "\n" * is_heading
        starts_sentence = is_heading or bool(re.search(r"""(^|[.?!]["'”’)]*)$""", line[-4:]))
    return "\n".join(lines)


def _is_heading(line: str, following: str, width: int) -> bool:
    """Whether the writer ended this line, rather than a program that wrapped the text."""
    if not re.match(r"""["'“‘(]?[^\W_]""", following) or following.lstrip("\"'“‘(")[0].islower():
        return False
    if not line or line[-1] in ",;&-":
        return False
    words = line.split()
    if words[-1].islower() and is_function_word(words[-1]) or plain(words[-1]) in TITLES and len(words) == 1:
        return False
    has_room = len(line) + 1 + len(following.split()[0]) < _FULL_LINE * width
    is_title = is_title_case(words) and (words[0] == "By" or is_common(words[-1]))
    return has_room and line[-1] != "." or is_title or line.isupper() and not following.isupper()


def is_title_case(words: Sequence[str]) -> bool:
    """Whether every word has a capital, apart from little words such as "of" and "the"."""
    return not any(word.isalpha() and word.islower() and not is_function_word(word) for word in words)


def split_after_abbreviations(words: list[str]) -> Iterator[list[str]]:
    """Cut one sentence where an abbreviation's stop also ends a sentence: "... the U.S. | Anna Berg ..."."""
    start = 0
    for end, word in enumerate(words[:-1], 1):
        if word[-1] == "." and word[0].isalpha() and _ends_sentence(word, *words[end : end + 2]):
            yield words[start:end]
            start = end
    yield words[start:]


def _ends_sentence(abbreviation: str, following: str, then: str = "") -> bool:
    if plain(abbreviation) in TITLES or abbreviation in ("e.g.", "i.e.", "vs.", "viz."):
        return False
    if following in ("``", "Mr.", "Mrs.", "Ms.") or following.istitle() and is_function_word(following):
        return True
    if not following[0].isupper() or following.isupper() or following in WEEKDAYS:
        return False
    if plain(following) in TITLES | NAME_SUFFIXES or is_common(following) and plain(then) in TITLES:
        return False  # Apple Inc. Vice President ...
    # As in "U.S. Army" and "U.S. Pacific Fleet".
    continues_name = is_common(following) or then.istitle() and is_common(then)
    return plain(abbreviation) in NAME_SUFFIXES or abbreviation in _PLACES_AND_TIMES and not continues_name
