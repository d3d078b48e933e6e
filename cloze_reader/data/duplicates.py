"""Which books print the same text, and how to hold out books so that no text is on both sides."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cloze_reader.data.books import Book
from cloze_reader.data.hashes import span_hashes, word_hashes

Group = list[int]  # the indices of a book and its duplicates

_PHRASE_WORDS = 8
_SHARED_PHRASES = 0.05  # of the shorter book's: enough to catch one tale that two collections both print


def group_duplicates(books: Sequence[Book]) -> list[Group]:
    """Two books that share many phrases are in one group, as are their duplicates.

    Only the phrases that start with "the" or "a" are compared: a sample that copies of a passage share.
    """
    words = [word.lower() for word in books[0].words]
    is_word = np.array([word[0].isalnum() for word in words], bool)
    starts_phrase, hashes = np.array([word in ("the", "a") for word in words], bool), word_hashes(words)
    phrases = []
    for book in books:
        text = book.tokens[is_word[book.tokens]]
        starts = np.flatnonzero(starts_phrase[text[: 1 - _PHRASE_WORDS]])
        phrases.append(np.unique(span_hashes(hashes[text], starts, starts + _PHRASE_WORDS)))

    sizes = np.array(list(map(len, phrases)))
    distinct, columns = np.unique(np.concatenate(phrases), return_inverse=True)
    cells = np.ones(len(columns), np.int32), columns, np.r_[0, sizes.cumsum()]
    holds = sparse.csr_matrix(cells, (len(books), len(distinct)))
    links = (holds @ holds.T).tocoo()
    links.data = links.data >= _SHARED_PHRASES * np.minimum(sizes[links.row], sizes[links.col])
    links.eliminate_zeros()
    groups, group_of = connected_components(links, directed=False)
    return [np.flatnonzero(group_of == group).tolist() for group in range(groups)]


def take_groups(groups: list[Group], sizes: Sequence[int], wanted: float, spare: int) -> list[Group]:
    """Remove from `groups` those that fit in the `wanted` size, in their order, but leave `spare` of them.

    If none fits, the smallest is taken.
    """

    def size(group: Group) -> int:
        return sum(sizes[book] for book in group)

    taken: list[Group] = []
    for group in groups:
        if len(groups) - len(taken) > spare and size(group) <= wanted:
            taken.append(group)
            wanted -= size(group)
    taken = taken or [min(groups, key=size)]
    for group in taken:
        groups.remove(group)
    return taken


def one_of_each(groups: list[Group], sizes: Sequence[int]) -> list[int]:
    """The largest book of each group. Held-out questions come from these, so that none is asked twice."""
    return sorted(max(group, key=sizes.__getitem__) for group in groups)
