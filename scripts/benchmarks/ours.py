"""Our steps, from the corpus to the updated weights or the probabilities.

Usage: READER BACKEND THREADS, and for real questions, BATCHES_FILE TRAIN_FILE AIDS PRESET
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import theano_backend

import config
import main
import utils
from cloze_reader.common.cli import boolean
from cloze_reader.common.settings import Settings
from cloze_reader.data.batches import BatchMaker, with_sharing_if_useful
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.vocabulary import UNKNOWN_LABEL, Vocabulary
from cloze_reader.formats.example import Example, marker
from cloze_reader.network.graph import Network
from cloze_reader.training.reader_lookup import find_reader
from cloze_reader.training.recipes import settings_for
from scripts.benchmarks.shapes import (
    BATCH,
    BATCHES,
    ENTITIES,
    LABELS,
    QUESTIONS,
    SAMPLED_BATCHES,
    SHAPES,
    serve,
    texts,
)
from scripts.tables.estimate import typical_batches


def papers_settings(reader: str, **flags: object) -> Settings:
    """With the paper's optimiser, although there are no word vectors."""
    optimizer = config.READERS[reader].as_published(None)["optimizer"]
    return settings_for({"reader": reader, "optimizer": optimizer} | flags)


def steps(reader: str, backend: str) -> dict[str, Callable[[int], object]]:
    shape = SHAPES[reader]
    settings = papers_settings(
        reader, rnn_backend=backend, embedding_size=shape.embedding, hidden_size=shape.hidden
    )
    definition = find_reader(settings)
    labels = [UNKNOWN_LABEL, *map(marker, range(LABELS - 1))] if definition.traits.picks_label else []
    words = labels[1:] + [f"w{n}" for n in range(shape.vocabulary - len(labels[1:]))]
    spelled = np.array(words[len(labels[1:]) :] + labels[1:])  # last, so that few markers are drawn

    examples = []
    documents, queries = map(np.concatenate, texts(shape))
    for document, its_queries in zip(documents, queries, strict=True):
        tokens = spelled[document].tolist()
        if labels:
            tokens[:ENTITIES] = labels[1 : 1 + ENTITIES]
        candidates = None if labels else list(dict.fromkeys(tokens))[:10]
        examples += [Example([tokens], spelled[q].tolist(), None, tokens[0], candidates) for q in its_queries]
    numbers = np.arange(len(examples)).reshape(BATCHES, BATCH, QUESTIONS)

    vocabulary = Vocabulary(words, [], labels, relabelled=bool(labels))
    network = Network(definition, settings, vocabulary, utils.gen_embeddings(vocabulary.ids, shape.embedding))
    batches = BatchMaker(Corpus.of(examples), vocabulary, settings, network.traits)
    parts = 1 if theano_backend.device_name() == "cpu" else QUESTIONS  # a GPU encodes each copy of a document
    return {
        "train": lambda n: network.train(
            batches.training_batch(numbers[n % BATCHES, :, 0], n), settings.learning_rate
        ),
        "predict": lambda n: network.predict(batches.batch(numbers[n % BATCHES, :, 0])),
        "predict_several": lambda n: [
            network.predict(batches.batch(part)) for part in numbers[n % BATCHES].reshape(parts, -1)
        ],
    }


def serve_epoch(reader: str, batches_file: str, train_file: str, aids: str, preset: str) -> None:
    """The batches that are timed go to a file too, for PyTorch."""
    settings = papers_settings(reader, aids=boolean(aids), preset=preset)
    training = utils.load_corpus(train_file)
    definition = find_reader(settings)
    settings = with_sharing_if_useful(settings, definition.traits, training)
    network = main.build_network(definition, settings, training)
    batches = BatchMaker(training, network.vocabulary, settings, network.traits)
    epoch = batches.training_order(0)
    sample = typical_batches(epoch, training, SAMPLED_BATCHES)

    stands_for = len(epoch) / SAMPLED_BATCHES
    shape = 0, 0, len(network.vocabulary), settings.embedding_size, settings.hidden_size
    arrays: dict[str, Any] = {"stands_for": stands_for, "shape": shape}
    for number, examples in enumerate(sample):
        batch = batches.training_batch(examples, number)
        documents, arrays[f"queries {number}"] = batch.word_ids[batch.document], batch.word_ids[batch.query]
        if settings.share_documents:
            documents, arrays[f"copies {number}"] = np.unique(documents, axis=0, return_inverse=True)
        arrays[f"documents {number}"] = documents
    np.savez(batches_file, **arrays)

    def train(n: int) -> float:
        update = len(epoch) + n  # a run's first updates average the weights more often
        batch = batches.training_batch(sample[n % SAMPLED_BATCHES], update)
        return network.train(batch, settings.learning_rate)

    serve({"epoch": train}, theano_backend.wait_for_device, stands_for)


if __name__ == "__main__":
    theano_backend.set_threads(int(sys.argv[3]))
    if sys.argv[2] == "bf16":
        theano_backend.set_precision("bf16")
    if sys.argv[4:]:
        serve_epoch(sys.argv[1], *sys.argv[4:])
    else:
        backend = "scan" if sys.argv[2] == "scan" else "fused"
        serve(steps(sys.argv[1], backend), theano_backend.wait_for_device)
