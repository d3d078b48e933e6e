"""Reading predictions and metrics, and finding where a system fails, as Cui et al. (2017) do."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, read_lines
from cloze_reader.evaluation.predictions import (
    Prediction,
    accuracy_of,
    describe_accuracy,
    has_found_names,
    read_matching,
)
from cloze_reader.evaluation.results import Counts, Result, is_result, read_result
from cloze_reader.formats import read_compactly
from cloze_reader.formats.example import ENTITY_PREFIX, Example, is_entity

ENDINGS = (".jsonl", ".json", ".metrics", ".predictions", ".safetensors")
LAST_RANK = 10
SHARES_KEPT = (100, 90, 75, 50, 25, 10)  # in per cent

Buckets = dict[str, list[int]]  # for each label, the indices of its examples


@dataclass(frozen=True)
class System:
    """One file of predictions, or one result file, on the questions that have an answer."""

    name: str
    examples: list[Example]  # as this system read them: with or without markers for their names
    predictions: list[Prediction]  # a result file has none
    correct: list[bool]

    @property
    def accuracy(self) -> str:
        if self.predictions:
            return accuracy_of(self.predictions)
        return describe_accuracy(sum(self.correct), len(self.correct))

    def count(self, buckets: Buckets) -> Counts:
        return {label: [sum(self.correct[i] for i in own), len(own)] for label, own in buckets.items()}


@dataclass(frozen=True)
class Evaluation:
    """One line of a metrics file; NaN stands for a value that it lacks."""

    update: float
    epoch: float
    seconds: float
    train_loss: float
    dev_accuracy: float


@dataclass(frozen=True)
class LearningCurve:
    """The evaluations of one training run. Curves with the same name are the seeds of one method."""

    name: str
    evaluations: list[Evaluation]

    @classmethod
    def of(cls, result: Result, name: str) -> "LearningCurve":
        return cls(name, [_parse({"update": n, "dev_accuracy": x}) for n, x in result.curve.items()])

    @property
    def best(self) -> Evaluation | None:
        scored = [evaluation for evaluation in self.evaluations if math.isfinite(evaluation.dev_accuracy)]
        return max(scored, key=lambda evaluation: evaluation.dev_accuracy, default=None)


def read_systems(
    dev_file: AnyPath, data_format: str | None, paths: Sequence[AnyPath], names: Sequence[str]
) -> tuple[list[Example], list[System]]:
    """The questions that have an answer, and how each file answered them."""
    read = cache(lambda find_names: read_compactly(dev_file, data_format, find_names=find_names))
    systems = []
    for name, path in zip(names, paths, strict=False):
        examples = read(has_found_names(path))
        if not (scored := [index for index, example in enumerate(examples) if example.answer is not None]):
            raise UserError("has no answers to score against; give questions with their answers", dev_file)
        if is_result(path):
            if not is_made_on(result := read_result(path), examples):
                cause = f"was made on other questions than those of {dev_file}"
                own = f"{result.questions['test']:,} test questions of {result.title}, {result.set}"
                remedy = f"give the {own}, in their order"
                raise UserError(f"{cause}; {remedy}", path)
            systems.append(System(name, examples, [], result.unpack(result.marks).tolist()))
            continue
        predictions = read_matching(path, examples, dev_file, bare=True)
        answered = [predictions[index] for index in scored]
        correct = [prediction.correct for prediction in answered]
        systems.append(System(name, [examples[index] for index in scored], answered, correct))
    return systems[0].examples, systems


def is_made_on(result: Result, examples: list[Example]) -> bool:
    """Whether a result is for these questions. It holds no text, so recount its buckets and compare."""
    system = System(result.name, examples, [], result.unpack(result.marks).tolist())
    return len(examples) == len(system.correct) and all(
        system.count(buckets(examples)) == getattr(result, name) for name, (buckets, _) in ANALYSES.items()
    )


def read_run(path: AnyPath, name: str) -> LearningCurve:
    """From a metrics file, or from a table's result file."""
    if is_result(path):
        if not (result := read_result(path)).curve:
            raise UserError("has no learning curve, since its row trains no reader; leave it out", path)
        return LearningCurve.of(result, name)
    evaluations: list[Evaluation] = []
    for number, line in read_lines(path):
        if not line.strip():
            continue
        try:
            evaluation = _parse(json.loads(line))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            cause = 'not a whole evaluation; each line is JSON with the numbers "update" and "dev_accuracy"'
            remedy = "Give a run's .metrics.jsonl file, or drop this line"
            raise UserError(f"{cause}. {remedy}", path, number) from None
        # A run that resumed from an earlier checkpoint repeats some updates. Keep the later lines.
        while evaluations and evaluations[-1].update >= evaluation.update:
            evaluations.pop()
        evaluations.append(evaluation)
    return LearningCurve(name, evaluations)


def _parse(record: dict) -> Evaluation:
    update, accuracy = int(record["update"]), record["dev_accuracy"]
    values = [update, record.get("epoch"), record.get("seconds"), record.get("train_loss"), accuracy]
    return Evaluation(*(math.nan if value is None else float(value) for value in values))


def default_names(paths: Sequence[str]) -> list[str]:
    """The files' names without their endings. If those clash, their folders' names or their whole paths."""
    stems = [Path(path).name for path in paths]
    for ending in ENDINGS:
        stems = [stem.removesuffix(ending) for stem in stems]
    for names in stems, [Path(path).parent.name for path in paths]:
        if all(names) and len(set(names)) == len(names):
            return names
    return list(paths)


def method_names(paths: Sequence[str]) -> list[str]:
    """Like `default_names`, but result files that differ only in their seed share their row's label."""
    results = {path: read_result(path) for path in paths if is_result(path)}
    labels = {path: result.label + ", with our aids" * bool(result.aided) for path, result in results.items()}
    settings = Counter(label for label, _ in {(labels[path], r.fingerprint) for path, r in results.items()})
    names = zip(paths, default_names(paths), strict=True)
    return [labels[path] if path in labels and settings[labels[path]] == 1 else name for path, name in names]


def length_buckets(examples: Sequence[Example]) -> Buckets:
    """At most ten buckets of a round width (100 tokens on CBT), and one for the longest few documents."""
    lengths = [sum(map(len, example.document)) for example in examples]
    usual = int(np.percentile(lengths, 95))
    widths = (digit * 10**power for power in count(1) for digit in (1, 2, 5))
    width = next(width for width in widths if usual < 10 * width)
    last = usual // width + 1
    labels = [f"{step * width}–{(step + 1) * width - 1}" for step in range(last)] + [f"{last * width}+"]
    return _group([min(length // width, last) for length in lengths], labels)


def rank_buckets(examples: Sequence[Example]) -> Buckets:
    ranks = [frequency_rank(example) for example in examples]
    last = f"{LAST_RANK}+" if any(rank and rank > LAST_RANK for rank in ranks) else str(LAST_RANK)
    labels = [*map(str, range(1, LAST_RANK)), last, "absent"]
    return _group([LAST_RANK if rank is None else min(rank, LAST_RANK) - 1 for rank in ranks], labels)


def frequency_rank(example: Example) -> int | None:
    """One more than the number of choices commoner than the answer; None if the document lacks it."""
    counts = Counter(example.tokens)
    if not (commonest := max((counts[answer] for answer in example.answers), default=0)):
        return None
    return 1 + sum(counts[word] > commonest for word in example.choices)


def _group(keys: Sequence[int], labels: Sequence[str]) -> Buckets:
    return {labels[key]: np.flatnonzero(np.equal(keys, key)).tolist() for key in sorted(set(keys))}


# The two analyses, each with the title of its axis.
ANALYSES = {
    "by_length": (length_buckets, "Document length (tokens)"),
    "by_rank": (rank_buckets, "Frequency rank of the answer"),
}


def confidence(prediction: Prediction) -> float:
    """The probability of the predicted word. A bare answer has none, and gets 0."""
    return next((choice.prob for choice in prediction.nbest if choice.word == prediction.prediction), 0.0)


def confident_mistakes(system: System) -> list[tuple[Example, Prediction, float]]:
    """Each wrong answer with its probability, the most probable first."""
    answers = zip(system.examples, system.predictions, system.correct, strict=False)
    mistakes = [(example, said, confidence(said)) for example, said, right in answers if not right]
    return sorted(mistakes, key=lambda mistake: -mistake[2])


def kept_by_confidence(system: System) -> list[tuple[float, int, int]]:
    """For each threshold from the highest down: the threshold, the answers that reach it, and the right ones.

    Thresholds have four decimals, so that a user who types a printed one keeps the same answers.
    """
    levels = np.floor(np.round([1e4 * confidence(said) for said in system.predictions], 8)) / 1e4
    thresholds, level = np.unique(-levels, return_inverse=True)
    kept, right = np.bincount(level).cumsum(), np.bincount(level, system.correct).cumsum()
    return list(zip(abs(thresholds).tolist(), kept.tolist(), right.astype(int).tolist(), strict=True))


def useful_thresholds(steps: Sequence[tuple[float, int, int]]) -> list[tuple[float, int, int]]:
    """The highest of these thresholds that keeps each of SHARES_KEPT."""
    asked = steps[-1][1]
    return sorted({next(step for step in steps if 100 * step[1] >= share * asked) for share in SHARES_KEPT})


def number_documents(examples: Sequence[Example]) -> list[int]:
    """The same number for questions on the same text, however its entity markers were shuffled."""
    numbers: dict[str, int] = {}
    texts = (" ".join([ENTITY_PREFIX if is_entity(word) else word for word in e.tokens]) for e in examples)
    return [numbers.setdefault(text, len(numbers)) for text in texts]
