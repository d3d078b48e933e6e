"""A file of questions as flat integer arrays, and their cache on disk."""

import hashlib
import io
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock

from cloze_reader import files, formats
from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath, atomic, fingerprint, remove_leftovers
from cloze_reader.formats.example import GAP, NEWS_GAP, Example, is_entity
from cloze_reader.formats.health import Health
from cloze_reader.storage import fetch, store

_KIND = "cached corpus"

# One for each example. A span is a (start, stop) in the tokens, and an absent answer is -1.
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
    path: AnyPath | None = None  # for messages

    @classmethod
    def of(cls, source: Iterable[Example], path: AnyPath | None = None) -> "Corpus":
        file = io.BytesIO()
        words, examples, names, others = write_tokens(source, file)
        return cls(words, np.frombuffer(file.getbuffer(), np.int32), examples, names, others, path)

    def __len__(self) -> int:
        return len(self.examples)

    def subset(self, chosen: np.ndarray | slice) -> "Corpus":
        return replace(self, examples=self.examples[chosen])

    def part(self, name: str, example: int) -> np.ndarray:
        """The word numbers of an example's "document", "query" or "candidates"."""
        start, stop = self.examples[name][example]
        return self.tokens[start:stop]

    def lengths(self, name: str) -> np.ndarray:
        return self.examples[name][:, 1] - self.examples[name][:, 0]

    def id(self, example: int) -> str | int:
        position = int(self.examples["position"][example])
        return self.names.get(str(position), position)

    def answer(self, example: int) -> str | None:
        word = self.examples["answer"][example]
        return None if word < 0 else self.words[word]

    def others(self, example: int) -> tuple[str, ...]:
        """`Example.other_answers`."""
        return tuple(self.other_answers.get(str(self.examples["position"][example]), ()))

    def example(self, index: int) -> Example:
        """As it was read, but without its sentence breaks."""
        parts = (self.part(name, index).tolist() for name in ("document", "query", "candidates"))
        document, query, candidates = ([self.words[word] for word in part] for part in parts)
        gap = next((query.index(marker) for marker in (NEWS_GAP, GAP) if marker in query), None)
        return Example(
            [document], query, gap, self.answer(index), candidates or None, self.id(index), self.others(index)
        )

    def need_answers(self, purpose: str) -> None:
        if (self.examples["answer"] < 0).all():
            raise UserError(f"the questions have no answers, so they cannot {purpose}", self.path)

    def choices(self, example: int) -> list[int]:
        """`Example.choices`, as word numbers."""
        if len(candidates := self.part("candidates", example)):
            return candidates.tolist()
        document = self.part("document", example)
        entities = document[self.is_marker[document]]
        distinct = dict.fromkeys((entities if len(entities) else document).tolist())
        return [word for word in distinct if self.words[word] != GAP] or list(distinct)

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

    @cached_property
    def word_counts(self) -> Counter[str]:
        """Over documents and queries. A document counts once for each of its questions."""
        totals = np.zeros(len(self.words))
        for name in ("document", "query"):
            spans = self.examples[name][self.lengths(name) > 0]
            _, first, uses = np.unique(spans[:, 0], return_index=True, return_counts=True)
            for block in np.array_split(np.arange(len(first)), len(first) // 1000 + 1):
                parts = [self.tokens[start:stop] for start, stop in spans[first[block]].tolist()]
                weights = np.repeat(uses[block].astype(float), list(map(len, parts)))
                totals += np.bincount(np.concatenate([self.tokens[:0], *parts]), weights, len(totals))
        return Counter({word: int(n) for word, n in zip(self.words, totals.tolist(), strict=True) if n})

    @cached_property
    def identity(self) -> str:
        """Changes with any document, answer or length, so that a run is not resumed on other data."""
        digest = hashlib.sha256("\n".join(self.words).encode() + self.examples.tobytes())
        for start, stop in self.examples["query"].tolist():
            digest.update(self.tokens[start:stop].data)
        return digest.hexdigest()


def write_tokens(
    source: Iterable[Example], file: BinaryIO
) -> tuple[list[str], np.ndarray, dict[str, str | int], dict[str, list[str]]]:
    """Stream the examples' tokens into `file`, and return the other fields of their Corpus."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    documents: dict[bytes, tuple[int, int]] = {}
    examples, names, others = array("q"), {}, {}

    def write(words: list[str]) -> tuple[int, int]:
        start = file.tell() // 4
        file.write(np.fromiter(map(numbers.__getitem__, words), np.int32, len(words)).data)
        return start, start + len(words)

    for position, example in enumerate(source):
        tokens = example.tokens
        digest = hashlib.blake2b(" ".join(tokens).encode(), digest_size=16).digest()
        if digest not in documents:
            documents[digest] = write(tokens)
        examples.extend((*documents[digest], *write(example.query), *write(example.candidates or [])))
        answer = -1 if example.answer is None else numbers[example.answer]
        examples.extend((int.from_bytes(digest[:7]), answer, example.answer in tokens, position))
        if example.id is not None:
            names[str(position)] = example.id
        if example.other_answers:
            others[str(position)] = list(example.other_answers)
    return list(numbers), np.frombuffer(examples, ENTRY), names, others


def cached_corpus(
    source: Iterable[Example],
    health: Health,
    path: AnyPath,
    options: list,
    cache_dir: AnyPath | None,
    loader: AnyPath,
) -> Corpus:
    """The examples that `source` yields from `path`, which is parsed at most once.

    They are stored under a hash of the file, of `options`, and of the parsers' and the `loader`'s code, so
    that neither a changed file nor an edited parser is ever served stale. `health` is what `source`
    counts into; it is stored too, and reported on every use.
    """
    code = [loader, __file__, files.__file__, *sorted(Path(formats.__file__).parent.glob("*.py"))]
    key = hashlib.sha256(repr([options, *map(fingerprint, [path, *code])]).encode()).hexdigest()
    folder = Path(cache_dir or files.cache_folder())
    tokens, index, lock = (folder / f"{key[:32]}.{ending}" for ending in ("tokens", "index", "lock"))
    if corpus := _open(tokens, index, path):
        return corpus
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError as error:
        raise UserError(f"cannot be written ({error.strerror}); choose another --cache_dir", folder) from None
    with FileLock(lock):  # runs that start together parse once; the system frees it if its holder dies
        if corpus := _open(tokens, index, path):
            return corpus
        remove_leftovers(tokens)
        with atomic(tokens) as partial, partial.open("wb") as file:
            words, examples, names, others = write_tokens(source, file)
            health.report(path)
        record = {"words": words, "names": names, "others": others, "health": asdict(health)}
        store(
            index, _KIND, 1, record | {"checksum": _checksum(tokens)}, {"examples": examples.view(np.int64)}
        )
    return Corpus(words, _map(tokens), examples, names, others, path)


def _open(tokens: Path, index: Path, path: AnyPath) -> Corpus | None:
    try:
        record, arrays = fetch(index, _KIND, 1)
    except UserError:  # not built yet, or damaged since
        return None
    if not tokens.exists() or _checksum(tokens) != record["checksum"]:
        return None
    Health(**record["health"]).report(path)
    examples = arrays["examples"].view(ENTRY)
    return Corpus(record["words"], _map(tokens), examples, record["names"], record["others"], path)


def _checksum(tokens: Path) -> int:
    return zlib.crc32(np.memmap(tokens, np.uint8, "r").data) if tokens.stat().st_size else 0


def _map(tokens: Path) -> np.ndarray:
    return np.asarray(np.memmap(tokens, np.int32, "r"))  # slices of a plain array are much quicker
