"""How long a table's training would take on this machine, from a few timed steps of each reader."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from time import perf_counter

import numpy as np

import config
import main
import utils
from cloze_reader.commands import Files
from cloze_reader.data.batches import BatchMaker, with_sharing_if_useful
from cloze_reader.data.corpus import Corpus
from cloze_reader.evaluation.scores import score
from cloze_reader.network.backend import start_backend
from cloze_reader.training.checkpoints import SavedModel, model_path
from cloze_reader.training.reader_lookup import find_reader
from cloze_reader.training.recipes import settings_for
from scripts.tables.rendering import duration
from scripts.tables.runs import TableRun

STEPS = 5


def print_estimate(runs: Sequence[TableRun]) -> None:
    seeds = defaultdict(list)
    for run in runs:
        if run.row.kind == "reader" and not run.finished:
            seeds[f"{run.data.name}/{run.row.name}"].append(run)
    if not seeds:
        return
    print(f"\nTiming {STEPS} updates of each reader on this machine", flush=True)
    least = most = 0.0
    for name, own in seeds.items():
        args = config.parse_flags(own[0].main_arguments())
        updates_in_epoch, seconds = measure(args)
        shortest, longest = (seconds * updates for updates in update_range(args, updates_in_epoch))
        least, most = least + len(own) * shortest, most + len(own) * longest
        epoch = duration(seconds * updates_in_epoch)
        print(f"{name}: {epoch} an epoch; {len(own)} × {_span(shortest, longest)}", flush=True)
    print(f"Training would take {_span(least, most)}, one run at a time; the other rows come on top")


def measure(args: Namespace) -> tuple[int, float]:
    """The updates in an epoch, and the seconds that one takes with its share of an evaluation."""
    start_backend(args.threads, args.precision)
    model = SavedModel.read(model_path(args.pre_trained[0])) if args.pre_trained else None
    settings = settings_for(args.given, model)
    reader = find_reader(settings)
    sets = Files.of(args, trains=True).load(utils.load_corpus)
    training, dev, _ = sets.as_read(finds_names=bool(model and model.finds_names))
    settings = with_sharing_if_useful(settings, reader.traits, training)
    network = main.build_network(reader, settings, training, args.embedding_file, model)
    batches = BatchMaker(training, network.vocabulary, network.settings, network.traits)

    epoch = batches.training_order(0)
    sample = typical_batches(epoch, training, STEPS)

    def train(examples: np.ndarray, number: int) -> None:
        network.train(batches.training_batch(examples, number), network.settings.learning_rate)

    train(sample[0], 0)  # the first calls compile, and take their memory
    score(network, dev.subset(slice(1)))
    part = dev.subset(slice(STEPS * settings.batch_size))
    started = perf_counter()
    # A run's first updates all average the weights. Later only every tenth does: here, the last.
    for number, examples in enumerate(sample, 1000 - STEPS):
        train(examples, number)
    trained = perf_counter()
    score(network, part)
    update = (trained - started) / STEPS
    evaluation = (perf_counter() - trained) * dev.lengths("document").sum() / part.lengths("document").sum()
    return len(epoch), update + evaluation / args.eval_iter


def typical_batches(epoch: list[np.ndarray], corpus: Corpus, count: int) -> list[np.ndarray]:
    """A batch's cost follows its length, so take one from the middle of each equal share of the lengths."""
    lengths = corpus.lengths("document")
    ranked = sorted(epoch, key=lambda examples: -len(examples) * lengths[examples].max())
    return [ranked[(2 * step + 1) * len(epoch) // (2 * count)] for step in range(count)]


def update_range(args: Namespace, updates_in_epoch: int) -> tuple[int, int]:
    """The fewest and the most updates of a run. Patience never ends the first epoch."""
    most = args.num_epoches * updates_in_epoch
    most = min(most, args.max_updates or most)
    fewest = max(updates_in_epoch, (args.patience + 1) * args.eval_iter) if args.patience else most
    return min(fewest, most), most


def _span(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys([duration(least), duration(most)]))
