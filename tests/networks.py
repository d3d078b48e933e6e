"""Tiny networks and questions, for the tests of the readers and of the back end."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import theano_backend

import lasagne
import theano

import utils
from cloze_reader.data.batches import BatchMaker
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.vocabulary import Vocabulary, count_words
from cloze_reader.formats import make_example
from cloze_reader.network.backend import seeded
from cloze_reader.network.graph import Network
from cloze_reader.training import recipes
from cloze_reader.training.reader_lookup import find_reader

MASK = np.float32([[1, 1, 0, 0], [1, 1, 1, 1]])


def inputs(*arrays):
    return [lasagne.layers.InputLayer(array.shape, theano.shared(array)) for array in arrays]


def output_of(layer):
    (result,) = theano_backend.function([], [lasagne.layers.get_output(layer)])()
    assert result.shape == layer.output_shape
    return result


def softmax(scores, mask, axis=-1):
    odds = np.float32(np.exp(scores) * mask)
    return odds / odds.sum(axis, keepdims=True)


def settings_for(reader, **changes):
    return replace(
        recipes.settings_for({"reader": reader}),
        **{"embedding_size": 5, "hidden_size": 3, "dropout_rate": 0} | changes,
    )


def corpus_of(*questions):
    """Each is (document, query, answer), with any candidates after them, as strings of tokens."""
    return Corpus.of(
        make_example(document.split(), query.split(), answer, candidates or None)
        for document, query, answer, *candidates in questions
    )


def traits_of(settings):
    return find_reader(settings).traits


def vocabulary_for(corpus, settings):
    return Vocabulary.of(
        utils.build_dict(count_words(corpus, settings), None), corpus, settings, traits_of(settings)
    )


def new_network(settings, vocabulary):
    with seeded(settings.random_seed):
        init = lasagne.init.Uniform(settings.embedding_range)
        embeddings = utils.gen_embeddings(vocabulary.ids, settings.embedding_size, init=init)
        return Network(find_reader(settings), settings, vocabulary, embeddings)


def network_for(corpus, reader, **changes):
    """With weights large enough for the attention to be far from uniform."""
    settings = settings_for(reader, **changes)
    network = new_network(settings, vocabulary_for(corpus, settings))
    rng = np.random.default_rng(0)
    network.set_weights({name: rng.uniform(-1, 1, w.shape) for name, w in network.get_weights().items()}, "")
    return network


def batch_of(corpus, network, *examples):
    batches = BatchMaker(corpus, network.vocabulary, network.settings, network.traits)
    return batches.batch(np.array(examples or range(len(corpus))))


@contextmanager
def uncompiled_scan():
    """Run `scan` in Python: on tiny inputs, that saves minutes of compiling. A slow test runs it compiled."""
    theano_backend.set_threads()  # builds our kernels while there is a compiler
    with (
        theano.change_flags(cxx=""),
        patch.object(theano.compile.mode, "instantiated_default_mode", theano.Mode("vm", "merge")),
    ):
        yield
