"""Train a cloze reader and evaluate it, or evaluate trained ones. `python main.py --help` lists the flags."""

import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cloze_reader import config, utils  # config.py and utils.py, beside this file
from cloze_reader.baselines import BestBaseline
from cloze_reader.commands import Files, Sets, report
from cloze_reader.common.cli import as_command, as_words
from cloze_reader.common.files import write_lines
from cloze_reader.common.outputs import MEMBERS, MEMBERS_MARK, METRICS, MODEL, STATE
from cloze_reader.common.progress import logging_to
from cloze_reader.common.settings import Settings
from cloze_reader.data import overlap, splits
from cloze_reader.data.batches import BatchMaker, with_sharing_if_useful
from cloze_reader.data.cooccurrence import with_counted_vectors
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.vocabulary import Vocabulary, count_words
from cloze_reader.evaluation.predictions import log_accuracy, to_predictions
from cloze_reader.evaluation.scores import check_readable, log_unseen, score
from cloze_reader.model import Model
from cloze_reader.network.backend import seeded, start_backend
from cloze_reader.training import fine_tuning, migrations, recipes, resuming
from cloze_reader.training.checkpoints import RunFiles, SavedModel, model_path
from cloze_reader.training.reader_lookup import find_reader, settings_like
from cloze_reader.training.run import Run, Schedule

if TYPE_CHECKING:  # importing it loads Theano, which waits until the flags and the files are checked
    from cloze_reader.network.graph import Network, Reader

__all__ = ["main", "train"]

log = logging.getLogger("cloze_reader.main")


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    experiment(config.parse_flags(argv))


def train(*, reader: "str | Reader | None" = None, **flags: Any) -> Model:
    """Do what `python main.py` does with these flags, and return the best model. `reader` may be your own."""
    if reader is None or isinstance(reader, str):
        return experiment(config.parse_flags(as_words(flags | {"reader": reader})))
    like = None if flags.get("pre_trained") else settings_like(reader)
    return experiment(config.parse_flags(as_words(flags | {"reader": like})), reader)


def experiment(flags: Namespace, own_reader: "Reader | None" = None) -> Model:
    files = Files.of(flags, trains=not flags.test_only)
    paths = [model_path(name) for name in flags.pre_trained or ()]
    inputs, outputs = [flags.select_file, flags.embedding_file], [(flags.members_file, MEMBERS)]
    if flags.test_only:
        files.check(inputs, outputs, pre_trained=paths)
        with logging_to(flags.log_file):
            return run_testing(flags, files, list(map(SavedModel.read, paths)), own_reader)

    run_files = RunFiles.beside(flags.model_file, flags.metrics_file)
    outputs += [(run_files.state, STATE), (run_files.metrics, METRICS)]
    files.check(inputs, outputs, (run_files.model, MODEL), paths)
    with logging_to(flags.log_file), run_files.claimed(flags.resume):
        return run_training(flags, files, run_files, SavedModel.read(paths[0]) if paths else None, own_reader)


def run_training(
    flags: Namespace,
    files: Files,
    run_files: RunFiles,
    pre_trained: SavedModel | None,
    own_reader: "Reader | None",
) -> Model:
    # 1. The settings. A run that is resumed has its own, and a model that is fine-tuned has most of them.
    sources = resuming.sources(pre_trained, flags.embedding_file, flags.dev_fraction)
    saved = resuming.saved_run(run_files, sources, pre_trained) if flags.resume else None
    settings = recipes.settings_for(flags.given, pre_trained, saved, own_reader)
    schedule = Schedule(flags.num_epoches, flags.max_updates, flags.eval_iter, flags.patience)
    recipes.log_recipe(settings, flags.preset, saved.state.data if saved else sources)
    start_backend(flags.threads, flags.precision)
    reader = find_reader(settings, own_reader)

    # 2. The questions. They are split, and their passages recorded, before any model finds names in them.
    earlier = saved or pre_trained
    sets = files.load(utils.load_corpus)
    known = migrations.known_passages([earlier] if earlier else [], sets.training, flags.dev_fraction)
    sets, known = files.split(sets, known)
    sets.dev.need_answers("choose the best model")
    passages = known.plus(trained=overlap.passages(sets.training))
    overlap.log_overlap(sets.training, {"Dev": sets.dev, "Test": sets.test})
    training, dev, test = sets.as_read(finds_names=bool(earlier and earlier.finds_names))

    # 3. The network
    if saved:
        resuming.check_questions(saved, training, dev, reader.traits, flags.given.get("share_documents"))
    else:
        settings = with_sharing_if_useful(settings, reader.traits, training)
    if saved and saved.vocabulary:
        network = resuming.network_of(saved, reader, settings, training)
    else:
        network = build_network(reader, settings, training, flags.embedding_file, pre_trained)
    for corpus in training, dev, test:
        check_readable(corpus, network)

    # 4. The loop, which leaves the best model in its file
    baseline = BestBaseline.on(sets.dev)
    data = {"train_file": training.identity, "dev_file": dev.identity} | sources
    fit(network, training, dev, Run(network, schedule, run_files, data, passages, saved))
    model = Model([replace(SavedModel.read(run_files.model), settings=settings)], own_reader)
    evaluate(model, files, sets, baseline, flags.nbest, flags.members_file)
    return model


def build_network(
    reader: "Reader",
    settings: Settings,
    training: Corpus,
    embedding_file: str | None = None,
    pre_trained: SavedModel | None = None,
) -> "Network":
    import lasagne

    from cloze_reader.network.graph import Network

    word_dict = utils.build_dict(count_words(training, settings), settings.max_words or None)
    size = settings.embedding_size
    gen_embeddings = partial(utils.gen_embeddings, dim=size, in_file=embedding_file, ignore_case=True)
    with seeded(settings.random_seed):
        if pre_trained:
            return fine_tuning.extend(pre_trained, reader, settings, training, word_dict, gen_embeddings)
        vocabulary = Vocabulary.of(word_dict, training, settings, reader.traits)
        embeddings = gen_embeddings(vocabulary.ids, init=lasagne.init.Uniform(settings.embedding_range))
        if settings.count_vectors:
            embeddings = with_counted_vectors(embeddings, training, vocabulary, settings)
        return Network(reader, settings, vocabulary, embeddings)  # calls its function in readers.py


def fit(network: "Network", training: Corpus, dev: Corpus, run: Run) -> None:
    settings = network.settings
    batches = BatchMaker(training, network.vocabulary, settings, network.traits)
    log.info(
        f"Training on {len(training)} examples, with a vocabulary of {len(network.vocabulary.words)} words"
    )

    def dev_accuracy() -> tuple[int, int]:
        with network.averaged():
            return log_accuracy(f"Update {run.updates}. Dev", to_predictions(dev, score(network, dev)))

    with run.guarded():
        if run.evaluation_due:  # in fine-tuning, the starting model is the first to beat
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


def run_testing(
    flags: Namespace, files: Files, members: list[SavedModel], own_reader: "Reader | None"
) -> Model:
    members = [replace(member, settings=recipes.settings_for(flags.given, member)) for member in members]
    recipes.check_testing_flags(flags.given)
    model = Model(members, own_reader)
    start_backend(flags.threads, flags.precision)
    sets = files.load(utils.load_corpus)
    sets, _ = files.split(sets, migrations.known_passages(members, sets.training, flags.dev_fraction))
    if flags.select_file:
        selection = utils.load_corpus(flags.select_file, None, flags.format, flags.cache_dir)
        splits.check_unseen_by_selection(selection, sets.test or sets.dev)
        model = model.select(flags.ensemble, selection)
    evaluate(model, files, sets, BestBaseline.on(sets.dev), flags.nbest, flags.members_file)
    return model


def evaluate(
    model: Model,
    files: Files,
    sets: Sets,
    baseline: BestBaseline | None,
    nbest: int,
    members_file: str | None,
) -> None:
    if members_file:
        write_lines(members_file, [json.dumps([str(member.path) for member in model.members]) + MEMBERS_MARK])
    for name, corpus, output in files.to_answer(sets):
        model.warn_of_training_passages(corpus)
        report(name, predictions := model.predict(corpus, nbest=nbest), corpus, output)
        first = model.members[0]
        log_unseen(name, model.reading_of(corpus), predictions, first.vocabulary, first.settings)
        if baseline and corpus is sets.dev:
            baseline.compare(predictions)


if __name__ == "__main__":
    main()
