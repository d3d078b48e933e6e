"""Finding test questions that overlap with a re-ranker's training text or its tuning data.

Both are stored as sorted 64-bit hashes. The global model cannot serve, as pruning drops rare 8-grams.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.data.hashes import word_hashes
from cloze_reader.evaluation.predictions import Choice, Prediction
from cloze_reader.formats.example import Example
from rerank.corpus import MARKERS, Text, anonymous
from rerank.features import filled
from rerank.kenlm_io import extend_keys, hash_words

LENGTH = 8


def write_overlap(text: Text, path: Path) -> None:
    write_hashes(_ngram_hashes(text), path)


def write_hashes(hashes: np.ndarray, path: Path) -> None:
    np.save(path, np.unique(hashes), allow_pickle=False)


def leaked(examples: Sequence[Example], predictions: Sequence[Prediction], path: Path) -> list[bool]:
    """For each question, whether an 8-gram that holds its right answer is in a training sentence."""
    seen = _read_hashes(path)

    def is_leaked(example: Example, answer: str) -> bool:
        if example.gap is None:
            return False
        (sentence,) = filled(example, [Choice(answer, 1)])
        around = sentence[max(example.gap - LENGTH + 1, 0) : example.gap + LENGTH]
        return _count_among(_ngram_hashes(Text.of([anonymous(around)])), seen) > 0

    pairs = zip(examples, predictions, strict=True)
    return [
        any(is_leaked(example, answer) for answer in example.answers or map(example.token, given.answers))
        for example, given in pairs
    ]


def count_tuned_on(examples: Sequence[Example], path: Path) -> int:
    return _count_among(question_hashes(examples), _read_hashes(path))


def question_hashes(examples: Sequence[Example]) -> np.ndarray:
    """A hash of each document and query, so that the file's name, format, order and answers do not matter."""
    return word_hashes(" ".join([*example.tokens, *example.query]) for example in examples)


def _ngram_hashes(text: Text) -> np.ndarray:
    """A hash for each run of LENGTH words within a sentence."""
    runs = max(len(text.ids) - LENGTH + 1, 0)
    token_hashes = hash_words(text.words)[text.ids]
    hashes, whole = np.zeros(runs, np.uint64), np.ones(runs, bool)
    for offset in range(LENGTH):
        hashes = extend_keys(hashes, token_hashes[offset : offset + runs])
        whole &= text.ids[offset : offset + runs] >= len(MARKERS)
    return hashes[whole]


def _read_hashes(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError:
        raise UserError("is damaged; delete it and train the re-ranker again", path) from None


def _count_among(hashes: np.ndarray, stored: np.ndarray) -> int:
    return int((np.searchsorted(stored, hashes, "right") > np.searchsorted(stored, hashes)).sum())
