"""A data file together with a reader's predictions for it."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import replace

from cloze_reader._example import Example
from cloze_reader._output import AnyPath
from cloze_reader._predictions import Prediction, check_match, read_predictions
from cloze_reader.formats import read_examples


def read_questions(
    data_file: AnyPath, format: str | None, predictions_file: AnyPath
) -> tuple[list[Example], list[Prediction]]:
    """Both, checked against each other. The data file's answers replace those in the predictions."""
    predictions = read_predictions(predictions_file)
    examples = read_compactly(data_file, format)
    check_match(predictions, examples, predictions_file, data_file)
    pairs = zip(examples, predictions, strict=True)
    return examples, [replace(given, answer=example.answer or given.answer) for example, given in pairs]


def read_compactly(path: AnyPath, format: str | None) -> list[Example]:
    """One copy of each word makes Daily Mail's validation set take 0.4 GB instead of 3."""
    return [
        replace(example, document=[list(map(sys.intern, sentence)) for sentence in example.document])
        for example in read_examples(path, format)
    ]


def identify(examples: Sequence[Example]) -> str:
    """A hash of the questions themselves, the same whatever their file's name, format or order."""
    texts = (" ".join([*example.tokens, *example.query]) for example in examples)
    return hashlib.sha256(
        b"".join(sorted(hashlib.sha256(text.encode()).digest() for text in texts))
    ).hexdigest()
