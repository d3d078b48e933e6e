"""A trained reader, or an ensemble of them, and how any trained system is loaded."""

import logging
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.answering import Answerer
from cloze_reader.classifier import Classifier
from cloze_reader.common.errors import warn
from cloze_reader.common.files import AnyPath
from cloze_reader.common.outputs import CLASSIFIER, is_of_kind
from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation import scores
from cloze_reader.evaluation.predictions import count_correct, to_predictions
from cloze_reader.network.backend import LOCK, seeded
from cloze_reader.training.checkpoints import SMALL_MODEL, SavedModel, model_path
from cloze_reader.training.reader_lookup import check_own_reader, find_reader

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

log = logging.getLogger(__name__)


class Model(Answerer):
    """Made by `cloze_reader.load` and `cloze_reader.train`. Several members' probabilities are averaged."""

    def __init__(self, members: Sequence[SavedModel], reader: "Reader | None" = None):
        self.members, self._reader = list(members), reader
        check_own_reader(reader, [member.settings for member in members])
        if len(members) > 1 and len({member.identity for member in members}) < len(members):
            warn("two of the --pre_trained models have the same weights; check their paths")

    def select(self, method: str, corpus: Corpus) -> "Model":
        """The ensemble of those members that `method` chooses on these validation questions."""
        corpus.need_answers("choose an ensemble's members")
        self._check(corpus := self.reading_of(corpus))

        def count_right(probabilities: scores.Scores) -> int:
            return count_correct(to_predictions(corpus, probabilities))[0]

        chosen = scores.select(method, self._each_members_scores(corpus), count_right)
        ensemble = copy(self)
        ensemble.members = [self.members[index] for index in chosen]
        ensemble._networks = [self._networks[index] for index in chosen]
        paths = ", ".join(str(member.path) for member in ensemble.members)
        log.info(f"Ensemble members, chosen on {corpus.path}: {paths}")
        return ensemble

    @property
    def path(self) -> AnyPath:
        """The first member's file, or its .previous copy if a later run has replaced that file."""
        return self.members[0].current_path()

    @property
    def passages(self) -> Passages:  # type: ignore[override]
        return Passages.of_all(filter(None, (member.passages for member in self.members)))

    @property
    def finds_names(self) -> bool:  # type: ignore[override]
        return all(member.finds_names for member in self.members)

    @property
    def has_matrix(self) -> bool:
        return all("matrix" in network.outputs for network in self._networks)

    @cached_property
    def _networks(self) -> list["Network"]:
        return [network_of(member, self._reader) for member in self.members]

    def _check(self, corpus: Corpus) -> None:
        for network, seen in self._readings(corpus):
            scores.check_readable(seen, network)
        scores.check_coverage(corpus, self.members[0].vocabulary, self.members[0].settings)

    def _readings(self, corpus: Corpus) -> Iterator[tuple["Network", Corpus]]:
        """Each member with its version of the questions. The versions differ only if there are candidates."""
        has_candidates = corpus.lengths("candidates").all()
        for network in self._networks:
            yield network, corpus.with_markers if network.vocabulary.anonymised and has_candidates else corpus

    def _each_members_scores(self, corpus: Corpus) -> list[scores.Scores]:
        return [scores.score(network, seen) for network, seen in self._readings(corpus)]

    def _scores(self, corpus: Corpus) -> scores.Scores:
        return scores.average(self._each_members_scores(corpus))

    def _inspect(self, corpus: Corpus) -> dict[str, np.ndarray]:
        seen = []
        for network in self._networks:
            batches = BatchMaker(corpus, network.vocabulary, network.settings, network.traits)
            batch = batches.batch(np.arange(1))
            with LOCK:
                own = {name: array[0] for name, array in network.inspect(batch).items()}
            columns = batch.choice_columns[0]
            choices = scores.choice_probabilities(own["probabilities"], columns, corpus, 0, network.traits)
            seen.append(own | {"probabilities": choices})
        return {name: np.mean([own[name] for own in seen], 0) for name in set(seen[0]).intersection(*seen)}


def load(path: AnyPath | None = None, reader: "Reader | None" = None) -> Model | Classifier:
    """Open a reader's or a classifier's file; by default, the small AoA Reader that comes with the package.

    The path "news" opens the Stanford Attentive Reader that comes with the package.
    A model that was trained with a `reader` of your own needs that reader again.
    """
    path = SMALL_MODEL if path is None else model_path(path)
    if is_of_kind(path, CLASSIFIER):
        return Classifier.read(path)
    return Model([SavedModel.read(path)], reader)


def network_of(saved: SavedModel, own: "Reader | None" = None) -> "Network":
    from cloze_reader.network.graph import Network

    with seeded(saved.settings.random_seed):
        network = Network(
            find_reader(saved.settings, own), saved.settings, saved.vocabulary, saved.embeddings
        )
        network.set_weights(saved.weights, saved.path)
    return network
