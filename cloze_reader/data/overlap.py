"""Which questions share their text, judged on the passages' own words.

Case, punctuation, entities' numbers and the joining of a candidate's words play no part, and a gap counts
as its answer. Model files keep the hashes that `passages` gives, so those must never change.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cloze_reader.common.errors import warn
from cloze_reader.data.corpus import Corpus, joined_spans
from cloze_reader.data.hashes import run_hashes, span_hashes, word_hashes
from cloze_reader.formats.example import ENTITY_PREFIX, GAP, NEWS_GAP, is_entity
from cloze_reader.formats.tokeniser import ends_sentence

RUN = 6  # a run is this many words in a row; shorter runs and sentences recur by chance
LONG_QUERY = 8  # words; a shorter one may stand inside another text's sentence by chance
BOILERPLATE = 200  # text that occurs in more documents than this does not link them
MOST_RUNS = 4_000_000  # in a larger set, a sample of the runs is compared

_WORD = re.compile(r"-[lr][rsc]b-|([^\W_]+)")  # the first is a Penn Treebank bracket, and no word
_TEXTS_AT_ONCE = 100  # few enough to stay in the processor's cache

_Block = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # examples, their text, its starts and stops

log = logging.getLogger(__name__)


class Hashes(NamedTuple):
    values: np.ndarray
    examples: np.ndarray  # for each hash, the first example that has its text

    def where(self, chosen: np.ndarray) -> "Hashes":
        return Hashes(self.values[chosen], self.examples[chosen])


@lru_cache(maxsize=4)
def passages(corpus: Corpus) -> np.ndarray:
    """A hash of each example's passage."""
    hashes = np.zeros(len(corpus), np.uint64)
    for block, words, starts, stops in _words(corpus, "document"):
        hashes[block] = span_hashes(words, starts, stops)
    _, first, document_of = np.unique(corpus.examples["digest"], return_index=True, return_inverse=True)
    return hashes[first][document_of]


def log_overlap(train: Corpus, others: dict[str, Corpus]) -> None:
    """Log the leaks: a document if most of its runs are in training documents, and a query if all are."""
    sets = {
        name: (_sample(corpus, MOST_RUNS // 20), _joined(_runs(corpus, "query")))
        for name, corpus in others.items()
        if len(corpus)
    }
    if not sets:
        return
    asked = np.concatenate([runs.values for pair in sets.values() for runs in pair])
    seen = np.unique(_runs_among(train, asked).values)
    for name, pair in sets.items():
        corpus = others[name]
        of_document, of_query = (
            np.bincount(runs.examples, np.isin(runs.values, seen), len(corpus))
            / np.bincount(runs.examples, minlength=len(corpus)).clip(1)
            for runs in pair
        )
        own, leaked = passages(corpus), np.count_nonzero(of_query == 1)
        shared = own[(of_document > 0.5) | np.isin(own, passages(train))]
        log.info(
            f"{name} text that is also in the training documents: "
            f"{len(np.unique(shared))} of {len(np.unique(own))} documents, {leaked} of {len(corpus)} queries"
        )
        if leaked > len(corpus) / 10:
            cause = f"{leaked} of its {len(corpus)} queries stand, answered, in training documents"
            warn(f"{cause}, so its accuracy says little about new text", corpus.path)


# Links between documents: (documents, documents), true where one holds the other's query or most of its text


def links_by_sentences(corpus: Corpus, document_of: np.ndarray) -> sparse.csr_matrix:
    documents = _joined(_sentences(corpus, "document"))
    holds, asks = _incidence(document_of, documents, _joined(_sentences(corpus, "query")))
    holds = _without_boilerplate(holds)
    links = _most_of(holds @ holds.T) + asks @ holds.T
    return links + links.T > 0


def links_by_words(corpus: Corpus, document_of: np.ndarray) -> sparse.csr_matrix:
    """Links by shared runs of words. These need no punctuation. Equal passages are linked, however short."""
    everyone, queries = np.arange(len(corpus)), _joined(_runs(corpus, "query"))
    (runs,) = map(_without_boilerplate, _incidence(document_of, _sample(corpus, MOST_RUNS)))
    shared = runs @ runs.T
    (same,) = _incidence(document_of, Hashes(passages(corpus), everyone))

    holds, asks = _incidence(everyone, _runs_among(corpus, queries.values), queries)
    found = (asks @ _without_boilerplate(holds).T).tocoo()  # how many of a query's runs each document has
    whole = found.data == asks.getnnz(axis=1)[found.row]
    cells = document_of[found.row[whole]], document_of[found.col[whole]]
    short = sparse.csr_matrix((found.data[whole] > 0, cells), shared.shape)
    long = sparse.csr_matrix((found.data[whole] > LONG_QUERY - RUN, cells), shared.shape)

    links = _most_of(shared) + same @ same.T + long + short.multiply(shared)
    return links + links.T > 0


def _most_of(shared: sparse.csr_matrix) -> sparse.csr_matrix:
    """For each pair of documents, whether the text that they share is over half of the first one."""
    cells = shared.tocoo()
    cells.data = 2 * cells.data > shared.diagonal()[cells.row]
    return cells.tocsr()


def _incidence(row_of: np.ndarray, *parts: Hashes) -> Iterator[sparse.csr_matrix]:
    """For each of one or two parts, (rows, distinct hashes). `row_of` gives each example's row."""
    distinct, columns = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
    for part, own in zip(parts, np.split(columns, [len(parts[0].values)]), strict=False):
        cells, shape = (row_of[part.examples], own), (row_of.max() + 1, len(distinct))
        yield sparse.csr_matrix((np.ones(len(own), bool), cells), shape).astype(np.int32)


def _without_boilerplate(holds: sparse.csr_matrix) -> sparse.csr_matrix:
    return holds.multiply(holds.getnnz(axis=0) <= BOILERPLATE).tocsr()


# Hashes of sentences, and of runs of words


def _sentences(corpus: Corpus, part: str) -> Iterator[Hashes]:
    """A hash of each sentence that is long enough: the sum of its words' hashes."""
    plain = list(map(_plain, corpus.words))
    is_word = np.array([any(map(str.isalnum, word)) for word in plain])
    is_end, hashes = np.array(list(map(ends_sentence, plain))), word_hashes(plain) * is_word
    for block, tokens, _, stops in _texts(corpus, part, filled=part == "query"):
        owners = np.repeat(block, np.diff(stops, prepend=0))
        starts = np.flatnonzero(np.r_[True, is_end[tokens[:-1]] | (owners[1:] != owners[:-1])])
        long = np.add.reduceat(is_word[tokens], starts, dtype=np.int32) >= RUN
        yield Hashes(np.add.reduceat(hashes[tokens], starts), owners[starts]).where(long)


def _runs(corpus: Corpus, part: str) -> Iterator[Hashes]:
    """A hash of every run. Where passages of a book overlap, a run belongs to the first of them."""
    for block, words, starts, stops in _words(corpus, part):
        values, sizes = run_hashes(words, RUN), np.diff(stops, prepend=0)
        owners, earliest = (np.repeat(each, sizes)[RUN - 1 :] for each in (block, starts))  # by a run's end
        yield Hashes(values, owners).where(np.arange(len(values)) >= earliest)


def _sample(corpus: Corpus, most: int) -> Hashes:
    """About `most` of the documents' runs. They are sampled by hash, so all copies of a run are kept."""
    first = np.unique(corpus.examples["digest"], return_index=True)[1]
    limit = np.uint64((2**64 - 1) // (1 + int(corpus.lengths("document")[first].sum()) // most))
    return _joined(runs.where(runs.values <= limit) for runs in _runs(corpus, "document"))


def _runs_among(corpus: Corpus, wanted: np.ndarray) -> Hashes:
    """The documents' runs that are in `wanted`. A table of the hashes' first bits quickly rules out most."""
    shift = np.uint64(64 - min(26, 5 + len(wanted).bit_length()))
    may_be = np.zeros(1 << 64 - int(shift), bool)
    may_be[wanted >> shift] = True
    blocks = _runs(corpus, "document")
    found = _joined(
        runs.where(np.flatnonzero(may_be[(runs.values >> shift).view(np.int64)])) for runs in blocks
    )
    return found.where(np.isin(found.values, wanted))


def _words(corpus: Corpus, part: str) -> Iterator[_Block]:
    """As `_texts`, with the hashes of the words in place of the tokens."""
    hashes, counts = _words_of_tokens(corpus)
    firsts = np.cumsum(counts) - counts
    for block, tokens, starts, stops in _texts(corpus, part, filled=True):
        sizes = counts[tokens]
        edges = np.r_[0, np.cumsum(sizes)]
        places = np.repeat(firsts[tokens] - edges[:-1], sizes) + np.arange(edges[-1])
        yield block, hashes[places], edges[starts], edges[stops]


@lru_cache(maxsize=4)
def _words_of_tokens(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the words in each distinct token, and their number: New_York has two, a comma none."""
    plain = map(_plain, corpus.words)
    words = [[token] if token.isalnum() else list(filter(None, _WORD.findall(token))) for token in plain]
    return word_hashes(chain.from_iterable(words)), np.array(list(map(len, words)), np.int64)


def _texts(corpus: Corpus, part: str, filled: bool) -> Iterator[_Block]:
    """Each stored text once. Tokens that overlapping passages share are not repeated either."""
    spans, answers = corpus.examples[part], corpus.examples["answer"]
    gaps = [corpus.words.index(gap) for gap in (GAP, NEWS_GAP) if filled and gap in corpus.words]
    chosen = np.flatnonzero(corpus.lengths(part))
    chosen = chosen[np.unique(spans[chosen, 0], return_index=True)[1]]
    for start in range(0, len(chosen), _TEXTS_AT_ONCE):
        block = chosen[start : start + _TEXTS_AT_ONCE]
        starts, stops = spans[block].T
        fresh = np.maximum(starts, np.r_[0, stops[:-1]])
        tokens = np.concatenate([corpus.tokens[a:b] for a, b in joined_spans(fresh, stops)], dtype=np.int64)
        ends = np.cumsum(stops - fresh)
        for gap in gaps:
            places = np.flatnonzero(tokens == gap)
            fillers = answers[block[np.searchsorted(ends, places, "right")]]
            tokens[places] = np.where(fillers >= 0, fillers, gap)
        yield block, tokens, ends - (stops - starts), ends


def _plain(token: str) -> str:
    return ENTITY_PREFIX if is_entity(token) else token.lower()


def _joined(blocks: Iterable[Hashes]) -> Hashes:
    empty = Hashes(np.zeros(0, np.uint64), np.zeros(0, np.int64))
    return Hashes(*map(np.concatenate, zip(empty, *blocks, strict=True)))
