"""The entity-centric classifier of Chen, Bolton and Manning (2016): LambdaMART ranks a passage's entities.

It has seven of the paper's eight features. The eighth needs a dependency parser, and is left out.
"""

import logging
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax
from tqdm import tqdm

from cloze_reader import baselines
from cloze_reader.answering import Answerer
from cloze_reader.baselines import FUNCTION_WORDS, indices
from cloze_reader.commands import Files, report
from cloze_reader.common import cli
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.common.flags import OUTPUTS, QUESTIONS, add_shared, complete_shared, refuse
from cloze_reader.common.outputs import CLASSIFIER
from cloze_reader.common.progress import logging_to
from cloze_reader.common.storage import fetch, store
from cloze_reader.data import overlap
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation.scores import need_choices
from cloze_reader.formats.example import Example, is_entity
from cloze_reader.formats.lexicon import usual_tag
from cloze_reader.training import migrations
from cloze_reader.training.checkpoints import RunFiles

__all__ = ["FEATURES", "Classifier", "main", "train"]

log = logging.getLogger("cloze_reader.classifier")

VERSION = 2
EXAMPLES_AT_ONCE = 2_000
# The paper gives none of these. They were chosen on rebuilt validation questions.
DISTANCE_CAP = 16
TREES = 150
LEAVES, QUESTIONS_TO_A_LEAF = (4, 31), 500  # small sets need small trees
MOST_CHOICES = 10_000  # LightGBM's limit for one question
LAMBDAMART = {"objective": "lambdarank", "learning_rate": 0.07, "lambdarank_truncation_level": 10}

# Each feature gives a value, or a row of them, for each choice.


def in_passage(example: Example, choices: list[str]) -> np.ndarray:
    return baselines.frequency(example, choices) > 0


def in_question(example: Example, choices: list[str]) -> np.ndarray:
    return indices(choices, example.query) >= 0


def position(example: Example, choices: list[str]) -> np.ndarray:
    """Where each choice first occurs."""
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
    """How many of the question's entities, verbs and content words share a sentence with the choice, at most.

    A lexicon stands in for a tagger, and misses such verbs as "plans"; the third number makes up for that.
    """
    words = _content_words(example)
    most: dict[str, tuple] = dict.fromkeys(choices, (0, 0, 0))
    entities = {word for word in words if is_entity(word) or word in most}
    verbs = {word for word in words if usual_tag(word).startswith("VB")}
    for sentence in map(set, example.sentences):
        shared = sentence & words
        for word in most.keys() & sentence if shared else ():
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


def feature_rows(example: Example, features: Sequence[str], functions: Mapping = FEATURES) -> np.ndarray:
    """(choices, numbers). Words match in any letter case, but choices that differ only in it stay apart."""
    choices = example.choices
    kept = {word.lower(): word for word in reversed(choices)} | dict(zip(choices, choices, strict=True))

    def fold(words: list[str]) -> list[str]:
        return [kept.get(word) or kept.get(lower := word.lower(), lower) for word in words]

    folded = replace(example, document=[fold(example.tokens)], query=fold(example.query))
    return np.column_stack([functions[name](folded, choices) for name in features]).astype(np.float32)


class Classifier(Answerer):
    """Made by `train` and `cloze_reader.load`. Its probabilities are the softmax of the trees' scores."""

    has_matrix = False

    def __init__(self, path: AnyPath, trees: str, features: list[str], anonymised: bool, passages: Passages):
        self.trees, self.features = trees, features  # the trees are in LightGBM's text format
        self.path, self.finds_names, self.passages = path, anonymised, passages
        self.booster = _lightgbm().Booster(model_str=trees)

    @classmethod
    def read(cls, path: AnyPath) -> "Classifier":
        record, arrays = fetch(path, "classifier", VERSION)
        for name in set(record["features"]) - FEATURES.keys():
            raise UserError(f"was trained with the feature {name!r}; add that to FEATURES first", path)
        trees = arrays.pop("trees").tobytes().decode()
        return cls(path, trees, **record, passages=migrations.upgrade_passages(arrays, record["anonymised"]))

    def write(self) -> None:
        arrays = {"trees": np.frombuffer(self.trees.encode(), np.uint8)} | self.passages._asdict()
        record = {"features": self.features, "anonymised": self.finds_names}
        store(self.path, "classifier", VERSION, record, arrays)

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
    """The trees, added to those of `start`. Nothing is chosen on validation questions."""
    threads = min(threads, 1 + len(training) // 10_000)  # with less to do, they mostly wait for each other
    firsts = range(0, len(training), EXAMPLES_AT_ONCE)
    parts = (training.subset(slice(first, first + EXAMPLES_AT_ONCE)) for first in firsts)
    # The processes are sent FEATURES, since a notebook may have added to it.
    jobs = (joblib.delayed(_training_rows)(part, features, FEATURES) for part in parts)
    done = tqdm(
        joblib.Parallel(threads, return_as="generator")(jobs), total=len(firsts), leave=False, disable=None
    )
    rows, is_right, sizes = map(np.concatenate, zip(*done, strict=True))
    lightgbm = _lightgbm()
    data = lightgbm.Dataset(rows, is_right, group=sizes)
    options = LAMBDAMART | {"num_leaves": int(np.clip(len(training) // QUESTIONS_TO_A_LEAF, *LEAVES))}
    options |= {"num_threads": threads, "deterministic": True, "force_row_wise": True, "verbosity": -1}
    options["min_data_in_leaf"] = int(np.clip(len(training) // 5, 1, 20))  # LightGBM's 20 is too many for few
    booster = lightgbm.train(options, data, TREES, init_model=start and start.booster)
    if not booster.feature_importance().any():
        cause = "the classifier learnt nothing: no feature tells the answers from the other choices"
        raise UserError(f"{cause}; give more questions, or more --features", training.path)
    return booster.model_to_string()


def _training_rows(part: Corpus, features: Sequence[str], functions: Mapping) -> tuple[np.ndarray, ...]:
    """A row of features for each choice, whether that choice is right, and each question's number of rows."""
    rows, is_right = [], []
    for example in part:
        order, right = _shuffled_order(example), indices(example.choices, list(example.answers)) >= 0
        if len(order) > MOST_CHOICES:  # keep the right choices, and a random sample of the wrong ones
            order = order[np.sort(np.argsort(~right[order], kind="stable")[:MOST_CHOICES])]
        rows.append(feature_rows(example, features, functions)[order])
        is_right.append(right[order])
    return np.concatenate(rows), np.concatenate(is_right), np.array(list(map(len, rows)))


def _shuffled_order(example: Example) -> np.ndarray:
    """Trees often tie, and a file may list the answer first. So break ties at random, as the baselines do."""
    choices = example.choices
    return indices(baselines.shuffled(choices, example), choices)


def _lightgbm() -> ModuleType:
    """LightGBM is slow to import, so it waits until a classifier needs it."""
    try:
        import lightgbm
    except OSError as error:
        remedy = "install OpenMP (macOS: brew install libomp; Debian: apt install libgomp1)"
        raise UserError(f"LightGBM cannot be loaded ({error}); {remedy}") from None
    return lightgbm


@cli.as_command()
def main(argv: Sequence[str] | None = None) -> None:
    experiment(parse_flags(argv))


def train(**flags: Any) -> Classifier:
    """Do what `python -m cloze_reader.classifier` does with these flags, and return the classifier."""
    return experiment(parse_flags(cli.as_words(flags)))


def experiment(flags: Namespace) -> Classifier:
    files = Files.of(flags, trains=not flags.test_only)
    new_model = None if flags.test_only else (flags.model_file, CLASSIFIER)
    files.check(model=new_model, pre_trained=[flags.pre_trained])
    with logging_to(flags.log_file):
        classifier = start = Classifier.read(flags.pre_trained) if flags.pre_trained else None
        sets, known = files.load(), start.passages if start else Passages()
        if start and flags.dev_fraction:  # a classifier has no vocabulary to show what it may have read
            known = migrations.in_users_text(known, sets.training, lambda corpus: True, start.path)
        sets, known = files.split(sets, known)

        if classifier is None or not flags.test_only:
            features = start.features if start else [name for name in FEATURES if name in flags.features]
            passages = known.plus(trained=overlap.passages(sets.training))
            overlap.log_overlap(sets.training, {"Dev": sets.dev, "Test": sets.test})
            finds_names = bool(start and start.finds_names)
            training, dev, test = sets.as_read(finds_names)
            for corpus in training, dev, test:
                need_choices(corpus, finds_names or training.is_anonymised, "list the candidates")
            log.info(f"Training on {len(training)} examples, with the features {', '.join(features)}")
            with RunFiles.beside(flags.model_file).claimed() as run_files:
                trees = fit(training, features, flags.threads or joblib.cpu_count(), start)
                classifier = Classifier(flags.model_file, trees, features, training.is_anonymised, passages)
                run_files.keep_previous()
                classifier.write()
            log.info(f"Wrote {flags.model_file}")

        for name, corpus, output in files.to_answer(sets):
            classifier.warn_of_training_passages(corpus)
            report(name, classifier.predict(corpus, nbest=flags.nbest), corpus, output)
    return classifier


def parse_flags(argv: Sequence[str] | None) -> Namespace:
    parser = cli.Parser(prog=cli.program("cloze-classifier", "cloze_reader.classifier"), description=__doc__)
    add_shared(cli.flag_adder(parser.add_argument_group("data")), QUESTIONS)

    flag = cli.flag_adder(parser.add_argument_group("model"))
    names = f"any of: {', '.join(FEATURES)} (default: all)"
    flag("features", names, str, nargs="+", choices=FEATURES, metavar="NAME")
    flag("pre_trained", "a classifier to test, or to add trees to")
    add_shared(flag, ["test_only", "threads"])

    flag = cli.flag_adder(parser.add_argument_group("output"))
    flag("model_file", "write the classifier here", default="classifier.safetensors")
    add_shared(flag, OUTPUTS)

    flags = parser.parse_args(argv)
    complete_shared(flags, trains=not flags.test_only)
    unused_train_file = flags.test_only and flags.train_file and not flags.dev_fraction
    refuse(
        (flags.test_only and not flags.pre_trained, "--test_only needs a --pre_trained classifier"),
        (unused_train_file, "--test_only reads no --train_file"),
        (flags.features and flags.pre_trained, "a --pre_trained classifier has its own --features"),
    )
    flags.features = flags.features or list(FEATURES)
    return flags


if __name__ == "__main__":
    main()
