"""What a notebook uses: a trained reader, or an ensemble, that answers, predicts and evaluates."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.corpus import Corpus, corpus_of
from cloze_reader.data.splits import Passages, warn_of_training_passages
from cloze_reader.errors import UserError, warn
from cloze_reader.evaluation import scores
from cloze_reader.evaluation.explanation import Explanation
from cloze_reader.evaluation.predictions import Prediction, count_correct, to_predictions
from cloze_reader.files import AnyPath
from cloze_reader.formats import Questions, make_example
from cloze_reader.formats.names import anonymise
from cloze_reader.training.backend import LOCK, build, check_own_reader, seeded
from cloze_reader.training.checkpoints import SMALL_MODEL, SavedModel, model_path

if TYPE_CHECKING:
    from cloze_reader.training.network import Network, Reader


log = logging.getLogger(__name__)


class Answer(Explanation):
    """Made by `Model.answer`. The drawing code is slow to import, so it waits until it is needed."""

    def save_html(self, path: AnyPath) -> None:
        """Write one self-contained page: the answers, the shaded document and the matrix."""
        from cloze_reader.report.attention import save_page

        save_page(self, path)

    def save_png(self, path: AnyPath) -> None:
        """Draw the document-by-query matrix (AoA, CAS and GA). A .pdf or .svg name gives that format."""
        from cloze_reader.report.matrix import save_picture

        save_picture(self, path)

    def _repr_html_(self) -> str:
        from cloze_reader.report.attention import notebook_frame

        return notebook_frame(self)


class Model:
    """Made by `cloze_reader.load` and `cloze_reader.train`. Several members' probabilities are averaged."""

    def __init__(self, members: Sequence[SavedModel], reader: "Reader | None" = None):
        self.members, self._reader = list(members), reader

    def answer(
        self,
        document: str | Sequence[str],
        question: str | Sequence[str],
        candidates: Sequence[str] | None = None,
        *,
        nbest: int = 5,
    ) -> Answer:
        """Fill the gap (XXXXX, @placeholder or ___) in `question`. Texts are raw strings or token lists."""
        example = make_example(document, question, candidates=candidates)
        if example.gap is None:
            raise UserError("the question has no gap; write XXXXX, @placeholder or ___ in place of one word")
        example = anonymise(example) if self.finds_names else example
        corpus, seen = self._checked(Corpus.of([example]), nbest), []
        if absent := [word for word in example.candidates or () if word not in example.tokens]:
            warn(
                f"not in the document, so never the reader's answer: {', '.join(map(example.spell, absent))}"
            )
        for network in self._networks:
            batch = BatchMaker(corpus, network.vocabulary, network.settings, network.traits).batch(
                np.arange(1)
            )
            with LOCK:
                own = {name: array[0] for name, array in network.inspect(batch).items()}
            columns = batch.choice_columns[0]
            choices = scores.choice_probabilities(own["probabilities"], columns, corpus, 0, network.traits)
            seen.append(own | {"probabilities": choices})
        mean = {name: np.mean([own[name] for own in seen], 0) for name in set(seen[0]).intersection(*seen)}

        (prediction,) = to_predictions(corpus, [mean["probabilities"]], nbest)
        attention = mean.get("attention", np.zeros(len(example.tokens), np.float32))
        if "matrix" in mean:  # without a β, as in CAS, the query's words weigh alike
            mean.setdefault("beta", np.full(len(example.query), 1 / len(example.query), np.float32))
        return Answer(example, prediction.nbest, attention, mean.get("matrix"), mean.get("beta"))

    def predict(
        self, questions: Questions | Corpus, *, nbest: int = 5, format: str | None = None
    ) -> list[Prediction]:
        """One for each question of a file, or of records as in JSON Lines, in their order."""
        corpus = self._checked(corpus_of(questions, format, self.finds_names), nbest)
        members = [scores.score(network, corpus) for network in self._networks]
        return to_predictions(corpus, scores.average(members), nbest)

    def evaluate(self, questions: Questions | Corpus, *, format: str | None = None) -> float:
        """The accuracy in per cent, on the questions that have an answer."""
        corpus = corpus_of(questions, format, self.finds_names)
        corpus.need_answers("give an accuracy")
        warn_of_training_passages(corpus, self.passages)
        right, asked = count_correct(self.predict(corpus, nbest=1))
        return 100 * right / asked

    def select(self, method: str, corpus: Corpus) -> "Model":
        """The ensemble of those members that `method` chooses on these validation questions."""
        corpus.need_answers("choose an ensemble's members")
        self._checked(corpus, 1)

        def count_right(probabilities: scores.Scores) -> int:
            return count_correct(to_predictions(corpus, probabilities))[0]

        chosen = scores.select(
            method, [scores.score(network, corpus) for network in self._networks], count_right
        )
        ensemble = Model([self.members[index] for index in chosen], self._reader)
        ensemble._networks = [self._networks[index] for index in chosen]
        paths = ", ".join(str(member.path) for member in ensemble.members)
        log.info(f"Ensemble members, chosen on {corpus.path}: {paths}")
        return ensemble

    @property
    def path(self) -> AnyPath:
        """Its file, or the copy that a later run of that name kept; for an ensemble, the first member's."""
        return self.members[0].current_path()

    @property
    def passages(self) -> Passages:
        return Passages.of_all(filter(None, (member.passages for member in self.members)))

    @property
    def finds_names(self) -> bool:
        """Whether it was trained on entity markers, and so puts such in place of a text's names."""
        return all(member.vocabulary.anonymised for member in self.members)

    @property
    def has_matrix(self) -> bool:
        """Whether its answers have a document-by-query matrix to draw."""
        return all("matrix" in network.outputs for network in self._networks)

    @cached_property
    def _networks(self) -> list["Network"]:
        return [network_of(member, self._reader) for member in self.members]

    def _checked(self, corpus: Corpus, nbest: int) -> Corpus:
        if not isinstance(nbest, int | np.integer) or nbest < 1:
            raise UserError(f"nbest is {nbest!r}; ask for at least 1 answer")
        for network in self._networks:
            scores.check_readable(corpus, network)
        scores.check_coverage(corpus, self.members[0].vocabulary, self.members[0].settings)
        return corpus


def load(path: AnyPath | None = None, reader: "Reader | None" = None) -> Model:
    """Open a model file; by default, the small AoA Reader that comes with the package.

    "news" is the Stanford Attentive Reader that comes with it.
    A model that was trained with a `reader` of your own needs that reader again.
    """
    saved = SavedModel.read(SMALL_MODEL if path is None else model_path(path))
    check_own_reader(reader, [saved.settings])
    return Model([saved], reader)


def network_of(saved: SavedModel, own: "Reader | None" = None) -> "Network":
    with seeded(saved.settings.random_seed):
        network = build(saved.settings, saved.vocabulary, saved.embeddings, own)
        network.set_weights(saved.weights, saved.path)
    return network
