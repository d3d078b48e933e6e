"""Fine-tuning: a run starts from a trained model, which gains the words and labels of the new questions."""

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.common.settings import Settings
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.embeddings import unseen_vectors
from cloze_reader.data.vocabulary import UNKNOWN
from cloze_reader.training.checkpoints import SavedModel

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

log = logging.getLogger(__name__)


def extend(
    model: SavedModel,
    reader: "Reader",
    settings: Settings,
    training: Corpus,
    word_dict: Mapping[str, int],
    gen_embeddings: Callable[..., np.ndarray],
) -> "Network":
    """A new word starts from the --embedding_file's vector, or else from the one it had as an unseen word."""
    from cloze_reader.network.graph import Network

    vocabulary = model.vocabulary.plus(word_dict, training, settings).trained_on(training, reader.traits)
    new_words = vocabulary.words[len(model.vocabulary.words) :]
    if vocabulary.labels:
        unseen = model.embeddings[[UNKNOWN] * len(new_words)]
    else:
        unseen = unseen_vectors(new_words, settings.embedding_size, settings.embedding_range)
    start = np.concatenate([model.embeddings, unseen], dtype=np.float32)
    embeddings = gen_embeddings(vocabulary.ids, init=lambda shape: start)
    embeddings[: len(model.embeddings)] = model.embeddings  # the file does not replace what was learnt

    network = Network(reader, settings, vocabulary, embeddings)
    weights = model.weights | {"embeddings.W": embeddings}
    old_labels, labels = len(model.vocabulary.labels), len(vocabulary.labels)
    if labels > old_labels:  # the output layer keeps its random columns for the new labels
        for name, fresh in network.get_weights().items():
            if name in weights and weights[name].shape[-1] == old_labels and fresh.shape[-1] == labels:
                weights[name] = np.concatenate([weights[name], fresh[..., old_labels:]], axis=-1)
    network.set_weights(weights, model.path)
    log.info(
        f"Starting from {model.path}, with {len(new_words)} new words and {labels - old_labels} new labels"
    )
    return network
