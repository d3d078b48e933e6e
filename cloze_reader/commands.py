"""What every system's command does with its files: check them, load and split the questions, and report."""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import NamedTuple

from cloze_reader.common.files import AnyPath
from cloze_reader.common.outputs import LOG, PREDICTIONS, SPLIT, Kind, check_all_writable
from cloze_reader.data import overlap, splits
from cloze_reader.data.corpus import Corpus, cached_corpus
from cloze_reader.data.library import check_library, is_library, read_library
from cloze_reader.data.mixing import join
from cloze_reader.data.splits import Passages
from cloze_reader.evaluation.predictions import Prediction, log_accuracy, write_predictions
from cloze_reader.formats import Example, read_examples

log = logging.getLogger(__name__)


class Sets(NamedTuple):
    """The user's questions, read the same way for every system. A set that was not given is empty."""

    training: Corpus
    dev: Corpus
    test: Corpus

    def as_read(self, finds_names: bool) -> "Sets":
        """As a run reads them: with markers for the names, if its model knows markers or will learn them."""
        training = self.training.with_markers if finds_names else self.training
        if finds_names or training.is_anonymised:
            return Sets(splits.answerable(training), self.dev.with_markers, self.test.with_markers)
        return Sets(splits.answerable(training), self.dev, self.test)


@dataclass(frozen=True)
class Files:
    """The values of the shared flags, which common/flags.py describes."""

    train_file: list[str] | None
    dev_file: str | None
    dev_fraction: float | None
    test_file: str | None
    format: str | None
    max_train: int | None
    max_dev: int | None
    cache_dir: str | None
    predictions_file: str | None
    test_predictions_file: str | None
    split_files: list[str] | None
    log_file: str | None
    training_paths: list[str]  # the --train_file, or nothing if the command has no use for it

    @classmethod
    def of(cls, flags: Namespace, trains: bool) -> "Files":
        paths = flags.train_file if trains or flags.dev_fraction else []
        values: dict = vars(flags) | {"training_paths": paths}
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    def check(
        self,
        inputs: Iterable[AnyPath | None] = (),
        outputs: Iterable[tuple[AnyPath | None, Kind]] = (),
        model: tuple[AnyPath, Kind] | None = None,
        pre_trained: Iterable[AnyPath | None] = (),
    ) -> None:
        """Before any slow work: the questions can be read, and no output would replace a file in use.

        The arguments are the command's other files. Only the new `model` may replace a `pre_trained` one,
        since a copy of the old one is kept.
        """
        libraries = list(filter(is_library, self.training_paths))
        for path in filter(None, [*self.training_paths, self.dev_file, self.test_file]):
            if path not in libraries:
                next(read_examples(path, self.format))
        inputs = [*(self.train_file or ()), self.dev_file, self.test_file, *inputs]
        own = [(self.predictions_file, PREDICTIONS), (self.test_predictions_file, PREDICTIONS)]
        own += [(self.log_file, LOG), *((path, SPLIT) for path in self.split_files or ())]
        outputs = [*outputs, *own]
        for folder in libraries:
            check_library(folder, [path for path, _ in filter(None, [model, *outputs]) if path])
        if model:
            check_all_writable([model], inputs)
            inputs.append(model[0])
        check_all_writable(outputs, [*inputs, *pre_trained])

    def load(self, load_corpus: Callable[..., Corpus] = cached_corpus) -> Sets:
        def load(path: str | None, limit: int | None = None) -> Corpus:
            return load_corpus(path, limit, self.format, self.cache_dir) if path else Corpus.of([])

        def load_training(path: str) -> Corpus:
            if is_library(path):
                return read_library(path, self.cache_dir).subset(slice(self.max_train))
            return load(path, self.max_train)

        training = join(list(map(load_training, self.training_paths))) if self.training_paths else load(None)
        return Sets(training, load(self.dev_file, self.max_dev), load(self.test_file))

    def split(self, sets: Sets, known: Passages) -> tuple[Sets, Passages]:
        """Apply --dev_fraction. Passages in `known` stay on their side, and the held-out ones join it."""
        if not self.dev_fraction:
            return sets, known
        training, dev = splits.hold_out(sets.training, self.dev_fraction, known)
        known, dev = known.plus(held_out=overlap.passages(dev)), dev.subset(slice(self.max_dev))
        for part, path in zip((training, dev), self.split_files or (), strict=False):
            splits.write_split(part, path)
        return Sets(training, dev, sets.test), known

    def to_answer(self, sets: Sets) -> list[tuple[str, Corpus, str | None]]:
        """The name, the questions and the predictions file of each set that is to be answered."""
        test_output = self.test_predictions_file or (None if sets.dev else self.predictions_file)
        both = ("Dev", sets.dev, self.predictions_file), ("Test", sets.test, test_output)
        return [(name, corpus, output) for name, corpus, output in both if corpus]


def report(
    name: str, predictions: list[Prediction], examples: Iterable[Example], output: AnyPath | None
) -> None:
    """Log the accuracy on the set of this name, and write its predictions."""
    log_accuracy(name, predictions)
    if output is not None:
        write_predictions(output, predictions, examples)
        log.info(f"Wrote the {name.lower()} predictions to {output}")
