"""A folder of books as training questions, with no file of questions in between.

A passage of 20 sentences is asked about each of its next 4, and the next passage starts 4 sentences on. Each
name or common noun of those sentences that the passage also has is a gap. There are no candidates.
"""

import logging
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import QUESTION_ENDINGS, AnyPath
from cloze_reader.data.books import WORD_TYPES, Book, book_cache, read_books
from cloze_reader.data.cbt_recipe import STORY_SENTENCES, find_gaps, sample_questions
from cloze_reader.data.corpus import ENTRY, Corpus
from cloze_reader.data.duplicates import group_duplicates, one_of_each, take_groups
from cloze_reader.data.hashes import span_hashes, word_hashes
from cloze_reader.data.prose import BOOK_NAME, find_books
from cloze_reader.formats.example import GAP, Example

SENTENCES_ASKED = 4
LONGEST_PASSAGE = 1_000  # tokens
LONGEST_QUERY = 80
HELD_OUT_QUESTIONS = 2_000  # at most, of each word type: the size of CBT's validation sets

log = logging.getLogger(__name__)


def is_library(path: AnyPath) -> bool:
    """Whether it is a folder that has no .question files, and so must be one of books."""
    if not Path(path).is_dir():
        return False
    return not any(file.name.lower().endswith(QUESTION_ENDINGS) for file in Path(path).glob("[!.]*"))


def book_files(folder: AnyPath) -> list[Path]:
    if not (paths := find_books(Path(folder))):
        remedy = "give a file, a folder of plain-text (.txt) books, or a folder like questions/training"
        raise UserError(f"holds no .question files and no books; {remedy}", folder)
    return paths


def check_library(folder: AnyPath, outputs: list[AnyPath]) -> None:
    """Before any slow work: it has books, and no output would be read as one more by the next run."""
    book_files(folder)
    for output in map(Path, outputs):
        if BOOK_NAME.fullmatch(output.name) and output.resolve().is_relative_to(Path(folder).resolve()):
            raise UserError(f"would pass for one of the books in {folder}; write it elsewhere", output)


def read_documents(folder: AnyPath) -> Iterator[Example]:
    """For a language model: the books' sentences once each, in documents that have no query."""
    for book in read_books(book_files(folder), book_cache()):
        sentences = list(map(book.sentence, range(len(book))))
        for first in range(0, len(book), STORY_SENTENCES):
            yield Example(sentences[first : first + STORY_SENTENCES], [])


def read_library(folder: AnyPath, cache_dir: AnyPath | None = None) -> Corpus:
    """The corpus's tokens are the books, once each, and then the queries. A passage is a span of its book."""
    books = read_books(book_files(folder), book_cache(cache_dir))
    words = [*books[0].words, GAP]
    hashes = word_hashes(words)
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:  # NumPy lets threads run at once
        questions = list(pool.map(partial(_questions, hashes=hashes), books))
    if not (counts := np.array([len(entries) for entries, _ in questions])).any():
        cause = f"a book needs over {STORY_SENTENCES} sentences of English prose, whose names or nouns recur"
        raise UserError(f"holds no text that gives a question: {cause}; add longer texts", folder)

    examples = np.concatenate([entries for entries, _ in questions])
    starts = np.cumsum([0, *(len(book.tokens) for book in books)])
    lengths = _lengths(examples["query"])
    edges = starts[-1] + np.r_[0, lengths.cumsum()]
    examples["document"] += np.repeat(starts[:-1], counts)[:, None]
    examples["query"] = np.c_[edges[:-1], edges[1:]]
    examples["position"] = np.arange(len(examples))
    tokens = np.concatenate([*(book.tokens for book in books), *(queries for _, queries in questions)])

    log.info(
        f"Made {len(examples)} examples from {np.count_nonzero(counts)} of the {len(books)} books in {folder}"
    )
    no_texts = np.zeros(0, np.uint8), np.zeros((0, 2, 2), np.int64)
    shelf = {
        start: book.inside(words, tokens, start) for start, book in zip(starts.tolist(), books, strict=False)
    }
    return Corpus(words, tokens, examples, {}, {}, *no_texts, path=folder, books=shelf)


def _questions(book: Book, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The book's entries, with spans of its own tokens, and the tokens of their queries, end to end."""
    sentence_of = np.repeat(np.arange(len(book)), np.diff(book.edges))
    gaps = np.flatnonzero((book.types > 0) & (sentence_of >= STORY_SENTENCES))
    asked = sentence_of[gaps]
    first = (asked - STORY_SENTENCES) // SENTENCES_ASKED * SENTENCES_ASKED  # of the passage's sentences
    passage, query = book.edges[np.c_[first, first + STORY_SENTENCES]], book.edges[np.c_[asked, asked + 1]]
    kept = book.occurrences(gaps, first, first + STORY_SENTENCES) > 0
    kept &= (_lengths(passage) <= LONGEST_PASSAGE) & (_lengths(query) <= LONGEST_QUERY)
    gaps, passage, query = gaps[kept], passage[kept], query[kept]

    entries = np.zeros(len(gaps), ENTRY)
    entries["document"], entries["query"] = passage, query
    entries["answer"], entries["answerable"] = book.tokens[gaps], 1
    entries["digest"] = span_hashes(hashes[book.tokens], *passage.T) >> 8

    lengths = _lengths(query)
    shifts = query[:, 1] - lengths.cumsum()  # from a place among the queries to its place in the book
    queries = book.tokens[np.repeat(shifts, lengths) + np.arange(lengths.sum())]
    queries[gaps - shifts] = len(book.words)  # GAP follows the books' own words
    return entries, queries


def _lengths(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def book_of(corpus: Corpus) -> np.ndarray:
    """For each example, the index of its book among `corpus.books`, or -1 if it came from a file."""
    bounds = [edge for start, book in corpus.books.items() for edge in (start, start + len(book.tokens))]
    book, inside = np.divmod(np.searchsorted(bounds, corpus.examples["document"][:, 0], "right"), 2)
    return np.where(inside, book, -1)


def hold_out_books(corpus: Corpus, fraction: float, trained: np.ndarray) -> tuple[Corpus, Corpus]:
    """(training, development) from questions of books. Whole books are held out, each with its duplicates.

    `trained` marks the examples that a model has read: their books stay in training. The development
    questions follow CBT's recipe, with candidates, and are the same in every run.
    """
    books, owner = list(corpus.books.values()), book_of(corpus)
    sizes, read = np.bincount(owner, minlength=len(books)).tolist(), set(np.unique(owner[trained]).tolist())
    groups = [group for group in group_duplicates(books) if any(sizes[book] for book in group)]
    if len(groups) < 2:
        cause = "has one usable book (near-duplicates count as one), and --dev_fraction holds out whole books"
        raise UserError(f"{cause}; cut it into several files, or give a --dev_file", corpus.path)
    rng = random.Random(0)
    unread = [group for group in rng.sample(groups, len(groups)) if read.isdisjoint(group)]
    if not unread:
        cause = "the model was trained on all these books, so --dev_fraction has none to hold out"
        raise UserError(f"{cause}; give a --dev_file of new questions", corpus.path)
    held = take_groups(unread, sizes, fraction * len(corpus), spare=int(len(unread) == len(groups)))

    asked, examples = [books[index] for index in one_of_each(held, sizes)], []
    for word_type in WORD_TYPES.values():
        gaps = [find_gaps(book, word_type) for book in asked]
        examples += sample_questions(asked, gaps, word_type, HELD_OUT_QUESTIONS, rng)
    if not examples:
        cause = "the held-out books are too short for a question with ten candidates"
        raise UserError(f"{cause}; raise --dev_fraction, or give a --dev_file", corpus.path)
    rng.shuffle(examples)  # so that --max_dev gets a fair sample

    indices = sorted(book for group in held for book in group)
    is_held = np.isin(owner, indices)
    names = ", ".join(books[index].name for index in indices)
    log.info(f"Held out {len(indices)} of the books, with {is_held.mean():.1%} of their questions: {names}")
    return corpus.subset(~is_held), Corpus.of(examples, corpus.path)
