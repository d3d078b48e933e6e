"""Sentences as the language models see them: one long array of word ids."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

MARKERS = ["<unk>", "<s>", "</s>"]
UNKNOWN, START, END = range(len(MARKERS))

_LOOKS_LIKE_MARKER = re.compile(r"\\*(<unk>|<UNK>|<s>|</s>|)")
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(ord(" ") + 1)}


@lru_cache(maxsize=1 << 17)
def escape(word: str) -> str:
    """Spell a word so that KenLM takes it for one ordinary word, even if it is "<s>" or holds a space."""
    return "\\" + word if _LOOKS_LIKE_MARKER.fullmatch(word) else word.translate(_CONTROL_PICTURES)


@dataclass(frozen=True)
class Text:
    words: list[str]  # MARKERS, then the escaped words in order of first appearance
    ids: np.ndarray  # each sentence between START and END

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Text":
        vocabulary: dict[str, int] = defaultdict(count(len(MARKERS)).__next__)
        ids = array("i")
        for sentence in sentences:
            ids.extend((START, *map(vocabulary.__getitem__, sentence), END))
        return cls(MARKERS + [escape(word) for word in vocabulary], np.frombuffer(ids, np.intc))

    def renamed(self, names: Sequence[str]) -> "Text":
        """The same text with its words, markers aside, replaced by `names`; equal names become one word."""
        merged = Text.of([names])
        new_ids = np.concatenate([np.arange(len(MARKERS), dtype=np.intc), merged.ids[1:-1]])
        return Text(merged.words, new_ids[self.ids])
