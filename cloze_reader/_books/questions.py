"""The recipe: 20 sentences, a name or a common noun blanked in the 21st, and 10 candidates."""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from cloze_reader._example import ENTITY_PREFIX, GAP, NEWS_GAP, Example
from cloze_reader._tokeniser import tokenise
from cloze_reader.formats._cbt import CANDIDATES
from cloze_reader.formats._common import MAX_QUERY_TOKENS

WORD_TYPES = ("NE", "CN")
STORY_SENTENCES = 20

_WORD = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)*")


@dataclass(frozen=True)
class Book:
    sentences: list[list[str]]
    typed: dict[str, list[list[str]]]  # for NE and CN: each sentence's words of that type


def tag_book(prose: str) -> Book:
    from textblob.en import parser  # slow to import

    # Interned, a shelf of books takes a pointer a token. A longer "sentence" is an index or a table.
    sentences = [list(map(sys.intern, words)) for words in tokenise(prose) if len(words) <= MAX_QUERY_TOKENS]
    # Any word has a capital at the start of a sentence or a speech, so a name must have one elsewhere too.
    inner = {
        word
        for words in sentences
        for before, word in pairwise(words)
        if before == "," or before[0].isalpha()
    }
    typed: dict[str, list[list[str]]] = {word_type: [] for word_type in WORD_TYPES}
    for words in sentences:
        nouns = [
            (word, tag) for word, tag in parser.find_tags(words) if tag[:2] == "NN" and _WORD.fullmatch(word)
        ]
        typed["NE"].append(
            [word for word, _ in nouns if word[0].isupper() and not word.isupper() and word in inner]
        )
        typed["CN"].append([word for word, tag in nouns if tag[:3] != "NNP" and word.islower()])
    return Book(sentences, typed)


def find_gaps(book: Book, word_type: str) -> Iterator[tuple[int, str]]:
    """Every (sentence, word) that makes a question: the story has the word too, and enough candidates."""
    for index in range(STORY_SENTENCES, len(book.sentences)):
        if words := book.typed[word_type][index]:
            pool = _story_words(book, word_type, index)
            if len(pool) >= CANDIDATES or len(pool | _fillers(book, word_type, index)) >= CANDIDATES:
                # A word that stands twice in the query would give itself away.
                yield from (
                    (index, word) for word in words if word in pool and book.sentences[index].count(word) == 1
                )


def make_question(book: Book, word_type: str, index: int, answer: str, rng: random.Random) -> Example:
    candidates = [answer]
    for pool in _story_words(book, word_type, index), _fillers(book, word_type, index):
        others = [word for word in pool if word not in candidates]
        candidates += rng.sample(others, min(len(others), CANDIDATES - len(candidates)))
    query = [GAP if word == answer else word for word in book.sentences[index]]
    return Example(
        book.sentences[index - STORY_SENTENCES : index], query, query.index(GAP), answer, sorted(candidates)
    )


def frequency_guess(example: Example) -> str:
    return max(example.choices, key=Counter(example.tokens).__getitem__)


def anonymised_text(example: Example, rng: random.Random) -> str:
    """The example in Stanford's format: lower case, with each candidate a randomly numbered entity."""
    shuffled = rng.sample(example.choices, len(example.choices))
    markers = {word: f"{ENTITY_PREFIX}{number}" for number, word in enumerate(shuffled)} | {GAP: NEWS_GAP}
    parts = example.query, [example.answer or ""], example.tokens
    return "".join(" ".join(map(markers.get, words, words)).lower() + "\n" for words in parts)


def _story_words(book: Book, word_type: str, index: int) -> dict[str, None]:
    """The distinct words of one type in the story before sentence `index`, in order."""
    return dict.fromkeys(chain.from_iterable(book.typed[word_type][index - STORY_SENTENCES : index]))


def _fillers(book: Book, word_type: str, index: int) -> dict[str, None]:
    """Most stories have fewer than ten names. As in CBT itself, common nouns then fill the list."""
    return _story_words(book, "CN", index) if word_type == "NE" else {}
