"""Train a cloze reader and evaluate it, or evaluate trained ones. `python main.py --help` lists the flags."""

import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from cloze_reader.baselines import log_best_baseline
from cloze_reader.checks import check_files, check_same_split, new_settings, read_model, resumed_settings
from cloze_reader.cli import as_command
from cloze_reader.data import splits
from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.cooccurrence import with_counted_vectors
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.embeddings import unseen_vectors
from cloze_reader.data.vocabulary import UNKNOWN, Vocabulary, count_words
from cloze_reader.errors import warn
from cloze_reader.evaluation.predictions import Prediction, to_predictions, write_predictions
from cloze_reader.evaluation.scores import check_readable, log_accuracy, log_unseen, score
from cloze_reader.files import write_lines
from cloze_reader.model import Model, find_reader, network_of
from cloze_reader.settings import Settings
from cloze_reader.training.checkpoints import RunFiles, SavedModel, SavedRun
from cloze_reader.training.progress import logging_to
from cloze_reader.training.run import Run, Schedule

if TYPE_CHECKING:
    from cloze_reader.training.network import Network

__all__ = ["main", "train"]

log = logging.getLogger("cloze_reader.main")


def beside(name: str) -> Any:
    """config.py or utils.py. An installed copy has them in its package, safe from a user's own."""
    return import_module(f"{__package__}.{name}" if __package__ else name)


config = beside("config")


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    experiment(config.get_args(argv))


def train(**flags: Any) -> Model:
    """Do what `python main.py` does with these flags, and return the best model."""
    return experiment(config.get_args(config.as_words(flags)))


def experiment(args: Namespace) -> Model:
    check_files(args)
    members = [read_model(path, args) for path in args.pre_trained or []]
    with logging_to(args.log_file):
        if args.test_only:
            if args.embedding_file:
                warn("is not used in testing, since a model holds its own vectors", args.embedding_file)
            if args.dev_fraction:
                check_same_split(members)
            start_backend(args.threads, args.precision)
            _, dev, test = load_sets(members[0].settings, args)
            model = Model(members)
        else:
            with RunFiles.beside(args.model_file, args.metrics_file).claimed() as files:
                model, dev, test = train_model(members[0] if members else None, files, args)

        if args.select_file:
            selection = load(args.select_file, args)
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


def train_model(start: SavedModel | None, files: RunFiles, args: Namespace) -> tuple[Model, Corpus, Corpus]:
    """The model that is best on the development set, that set, and the test set."""
    settings = fine_tuning_settings(start.settings, args) if start else new_settings(args)
    saved = SavedRun.read(files.state) if args.resume and files.state.exists() else None
    if saved:
        settings, start = resumed_settings(saved, settings, args), saved.latest(files.model, start)
    elif args.resume:
        log.info(f"There is no {files.state} to resume from, so this run starts afresh")
    if args.adam_for_sgd and not saved:
        log.info("Using Adam: without an --embedding_file, the paper's SGD learns nothing")

    start_backend(args.threads, args.precision)
    training, dev, test = load_sets(settings, args)
    dev.need_answers("choose the best model")
    training = splits.answerable(training)
    splits.log_overlap(training, {"Dev": dev, "Test": test})

    if start is None:
        network = build_network(training, settings, args.embedding_file)
    else:
        start = replace(start, settings=settings)
        network = network_of(start if saved else with_new_words(start, training, args.embedding_file))
    for corpus in training, dev, test:
        check_readable(corpus, network.vocabulary)

    schedule = Schedule(args.num_epoches, args.max_updates, args.eval_iter, args.patience)
    log.info(", ".join(f"{name} {value}" for name, value in (asdict(settings) | asdict(schedule)).items()))
    log.info(
        f"Training on {len(training)} examples, with a vocabulary of {len(network.vocabulary.words)} words"
    )
    run = Run(network, training, dev, schedule, files, trained=start is not None)
    if saved:
        run.resume(saved)
    fit(network, training, dev, run)
    best = replace(SavedModel.read(files.model), settings=settings)
    return Model([best]), dev, test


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
            learning_rate = settings.learning_rate * settings.lr_decay**epoch
            for examples in run.remaining(batches.training_order(epoch)):
                batch = batches.training_batch(examples, run.updates)
                with run.uninterrupted():  # Ctrl-C waits until the update is counted
                    loss = network.train(batch, learning_rate)  # the reader's loss, and a step of --optimizer
                    run.count(loss)
                if run.evaluation_due:
                    run.record(dev_accuracy())  # keeps the best model, and saves the state


def start_backend(threads: int | None, precision: str) -> None:
    """Theano loads here, once flags and files are checked. An unusable compiler or device ends the run."""
    import theano_backend

    theano_backend.set_precision(precision)
    threads = theano_backend.set_threads(threads)
    log.info(f"Device: {theano_backend.device_name()}; CPU threads: {threads}; precision: {precision}")


def load(path: str | None, args: Namespace, limit: int | None = None) -> Corpus:
    utils = beside("utils")
    return utils.load_corpus(path, limit, args.format, args.cache_dir) if path else Corpus.of([])


def load_sets(settings: Settings, args: Namespace) -> tuple[Corpus, Corpus, Corpus]:
    """Training, development and test. One that is not needed is empty."""
    dev, test = load(args.dev_file, args, args.max_dev), load(args.test_file, args)
    training = load(
        args.train_file if args.dev_fraction or not args.test_only else None, args, args.max_train
    )
    if args.dev_fraction:
        training, dev = splits.hold_out(training, args.dev_fraction, settings)
    dev = dev.subset(slice(args.max_dev))
    for part, path in zip((training, dev), args.split_files or (), strict=False):
        splits.write_split(part, path)
    return training, dev, test


def build_network(training: Corpus, settings: Settings, embedding_file: str | None) -> "Network":
    import lasagne

    from cloze_reader.training.network import Network, seeded

    utils, reader = beside("utils"), find_reader(settings)
    word_dict = utils.build_dict(count_words(training, settings), settings.max_words or None)
    vocabulary = Vocabulary.of(word_dict, training, settings, reader.traits)
    with seeded(settings.random_seed):
        size, init = settings.embedding_size, lasagne.init.Uniform(settings.embedding_range)
        embeddings = utils.gen_embeddings(vocabulary.ids, size, embedding_file, init, ignore_case=True)
        if settings.count_vectors:
            embeddings = with_counted_vectors(embeddings, training, vocabulary, settings)
        return Network(reader, settings, vocabulary, embeddings)


def fine_tuning_settings(stored: Settings, args: Namespace) -> Settings:
    """The rate, the seed, the split and the guide belong to a run, so they are not taken from the model."""
    rate = config.default_rate(stored.reader, stored.optimizer, args.preset)
    return replace(
        stored,
        learning_rate=args.given.get("learning_rate", rate),
        lr_decay=args.lr_decay,
        random_seed=args.random_seed,
        gap_guide=args.given.get("gap_guide", 0),
        seeded_split=False,
    )


def with_new_words(model: SavedModel, training: Corpus, embedding_file: str | None) -> SavedModel:
    """The training words that a model lacks start from the file's vectors, or else from those they had."""
    utils, settings, known = beside("utils"), model.settings, len(model.vocabulary)
    word_dict = utils.build_dict(count_words(training, settings), settings.max_words or None)
    vocabulary = model.vocabulary.plus(word_dict, training, settings)
    new, size = vocabulary.words[len(model.vocabulary.words) :], settings.embedding_size
    if model.vocabulary.labels:
        had = model.embeddings[[UNKNOWN] * len(new)]
    else:
        had = unseen_vectors(new, size, settings.embedding_range)
    embeddings = np.concatenate([model.embeddings, had], dtype=np.float32)
    from_file = utils.gen_embeddings(
        vocabulary.ids, size, embedding_file, lambda _: embeddings.copy(), ignore_case=True
    )
    changed = (from_file != embeddings)[known:].any(axis=1).sum()
    embeddings[known:] = from_file[known:]  # what the model has learnt stays
    log.info(f"Added {len(new)} words to the model's vocabulary, {changed} of them with pre-trained vectors")
    return replace(model, vocabulary=vocabulary, weights=model.weights | {"embeddings.W": embeddings})


def evaluate(name: str, model: Model, corpus: Corpus, output: str | None, nbest: int) -> list[Prediction]:
    predictions = model.predict(corpus, nbest=nbest)
    log_accuracy(name, predictions)
    log_unseen(name, predictions, model.members[0].vocabulary, model.members[0].settings)
    if output is not None:
        write_predictions(output, predictions)
        log.info(f"Wrote the {name.lower()} predictions to {output}")
    return predictions


if __name__ == "__main__":
    main()
