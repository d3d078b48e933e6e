"""Books as arrays of tokens, with each word typed as the Children's Book Test types it (Hill et al. 2016)."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path

import joblib
import numpy as np
from tqdm import tqdm

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, cache_folder, digest, fingerprint, writing
from cloze_reader.common.storage import fetch, store
from cloze_reader.data import prose
from cloze_reader.formats import tokeniser
from cloze_reader.formats.example import MAX_QUERY_TOKENS

NE, CN = 1, 2  # bits of `Book.types`: a named entity, and a common noun. A word may be both.
WORD_TYPES = {"NE": NE, "CN": CN}

_WORD = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)*")

# CBT's "named entities" are the last word of a name, a word that its tagger did not know, or one of these.
# The rules are fitted on its NE validation questions.
_TIMES_AND_EVENTS = frozenset(
    """
    first second third fourth fifth sixth seventh eighth ninth tenth right left
    minute minutes hour hours day days week weeks fortnight month months year years daily
    morning noon afternoon evening evenings night nights midnight daylight daytime twilight
    cent cents dollars pounds fire storm war accident escape fall
    """.split()  # noqa: SIM905
)
_NOT_NOUNS = ("ly", "ed", "ing", "est")

_KIND = "tagged book"
_BYTES_FOR_A_PROCESS = 2_000_000  # less than this is tagged before another process has started

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Book:
    words: list[str]  # books that were read together share this list
    tokens: np.ndarray  # int32 numbers of words
    types: np.ndarray  # for each token, NE | CN or either or 0
    edges: np.ndarray  # where each sentence starts, and where the last one ends
    name: str = ""  # its file's, for messages

    def __len__(self) -> int:
        """The number of sentences."""
        return len(self.edges) - 1

    def inside(self, words: list[str], tokens: np.ndarray, start: int) -> "Book":
        """The same book where it stands in a longer text, whose words may have other numbers."""
        return replace(self, words=words, tokens=tokens[start : start + len(self.tokens)])

    def spelled(self, tokens: np.ndarray) -> list[str]:
        return [self.words[word] for word in tokens.tolist()]

    def sentence(self, index: int) -> list[str]:
        return self.spelled(self.tokens[self.edges[index] : self.edges[index + 1]])

    def sentence_of(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, places, "right") - 1

    def occurrences(
        self, places: np.ndarray, first: np.ndarray, stop: np.ndarray, types: int = 0
    ) -> np.ndarray:
        """How often the word at each place stands, with these `types`, in sentences `first` to `stop` - 1."""
        size, words = len(self.tokens), self.tokens[places].astype(np.int64)
        wanted = np.zeros(len(self.words), bool)
        wanted[words] = True
        counted = np.flatnonzero(wanted[self.tokens] & (self.types & types == types))
        keys = np.sort(self.tokens[counted].astype(np.int64) * size + counted)  # by word, then by place
        before_first, before_stop = (keys.searchsorted(words * size + self.edges[at]) for at in (first, stop))
        return before_stop - before_first


def tag_book(text: str) -> Book:
    sentences = tokeniser.tokenise(text, as_cbt=True)
    # A longer "sentence" is an index or a table.
    return tag_sentences([words for words in sentences if len(words) <= MAX_QUERY_TOKENS])


def tag_sentences(sentences: list[list[str]]) -> Book:
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    tokens = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int32)
    words, edges = list(numbers), np.cumsum([0, *map(len, sentences)])
    return Book(words, tokens, _word_types(words, tokens, edges[:-1]), edges)


def _word_types(words: list[str], tokens: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A tag depends only on the word and on whether it starts its sentence, so each is looked up once."""
    from textblob.en import lexicon, parser  # slow to import

    def having(test: Callable[[str], object]) -> np.ndarray:
        return np.fromiter(map(test, words), bool, len(words))

    inside = np.array([tag for _, tag in parser.find_tags([".", *words])[1:]], str)
    opening = inside.astype(object)
    for word in np.unique(tokens[starts]).tolist():
        opening[word] = parser.find_tags([words[word]])[0][1]

    def tagged(test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        passed = test(inside)[tokens]
        passed[starts] = test(opening.astype(str))[tokens[starts]]
        return passed

    is_word = having(_WORD.fullmatch)
    small = is_word & having(str.islower)
    capitalised = is_word & having(lambda word: word[0].isupper() and not word.isupper())

    # Any word has a capital at the start of a sentence or a speech, so a name must have one elsewhere too.
    is_inner = np.roll(having(lambda word: word == "," or word[0].isalpha())[tokens], 1)
    is_inner[starts] = False
    inner = np.bincount(tokens[is_inner], minlength=len(words))
    inner_by_word = dict(zip(words, inner.tolist(), strict=True))
    mostly_so = inner > np.array([inner_by_word.get(word.lower(), 0) for word in words])
    any_noun = tagged(lambda tags: tags.astype("U2") == "NN")
    names = (capitalised & (inner > 0))[tokens] & (any_noun | mostly_so[tokens])
    continues_name = names.copy()
    continues_name[starts] = False

    unknown = small & having(lambda word: word not in lexicon and not word.endswith(_NOT_NOUNS))
    ends_name = names & ~np.roll(continues_name, -1)
    entities = ends_name | (unknown | having(_TIMES_AND_EVENTS.__contains__))[tokens]
    nouns = small[tokens] & tagged(lambda tags: (tags == "NN") | (tags == "NNS"))
    return (NE * entities + CN * nouns).astype(np.uint8)


def book_cache(cache_dir: AnyPath | None = None) -> Path:
    return Path(cache_dir or cache_folder(), "books")


def read_books(paths: Sequence[Path], cache: Path | None = None) -> list[Book]:
    """Tagged on all cores, and with one list of words. With a `cache` folder, each is tagged only once."""
    words: list[str] = []
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    books = []
    for path, book in zip(paths, _cached(paths, cache) if cache else _tagged(paths), strict=True):
        renumbered = np.fromiter(map(numbers.__getitem__, book.words), np.int32, len(book.words))
        books.append(replace(book, words=words, tokens=renumbered[book.tokens], name=path.name))
    words += numbers
    return books


def _cached(paths: Sequence[Path], cache: Path) -> Iterator[Book]:
    """The key is a hash of the book and of the code that tags it, so nothing stale is served."""
    code = [*map(fingerprint, [__file__, prose.__file__, tokeniser.__file__]), version("textblob")]
    files = [cache / f"{digest(fingerprint(path), code, MAX_QUERY_TOKENS)}.book" for path in paths]
    if missing := {file: path for file, path in zip(files, paths, strict=True) if not file.exists()}:
        with writing(cache, "choose another --cache_dir"):
            cache.mkdir(parents=True, exist_ok=True)
        log.info(f"Tagging {len(missing)} books, which later runs will find in {cache}")
        for file, book in zip(missing, _tagged(list(missing.values())), strict=True):
            _store(book, file)
    for file, path in zip(files, paths, strict=True):
        try:
            record, arrays = fetch(file, _KIND, 1)
            book = Book(record["words"].split(), arrays["tokens"], arrays["types"], arrays["edges"])
        except UserError:  # it has been damaged
            _store(book := _read_book(path), file)
        yield book


def _store(book: Book, file: Path) -> None:
    arrays = {"tokens": book.tokens, "types": book.types, "edges": book.edges}
    store(file, _KIND, 1, {"words": " ".join(book.words)}, arrays)


def _tagged(paths: Sequence[Path]) -> Iterator[Book]:
    size = sum(path.stat().st_size for path in paths)
    processes = min(joblib.cpu_count(), 1 + size // _BYTES_FOR_A_PROCESS)
    in_parallel = joblib.Parallel(processes, return_as="generator", idle_worker_timeout=2)
    books = in_parallel(map(joblib.delayed(_read_book), paths))
    yield from tqdm(books, "Tagging", len(paths), unit="book", disable=None, leave=False)


def _read_book(path: Path) -> Book:
    return tag_book(prose.read_prose(path))
