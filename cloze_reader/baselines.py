"""Answer cloze questions without a network, by the baselines of Hermann et al. 2015 and Hill et al. 2016."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from cloze_reader.commands import Files, report
from cloze_reader.common.cli import Parser, as_command, flag_adder, real
from cloze_reader.common.errors import warn
from cloze_reader.common.files import AnyPath
from cloze_reader.common.flags import OUTPUTS, QUESTIONS, add_shared, complete_shared, refuse
from cloze_reader.common.progress import logging_to
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation.predictions import Choice, Prediction, describe_accuracy
from cloze_reader.formats.example import GAP, Example

__all__ = ["main"]

log = logging.getLogger(__name__)

HILL_CAP, HERMANN_CAP = 5, 8
MOST_COMPARED = 2_000  # questions on which a model is compared with the baselines
OCCURRENCES_AT_ONCE = 1_000  # bounds the sliding window's memory
_FUNCTION_WORDS = """
    a an the this that these those some any no not all each both and or but if so as than then because
    of to in on at by for with from into out up down over about off i me my you your he him his she her it its
    we our they them their who whom what which when where why how there here am is are was were be been being
    do does did have has had would can could shall should might must 's 'd 'm 'll 're 've n't
    的 地 得 了 着 过 是 有 在 不 没 没有 也 都 就 还 又 很 和 与 而 但 把 被 给 对 从 向 到 上 里
    这 那 一 个 一个 我 你 他 她 它 我们 你们 他们 吗 呢 吧 啊
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def frequency(example: Example, choices: list[str]) -> np.ndarray:
    """How often each choice occurs in the document. Without candidates, function words count 0."""
    counts = Counter(example.tokens)
    ignored = frozenset() if example.candidates else FUNCTION_WORDS
    return np.array([0 if word.lower() in ignored else counts[word] for word in choices], float)


def exclusive_frequency(example: Example, choices: list[str]) -> np.ndarray:
    """The same, but 0 for a choice that the query names, unless that would leave none."""
    counts = frequency(example, choices)
    kept = counts * [word not in example.query for word in choices]
    return kept if kept.any() else counts


def word_distance(
    example: Example, choices: list[str], cap: int | None = None, only: Container[str] | None = None
) -> np.ndarray:
    """Minus the cost of laying the query on the document, with the gap on the choice's best occurrence.

    Each query word costs the distance from where it falls to its nearest match, at most `cap`.
    Hill, on data with candidates, counts only the matches that lie under the query; Hermann counts any.
    The classifier uses `only` some of the query's words, and counts any match.
    """
    hill = bool(example.candidates) and only is None
    cap = cap or (HILL_CAP if hill else HERMANN_CAP)
    tokens = example.tokens
    words, offsets = _around_gap(example, only)
    chosen = indices(tokens, choices)
    anchors = np.flatnonzero(chosen >= 0)[:, None]  # (occurrences, 1)

    # Give each query word a stretch of the number line, so that one sorted search finds every match.
    stretch = len(tokens) + 2 * len(example.query) + cap
    matched = indices(tokens, words)
    positions = np.flatnonzero(matched >= 0)
    matches = np.concatenate([[-np.inf], np.sort(matched[positions] * stretch + positions), [np.inf]])
    targets = indices(words, words) * stretch + anchors + offsets  # (occurrences, |Q| - 1)
    following = np.searchsorted(matches, targets)
    left, right = targets - matches[following - 1], matches[following] - targets
    if hill:
        left[left > offsets - offsets.min(initial=0)] = cap
        right[right > offsets.max(initial=0) - offsets] = cap

    costs = np.full(len(choices), cap * len(words) + 1.0)  # a choice that never occurs comes last
    np.minimum.at(costs, chosen[anchors[:, 0]], np.minimum(left, right).clip(max=cap).sum(axis=1))
    return -costs


def sliding_window(example: Example, choices: list[str]) -> np.ndarray:
    """The best overlap of a query-sized window with the query's words and the choice.

    A word that occurs n times in the document weighs log(1 + 1/n).
    """
    tokens = example.tokens
    words, _ = _around_gap(example)
    types = indices(tokens, tokens)
    weights = np.log1p(1 / np.bincount(types)[types])  # (|D|,)
    in_query, width = indices(tokens, words) >= 0, min(len(words) + 1, len(tokens))
    overlaps = np.correlate(weights * in_query, np.ones(width))  # (windows,), with the query alone

    # A choice adds only to the windows that hold it. Take each occurrence as the choice's last in the window,
    # and move the window's start back from it: `gains` sums the occurrences passed.
    scores, chosen = np.full(len(choices), overlaps.max()), indices(tokens, choices)
    occurrences = np.flatnonzero((chosen >= 0) & ~in_query)  # the query's words are counted already
    for first in range(0, len(occurrences), OCCURRENCES_AT_ONCE):
        last = occurrences[first : first + OCCURRENCES_AT_ONCE, None]
        starts = last - np.arange(width)  # (occurrences, width)
        gains = np.cumsum(weights[last] * (types.take(starts, mode="clip") == types[last]), axis=1)
        totals = (overlaps.take(starts, mode="clip") + gains) * ((starts >= 0) & (starts < len(overlaps)))
        np.maximum.at(scores, chosen[last[:, 0]], totals.max(axis=1))
    return np.round(scores, 9)  # so that rounding error breaks no tie


def _around_gap(example: Example, only: Container[str] | None = None) -> tuple[list[str], np.ndarray]:
    """The query's other words, and their offsets from the gap. A query with no gap has it at the end."""
    gap = len(example.query) if example.gap is None else example.gap
    others = [n for n, word in enumerate(example.query) if n != gap and (only is None or word in only)]
    return [example.query[index] for index in others], np.array(others, int) - gap


def indices(tokens: list[str], words: list[str]) -> np.ndarray:
    """For each token, an index at which it stands in `words`, or -1."""
    index = dict(zip(words, range(len(words)), strict=True))
    return np.fromiter(map(index.get, tokens, repeat(-1)), np.int64, len(tokens))


METHODS: dict[str, Callable[[Example, list[str]], np.ndarray]] = {
    "frequency": frequency,
    "exclusive_frequency": exclusive_frequency,
    "word_distance": word_distance,
    "sliding_window": sliding_window,
}


def rank_choices(
    example: Example, method: str, nbest: int | None = None, cap: int | None = None
) -> list[Choice]:
    """Counts become shares of their total, and other scores a softmax. Only word_distance takes a `cap`."""
    example, choices = _evidence(example)
    scores = word_distance(example, choices, cap) if cap else METHODS[method](example, choices)
    counted = method in ("frequency", "exclusive_frequency") and scores.any()
    weights = scores if counted else np.exp(scores - scores.max())
    probs = weights / weights.sum()
    best_first = np.argsort(-scores, kind="stable")
    return [Choice(choices[index], float(probs[index])) for index in best_first[:nbest]]


def _evidence(example: Example) -> tuple[Example, list[str]]:
    """The example as a baseline should read it, and its choices.

    The Chinese sets keep the gapped sentence in the document. It matches the query best, but has no answer.
    """
    if not example.candidates and GAP in example.tokens:
        others = [sentence for sentence in example.sentences if GAP not in sentence]
        example = replace(example, document=others or example.document)
    choices = example.word_choices
    content = example.candidates or [word for word in choices if word.lower() not in FUNCTION_WORDS]
    return example, shuffled(content or choices, example)


def shuffled(choices: list[str], example: Example) -> list[str]:
    """Break ties at random, as Hill et al. do: by a hash, so that the answer and the order play no part."""
    query = " ".join(example.query)
    return sorted(choices, key=lambda word: hashlib.sha256(f"{query} {word}".encode()).digest())


class BestBaseline(NamedTuple):
    """The best of these methods on a sample of a set's questions, which a trained model should beat."""

    method: str
    right: int
    sample: np.ndarray
    path: AnyPath | None

    @classmethod
    def on(cls, corpus: Corpus) -> "BestBaseline | None":
        if not len(answered := np.flatnonzero(corpus.examples["answer"] >= 0)):
            return None
        sample = answered[:: -(-len(answered) // MOST_COMPARED)]
        right = dict.fromkeys(METHODS, 0)
        for example, choices in map(_evidence, map(corpus.example, sample)):
            for name, method in METHODS.items():
                best = choices[method(example, choices).argmax()]
                right[name] += Prediction.of(example, [Choice(best, 1)]).correct
        best = max(right, key=right.__getitem__)
        accuracy = describe_accuracy(right[best], len(sample))
        log.info(f"The baseline to beat, without a network: {best}, {accuracy}")
        return cls(best, right[best], sample, corpus.path)

    def compare(self, predictions: Sequence[Prediction]) -> None:
        own = sum(predictions[index].correct for index in self.sample)
        theirs, ours = (describe_accuracy(count, len(self.sample)) for count in (self.right, own))
        log.info(f"The baseline {self.method}: {theirs}; the model: {ours}")
        if own < self.right:
            cause = f"the model is worse than the baseline {self.method}, which learns nothing"
            remedy = "train longer or on more data, or re-rank its answers (docs/own-data.md)"
            warn(f"{cause}; {remedy}", self.path)


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m cloze_reader.baselines", description=__doc__)
    flag = flag_adder(parser.add_argument_group("method"))
    flag("method", "the baseline", list(METHODS), required=True)
    cap = f"a word's highest cost in word_distance (default: {HILL_CAP} with candidates, else {HERMANN_CAP})"
    flag("max_distance", cap, real(1, 1_000_001, int))
    add_shared(flag_adder(parser.add_argument_group("data")), QUESTIONS)
    add_shared(flag_adder(parser.add_argument_group("output")), OUTPUTS)
    flags = parser.parse_args(argv)
    complete_shared(flags, trains=False)
    unused_train_file = flags.train_file and not flags.dev_fraction
    refuse(
        (flags.max_distance and flags.method != "word_distance", "--max_distance is only for word_distance"),
        (unused_train_file, "a baseline reads a --train_file only for --dev_fraction"),
    )

    files = Files.of(flags, trains=False)
    files.check()
    with logging_to(flags.log_file):
        sets, _ = files.split(files.load(), Passages())
        for name, corpus, output in files.to_answer(sets):
            predictions = [
                Prediction.of(example, rank_choices(example, flags.method, flags.nbest, flags.max_distance))
                for example in corpus
            ]
            report(name, predictions, corpus, output)


if __name__ == "__main__":
    main()
