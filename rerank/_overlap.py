"""Which questions the training text gives away. The pruned model forgets rare 8-grams, so all are hashed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cloze_reader._errors import UserError
from cloze_reader._example import Example
from cloze_reader._predictions import Choice, Prediction
from rerank._binary import extend_keys, hash_words
from rerank._corpus import anonymous
from rerank._text import MARKERS, Text
from rerank.features import filled

LENGTH = 8


def write_overlap(text: Text, path: Path) -> None:
    np.save(path, np.unique(_hashes(text)), allow_pickle=False)


def leaked(examples: Sequence[Example], predictions: Sequence[Prediction], path: Path) -> list[bool]:
    """Whether each gap, rightly filled, lies in an 8-gram of a training sentence."""
    try:
        seen = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError:
        raise UserError("is damaged; delete it and train the re-ranker again", path) from None

    def is_seen(example: Example, answer: str | None) -> bool:
        if example.gap is None or answer is None or not len(seen):
            return False
        (sentence,) = filled(example, [Choice(answer, 1)])
        around = sentence[max(example.gap - LENGTH + 1, 0) : example.gap + LENGTH]
        hashes = _hashes(Text.of([anonymous(around)]))
        return bool((seen[np.searchsorted(seen, hashes).clip(max=len(seen) - 1)] == hashes).any())

    return [is_seen(example, given.answer) for example, given in zip(examples, predictions, strict=True)]


def _hashes(text: Text) -> np.ndarray:
    """One for each run of LENGTH words within a sentence."""
    runs = max(len(text.ids) - LENGTH + 1, 0)
    word_hashes = hash_words(text.words)[text.ids]
    hashes, whole = np.zeros(runs, np.uint64), np.ones(runs, bool)
    for offset in range(LENGTH):
        hashes = extend_keys(hashes, word_hashes[offset : offset + runs])
        whole &= text.ids[offset : offset + runs] >= len(MARKERS)
    return hashes[whole]
