"""Starting word vectors from the training text alone: counts of neighbours, PPMI, and a truncated SVD."""

import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from cloze_reader.common.settings import Settings
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.sentences import DistinctSentences
from cloze_reader.data.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary, fold
from cloze_reader.formats.tokeniser import ends_sentence

MOST_TOKENS = 20_000_000
LEAST_COUNT = 3
NEIGHBOURS = 5_000  # only this many of the commonest words are counted as neighbours
# Each group of offsets has its own columns, since the nearest neighbours show a word's part of speech.
PLACES = [(-1,), (1,), (-2,), (2,), (-5, -4, -3, 3, 4, 5)]

log = logging.getLogger(__name__)


def with_counted_vectors(
    embeddings: np.ndarray, corpus: Corpus, vocabulary: Vocabulary, settings: Settings
) -> np.ndarray:
    """Rare words keep their random vectors. So do entity markers, whose counts would make them all alike."""
    ids = np.array([vocabulary.ids.get(fold(word, settings), UNKNOWN) for word in corpus.words], np.int32)
    ids[corpus.is_marker] = UNKNOWN
    text = ids[distinct_text(corpus)]
    words = FIRST_WORD + np.flatnonzero(np.bincount(text)[FIRST_WORD:] >= LEAST_COUNT)
    size = embeddings.shape[1]
    if len(words) <= size:
        log.info(
            f"Only {len(words)} words recur, too few to count vectors of size {size}; all start at random"
        )
        return embeddings

    rng = np.random.default_rng(settings.random_seed)
    left, values, _ = svds(ppmi(neighbour_counts(text)[words]), size, random_state=rng)
    vectors = left * np.sqrt(values)
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.qr(rng.normal(size=(size, size)))[0]  # rotate, to even out the variances
    # Scale each vector to the average length of a random one.
    length = settings.embedding_range * np.sqrt(size / 3)
    embeddings = embeddings.copy()
    embeddings[words] = length * vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    log.info(f"Counted vectors for {len(words)} words, in {len(text)} tokens of the training documents")
    return embeddings


def distinct_text(corpus: Corpus) -> np.ndarray:
    """The documents' sentences, once each, up to the document that brings them to MOST_TOKENS."""
    is_end = np.array(list(map(ends_sentence, corpus.words)))
    width = corpus.tokens.itemsize
    sentences = DistinctSentences[bytes](length=lambda sentence: len(sentence) // width)
    for start, stop in corpus.stretches():
        document = corpus.tokens[start:stop]
        packed, ends = document.tobytes(), width * (1 + is_end.take(document).nonzero()[0])
        sentences.add([packed[first:end] for first, end in pairwise([0, *ends.tolist(), len(packed)])])
        if sentences.tokens >= MOST_TOKENS:
            break
    return np.frombuffer(b"".join(sentences.lots), np.int32)


def neighbour_counts(text: np.ndarray) -> sparse.csr_matrix:
    """(words, places × neighbours)"""
    order = np.argsort(text.astype(np.min_scalar_type(text.max())), kind="stable")  # linear up to 16 bits
    starts = np.r_[0, np.bincount(text).cumsum()]
    ones, columns = np.ones(len(text), np.float32), min(NEIGHBOURS, text.max() + 1)
    as_neighbour = text.clip(max=columns).astype(np.int16)  # one more column for the rare words

    def at(offset: int) -> sparse.csr_matrix:
        """Each word's neighbours at this offset. Converting to CSC sorts them in linear time."""
        neighbours = np.roll(as_neighbour, -offset)[order]
        counts = sparse.csr_matrix((ones, neighbours, starts), (len(starts) - 1, columns + 1)).tocsc()
        counts.sum_duplicates()
        return counts[:, :columns].tocsr()

    with ThreadPoolExecutor(2) as pool:  # each thread holds several arrays as long as the text
        return sparse.hstack([sum(counts) for counts in [pool.map(at, offsets) for offsets in PLACES]], "csr")


def ppmi(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """max(0, log P(c | w) / P(c)), with P(c) flattened by the power 0.75 (Levy, Goldberg and Dagan 2015)."""
    cells = counts.tocoo()
    of_word, prior = counts.sum(axis=1).A1, counts.sum(axis=0).A1 ** 0.75
    cells.data = np.log(cells.data / of_word[cells.row] / (prior / prior.sum())[cells.col]).clip(0)
    cells.eliminate_zeros()
    return cells.tocsr()
