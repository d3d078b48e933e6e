"""Which examples of a file are trained on, which are held out, and how far two sets overlap."""

import hashlib
import json
import logging
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from cloze_reader.data.corpus import Corpus
from cloze_reader.errors import UserError, warn
from cloze_reader.files import AnyPath, write_lines
from cloze_reader.formats.example import ENTITY_PREFIX, GAP, NEWS_GAP, is_entity
from cloze_reader.formats.tokeniser import ends_sentence
from cloze_reader.settings import Settings

SHORTEST_SENTENCE = 6  # words; shorter ones recur by chance
BOILERPLATE = 200  # a sentence in more documents than this does not make them one text

log = logging.getLogger(__name__)


def hold_out(corpus: Corpus, fraction: float, settings: Settings) -> tuple[Corpus, Corpus]:
    """(training, development), with no passage on both sides. Every run gets the same split."""
    _, document_of, sizes = np.unique(corpus.examples["digest"], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise UserError("has one document, which --dev_fraction cannot split; give a --dev_file", corpus.path)
    if settings.seeded_split:
        links, seed = sparse.csr_matrix((len(sizes), len(sizes)), dtype=bool), settings.random_seed
    else:
        links, seed = _overlapping_documents(corpus, document_of), 0

    # Take whole groups of linked documents, such as CBT's books, in a random order.
    groups, group_of = connected_components(links, directed=False)
    turn = np.argsort(np.random.default_rng(seed).permutation(groups))[group_of]
    order, wanted = np.argsort(turn, kind="stable"), fraction * len(corpus)
    misses = np.abs(np.cumsum(sizes[order])[:-1] - wanted)
    between_groups = np.where(np.diff(turn[order]) > 0, misses, np.inf)
    if between_groups.min() <= wanted / 4:
        misses = between_groups
    else:  # one group must be cut, so lay it out along its links, and few of them are broken
        first = order[np.searchsorted(np.cumsum(sizes[order]), wanted)]
        for _ in range(2):  # the second search starts from a far end
            chain = breadth_first_order(links, first, directed=False, return_predecessors=False)
            first = chain[-1]
        order[turn[order] == turn[first]] = chain
        misses = np.abs(np.cumsum(sizes[order])[:-1] - wanted)

    held = np.isin(np.arange(len(sizes)), order[: 1 + misses.argmin()])
    in_dev, at_the_cut = held[document_of], ((links @ held) & ~held)[document_of]
    if (in_dev | at_the_cut).all():
        raise UserError(
            "has passages that all overlap, so it cannot be split; give a --dev_file", corpus.path
        )
    if at_the_cut.any():
        log.info(f"Left {at_the_cut.sum()} examples out of training: they overlap the held-out passages")
    return corpus.subset(~in_dev & ~at_the_cut), corpus.subset(in_dev)


def write_split(corpus: Corpus, path: AnyPath) -> None:
    """As JSON Lines of tokens, which keep their ids, for the commands that cannot split a file."""
    records = (
        {
            "id": e.id,
            "document": e.tokens,
            "question": e.query,
            "answers": e.answers,
            "candidates": e.candidates,
        }
        for e in map(corpus.example, range(len(corpus)))
    )
    write_lines(path, (json.dumps(record, ensure_ascii=False) for record in records))


def answerable(corpus: Corpus) -> Corpus:
    """The examples whose answer is in their document: no reader can learn from the others."""
    kept = corpus.subset(corpus.examples["answerable"] == 1)
    if not len(kept):
        cause = "no example has an answer that is in its document, so there is nothing to learn"
        raise UserError(cause, corpus.path)
    if skipped := len(corpus) - len(kept):
        log.info(f"Skipped {skipped} of {len(corpus)} training examples: the answer is not in the document")
    return kept


def log_overlap(train: Corpus, others: dict[str, Corpus]) -> None:
    """Count by sentences, since passages can overlap without being equal."""
    seen = np.unique(_sentences(train, "document").hashes)
    for name, corpus in others.items():
        if not len(corpus):
            continue
        documents, queries = np.unique(corpus.examples["digest"]), _sentences(corpus, "query")
        sentences = np.unique(_sentences(corpus, "document").hashes)
        leaked = len(np.unique(queries.examples[np.isin(queries.hashes, seen)]))
        log.info(
            f"{name} text that is also in the training documents: "
            f"{np.isin(documents, train.examples['digest']).sum()} of {len(documents)} documents, "
            f"{np.isin(sentences, seen).sum()} of {len(sentences)} sentences, "
            f"{leaked} of {len(corpus)} queries"
        )
        if leaked > len(corpus) / 10:
            cause = f"{leaked} of its {len(corpus)} queries stand, answered, in training documents"
            warn(f"{cause}, so its accuracy says little about new text", corpus.path)


def check_unseen_by_selection(selection: Corpus, scored: Corpus) -> None:
    def questions(corpus: Corpus) -> set[tuple]:
        queries = ([corpus.words[word] for word in corpus.part("query", e)] for e in range(len(corpus)))
        return set(zip(corpus.examples["digest"].tolist(), map(tuple, queries), strict=True))

    asked = questions(scored)
    if (shared := len(asked & questions(selection))) > len(asked) / 10:
        cause = f"holds {shared} of the {len(asked)} questions that are to be scored"
        raise UserError(f"{cause}; choose an ensemble's members on other, validation data", selection.path)


class _Sentences(NamedTuple):
    hashes: np.ndarray
    examples: np.ndarray  # for each, an example that has it


def _sentences(corpus: Corpus, part: str) -> _Sentences:
    """Of the distinct documents, or of the queries with their gaps filled.

    A hash is the sum of its words' hashes, so case, punctuation and entities' numbers play no part.
    """
    plain = [ENTITY_PREFIX if is_entity(word) else word.lower() for word in corpus.words]
    is_word = np.array([any(map(str.isalnum, word)) for word in plain])
    is_end, is_gap = (
        np.array(list(map(ends_sentence, plain))),
        np.array([word in (GAP, NEWS_GAP) for word in corpus.words]),
    )
    digests = b"".join(hashlib.sha256(word.encode()).digest()[:8] for word in plain)
    word_hashes = np.frombuffer(digests, np.uint64) * is_word

    chosen = np.flatnonzero(corpus.lengths(part))
    chosen = chosen[np.unique(corpus.examples[part][chosen, 0], return_index=True)[1]]
    found = [_Sentences(word_hashes[:0], chosen[:0])]
    for block in (chosen[start : start + 1000] for start in range(0, len(chosen), 1000)):
        texts = [corpus.part(part, example) for example in block]
        tokens, owners = np.concatenate(texts), np.repeat(block, list(map(len, texts)))
        if part == "query":
            answers = corpus.examples["answer"][owners]
            tokens = np.where(is_gap[tokens] & (answers >= 0), answers, tokens)
        starts = np.flatnonzero(np.r_[True, is_end[tokens[:-1]] | (owners[1:] != owners[:-1])])
        long = np.add.reduceat(is_word[tokens], starts, dtype=np.int32) >= SHORTEST_SENTENCE
        found.append(_Sentences(np.add.reduceat(word_hashes[tokens], starts)[long], owners[starts[long]]))
    return _Sentences(*map(np.concatenate, zip(*found, strict=True)))


def _overlapping_documents(corpus: Corpus, document_of: np.ndarray) -> sparse.csr_matrix:
    """Pairs of which one holds the other's query, or most of its sentences."""
    parts = _sentences(corpus, "document"), _sentences(corpus, "query")
    distinct = np.unique(np.concatenate([part.hashes for part in parts]))

    def incidence(part: _Sentences) -> sparse.csr_matrix:
        cells = document_of[part.examples], np.searchsorted(distinct, part.hashes)
        shape = document_of.max() + 1, len(distinct)
        return sparse.csr_matrix((np.ones(len(part.hashes), bool), cells), shape).astype(np.int32)

    holds, asks = map(incidence, parts)  # (documents, sentences)
    holds = holds.multiply(holds.getnnz(axis=0) <= BOILERPLATE).tocsr()
    shared = (holds @ holds.T).tocoo()
    shared.data = 2 * shared.data > shared.diagonal()[shared.row]
    links = shared.tocsr() + asks @ holds.T
    return (links + links.T) > 0
