"""What a notebook asks of any trained system, reader or classifier: to answer, predict and evaluate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath
from cloze_reader.data.corpus import Corpus, corpus_of
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation.explanation import Explanation
from cloze_reader.evaluation.predictions import Prediction, count_correct, to_predictions
from cloze_reader.evaluation.scores import warn_of_lost_answers
from cloze_reader.formats import Questions, make_example
from cloze_reader.formats.markers import anonymise


class Answer(Explanation):
    """What `Model.answer` returns. The drawing code is slow to load, so each method imports its own."""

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


class Answerer(ABC):
    passages: Passages  # those that it was trained on, and those that were held out
    finds_names: bool  # whether it was trained on entity markers, and so replaces a text's names by markers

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
        corpus = self._checked(Corpus.of([example]), nbest)
        if absent := [example.spell(word) for word in example.candidates or () if word not in example.tokens]:
            warn(f"not in the document, so never the reader's answer: {', '.join(absent)}")
        seen = self._inspect(corpus)
        (prediction,) = to_predictions(corpus, [seen["probabilities"]], nbest)
        attention = seen.get("attention", np.zeros(len(example.tokens), np.float32))
        if "matrix" in seen:  # CAS has no β, so give every query word the same weight
            seen.setdefault("beta", np.full(len(example.query), 1 / len(example.query), np.float32))
        return Answer(example, prediction.nbest, attention, seen.get("matrix"), seen.get("beta"))

    def predict(
        self, questions: Questions | Corpus, *, nbest: int = 5, format: str | None = None
    ) -> list[Prediction]:
        """A prediction for each question, in order. `questions` is a file, or records as in JSON Lines."""
        corpus = self._checked(self.reading_of(corpus_of(questions, format)), nbest)
        warn_of_lost_answers(corpus, self.finds_names)
        return to_predictions(corpus, self._scores(corpus), nbest)

    def evaluate(self, questions: Questions | Corpus, *, format: str | None = None) -> float:
        """The accuracy in per cent, on the questions that have an answer."""
        corpus = corpus_of(questions, format)
        corpus.need_answers("give an accuracy")
        self.warn_of_training_passages(corpus)
        right, asked = count_correct(self.predict(corpus, nbest=1))
        return 100 * right / asked

    def reading_of(self, corpus: Corpus) -> Corpus:
        """The questions as this system reads them: with entity markers for their names, if it needs those."""
        return corpus.with_markers if self.finds_names else corpus

    def warn_of_training_passages(self, corpus: Corpus) -> None:
        if len(self.passages.trained) and (count := self.passages.sides(corpus)[0].sum()):
            cause = f"{count} of the {len(corpus)} questions are on passages that the model was trained on"
            warn(f"{cause}; leave them out for an honest accuracy", corpus.path)

    def _checked(self, corpus: Corpus, nbest: int) -> Corpus:
        if not isinstance(nbest, int | np.integer) or nbest < 1:
            raise UserError(f"nbest is {nbest!r}; ask for at least 1 answer")
        self._check(corpus)
        return corpus

    @abstractmethod
    def _check(self, corpus: Corpus) -> None:
        """Refuse, or warn of, questions that this system is not made for."""

    @abstractmethod
    def _scores(self, corpus: Corpus) -> list[np.ndarray]:
        """For each example, the probability of each of its choices."""

    def _inspect(self, corpus: Corpus) -> dict[str, np.ndarray]:
        """For a corpus of one example, its probabilities and any other fields of `Outputs`."""
        return {"probabilities": self._scores(corpus)[0]}
