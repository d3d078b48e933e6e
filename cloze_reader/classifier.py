"""The entity-centric classifier of Chen, Bolton and Manning (2016): LambdaMART ranks a passage's entities.

It has seven of the paper's eight features. The eighth needs a dependency parser, and is left out.
"""

import logging
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax
from tqdm import tqdm

from cloze_reader import baselines, utils
from cloze_reader.answering import Answerer
from cloze_reader.baselines import FUNCTION_WORDS, indices
from cloze_reader.common import cli
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.common.outputs import CLASSIFIER, LOG, PREDICTIONS, check_all_writable
from cloze_reader.common.storage import fetch, store
from cloze_reader.data import overlap, splits
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation.scores import need_choices
from cloze_reader.formats import FORMATS
from cloze_reader.formats.example import Example, is_entity
from cloze_reader.formats.lexicon import usual_tag
from cloze_reader.training.progress import logging_to

__all__ = ["FEATURES", "Classifier", "main", "train"]

log = logging.getLogger("cloze_reader.classifier")

VERSION = 1
EXAMPLES_AT_ONCE = 500  # in predicting
# The paper gives none of these. They were chosen on rebuilt validation questions.
DISTANCE_CAP = 16
TREES = 150
LEAVES, QUESTIONS_TO_A_LEAF = (4, 31), 500  # small sets need small trees
LAMBDAMART = {"objective": "lambdarank", "learning_rate": 0.07, "lambdarank_truncation_level": 10}

# Each feature gives a value, or a row of them, for each choice.


def in_passage(example: Example, choices: list[str]) -> np.ndarray:
    return baselines.frequency(example, choices) > 0


def in_question(example: Example, choices: list[str]) -> np.ndarray:
    return indices(choices, example.query) >= 0


def position(example: Example, choices: list[str]) -> np.ndarray:
    """Of the first occurrence."""
    tokens = example.tokens
    return len(tokens) - 1 - indices(choices, tokens[::-1])


def ngram(example: Example, choices: list[str]) -> np.ndarray:
    """Whether an occurrence has the gap's neighbours: each combination of up to two on the left and right."""
    tokens, query = ["", "", *example.tokens, "", ""], ["\n", "\n", *example.query, "\n", "\n", "\n"]
    gap = 2 + (len(example.query) if example.gap is None else example.gap)
    matches = np.zeros((len(choices), 3, 3), bool)
    chosen = indices(tokens, choices)
    for place in np.flatnonzero(chosen >= 0).tolist():
        left, right = (
            (tokens[place + step] == query[gap + step])
            * (1 + (tokens[place + 2 * step] == query[gap + 2 * step]))
            for step in (-1, 1)
        )
        if left or right:
            matches[chosen[place], : left + 1, : right + 1] = True
    return matches.reshape(-1, 9)[:, 1:]


def distance(example: Example, choices: list[str]) -> np.ndarray:
    """With the gap on the best occurrence, the mean distance from a content word to its nearest match."""
    words = _content_words(example)
    return baselines.word_distance(example, choices, DISTANCE_CAP, only=words) / max(len(words), 1)


def cooccurrence(example: Example, choices: list[str]) -> np.ndarray:
    """The most that share one sentence with it: of the question's other entities, verbs and content words.

    A lexicon stands in for a tagger, and misses such verbs as "plans"; the third number makes up for that.
    """
    words = _content_words(example)
    entities = {word for word in words if is_entity(word) or word in choices}
    verbs = {word for word in words if usual_tag(word).startswith("VB")}
    most: dict[str, tuple] = dict.fromkeys(choices, (0, 0, 0))
    for sentence in map(set, example.sentences):
        shared = sentence & words
        for word in sentence.intersection(choices) if shared else ():
            counts = (len(shared & kind - {word}) for kind in (entities, verbs, words))
            most[word] = tuple(map(max, most[word], counts))
    return np.array(list(most.values()))


def _content_words(example: Example) -> set[str]:
    words = (word for place, word in enumerate(example.query) if place != example.gap)
    return {word for word in words if word not in FUNCTION_WORDS and any(map(str.isalnum, word))}


FEATURES: dict[str, Callable[[Example, list[str]], np.ndarray]] = {
    "in_passage": in_passage,
    "in_question": in_question,
    "frequency": baselines.frequency,
    "position": position,
    "ngram": ngram,
    "distance": distance,
    "cooccurrence": cooccurrence,
}


def feature_rows(example: Example, features: Sequence[str]) -> np.ndarray:
    """(choices, numbers). Words match in any letter case, but choices that differ only in it stay apart."""
    choices = example.choices
    kept = {word.lower(): word for word in reversed(choices)} | dict(zip(choices, choices, strict=True))

    def fold(words: list[str]) -> list[str]:
        return [kept.get(word) or kept.get(lower := word.lower(), lower) for word in words]

    folded = replace(example, document=[fold(example.tokens)], query=fold(example.query))
    return np.column_stack([FEATURES[name](folded, choices) for name in features]).astype(np.float32)


class Classifier(Answerer):
    """Made by `train` and `cloze_reader.load`. Its probabilities are the softmax of the trees' scores."""

    def __init__(self, path: AnyPath, trees: str, features: list[str], anonymised: bool, passages: Passages):
        self.trees, self.features = trees, features  # the trees are in LightGBM's text format
        self._path, self._anonymised, self._passages = path, anonymised, passages
        self.booster = _lightgbm().Booster(model_str=trees)

    @classmethod
    def read(cls, path: AnyPath) -> "Classifier":
        record, arrays = fetch(path, "classifier", VERSION)
        for name in set(record["features"]) - FEATURES.keys():
            raise UserError(f"was trained with the feature {name!r}; add that to FEATURES first", path)
        return cls(path, arrays.pop("trees").tobytes().decode(), **record, passages=Passages(**arrays))

    def write(self) -> None:
        arrays = {"trees": np.frombuffer(self.trees.encode(), np.uint8)} | self.passages._asdict()
        record = {"features": self.features, "anonymised": self.finds_names}
        store(self.path, "classifier", VERSION, record, arrays)

    @property
    def path(self) -> AnyPath:
        return self._path

    @property
    def passages(self) -> Passages:
        return self._passages

    @property
    def finds_names(self) -> bool:
        return self._anonymised

    def _check(self, corpus: Corpus) -> None:
        need_choices(corpus, self.finds_names, remedy="list the candidates")

    def _scores(self, corpus: Corpus) -> list[np.ndarray]:
        probabilities = []
        for first in range(0, len(corpus), EXAMPLES_AT_ONCE):
            examples = list(map(corpus.example, range(len(corpus))[first : first + EXAMPLES_AT_ONCE]))
            rows = [feature_rows(example, self.features) for example in examples]
            scores = self.booster.predict(np.concatenate(rows), num_threads=1)
            ends = np.cumsum(list(map(len, rows)))
            for example, own in zip(examples, np.split(scores, ends[:-1]), strict=True):
                probabilities.append(softmax(own - 1e-9 * _shuffled_order(example).argsort()))
        return probabilities


def fit(training: Corpus, features: Sequence[str], threads: int, start: Classifier | None = None) -> str:
    """The trees, after those of `start`. Nothing is chosen on validation questions."""
    rows, is_right = [], []
    numbers = tqdm(range(len(training)), unit=" questions", leave=False, disable=None)
    for example in map(training.example, numbers):
        order = _shuffled_order(example)
        rows.append(feature_rows(example, features)[order])
        is_right.append(np.isin(example.choices, example.answers)[order])
    lightgbm = _lightgbm()
    data = lightgbm.Dataset(np.concatenate(rows), np.concatenate(is_right), group=list(map(len, rows)))
    options = LAMBDAMART | {"num_leaves": int(np.clip(len(training) // QUESTIONS_TO_A_LEAF, *LEAVES))}
    threads = min(threads, 1 + len(training) // 10_000)  # with less to do, they mostly wait for each other
    options |= {"num_threads": threads, "deterministic": True, "force_row_wise": True, "verbosity": -1}
    return lightgbm.train(options, data, TREES, init_model=start and start.booster).model_to_string()


def _shuffled_order(example: Example) -> np.ndarray:
    """Trees often tie, and a file may list the answer first. So ties fall at random, as the baselines' do."""
    choices = example.choices
    return indices(baselines.shuffled(choices, example), choices)


def _lightgbm() -> ModuleType:
    """Slow to load, so only a classifier does."""
    try:
        import lightgbm
    except OSError as error:
        remedy = "install OpenMP (macOS: brew install libomp; Debian: apt install libgomp1)"
        raise UserError(f"LightGBM cannot be loaded ({error}); {remedy}") from None
    return lightgbm


@cli.as_command()
def main(argv: Sequence[str] | None = None) -> None:
    experiment(get_args(argv))


def train(**flags: Any) -> Classifier:
    """Do what `python -m cloze_reader.classifier` does with these flags, and return the classifier."""
    return experiment(get_args(cli.as_words(flags)))


def experiment(args: Namespace) -> Classifier:
    _check_outputs(args)
    with logging_to(args.log_file):
        classifier = start = Classifier.read(args.pre_trained) if args.pre_trained else None
        find_names = bool(start and start.finds_names)

        def load(path: str | None, limit: int | None = None) -> Corpus:
            if path is None:
                return Corpus.of([])
            return utils.load_corpus(path, limit, args.format, args.cache_dir, find_names)

        training = load(args.train_file, args.max_train)
        find_names |= training.is_anonymised
        dev, test = load(args.dev_file), load(args.test_file)
        known = start.passages if start else Passages()
        if args.dev_fraction:
            training, dev = splits.hold_out(training, args.dev_fraction, known)
        for corpus in training, dev, test:
            need_choices(corpus, find_names, "list the candidates")

        if classifier is None or not args.test_only:
            features = start.features if start else [name for name in FEATURES if name in args.features]
            training = splits.answerable(training)
            overlap.log_overlap(training, {"Dev": dev, "Test": test})
            log.info(f"Training on {len(training)} examples, with the features {', '.join(features)}")
            trees = fit(training, features, args.threads or joblib.cpu_count(), start)
            held_out = overlap.passages(dev if args.dev_fraction else Corpus.of([]))
            passages = Passages.of_all([known, Passages(overlap.passages(training), held_out)])
            classifier = Classifier(args.model_file, trees, features, training.is_anonymised, passages)
            classifier.write()
            log.info(f"Wrote {args.model_file}")

        test_output = args.test_predictions_file or (None if dev else args.predictions_file)
        for name, corpus, output in ("Dev", dev, args.predictions_file), ("Test", test, test_output):
            if corpus:
                classifier.report(name, corpus, output, args.nbest)
    return classifier


def _check_outputs(args: Namespace) -> None:
    outputs = [(args.predictions_file, PREDICTIONS), (args.test_predictions_file, PREDICTIONS)]
    outputs += [(args.log_file, LOG), (None if args.test_only else args.model_file, CLASSIFIER)]
    check_all_writable(outputs, [args.train_file, args.dev_file, args.test_file, args.pre_trained])


def get_args(argv: Sequence[str] | None) -> Namespace:
    parser = cli.Parser(prog=cli.program("cloze-classifier", "cloze_reader.classifier"), description=__doc__)
    flag = cli.flag_adder(parser.add_argument_group("data"))
    flag("train_file", "questions to learn from, with candidates or entity markers, in any format")
    flag("dev_file", "questions to answer")
    flag("dev_fraction", "hold out this share of the training file instead", cli.share)
    flag("test_file", "more questions to answer")
    flag("format", "of the questions (default: by content)", list(FORMATS))
    flag("max_train", "read only the first N training examples", cli.positive)
    flag("cache_dir", "where parsed files are kept (default: $CLOZE_READER_CACHE or ~/.cache/cloze-reader)")

    flag = cli.flag_adder(parser.add_argument_group("model"))
    names = f"any of: {', '.join(FEATURES)} (default: all)"
    flag("features", names, str, nargs="+", choices=FEATURES, metavar="NAME")
    flag("pre_trained", "a classifier to test, or to add trees to")
    flag("test_only", "predict without training", cli.boolean)
    flag("threads", "for growing the trees (default: every core)", cli.real(1, 1025, int))

    flag = cli.flag_adder(parser.add_argument_group("output"))
    flag("model_file", "the classifier", default="classifier.safetensors")
    flag("predictions_file", "answers to the development set (or to the test set, if that is the only one)")
    flag("test_predictions_file", "answers to the test set")
    flag("nbest", "answers listed for each question", cli.positive, 5)
    flag("log_file", "also append the log to this file")

    args = parser.parse_args(argv)
    asks = args.dev_file or args.dev_fraction or args.test_file
    for wrong, message in (
        (not (args.train_file or args.test_only), "give a --train_file, or --test_only True"),
        (args.test_only and not args.pre_trained, "--test_only needs a --pre_trained classifier"),
        (args.test_only and args.train_file and not args.dev_fraction, "--test_only reads no --train_file"),
        ((args.test_only or args.predictions_file) and not asks, "give the --dev_file to predict"),
        (args.dev_file and args.dev_fraction, "give a --dev_file or a --dev_fraction, not both"),
        (args.dev_fraction and not args.train_file, "--dev_fraction splits the --train_file; give one"),
        (args.test_predictions_file and not args.test_file, "--test_predictions_file needs a --test_file"),
        (args.features and args.pre_trained, "a --pre_trained classifier has its own --features"),
    ):  # fmt: skip
        if wrong:
            parser.error(message)
    args.features = args.features or list(FEATURES)
    return args


if __name__ == "__main__":
    main()
