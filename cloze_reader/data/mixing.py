"""Several corpora as one, for a run that trains on several files and folders."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

import numpy as np

from cloze_reader.data.corpus import Corpus

Value = TypeVar("Value")

_TOKENS_AT_ONCE = 1 << 20  # NumPy widens the indices of a look-up, which would triple the memory


def join(corpora: Sequence[Corpus]) -> Corpus:
    """Their examples in turn, under one numbering of the words. A single corpus is returned as it is.

    The questions keep the user's ids if all have one and no two are equal, and are otherwise numbered.
    """
    if len(corpora) == 1:
        return corpora[0]
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    renumberings = [np.fromiter(map(numbers.__getitem__, corpus.words), np.int32) for corpus in corpora]
    words, tokens = list(numbers), np.empty(sum(len(corpus.tokens) for corpus in corpora), np.int32)
    examples = np.concatenate([corpus.examples for corpus in corpora])
    text_spans = np.zeros((len(examples) * any(len(corpus.texts) for corpus in corpora), 2, 2), np.int64)
    names: dict[str, str | int] = {}
    other_answers: dict[str, list[str]] = {}
    books = {}

    first = token_start = text_start = 0
    for corpus, renumbered in zip(corpora, renumberings, strict=True):
        for start in range(0, len(corpus.tokens), _TOKENS_AT_ONCE):
            piece = renumbered[corpus.tokens[start : start + _TOKENS_AT_ONCE]]
            tokens[token_start + start :][: len(piece)] = piece
        own, positions = examples[first : first + len(corpus)], corpus.examples["position"]
        for span in "document", "query", "candidates":
            own[span] += token_start
        own["answer"] = np.r_[renumbered, -1][own["answer"]]
        own["position"] = first + np.arange(len(own))

        written = np.flatnonzero(positions < len(corpus.text_spans))
        text_spans[first + written] = text_start + corpus.text_spans[positions[written]]
        names |= _moved(corpus.names, positions, first)
        other_answers |= _moved(corpus.other_answers, positions, first)
        for start, book in corpus.books.items():
            books[token_start + start] = book.inside(words, tokens, token_start + start)
        first += len(corpus)
        token_start += len(corpus.tokens)
        text_start += len(corpus.texts)

    names = names if len(set(names.values())) == len(examples) else {}
    texts = np.concatenate([corpus.texts for corpus in corpora])
    path = ", ".join(dict.fromkeys(str(corpus.path) for corpus in corpora if corpus.path)) or None
    return Corpus(words, tokens, examples, names, other_answers, texts, text_spans, path=path, books=books)


def _moved(by_position: dict[str, Value], positions: np.ndarray, first: int) -> dict[str, Value]:
    """The same values, for examples that now stand in a row from `first` on."""
    moves = enumerate(map(str, positions.tolist()), first) if by_position else ()
    return {str(new): by_position[old] for new, old in moves if old in by_position}
