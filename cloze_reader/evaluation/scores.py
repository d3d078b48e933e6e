"""From a network's output to ranked answers and their accuracy, for one model or an ensemble."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.common.errors import Diverged, UserError, warn
from cloze_reader.common.settings import Settings, Traits
from cloze_reader.data.batches import NO_COLUMN, BatchMaker
from cloze_reader.data.corpus import SAMPLE, Corpus
from cloze_reader.data.vocabulary import Vocabulary, count_words
from cloze_reader.evaluation.predictions import Prediction, accuracy_of
from cloze_reader.formats.example import excerpt
from cloze_reader.network.backend import LOCK

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network

log = logging.getLogger(__name__)

Scores = list[np.ndarray]  # for each example, the probability of each of its choices


def score(network: "Network", corpus: Corpus) -> Scores:
    batches = BatchMaker(corpus, network.vocabulary, network.settings, network.traits)
    scores = [np.zeros(0)] * len(corpus)
    for examples in batches.evaluation_order(network.questions_per_document):
        batch = batches.batch(examples)
        with LOCK:
            outputs = network.predict(batch)
        for example, output, columns in zip(examples, outputs, batch.choice_columns, strict=True):
            scores[example] = choice_probabilities(output, columns, corpus, example, network.traits)
    return scores


def need_choices(corpus: Corpus, finds_names: bool, remedy: str) -> None:
    if corpus.lacks_choices:
        cause = "@entity markers or candidates, and the input has neither"
        cause = "names, which it knows by their capitals, and finds none" if finds_names else cause
        raise UserError(f"this model chooses among {cause}; {remedy}", corpus.path)


def warn_of_lost_answers(corpus: Corpus, finds_names: bool) -> None:
    """Warn of answers that are in their document but not among the model's choices, so are always missed."""
    answers, lost = corpus.examples["answer"], []
    is_choice = corpus.is_marker[answers] if finds_names else corpus.examples["answerable"] == 1
    for index in np.flatnonzero(~is_choice & (answers >= 0) & (corpus.lengths("candidates") == 0)):
        if (written := corpus.written(index)) and written.document:
            lost += [answer for answer in written.answers if answer in written.document][:1]
    if lost:
        choices = "the names that it finds" if finds_names else "single words"
        cause = f"this model chooses among {choices}, so it cannot give {len(lost)} of the answers"
        warn(f"{cause} (first, {excerpt(lost[0])}); list the candidates", corpus.path)


def check_readable(corpus: Corpus, network: "Network") -> None:
    """Refuse questions to which this network cannot give the right answer."""
    if network.vocabulary.labels or network.vocabulary.needs_choices:
        need_choices(corpus, network.vocabulary.anonymised, "list the candidates, or train with --reader aoa")
    if network.vocabulary.labels and len(corpus):
        _check_labels(corpus, network)


def _check_labels(corpus: Corpus, network: "Network") -> None:
    """Estimate how many answers have no label. A question with no answer counts by its choices."""
    sample = corpus.subset(slice(None, None, len(corpus) // SAMPLE + 1))
    batches, lost = BatchMaker(sample, network.vocabulary, network.settings, network.traits), 0.0
    for example, answer in enumerate(sample.examples["answer"].tolist()):
        # Where no name was found there is nothing to label, and `warn_of_lost_answers` says so.
        if (words := batches.unlabelled(example)) and not sample.subset(
            slice(example, example + 1)
        ).lacks_choices:
            lost += answer in words if answer >= 0 else len(words) / len(sample.choices(example))
    if network.vocabulary.relabelled:
        cause = f"has labels for only the first {len(network.vocabulary.labels) - 1} candidates of a text"
        most = 0.1
    else:  # without relabelling, new answers are to be expected, so only refuse when most are new
        cause, most = "has labels only for the answers that it was trained on", 0.5
    message = f"the model {cause}, so it cannot give {lost / len(sample):.1%} of the answers"
    if lost > most * len(sample):
        raise UserError(f"{message}; fine-tune it on such questions, or train with --reader aoa", corpus.path)
    if lost:
        warn(message, corpus.path)


def check_coverage(corpus: Corpus, vocabulary: Vocabulary, settings: Settings) -> None:
    """Warn if most words are unknown to the model, as with another language or another tokenisation."""
    counts = count_words(corpus, settings)
    known = sum(counts[word] for word in counts if vocabulary.spelling(word, settings) in vocabulary.ids)
    log.info(f"The model knows {known / counts.total():.1%} of the words in {corpus.path or 'the questions'}")
    if known < counts.total() / 2:
        cause = f"the model knows only {known} of the {counts.total()} words in the text"
        warn(f"{cause}; use a model that has read such text", corpus.path)


def choice_probabilities(
    output: np.ndarray, columns: np.ndarray, corpus: Corpus, example: int, traits: Traits
) -> np.ndarray:
    probabilities = np.where(columns == NO_COLUMN, 0, output[columns])
    if not np.isfinite(probabilities).all():
        raise Diverged("the reader's probabilities are not finite")
    if np.bincount(columns + 1, minlength=2)[1:].max() > 1:
        # Lower-casing has pooled choices such as "Fox" and "fox". The commoner one gets the probability.
        document = corpus.part("document", example)
        counts = np.array([np.count_nonzero(document == word) for word in corpus.choices(example)])
        order = np.argsort(-counts, kind="stable")
        _, first = np.unique(columns[order], return_index=True)
        probabilities[np.delete(order, first)] = 0
    if traits.among_choices and probabilities.any():
        probabilities /= probabilities.sum()
    return np.minimum(probabilities, 1)


def log_unseen(
    name: str, corpus: Corpus, predictions: list[Prediction], vocabulary: Vocabulary, settings: Settings
) -> None:
    seen = {*vocabulary.words, *vocabulary.left_out}
    answers = (vocabulary.spelling(corpus.answer(n) or "", settings) for n in range(len(corpus)))
    unseen = [said for said, answer in zip(predictions, answers, strict=True) if answer not in seen]
    log.info(f"{name} answers unseen in training: {accuracy_of(unseen)}")


def average(members: Sequence[Scores]) -> Scores:
    return [np.mean(probabilities, axis=0) for probabilities in zip(*members, strict=True)]


def select(method: str, members: Sequence[Scores], count_right: Callable[[Scores], int]) -> list[int]:
    """Choose members: "top" keeps the best 70 %; "greedy" adds each that helps, trying the best first."""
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
