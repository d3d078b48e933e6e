"""A file of questions as flat integer arrays, and their cache on disk."""

import hashlib
import inspect
import io
import logging
import shutil
import struct
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
import numpy as np
from filelock import FileLock

from cloze_reader.common import files
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, atomic, checksum
from cloze_reader.common.storage import Arrays, fetch, store
from cloze_reader.formats import Questions, read_examples
from cloze_reader.formats.example import GAP, Example, choices_among, gap_marker, is_entity
from cloze_reader.formats.health import Health
from cloze_reader.formats.markers import anonymise
from cloze_reader.formats.written import Written

if TYPE_CHECKING:
    from cloze_reader.data.books import Book

SAMPLE = 1000  # the most questions that are looked at to judge a whole set

_KIND = "cached corpus"
_PACKAGE = Path(__file__).parents[1]
_TOKENS_AT_ONCE = 1 << 20

log = logging.getLogger(__name__)

# An example's row in a corpus. A span is a (start, stop) in the tokens, and an absent answer is -1.
ENTRY = np.dtype(
    [(span, np.int64, 2) for span in ("document", "query", "candidates")]
    + [(name, np.int64) for name in ("digest", "answer", "answerable", "position")]
)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Words are numbered by their first appearance in the file, and keep their spelling."""

    words: list[str]
    tokens: np.ndarray  # int32 word numbers, usually mapped from the cache
    examples: np.ndarray  # of ENTRY
    names: dict[str, str | int]  # the user's own ids, by position in the file
    other_answers: dict[str, list[str]]  # likewise, where several are right
    texts: np.ndarray  # the bytes of what the user wrote, mapped like the tokens; a published set has none
    text_spans: np.ndarray  # by position, the (start, stop) there of the document and of the rest of Written
    path: AnyPath | None = None  # for messages
    books: "dict[int, Book]" = field(default_factory=dict)  # those in `tokens`, by where they start there

    @classmethod
    def of(cls, source: Iterable[Example], path: AnyPath | None = None) -> "Corpus":
        file = io.BytesIO()
        record, arrays = write_tokens(source, file)
        return cls.unpack(np.frombuffer(file.getbuffer(), np.uint8), record, arrays, path)

    @classmethod
    def unpack(
        cls, data: np.ndarray, record: dict[str, Any], arrays: Arrays, path: AnyPath | None
    ) -> "Corpus":
        """From the bytes that `write_tokens` wrote, and what it returned."""
        tokens, texts = np.split(data, [record["token_bytes"]])
        examples, spans = arrays["examples"].view(ENTRY), arrays["text_spans"].reshape(-1, 2, 2)
        words, names, others = record["words"], record["names"], record["others"]
        return cls(words, tokens.view(np.int32), examples, names, others, texts, spans, path)

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return map(self.example, range(len(self)))

    def subset(self, chosen: np.ndarray | slice) -> "Corpus":
        return replace(self, examples=self.examples[chosen])

    @property
    def answerable(self) -> "Corpus":
        """The examples whose answer is in their document."""
        return self.subset(self.examples["answerable"] == 1)

    def part(self, name: str, example: int) -> np.ndarray:
        """The word numbers of an example's "document", "query" or "candidates"."""
        start, stop = self.examples[name][example].tolist()
        return self.tokens[start:stop]

    def lengths(self, name: str) -> np.ndarray:
        return self.examples[name][:, 1] - self.examples[name][:, 0]

    def stretches(self) -> list[list[int]]:
        """The spans of the documents, once each and in order. A book's overlapping passages are merged."""
        spans = self.examples["document"]
        starts, stops = spans[np.unique(spans[:, 0], return_index=True)[1]].T
        return _joined_where(starts[1:] < stops[:-1], starts, stops)

    def id(self, example: int) -> str | int:
        position = int(self.examples["position"][example])
        return self.names.get(str(position), position)

    def answer(self, example: int) -> str | None:
        word = self.examples["answer"][example]
        return None if word < 0 else self.words[word]

    def written(self, example: int) -> Written | None:
        """`Example.written`."""
        if not len(self.texts) or (position := self.examples["position"][example]) >= len(self.text_spans):
            return None
        document, rest = (self.texts[start:stop].tobytes() for start, stop in self.text_spans[position])
        return Written(msgspec.json.decode(document), *msgspec.json.decode(rest)) if rest else None

    def outline(self, index: int) -> Example:
        """`example` without its document and its query, which take long to spell."""
        candidates = [self.words[word] for word in self.part("candidates", index).tolist()] or None
        others = tuple(self.other_answers.get(str(self.examples["position"][index]), ()))
        rest = self.answer(index), candidates, self.id(index), others, self.written(index)
        return Example([], [], None, *rest)

    def example(self, index: int) -> Example:
        """As it was read, but without its sentence breaks."""
        parts = (self.part(name, index).tolist() for name in ("document", "query"))
        document, query = ([self.words[word] for word in part] for part in parts)
        gap = query.index(marker) if (marker := gap_marker(query)) in query else None
        return replace(self.outline(index), document=[document], query=query, gap=gap)

    def need_answers(self, purpose: str) -> None:
        if (self.examples["answer"] < 0).all():
            raise UserError(f"the questions have no answers, so they cannot {purpose}", self.path)

    def choices(self, example: int) -> list[int]:
        """`Example.choices`, as word numbers."""

        def words() -> list[int]:
            return self.part("document", example).tolist()

        def markers() -> list[int]:
            document = self.part("document", example)
            return document[self.is_marker.take(document)].tolist()

        return choices_among(self.part("candidates", example).tolist(), markers, words, self._gap)

    @cached_property
    def _gap(self) -> int:
        return self.words.index(GAP) if GAP in self.words else -1

    def number_entities(self, example: int) -> dict[int, int]:
        """Chen et al.'s relabelling: markers and candidates by first appearance, document before query."""
        text = np.concatenate([self.part("document", example), self.part("query", example)])
        entity = self.is_marker[text]
        if len(candidates := self.part("candidates", example)):
            entity |= (text[:, None] == candidates).any(axis=1)
        return dict(zip(dict.fromkeys(text[entity].tolist()), count()))

    @cached_property
    def is_marker(self) -> np.ndarray:
        return np.array(list(map(is_entity, self.words)), bool)

    @property
    def is_anonymised(self) -> bool:
        """Whether most answers are entity markers."""
        answers = self.examples["answer"]
        return bool(2 * self.is_marker[answers[answers >= 0]].sum() > (answers >= 0).sum())

    @cached_property
    def with_markers(self) -> "Corpus":
        """As a model that was trained on entity markers reads it: with markers in place of the names."""
        first = np.unique(self.examples["digest"], return_index=True)[1]
        if all(self.is_marker.take(self.part("document", example)).any() for example in first):
            return self
        return Corpus.of(map(anonymise, self), self.path)

    @cached_property
    def lacks_choices(self) -> bool:
        """Whether most questions have neither candidates nor entity markers."""
        unlisted = np.flatnonzero(self.lengths("candidates") == 0)
        sample = unlisted[:: len(unlisted) // SAMPLE + 1]
        plain = sum(not self.is_marker[self.part("document", example)].any() for example in sample)
        return len(unlisted) * plain > len(sample) * len(self) / 2

    @cached_property
    def word_counts(self) -> Counter[str]:
        """Over documents and queries. A document counts once for each of its questions."""
        totals = np.zeros(len(self.words))
        spans = np.concatenate([self.examples["document"], self.examples["query"]])
        starts, stops = np.sort(spans[:, 0]), np.sort(spans[:, 1])
        for first in range(0, stops.max(initial=0), _TOKENS_AT_ONCE):
            tokens = self.tokens[first : first + _TOKENS_AT_ONCE]
            uses = _counts_up_to(starts, first, len(tokens)) - _counts_up_to(stops, first, len(tokens))
            totals += np.bincount(tokens, uses, len(totals))
        return Counter({word: int(n) for word, n in zip(self.words, totals.tolist(), strict=True) if n})

    @cached_property
    def identity(self) -> str:
        """Changes with any document, answer or length, so that a run is not resumed on other data."""
        hashed = hashlib.sha256("\n".join(self.words).encode())
        hashed.update(np.ascontiguousarray(self.examples).view(np.uint8).data)
        for start, stop in joined_spans(*self.examples["query"].T):
            hashed.update(self.tokens[start:stop].data)
        return hashed.hexdigest()


def joined_spans(starts: np.ndarray, stops: np.ndarray) -> list[list[int]]:
    """The same tokens in fewer slices: a span that starts where the last one stops is joined to it."""
    return _joined_where(starts[1:] == stops[:-1], starts, stops)


def _joined_where(goes_on: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> list[list[int]]:
    return np.c_[np.r_[starts[:1], starts[1:][~goes_on]], np.r_[stops[:-1][~goes_on], stops[-1:]]].tolist()


def _counts_up_to(places: np.ndarray, first: int, size: int) -> np.ndarray:
    """For each of `size` positions from `first` on, how many of the sorted `places` are at or before it."""
    before, end = np.searchsorted(places, [first, first + size])
    steps = np.diff(places[before:end], prepend=first, append=first + size)
    return np.repeat(np.arange(before, end + 1.0), steps)


def corpus_of(questions: Questions | Corpus, format: str | None) -> Corpus:
    """Of a file or of records, without the cache."""
    if isinstance(questions, Corpus):
        return questions
    path = questions if isinstance(questions, str | PathLike) else None
    return Corpus.of(read_examples(questions, format), path)


def write_tokens(source: Iterable[Example], file: BinaryIO) -> tuple[dict[str, Any], Arrays]:
    """Stream the examples' tokens into `file`, then their texts. Returns the rest of their Corpus."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    documents: dict[bytes, tuple[int, int]] = {}
    examples, names, others = array("q"), {}, {}
    text_spans = array("q")
    stored_texts: dict[bytes, tuple[int, int]] = {}
    size = 0

    def write(words: list[str]) -> tuple[int, int]:
        nonlocal size
        file.write(struct.pack(f"{len(words)}i", *map(numbers.__getitem__, words)))
        size += len(words)
        return size - len(words), size

    def write_text(value: object) -> tuple[int, int]:
        encoded = msgspec.json.encode(value)
        if (key := hashlib.blake2b(encoded, digest_size=16).digest()) not in stored_texts:
            stored_texts[key] = texts.tell(), texts.tell() + texts.write(encoded)
        return stored_texts[key]

    with tempfile.SpooledTemporaryFile(1 << 26) as texts:
        last_tokens = None
        for position, example in enumerate(source):
            if (tokens := example.tokens) != last_tokens:  # a story often repeats for its next question
                key, last_tokens = hashlib.blake2b(" ".join(tokens).encode(), digest_size=16).digest(), tokens
                if key not in documents:
                    documents[key] = write(tokens)
            examples.extend((*documents[key], *write(example.query), *write(example.candidates or [])))
            answer = -1 if example.answer is None else numbers[example.answer]
            examples.extend((int.from_bytes(key[:7]), answer, example.answer in tokens, position))
            if example.id is not None:
                names[str(position)] = example.id
            if example.other_answers:
                others[str(position)] = list(example.other_answers)
            if written := example.written:
                text_spans.extend([0] * (4 * position - len(text_spans)))  # earlier examples that had none
                rest = [written.question, written.spellings, written.names, written.mentions, written.answers]
                text_spans.extend((*write_text(written.document), *write_text(rest)))
        texts.seek(0)
        shutil.copyfileobj(texts, file)
    record = {"words": list(numbers), "names": names, "others": others, "token_bytes": 4 * size}
    arrays = {"examples": examples, "text_spans": text_spans}
    return record, {name: np.frombuffer(values, np.int64) for name, values in arrays.items()}


def cached_corpus(
    path: AnyPath,
    limit: int | None = None,
    format: str | None = None,
    cache_dir: AnyPath | None = None,
    prepare: Callable[[Iterable[Example]], Iterable[Example]] | None = None,
) -> Corpus:
    """A file's first `limit` examples, after `prepare`. The file is parsed at most once.

    The cache's key covers the file and the code that reads it, so an edit to either is never served stale.
    What the parser warned of is stored too, and repeated on every use.
    """
    code: list[AnyPath] = [*sorted(_PACKAGE.glob("formats/*.py")), _PACKAGE / "common/files.py", __file__]
    code += [inspect.getfile(prepare)] if prepare else []
    key = files.digest(format, limit, *map(files.fingerprint, [path, *code]))
    folder = Path(cache_dir or files.cache_folder())
    tokens, index, lock = (folder / f"{key}.{ending}" for ending in ("tokens", "index", "lock"))

    def parse() -> Corpus:
        files.remove_leftovers(tokens)
        examples = read_examples(path, format, health := Health())
        with atomic(tokens) as partial, partial.open("wb") as file:
            record, arrays = write_tokens(islice(prepare(examples) if prepare else examples, limit), file)
            health.report(path)
            if not record["token_bytes"]:
                raise UserError("has no examples left after `prepare` in utils.py; filter out fewer", path)
        store(index, _KIND, 1, record | {"health": asdict(health), "checksum": checksum(tokens)}, arrays)
        return Corpus.unpack(_map(tokens), record, arrays, path)

    if not (corpus := _open(tokens, index, path)):
        with files.writing(folder, "choose another --cache_dir"):
            folder.mkdir(parents=True, exist_ok=True)
            lock.touch()
        with FileLock(lock):  # so that runs which start together parse the file once
            corpus = _open(tokens, index, path) or parse()
    log.info(f"Read {len(corpus)} examples from {path}")
    return corpus


def _open(tokens: Path, index: Path, path: AnyPath) -> Corpus | None:
    try:
        record, arrays = fetch(index, _KIND, 1)
    except UserError:  # not built yet, or damaged since
        return None
    if not tokens.exists() or checksum(tokens) != record["checksum"]:
        return None
    Health(**record["health"]).report(path)
    return Corpus.unpack(_map(tokens), record, arrays, path)


def _map(tokens: Path) -> np.ndarray:
    return np.asarray(np.memmap(tokens, np.uint8, "r"))  # slices of a plain array are much quicker
