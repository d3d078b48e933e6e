"""The features. Each gives one finite number to every candidate; the paper's are natural logarithms.

To add your own, write a function like these, put it in FEATURES and name it in --features. If the feature
needs statistics of the training text, put a function that gathers them in LEARNERS.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cloze_reader.baselines import word_distance
from cloze_reader.evaluation.predictions import Choice
from cloze_reader.formats.example import Example
from rerank.corpus import anonymous
from rerank.kenlm_io import LanguageModel, local_scores
from rerank.pretrained import PretrainedModel
from rerank.word_classes import to_classes

_SMALLEST_PROB = 1e-12  # a reader may give 0


@dataclass(frozen=True)
class Models:
    """What was learned from the training documents, as far as the chosen features need it."""

    order: int
    language: dict[str, LanguageModel] = field(default_factory=dict)  # "global" and "class"
    word_classes: dict[str, str] = field(default_factory=dict)
    learned: dict[str, Any] = field(default_factory=dict)  # what each of LEARNERS returned
    pretrained: PretrainedModel | None = None


def filled(example: Example, nbest: Sequence[Choice]) -> list[list[str]]:
    """The query with each candidate in its gap; with no gap, the query as it is."""
    query, gap = example.query, example.gap
    return [query if gap is None else [*query[:gap], choice.word, *query[gap + 1 :]] for choice in nbest]


def reader(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    return [math.log(max(choice.prob, _SMALLEST_PROB)) for choice in nbest]


def global_model(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    return models.language["global"].scores(map(anonymous, filled(example, nbest)))


def local_model(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    return local_scores(example.sentences, models.order, filled(example, nbest))


def class_model(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    """As in the paper there is no p(word | class) term, so candidates of one class tie."""
    sentences = [to_classes(anonymous(sentence), models.word_classes) for sentence in filled(example, nbest)]
    return models.language["class"].scores(sentences)


# The rest go beyond the paper.
def pretrained(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    assert models.pretrained
    return models.pretrained.scores(example, [choice.word for choice in nbest])


# These two help a reader that has seen little of this kind of text.
def distance(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    return word_distance(example, [choice.word for choice in nbest]).tolist()


def in_query(example: Example, nbest: Sequence[Choice], models: Models) -> list[float]:
    return [float(choice.word in example.query) for choice in nbest]


FEATURES: dict[str, Callable[[Example, Sequence[Choice], Models], Sequence[float]]] = {
    "reader": reader,
    "global": global_model,
    "local": local_model,
    "class": class_model,
    "pretrained": pretrained,
    "distance": distance,
    "in_query": in_query,
}

# For a feature's name, a function of the training sentences. Its result is stored, as JSON, in the folder.
LEARNERS: dict[str, Callable[[Iterable[list[str]]], Any]] = {}
