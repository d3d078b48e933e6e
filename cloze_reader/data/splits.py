"""Which examples of a file are trained on and which are held out, and a model's record of both."""

import json
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath, write_lines
from cloze_reader.data import overlap
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.library import book_of, hold_out_books
from cloze_reader.data.mixing import join
from cloze_reader.formats.split_records import to_record

log = logging.getLogger(__name__)


class Passages(NamedTuple):
    """The passages that a model was trained on, and those that --dev_fraction held out, as sorted hashes."""

    trained: np.ndarray = np.zeros(0, np.uint64)
    held_out: np.ndarray = np.zeros(0, np.uint64)
    after_names: bool = False  # some hashes may be of a model's reading, with markers; see migrations.py

    @classmethod
    def of_all(cls, records: Iterable["Passages"]) -> "Passages":
        trained, held_out, after_names = zip(cls(), *records, strict=True)
        trained, held_out = (np.unique(np.concatenate(part)) for part in (trained, held_out))
        return cls(trained, np.setdiff1d(held_out, trained), any(after_names))

    def sides(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """For each example, whether its passage was trained on, and whether it was held out."""
        readings = [corpus, corpus.with_markers] if self.after_names else [corpus]
        hashes = list(map(overlap.passages, readings))
        return np.isin(hashes, self.trained).any(axis=0), np.isin(hashes, self.held_out).any(axis=0)

    def plus(self, **more: Any) -> "Passages":
        return Passages.of_all([self, Passages(**more)])


def hold_out(corpus: Corpus, fraction: float, known: Passages) -> tuple[Corpus, Corpus]:
    """(training, development), with no passage on both sides. Passages in `known` stay on their earlier side.

    The split depends on the questions alone, so every run and every system gets the same one. Of a
    folder of books, whole books are held out.
    """
    if not (from_books := book_of(corpus) >= 0).any():
        return _hold_out_passages(corpus, fraction, known)
    books, trained = corpus.subset(from_books), np.zeros(from_books.sum(), bool)
    if len(known.trained):
        trained = np.isin(overlap.passages(books), known.trained)
    training, dev = hold_out_books(books, fraction, trained)
    if from_books.all():
        return training, dev
    other_training, other_dev = _hold_out_passages(corpus.subset(~from_books), fraction, known)
    kept = np.r_[training.examples["position"], other_training.examples["position"]]
    dev = join([dev, Corpus.of(other_dev, corpus.path)])  # `of` leaves the books' tokens behind
    return corpus.subset(np.isin(corpus.examples["position"], kept)), dev


def _hold_out_passages(corpus: Corpus, fraction: float, known: Passages) -> tuple[Corpus, Corpus]:
    digests = corpus.examples["digest"]
    _, first, document_of, sizes = np.unique(digests, True, True, return_counts=True)
    if len(sizes) < 2:
        raise UserError("has one document, which --dev_fraction cannot split; give a --dev_file", corpus.path)
    by_sentences = overlap.links_by_sentences(corpus, document_of)
    links = by_sentences + overlap.links_by_words(corpus, document_of)
    passages = overlap.passages(corpus)[first]
    trained, held = np.isin(passages, known.trained), np.isin(passages, known.held_out)

    if trained.any():
        new = np.flatnonzero(~(trained | held | links @ (trained | held)))
        held &= ~(links @ trained)
        if len(new) > 1:
            held[new] = choose_held_out(fraction, sizes[new], links[new][:, new])
        _check_share(sizes[held].sum(), fraction, corpus)
        at_the_cut = links @ held & ~held
    else:
        # Links by sentences come first, so that a split without overlap is the same in every version.
        for tried in by_sentences, links:
            held = choose_held_out(fraction, sizes, tried)
            at_the_cut = tried @ held & ~held
            if not (links @ held & ~held & ~at_the_cut).any():
                break

    in_dev, left_out = held[document_of], at_the_cut[document_of]
    if (in_dev | left_out).all():
        raise UserError(
            "has passages that all overlap, so it cannot be split; give a --dev_file", corpus.path
        )
    if left_out.any():
        log.info(f"Left {left_out.sum()} examples out of training: they overlap the held-out passages")
    return corpus.subset(~in_dev & ~left_out), corpus.subset(in_dev)


def choose_held_out(
    fraction: float, sizes: np.ndarray, links: sparse.csr_matrix, seed: int = 0
) -> np.ndarray:
    """Which documents to hold out: whole groups of linked ones, such as CBT's books, in a random order."""
    groups, group_of = connected_components(links, directed=False)
    turn = np.argsort(np.random.default_rng(seed).permutation(groups))[group_of]
    order, wanted = np.argsort(turn, kind="stable"), fraction * sizes.sum()
    misses = np.abs(np.cumsum(sizes[order])[:-1] - wanted)
    between_groups = np.where(np.diff(turn[order]) > 0, misses, np.inf)
    if between_groups.min() <= wanted / 4:
        misses = between_groups
    else:  # one group must be cut; in breadth-first order, the cut breaks few of its links
        first = order[np.searchsorted(np.cumsum(sizes[order]), wanted)]
        for _ in range(2):  # the second search starts from a far end
            chain = breadth_first_order(links, first, directed=False, return_predecessors=False)
            first = chain[-1]
        order[turn[order] == turn[first]] = chain
        misses = np.abs(np.cumsum(sizes[order])[:-1] - wanted)
    return np.isin(np.arange(len(sizes)), order[: 1 + misses.argmin()])


def _check_share(held: int, fraction: float, corpus: Corpus) -> None:
    if not held:
        cause = "the model was trained on its passages, so --dev_fraction has none to hold out"
        raise UserError(f"{cause}; give a --dev_file of new questions", corpus.path)
    if not 0.75 <= held / (fraction * len(corpus)) <= 1.25:
        cause = f"{held} of its {len(corpus)} questions are held out, and not {fraction:.0%}"
        warn(f"{cause}: passages that the model has met stay on their earlier side", corpus.path)


def write_split(corpus: Corpus, path: AnyPath) -> None:
    """As JSON Lines that keep the ids, for the commands that cannot split a file."""
    records = ({"cloze_reader": "split"} | to_record(example) for example in corpus)
    write_lines(path, (json.dumps(record, ensure_ascii=False) for record in records))


def answerable(corpus: Corpus) -> Corpus:
    """No reader can learn from an example whose answer is not in its document."""
    kept = corpus.answerable
    if not len(kept):
        cause = "no example has an answer that is a word of its document, so there is nothing to learn"
        raise UserError(cause, corpus.path)
    if skipped := len(corpus) - len(kept):
        log.info(
            f"Skipped {skipped} of {len(corpus)} training examples: the answer is no word of the document"
        )
    return kept if skipped else corpus


def check_unseen_by_selection(selection: Corpus, scored: Corpus) -> None:
    def questions(corpus: Corpus) -> set[tuple]:
        queries = ([corpus.words[word] for word in corpus.part("query", e)] for e in range(len(corpus)))
        return set(zip(corpus.examples["digest"].tolist(), map(tuple, queries), strict=True))

    asked = questions(scored)
    if (shared := len(asked & questions(selection))) > len(asked) / 10:
        cause = f"holds {shared} of the {len(asked)} questions that are to be scored"
        raise UserError(f"{cause}; choose an ensemble's members on other, validation data", selection.path)
