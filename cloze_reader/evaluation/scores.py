"""From a network's output to ranked answers and their accuracy, for one model or an ensemble."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.data.batches import NO_COLUMN, BatchMaker
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.vocabulary import Vocabulary, count_words, fold
from cloze_reader.errors import Diverged, UserError, warn
from cloze_reader.evaluation.predictions import Prediction, count_correct, describe_accuracy
from cloze_reader.settings import Settings

if TYPE_CHECKING:
    from cloze_reader.training.network import Network

log = logging.getLogger(__name__)

Scores = list[np.ndarray]  # for each example, the probability of each of its choices


def score(network: "Network", corpus: Corpus) -> Scores:
    batches = BatchMaker(corpus, network.vocabulary, network.settings, network.traits)
    scores = [np.zeros(0)] * len(corpus)
    for examples in batches.evaluation_order(network.questions_per_document):
        batch = batches.batch(examples)
        for example, output, columns in zip(
            examples, network.predict(batch), batch.choice_columns, strict=True
        ):
            scores[example] = choice_probabilities(output, columns, corpus, example)
    return scores


def check_readable(corpus: Corpus, vocabulary: Vocabulary) -> None:
    """A reader that picks a label has none for a plain word of the document."""
    if vocabulary.labels:
        unlisted = np.flatnonzero(corpus.lengths("candidates") == 0)
        sample = unlisted[:: len(unlisted) // 1000 + 1]
        plain = sum(not corpus.is_marker[corpus.part("document", example)].any() for example in sample)
        if len(unlisted) * plain > len(sample) * len(corpus) / 2:
            cause = "this reader chooses among @entity markers or candidates, and the input has neither"
            raise UserError(f"{cause}; list the candidates, or train with --reader aoa", corpus.path)


def check_coverage(corpus: Corpus, vocabulary: Vocabulary, settings: Settings) -> None:
    """Text in another language, or tokenised otherwise, gets answers that mean little."""
    counts = count_words(corpus, settings)
    known = sum(count for word, count in counts.items() if word in vocabulary.ids)
    log.info(f"The model knows {known / counts.total():.1%} of the words in {corpus.path or 'the questions'}")
    if known < counts.total() / 2:
        cause = f"the model knows only {known} of the {counts.total()} words in the text"
        warn(f"{cause}; use a model that has read such text", corpus.path)


def choice_probabilities(output: np.ndarray, columns: np.ndarray, corpus: Corpus, example: int) -> np.ndarray:
    probabilities = np.where(columns == NO_COLUMN, 0, output[columns])
    if not np.isfinite(probabilities).all():
        raise Diverged("the reader's probabilities are not finite")
    if np.bincount(columns + 1, minlength=2)[1:].max() > 1:
        # Lower-casing has pooled choices such as "Fox" and "fox". The commoner spelling stands for both.
        document = corpus.part("document", example)
        counts = np.array([np.count_nonzero(document == word) for word in corpus.choices(example)])
        order = np.argsort(-counts, kind="stable")
        _, first = np.unique(columns[order], return_index=True)
        probabilities[np.delete(order, first)] = 0
    return np.minimum(probabilities, 1)


def log_accuracy(name: str, predictions: list[Prediction]) -> tuple[int, int]:
    """Returns (right, asked)."""
    right, asked = count_correct(predictions)
    log.info(f"{name} accuracy: {describe_accuracy(right, asked)}")
    return right, asked


def log_unseen(name: str, predictions: list[Prediction], vocabulary: Vocabulary, settings: Settings) -> None:
    seen = {*vocabulary.words, *vocabulary.left_out}
    unseen = [p for p in predictions if p.answer is not None and fold(p.answer, settings) not in seen]
    log.info(f"{name} answers unseen in training: {describe_accuracy(*count_correct(unseen))}")


def average(members: Sequence[Scores]) -> Scores:
    return [np.mean(probabilities, axis=0) for probabilities in zip(*members, strict=True)]


def select(method: str, members: Sequence[Scores], count_right: Callable[[Scores], int]) -> list[int]:
    """The indices of the best 70 % ("top"), or of those that help when tried best first ("greedy")."""
    ranked = sorted(range(len(members)), key=lambda member: -count_right(members[member]))
    if method == "top":
        return sorted(ranked[: (7 * len(ranked) + 5) // 10])
    chosen: list[int] = []
    best = -1
    for member in ranked:
        right = count_right(average([members[index] for index in [*chosen, member]]))
        if right > best:
            chosen, best = [*chosen, member], right
    return sorted(chosen)
