"""Which examples go together in a batch. The order is a function of the seed and the epoch alone."""

from collections.abc import Iterator

import numpy as np

from cloze_reader._corpus import Corpus
from cloze_reader._settings import Settings

SORTED_BATCHES = 10  # Kadlec et al. sort this many at a time by document length

# Beyond these padded lengths, a batch is cut into smaller ones that need no more memory than it would here.
DOCUMENT_BUDGET = 2_500
QUERY_BUDGET = 200


def training_batches(corpus: Corpus, settings: Settings, epoch: int) -> list[np.ndarray]:
    rng = np.random.default_rng([settings.random_seed, epoch])
    if settings.points:
        groups = _pieces(rng.permutation(len(corpus)), SORTED_BATCHES * settings.batch_size)
    else:
        groups = [np.arange(len(corpus))]  # Chen et al. sort everything once, and shuffle only the batches
    batches = _sorted_batches(corpus, groups, settings.batch_size)
    return [batches[index] for index in rng.permutation(len(batches))]


def evaluation_batches(corpus: Corpus, size: int) -> list[np.ndarray]:
    return _sorted_batches(corpus, [np.arange(len(corpus))], size)


def _sorted_batches(corpus: Corpus, groups: list[np.ndarray], size: int) -> list[np.ndarray]:
    documents, queries = corpus.lengths("document"), corpus.lengths("query")

    def within_budget(batch: np.ndarray) -> Iterator[np.ndarray]:
        load = documents[batch[-1]] / DOCUMENT_BUDGET * max(1, queries[batch].max() / QUERY_BUDGET)
        if len(batch) == 1 or len(batch) * load <= size:
            yield batch
        else:
            for half in np.array_split(batch, 2):
                yield from within_budget(half)

    return [
        batch
        for group in groups
        for piece in _pieces(group[np.argsort(documents[group], kind="stable")], size)
        for batch in within_budget(piece)
    ]


def _pieces(examples: np.ndarray, size: int) -> list[np.ndarray]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]
