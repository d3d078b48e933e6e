"""Sharing books out between training, validation and test, so that no story is on both sides."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from cloze_reader._errors import UserError

SPLITS = ("train", "valid", "test")
_PHRASE_WORDS = 8
_SHARED_PHRASES = 0.05  # of the shorter book's: enough to catch one tale that two collections both print


def group_duplicates(texts: Sequence[str]) -> list[list[int]]:
    """Groups of books, by index. Two that share many phrases are in one group, as are their duplicates."""
    phrases = [_phrases(text) for text in texts]
    holders = defaultdict(list)
    for book, own in enumerate(phrases):
        for phrase in own:
            holders[phrase].append(book)
    shared = Counter(pair for books in holders.values() for pair in combinations(books, 2))

    group_of = list(range(len(texts)))
    for (first, second), count in shared.items():
        if count >= _SHARED_PHRASES * min(len(phrases[first]), len(phrases[second])):
            kept, merged = sorted((group_of[first], group_of[second]))
            group_of = [kept if group == merged else group for group in group_of]
    return [[book for book, its in enumerate(group_of) if its == group] for group in sorted(set(group_of))]


def assign_splits(
    groups: list[list[int]], sizes: Sequence[int], held_out: float, seed: int
) -> dict[str, list[int]]:
    """The books of each split. Validation and test each get whole groups, near `held_out` of the size."""
    if len(groups) < len(SPLITS):
        cause = (
            f"training, validation and test each need a book of their own, but only {len(groups)} can be used"
        )
        raise UserError(f"{cause} (near-duplicates count as one); add more books")

    def size(books: list[int]) -> int:
        return sum(sizes[book] for book in books)

    left = random.Random(seed).sample(groups, len(groups))
    splits: dict[str, list[int]] = {}
    for split, reserved in ("test", 2), ("valid", 1):
        books: list[int] = []
        for group in left[:]:
            if len(left) > reserved and size(books + group) <= held_out * sum(sizes):
                books += group
                left.remove(group)
        if not books:  # every group is larger than the share
            books = min(left, key=size)
            left.remove(books)
        splits[split] = books
    splits["train"] = [book for group in left for book in group]
    return {split: sorted(splits[split]) for split in SPLITS}


def _phrases(text: str) -> set[int]:
    """Hashes of the runs of words that start with a common word: a sample that copies of a passage share."""
    words = re.findall(r"[^\W_]+", text.lower())
    starts = (start for start, word in enumerate(words) if word in ("the", "a"))
    return {hash(tuple(words[start : start + _PHRASE_WORDS])) for start in starts}
