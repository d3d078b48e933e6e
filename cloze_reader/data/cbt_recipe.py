"""Questions with ten candidates, by the recipe of the Children's Book Test (Hill et al. 2016)."""

import random
from collections.abc import Sequence

import numpy as np

from cloze_reader.data.books import CN, NE, Book
from cloze_reader.formats.example import GAP, Example
from cloze_reader.formats.published import CBT_CANDIDATES

STORY_SENTENCES = 20


def find_gaps(book: Book, word_type: int) -> np.ndarray:
    """The places of the words that make a question: the story has the word too, and enough candidates."""
    places = np.flatnonzero(book.types & word_type)
    places = places[book.sentence_of(places) >= STORY_SENTENCES]
    query = book.sentence_of(places)
    usable = book.occurrences(places, query - STORY_SENTENCES, query, word_type) > 0
    if word_type == CN:  # the official NE queries may hold their answer a second time
        usable &= book.occurrences(places, query, query + 1) == 1
    return places[usable & (_distinct_words(book, word_type | CN)[query] >= CBT_CANDIDATES)]


def sample_questions(
    books: Sequence[Book], gaps: Sequence[np.ndarray], word_type: int, limit: int, rng: random.Random
) -> list[Example]:
    """At most `limit` of the books' gaps, in the order of the text."""
    book_of, places = np.repeat(np.arange(len(books)), list(map(len, gaps))), np.concatenate(gaps)
    chosen = sorted(rng.sample(range(len(places)), min(len(places), limit)))
    return [make_question(books[book_of[gap]], word_type, int(places[gap]), rng) for gap in chosen]


def make_question(book: Book, word_type: int, place: int, rng: random.Random) -> Example:
    index = int(book.edges.searchsorted(place, "right")) - 1
    story = slice(book.edges[index - STORY_SENTENCES], book.edges[index])
    query, gap = book.sentence(index), place - int(story.stop)
    answer, query[gap] = query[gap], GAP
    candidates = [answer]
    # Most stories have fewer than ten names. As in CBT itself, common nouns then fill the list.
    for pool in [NE, CN] if word_type == NE else [CN]:
        words = dict.fromkeys(book.spelled(book.tokens[story][book.types[story] & pool > 0]))
        others = [word for word in words if word not in candidates]
        candidates += rng.sample(others, min(len(others), CBT_CANDIDATES - len(candidates)))
    document = list(map(book.sentence, range(index - STORY_SENTENCES, index)))
    return Example(document, query, gap, answer, sorted(candidates))


def _distinct_words(book: Book, types: int) -> np.ndarray:
    """For each sentence, how many different words of these types the story before it has."""
    places = np.flatnonzero(book.types & types)
    places = places[np.argsort(book.tokens[places], kind="stable")]  # by word, then by place
    words, enters = book.tokens[places], book.sentence_of(places) + 1
    leaves = enters + STORY_SENTENCES
    # A word that is repeated counts again only once its last use has left the story.
    enters[1:] = np.where(words[1:] == words[:-1], np.maximum(enters[1:], leaves[:-1]), enters[1:])
    size = len(book) + STORY_SENTENCES + 1
    return np.cumsum(np.bincount(enters, minlength=size) - np.bincount(leaves, minlength=size))
