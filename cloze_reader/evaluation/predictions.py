"""The predictions file: JSON Lines in input order, one line for every example."""

import json
import logging
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath, read_lines, write_lines
from cloze_reader.data.corpus import Corpus
from cloze_reader.evaluation.answers import is_right, needs_exact
from cloze_reader.evaluation.spreadsheet import COLUMNS, DELIMITERS, write_spreadsheet
from cloze_reader.formats.example import Example
from cloze_reader.formats.written import Written

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Choice:
    """A possible answer and its probability; the re-ranker adds its feature values."""

    word: str
    prob: float
    features: dict[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Prediction:
    id: str | int  # the example's own id, else its position from 0
    prediction: str
    answer: str | None  # as the user wrote it
    nbest: list[Choice]
    other_answers: tuple[str, ...] = ()  # just as right as `answer`
    names: dict[str, str] = field(default_factory=dict, compare=False)  # by marker, from a .question file
    found_names: bool = False  # whether its words are names that the model found in the text
    exact: bool = True  # if False, another form of the answer's name is right too

    @classmethod
    def of(cls, example: Example, nbest: list[Choice], position: int = 0) -> "Prediction":
        """From a ranking of tokens. The result spells them as the user did."""
        return cls(position if example.id is None else example.id, nbest[0].word, None, nbest).on(example)

    def on(self, example: Example) -> "Prediction":
        """With the example's answers, if it has any, and with the user's spellings in place of tokens."""
        answers, written = example.written_answers or self.answers, example.written or Written()
        words = [*(choice.word for choice in self.nbest), *answers]
        return replace(
            self._renamed(written.spellings),
            answer=answers[0] if answers else None,
            other_answers=answers[1:],
            names={word: written.names[word] for word in words if word in written.names},
            found_names=bool(written.mentions),
            exact=needs_exact(answers, bool(example.candidates)),
        )

    def in_tokens(self, written: Written | None) -> "Prediction":
        """With tokens in place of the user's spellings of its choices."""
        return self._renamed(written.tokens) if written else self

    def _renamed(self, names: dict[str, str]) -> "Prediction":
        if not names:
            return self
        nbest = [replace(choice, word=names.get(choice.word, choice.word)) for choice in self.nbest]
        return replace(self, prediction=names.get(self.prediction, self.prediction), nbest=nbest)

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer."""
        return () if self.answer is None else (self.answer, *self.other_answers)

    @property
    def correct(self) -> bool:
        return self.accepts(self.prediction)

    def accepts(self, word: str) -> bool:
        """Whether this word would be a right prediction."""
        return is_right(word, self.answers, self.exact)

    def to_json(self) -> str:
        def present(**values: object) -> dict[str, object]:
            return {key: value for key, value in values.items() if value not in (None, False)}

        nbest = [
            {"word": choice.word, "prob": choice.prob}
            | present(name=self.names.get(choice.word), features=choice.features)
            for choice in self.nbest
        ]
        record = {"id": self.id, "prediction": self.prediction, "answer": self.answer} | present(
            answers=self.answers if self.other_answers else None,
            name=self.names.get(self.prediction),
            answer_name=self.names.get(self.answer or ""),
            found_names=self.found_names,
        )
        record |= {} if self.exact else {"exact": False}
        return json.dumps(record | {"nbest": nbest}, ensure_ascii=False)


def rank(words: Sequence[str], probs: Sequence[float], nbest: int | None = None) -> list[Choice]:
    """The most probable words first. Ties keep the order given, so the answer plays no part."""
    order = sorted(range(len(words)), key=lambda index: -probs[index])
    return [Choice(words[index], float(probs[index])) for index in order[:nbest]]


def to_predictions(corpus: Corpus, scores: Sequence[np.ndarray], nbest: int = 1) -> list[Prediction]:
    """`scores` has, for each example, the probability of each choice. These are scaled to sum to 1.

    A pointer reader spreads its probability over the whole document, so its choices alone have less.
    """
    predictions = []
    for example, probabilities in enumerate(scores):
        choices, order = corpus.choices(example), np.argsort(-probabilities, kind="stable")[:nbest]
        shares = probabilities[order].astype(float) / (probabilities.sum(dtype=float) or 1)
        ranked = zip(order.tolist(), shares.tolist(), strict=True)  # ties keep their order
        best = [Choice(corpus.words[choices[index]], float(prob)) for index, prob in ranked]
        predictions.append(Prediction.of(corpus.outline(example), best))
    return predictions


def count_correct(predictions: Iterable[Prediction]) -> tuple[int, int]:
    """(right, asked), among the examples that have an answer."""
    marks = [prediction.correct for prediction in predictions if prediction.answer is not None]
    return sum(marks), len(marks)


def describe_accuracy(right: int, asked: int) -> str:
    return f"{100 * right / asked:.2f} % ({right} of {asked} examples)" if asked else "none (0 examples)"


def accuracy_of(predictions: Sequence[Prediction]) -> str:
    """With the accuracy by exact match beside it, where that is lower."""
    right, asked = count_correct(predictions)
    exactly = sum(is_right(said.prediction, said.answers, exact=True) for said in predictions)
    note = f"; by exact match, {100 * exactly / asked:.2f} %" if exactly < right else ""
    return describe_accuracy(right, asked) + note


def log_accuracy(name: str, predictions: Sequence[Prediction]) -> tuple[int, int]:
    """Returns (right, asked)."""
    log.info(f"{name} accuracy: {accuracy_of(predictions)}")
    return count_correct(predictions)


def write_predictions(path: AnyPath, predictions: Iterable[Prediction], examples: Iterable[Example]) -> None:
    """As JSON Lines. A name that ends in .csv or .tsv gets a table instead, which shows the questions too."""
    if Path(path).suffix.lower() in DELIMITERS:
        write_spreadsheet(path, list(predictions), (example.question_text for example in examples))
    else:
        write_lines(path, (prediction.to_json() for prediction in predictions))


def read_predictions(path: AnyPath) -> list[Prediction]:
    return [prediction for _, prediction in _numbered(path, [])]


def has_found_names(path: AnyPath) -> bool:
    """Whether the model found the names itself. Its choices are then tokens only with `find_names`."""
    return any('"found_names"' in line for _, line in read_lines(path))


def read_matching(
    path: AnyPath, examples: Sequence[Example], data_path: AnyPath, bare: bool = False
) -> list[Prediction]:
    """Each example's prediction, with the example's answers. A file made for other data is refused.

    With `bare`, a line may also be just an answer, or JSON with only a "prediction"; it then has no `nbest`.
    """
    remedy = "give the file that these predictions were made from, or predict again"
    ids = [position if example.id is None else example.id for position, example in enumerate(examples)]
    lines = _bare_answers(path, ids) if bare and not _has_fields(path) else _numbered(path, ids, bare)
    if len(lines) != len(examples):
        cause = f"{len(lines)} predictions, but {data_path} has {len(examples)} examples"
        raise UserError(f"{cause}; {remedy}", path)

    wanted, given = list(map(str, ids)), [str(prediction.id) for _, prediction in lines]  # CSV's ids are text
    by_id = dict(zip(given, lines, strict=True))
    if len(by_id) == len(lines) and by_id.keys() == set(wanted):
        lines = [by_id[id] for id in wanted]
    elif given not in (wanted, list(map(str, range(len(lines))))):
        if unmatched := next((id for id in wanted if id not in by_id), None):
            cause = f"has no prediction for the id {unmatched!r} of {data_path}"
            numbering = "" if any(e.id is not None for e in examples) else ", whose questions count from 0"
            raise UserError(f"{cause}{numbering}; {remedy}", path)
        raise UserError(f"repeats ids, in another order than {data_path}; {remedy}", path)

    matched, no_choices = [], []
    for place, ((number, prediction), example) in enumerate(zip(lines, examples, strict=True), 1):
        question = f"example {place} of {data_path}"
        prediction = prediction.in_tokens(example.written)  # a file may also spell its words as tokens
        possible = {*example.tokens, *(example.candidates or ())}
        for word in (choice.word for choice in prediction.nbest if choice.word not in possible):
            if not _is_phrase_of(word, example):
                raise UserError(f"{word!r} is not in {question}; {remedy}", path, number)
        if not prediction.nbest and prediction.prediction not in example.choices:
            spelled = {normalize("NFC", example.spell(word)): word for word in example.choices}
            if word := spelled.get(normalize("NFC", prediction.prediction), ""):
                prediction = replace(prediction, prediction=word)
            elif not (prediction.on(example).correct or _is_phrase_of(prediction.prediction, example)):
                no_choices.append(f"{prediction.prediction!r} on line {number}")
        # Earlier releases wrote the model's reading of an answer, where the model had found the names.
        theirs, ours = None if prediction.found_names else prediction.answer, example.written_answers
        if ours and theirs is not None and theirs not in (*ours, *example.answers):
            cause = f"its answer is {theirs!r}, but that of {question} is {ours[0]!r}"
            raise UserError(f"{cause}; {remedy}", path, number)
        matched.append(prediction.on(example))
    if no_choices:
        cause = f"{len(no_choices)} of its {len(lines)} answers are no candidate of their question"
        warn(f"{cause} (first, {no_choices[0]}), and count as wrong", path)
    return matched


def _is_phrase_of(text: str, example: Example) -> bool:
    """Without candidates, a system may answer with several words of the document, such as a name."""
    return not example.candidates and f" {_spaced(text)} " in f" {_spaced(example.document_text)} "


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"\w+|\S", normalize("NFC", text)))


def _has_fields(path: AnyPath) -> bool:
    first = next(line for _, line in read_lines(path) if line.strip())
    return bool(re.match(r"\s*\{\s*\S", first)) or _is_spreadsheet(first)


def _is_spreadsheet(line: str) -> bool:
    return re.findall(r"\w+", line)[:4] == COLUMNS[:4]


def _bare_answers(path: AnyPath, ids: Sequence[str | int]) -> list[tuple[int, Prediction]]:
    """An answer on each line. Empty lines count as unanswered questions if that makes the total right."""
    lines = [(number, line.strip()) for number, line in read_lines(path)]
    while len(lines) > len(ids) and not lines[-1][1]:
        lines.pop()
    if len(lines) == len(ids) and not lines[-1][1]:
        cause = f"has a line for each question, but line {len(ids)} is empty, so it may be an answer short"
        raise UserError(f"{cause}; if the last question is unanswered, write - there", path)
    lines = lines if len(lines) == len(ids) else [pair for pair in lines if pair[1]]
    return [
        (n, Prediction(id, word, None, [])) for (n, word), id in zip(lines, chain(ids, count()), strict=False)
    ]


def _numbered(path: AnyPath, ids: Sequence[str | int], bare: bool = False) -> list[tuple[int, Prediction]]:
    """(line number, prediction) pairs. A missing id is taken from `ids`, or else is the position."""
    lines = []
    for place, (number, line) in enumerate(pair for pair in read_lines(path) if pair[1].strip()):
        if not place and _is_spreadsheet(line):
            cause = "is a table for spreadsheets, but this needs JSON Lines"
            raise UserError(f"{cause}; predict again into a file whose name ends in .jsonl", path)
        try:
            lines.append((number, _parse(json.loads(line), ids[place] if place < len(ids) else place, bare)))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            shape = '"nbest": [{"word": ..., "prob": ...}, ...] and probabilities from 0 to 1'
            shape = '"prediction": "...", or with ' * bare + shape
            cause = f"not a whole prediction; each line is JSON with {shape}"
            raise UserError(f"{cause}. If the file was cut short, predict again", path, number) from None
    return lines


def _parse(record: dict, id: str | int, bare: bool) -> Prediction:
    listed = record.get("nbest") or []
    nbest = [Choice(item["word"], float(item["prob"]), item.get("features")) for item in listed]
    sound = [isinstance(c.word, str) and math.isfinite(c.prob) and 0 <= c.prob <= 1.001 for c in nbest]
    if not (nbest or bare) or not all(sound):
        raise ValueError
    best, answer = record["prediction"] if "prediction" in record else nbest[0].word, record.get("answer")
    answers = record.get("answers") or []
    if not isinstance(answer, str | None) or not all(isinstance(word, str) for word in answers + [best]):
        raise ValueError
    others = tuple(word for word in answers if word != answer)
    flags = bool(record.get("found_names")), bool(record.get("exact", True))
    return Prediction(record.get("id", id), best, answer, nbest, others, {}, *flags)
