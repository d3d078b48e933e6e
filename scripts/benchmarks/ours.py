"""Our steps, from the corpus to the updated weights or the probabilities. Usage: READER BACKEND THREADS"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import theano_backend

import config
import utils
from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.vocabulary import UNKNOWN_LABEL, Vocabulary, marker
from cloze_reader.formats.example import Example
from cloze_reader.training.backend import find_reader
from cloze_reader.training.network import Network
from cloze_reader.training.recipes import for_new_run
from scripts.benchmarks.shapes import BATCH, BATCHES, ENTITIES, LABELS, QUESTIONS, SHAPES, serve, texts


def steps(reader: str, backend: str) -> dict[str, Callable[[int], object]]:
    shape = SHAPES[reader]
    args = config.get_args(["--reader", reader, "--rnn_backend", backend, "--train_file=-", "--dev_file=-"])
    settings = replace(for_new_run(args), embedding_size=shape.embedding, hidden_size=shape.hidden)
    definition = find_reader(settings)
    labels = [UNKNOWN_LABEL, *map(marker, range(LABELS - 1))] if definition.traits.picks_label else []
    words = labels[1:] + [f"w{n}" for n in range(shape.vocabulary - len(labels[1:]))]
    spelled = np.array(words[len(labels[1:]) :] + labels[1:])  # markers are rare unless planted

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
    parts = 1 if theano_backend.device_name() == "cpu" else QUESTIONS  # a device's batches do not grow
    return {
        "train": lambda n: network.train(batches.training_batch(numbers[n, :, 0], n), settings.learning_rate),
        "predict": lambda n: network.predict(batches.batch(numbers[n, :, 0])),
        "predict_several": lambda n: [
            network.predict(batches.batch(part)) for part in numbers[n].reshape(parts, -1)
        ],
    }


if __name__ == "__main__":
    theano_backend.set_threads(int(sys.argv[3]))
    if sys.argv[2] == "bf16":
        theano_backend.set_precision("bf16")
    serve(steps(sys.argv[1], "scan" if sys.argv[2] == "scan" else "fused"), theano_backend.wait_for_device)
