"""Scoring a reader's best answers with the features, tuning their weights, and ordering by the sum."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.evaluation.predictions import Prediction
from cloze_reader.evaluation.significance import mcnemar_p
from cloze_reader.formats.example import Example
from rerank.features import FEATURES, Models
from rerank.mira import held_out_changes, tune, weigh
from rerank.pretrained import PretrainedModel
from rerank.store import load_models, read_manifest

# Tuned for the small model and GPT-2, as docs/beyond.md says.
SMALL_MODEL_WEIGHTS = {"reader": 0.39, "pretrained": 0.61}
# Between these numbers of tuning questions, the weights must show a gain in cross-validation.
# Fewer questions cannot show a gain, and with more, a handful of weights cannot overfit.
FEWEST_QUESTIONS, ENOUGH_QUESTIONS = 30, 1_000


@dataclass(frozen=True)
class Reranker:
    """A tuned re-ranker: a weight for each feature, and the models that the features read."""

    weights: dict[str, float]
    nbest: int
    models: Models = field(repr=False)

    @classmethod
    def load(cls, folder: AnyPath) -> "Reranker":
        """Open a folder that `python -m rerank train` wrote."""
        manifest = read_manifest(folder)
        weights = manifest.stages[-1]
        for name in weights.keys() - FEATURES.keys():
            raise UserError(f"was tuned with the feature {name!r}; add that to rerank.FEATURES first", folder)
        return cls(weights, manifest.nbest, load_models(folder, manifest, list(weights)))

    @classmethod
    def with_pretrained(cls, name: str) -> "Reranker":
        """Combine the reader with a pretrained language model, given by name or folder. Needs no training."""
        return cls(SMALL_MODEL_WEIGHTS, 30, Models(order=0, pretrained=PretrainedModel(name)))

    def rerank(self, example: Example, prediction: Prediction) -> Prediction:
        """The reader's best answers in their new order, with their feature values.

        Each `prob` is now the softmax of the weighted sums. The answer plays no part.
        """
        scored = score(example, prediction, list(self.weights), self.nbest, self.models)
        return reorder(example, scored, self.weights)


def score(
    example: Example, prediction: Prediction, features: Sequence[str], nbest: int, models: Models
) -> Prediction:
    """The reader's `nbest` best answers, still in its order, with their feature values."""
    ranked = sorted(prediction.nbest, key=lambda choice: (-choice.prob, choice.word != prediction.prediction))
    best = ranked[:nbest]
    question = example.without_answers()
    tokens = replace(prediction, nbest=best).in_tokens(example.written).nbest  # features compare tokens
    columns = {name: np.asarray(FEATURES[name](question, tokens, models), float) for name in features}
    for name, values in columns.items():
        if values.shape != (len(best),) or not np.isfinite(values).all():
            raise UserError(f"the feature {name!r} must return one finite number for each candidate")
    choices = [
        replace(choice, features={name: float(values[row]) for name, values in columns.items()})
        for row, choice in enumerate(best)
    ]
    return replace(prediction, nbest=choices)


def tune_stages(
    examples: Sequence[Example], scored: Sequence[Prediction], features: Sequence[str], seed: int
) -> tuple[list[dict[str, float]], str | None]:
    """The weights as each feature is added. If tuning would overfit, the reader's alone, and the reason."""
    pairs = zip(examples, scored, strict=True)
    lists = [given for example, given in pairs if example.gap is not None and given.answer is not None]
    matrices = [feature_matrix(given, features) for given in lists]
    gains = [np.array([given.accepts(choice.word) for choice in given.nbest], float) for given in lists]
    # Start from the reader's own answers. Without its feature all weights are 0, and ties keep its order.
    start, doubt = np.array([name == "reader" for name in features], float), None
    if len(lists) < ENOUGH_QUESTIONS and list(features) != ["reader"]:
        doubt = _doubt(matrices, gains, start, seed)

    stages = []
    for count in range(1, len(features) + 1):
        weights = start[:count]
        if not doubt and list(features[:count]) != ["reader"]:
            weights = tune([matrix[:, :count].copy() for matrix in matrices], gains, weights, seed)
        stages.append(dict(zip(features[:count], weights.tolist(), strict=True)))
    return stages, doubt


def _doubt(matrices: list[np.ndarray], gains: list[np.ndarray], start: np.ndarray, seed: int) -> str | None:
    if len(gains) < FEWEST_QUESTIONS:
        return f"its {len(gains)} questions are too few to show a gain on held-out ones"
    fixed, broken = held_out_changes(matrices, gains, start, seed)
    if fixed > broken and mcnemar_p(fixed, broken) / 2 < 0.05:  # one-sided, as only a gain counts
        return None
    return f"its {len(gains)} questions show no sure gain when held out ({fixed} fixed, {broken} broken)"


def feature_matrix(scored: Prediction, features: Sequence[str]) -> np.ndarray:
    """(candidates, features)"""
    return np.array([[(choice.features or {})[name] for name in features] for choice in scored.nbest])


def reorder(example: Example, scored: Prediction, weights: dict[str, float]) -> Prediction:
    """Sort the answers by their weighted sums. Ties, and a query with no gap, keep the reader's order."""
    if example.gap is None:
        return replace(scored, prediction=scored.nbest[0].word)
    sums = weigh(feature_matrix(scored, list(weights)), np.array(list(weights.values())))
    probs = softmax(sums)
    choices = [replace(scored.nbest[row], prob=probs[row]) for row in np.argsort(-sums, kind="stable")]
    return replace(scored, prediction=choices[0].word, nbest=choices)


def softmax(scores: np.ndarray) -> list[float]:
    odds = np.exp(scores - scores.max())
    return (odds / odds.sum()).tolist()
