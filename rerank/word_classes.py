"""Word classes: clustering, their file, and replacing a sentence's words with them."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, read_lines
from cloze_reader.formats.example import ENTITY_PREFIX, is_entity
from rerank.corpus import MARKERS, Text, escape

NO_CLASS = "none"  # the class of every word that is not listed

_ENTRY = re.compile(r"[ \t]*([^ \t]+)[ \t]+([0-9]+)[ \t]*")  # a line of mkcls's format: word, class
_SETTLED = 0.01  # stop after a pass that moves less than this share of the words


def cluster(text: Text, classes: int, passes: int, seed: int, log: Callable[[str], object]) -> np.ndarray:
    """The class of each word of the text, markers aside."""
    from rerank.exchange import Exchange  # Numba is slow to import, and only this needs it

    exchange = Exchange.at_random(text, classes, seed)
    log(f"pass 0: objective {exchange.objective():.1f}")
    for number in range(1, passes + 1):
        moved = exchange.sweep()
        log(f"pass {number}: objective {exchange.objective():.1f}, {moved} words moved")
        if moved < _SETTLED * len(text.words):
            break
    return exchange.class_of[len(MARKERS) :]


def read_classes(path: AnyPath) -> dict[str, str]:
    """Each word's class. Entity markers are one word, which takes the first marker's class."""
    classes: dict[str, str] = {}
    for number, line in read_lines(path):
        if entry := _ENTRY.fullmatch(line):
            word, name = entry[1], entry[2].lstrip("0") or "0"
            if is_entity(word):
                classes.setdefault(ENTITY_PREFIX, name)
            elif classes.setdefault(word, name) != name:
                raise UserError(f"{word!r} is already in class {classes[word]}; list it once", path, number)
        elif line.strip():
            remedy = "give the file that mkcls writes for -V, not its .cats file"
            raise UserError(f"expected a word, a tab and a class number; {remedy}", path, number)
    return classes


def write_classes(entries: Iterable[tuple[str, object]], path: Path) -> None:
    path.write_text("".join(f"{word}\t{name}\n" for word, name in entries), "utf-8")


def to_classes(sentence: Sequence[str], classes: dict[str, str]) -> list[str]:
    return [classes.get(escape(word), NO_CLASS) for word in sentence]
