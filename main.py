"""Train a cloze reader and evaluate it, or evaluate trained ones. `python main.py --help` lists the flags."""

import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cloze_reader import config, utils  # config.py and utils.py, beside this file
from cloze_reader.baselines import log_best_baseline
from cloze_reader.checks import check_files
from cloze_reader.common.cli import as_command, as_words
from cloze_reader.common.files import write_lines
from cloze_reader.data import splits
from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.overlap import log_overlap
from cloze_reader.data.strings import as_corpus
from cloze_reader.data.vocabulary import count_words
from cloze_reader.evaluation.predictions import Prediction, to_predictions
from cloze_reader.evaluation.scores import check_readable, log_accuracy, log_unseen, score
from cloze_reader.model import Model
from cloze_reader.training.backend import seeded, settings_like, start_backend
from cloze_reader.training.checkpoints import SavedModel
from cloze_reader.training.progress import logging_to
from cloze_reader.training.run import Run
from cloze_reader.training.start import Start, starting

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

__all__ = ["main", "train"]

log = logging.getLogger("cloze_reader.main")


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    experiment(config.get_args(argv))


def train(*, reader: "str | Reader | None" = None, **flags: Any) -> Model:
    """Do what `python main.py` does with these flags, and return the best model. `reader` may be your own."""
    if reader is None or isinstance(reader, str):
        return experiment(config.get_args(as_words(flags | {"reader": reader})))
    like = None if flags.get("pre_trained") else settings_like(reader)
    return experiment(config.get_args(as_words(flags | {"reader": like})), reader)


def experiment(args: Namespace, own_reader: "Reader | None" = None) -> Model:
    check_files(args)
    with logging_to(args.log_file), starting(args, own_reader) as start:  # new, fine-tuned or resumed
        start_backend(args.threads, args.precision)
        training, dev, test = load_sets(args, start)

        if args.test_only:
            model = Model(start.models, own_reader)
        else:
            dev.need_answers("choose the best model")
            settings = start.adapt_to(training)
            training = splits.answerable(training)
            log_overlap(training, {"Dev": dev, "Test": test})
            network = build_network(training, start)
            for corpus in training, dev, test:
                check_readable(corpus, network)
            fit(network, training, dev, start.run(network, training, dev))
            model = Model([replace(SavedModel.read(args.model_file), settings=settings)], own_reader)

        if args.select_file:
            selection = load(args.select_file, args, start.anonymised)
            splits.check_unseen_by_selection(selection, test or dev)
            model = model.select(args.ensemble, selection)
        if args.members_file:
            write_lines(args.members_file, [json.dumps([str(member.path) for member in model.members])])
        if dev:
            log_best_baseline(dev, evaluate("Dev", model, dev, args.predictions_file, args.nbest))
        if test:
            output = args.test_predictions_file or (None if dev else args.predictions_file)
            evaluate("Test", model, test, output, args.nbest)
    return model


def load_sets(args: Namespace, start: Start) -> tuple[Corpus, Corpus, Corpus]:
    """Training, development and test. One that is not needed is empty."""
    needs_training = args.dev_fraction or not args.test_only
    training = load(args.train_file if needs_training else None, args, start.anonymised, args.max_train)
    find_names = start.anonymised or training.is_anonymised  # raw text must then get markers too
    dev, test = load(args.dev_file, args, find_names, args.max_dev), load(args.test_file, args, find_names)
    if args.dev_fraction:
        training, dev = start.hold_out(training, args.dev_fraction)
        dev = dev.subset(slice(args.max_dev))
    for part, path in zip((training, dev), args.split_files or (), strict=False):
        splits.write_split(part, path)
    return training, dev, test


def load(path: str | None, args: Namespace, find_names: bool, limit: int | None = None) -> Corpus:
    if path is None:
        return Corpus.of([])
    data = utils.load_data(path, limit, format=args.format, cache_dir=args.cache_dir, find_names=find_names)
    return as_corpus(data, path)


def build_network(training: Corpus, start: Start) -> "Network":
    settings = start.settings
    word_dict = utils.build_dict(count_words(training, settings), settings.max_words or None)
    vocabulary = start.vocabulary(word_dict, training)
    log.info(f"Training on {len(training)} examples, with a vocabulary of {len(vocabulary.words)} words")
    with seeded(settings.random_seed):
        size, init = settings.embedding_size, partial(start.initial_vectors, vocabulary)
        embeddings = utils.gen_embeddings(vocabulary.ids, size, start.embedding_file, init, ignore_case=True)
        return start.network(vocabulary, embeddings, training)  # its function in cloze_reader/readers.py


def fit(network: "Network", training: Corpus, dev: Corpus, run: Run) -> None:
    settings = network.settings
    batches = BatchMaker(training, network.vocabulary, settings, network.traits)

    def dev_accuracy() -> tuple[int, int]:
        with network.averaged():
            return log_accuracy("Dev", to_predictions(dev, score(network, dev)))

    with run.guarded():
        if run.evaluation_due:  # a model that we go on from is the first to beat
            run.record(dev_accuracy())
        for epoch in run.epochs():
            for examples in run.remaining(batches.training_order(epoch)):
                batch = batches.training_batch(examples, run.updates)
                learning_rate = settings.learning_rate * settings.lr_decay**epoch
                with run.uninterrupted():  # Ctrl-C waits until the update is counted
                    loss = network.train(batch, learning_rate)  # the reader's loss, and a step of --optimizer
                    run.count(loss, learning_rate)
                if run.evaluation_due:
                    run.record(dev_accuracy())  # keeps the best model, and saves the state


def evaluate(name: str, model: Model, corpus: Corpus, output: str | None, nbest: int) -> list[Prediction]:
    predictions = model.report(name, corpus, output, nbest)
    log_unseen(name, corpus, predictions, model.members[0])
    return predictions


if __name__ == "__main__":
    main()
