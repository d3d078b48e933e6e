"""Language models as KenLM holds them: scoring sentences, ARPA files, and KenLM's own binary format."""

import math
import os
import re
import shlex
import struct
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import IO

import kenlm
import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, open_binary, read_lines
from rerank.corpus import END, START, UNKNOWN, Text, escape
from rerank.kneser_ney import NgramModel, estimate

# A model with no <unk> gives an unseen word 1e-100 (SRILM writes 1e-99), which would drown every feature.
_LOG10_IMPOSSIBLE, _LOG10_UNSEEN = -99, -10
_STANDARD_ERROR = threading.Lock()


class LanguageModel:
    """An ARPA file or a KenLM binary."""

    def __init__(self, path: AnyPath, copied_from: AnyPath | None = None, *, temporary: bool = False):
        config = kenlm.Config()
        # A stored model is mapped, since a question needs few of its pages. Mapping a temporary one would
        # write it to disk.
        config.load_method = kenlm.LoadMethod.READ if temporary else kenlm.LoadMethod.LAZY
        try:
            with nullcontext() if temporary else _quiet():  # KenLM prints nothing for our binaries
                self._model = kenlm.Model(os.fsencode(path), config)
        except (OSError, UnicodeError) as error:
            raise _explain(str(error.__cause__ or error), copied_from or path) from None

    @classmethod
    def of(cls, text: Text, order: int, highest: int | None = None) -> "LanguageModel":
        """An unpruned model that is not stored. `highest` is as in `estimate`."""
        file = _scratch_file(os.getpid(), threading.get_ident())
        file.seek(0)
        file.writelines(_binary(estimate(text, order, highest=highest)))
        file.truncate()
        file.flush()
        return cls(file.name, temporary=True)

    def score(self, sentence: Sequence[str]) -> float:
        """ln p(sentence </s> | <s>)."""
        scores = self._model.full_scores(" ".join(map(escape, sentence)))
        return math.log(10) * sum([p if p > _LOG10_IMPOSSIBLE else _LOG10_UNSEEN for p, _, _ in scores])

    def __contains__(self, word: str) -> bool:
        return escape(word) in self._model

    def scores(self, sentences: Iterable[Sequence[str]]) -> list[float]:
        return [self.score(sentence) for sentence in sentences]


@lru_cache
def _scratch_file(process: int, thread: int) -> IO[bytes]:
    """KenLM loads models only from files, and overwriting a file is much faster than creating one."""
    return tempfile.NamedTemporaryFile(prefix="rerank-")


def local_scores(document: Iterable[Sequence[str]], order: int, sentences: list[list[str]]) -> list[float]:
    """The sentences' scores under a model of one document. Only the orders that they need are estimated."""
    return _local_model(tuple(map(tuple, document)), order).scores(sentences)


class _LocalModel:
    def __init__(self, document: Iterable[Sequence[str]], order: int):
        self.text, self.order = Text.of(document), order
        # With a character for each word, looking for an n-gram is looking for a substring.
        self.letters = dict(zip(self.text.words, map(chr, range(len(self.text.words))), strict=True))
        self.spelled = self.text.ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        self.models: dict[int, LanguageModel] = {}  # by highest order

    def scores(self, sentences: list[list[str]]) -> list[float]:
        # Longer n-grams cannot match, but the longest match takes its back-off weight from the next order.
        needed = min(self._longest_match(sentences) + 1, self.order)
        highest = max(needed, *self.models, 2)
        if highest not in self.models:
            self.models[highest] = LanguageModel.of(self.text, self.order, highest)
        return self.models[highest].scores(sentences)

    def _longest_match(self, sentences: list[list[str]]) -> int:
        """The most words in a row that the document shares with any of the sentences."""
        longest = 0
        for sentence in sentences:
            letters = map(self.letters.get, map(escape, sentence), repeat(chr(UNKNOWN)))
            for known in "".join([chr(START), *letters, chr(END)]).split(chr(UNKNOWN)):
                for start in range(len(known) - longest):
                    while start + longest < len(known) and known[start : start + longest + 1] in self.spelled:
                        longest += 1
        return longest


_local_model = lru_cache(maxsize=4)(_LocalModel)  # questions about one document are usually adjacent


def check_order(order: int) -> None:
    """Refuse an order that the installed KenLM cannot read, before any slow work."""
    LanguageModel.of(Text.of([["word"]]), order)


def _explain(complaint: str, path: AnyPath) -> UserError:
    if orders := re.search(r"has order (\d+) but KenLM was compiled to support up to (\d+)", complaint):
        needed, built = orders.groups()
        python = shlex.quote(sys.executable)  # this environment's, which may have no pip yet
        return UserError(
            f"the model has order {needed}, but KenLM was built for order {built} at most; rebuild it with: "
            f"{python} -m ensurepip && "
            f"MAX_ORDER={needed} {python} -m pip install --force-reinstall --no-cache-dir kenlm==0.3.0"
        )
    cause = " ".join(complaint.split("\n", 1)[-1].split())[:200]  # its first line only names a C++ file
    return UserError(f"KenLM cannot read it ({cause!r}); give a whole ARPA file or KenLM binary", path)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence standard error. KenLM writes advice there, and no setting turns all of it off."""
    with _STANDARD_ERROR:  # otherwise a second thread could save /dev/null as the stream to restore
        sys.stderr.flush()
        saved = os.dup(2)
        try:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


# ARPA, the text format that every n-gram toolkit shares: writing our models, and taking in the user's.

_LINES_AT_ONCE = 1 << 15
_UNITS = np.array([f"-{units}." for units in range(100)], object)
_DIGITS = np.array([f"{digits:03}" for digits in range(1000)], object)


def write_arpa(model: NgramModel, path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"\\data\\\n")
        for n, grams in enumerate(model.orders, 1):
            file.write(b"ngram %d=%d\n" % (n, len(grams.word)))
        file.writelines(_sections(model))
        file.write(b"\n\\end\\\n")


def copy_arpa(source: AnyPath, target: Path) -> None:
    """Check a user's file, and write it as KenLM needs it: uncompressed, with tabs, and no preamble."""
    lines = read_lines(source)
    if not any(line.strip() == "\\data\\" for _, line in lines):
        raise UserError("has no \\data\\ line; give an ARPA file or a KenLM binary", source)
    promised: list[int] = []  # how many n-grams of each order the header announces
    found: list[int] = []
    with target.open("wb") as file:
        file.write(b"\\data\\\n")
        for number, line in lines:
            if not (fields := line.encode().split()):  # as bytes, since a no-break space may be in a word
                continue
            if found and _is_entry(fields, n := len(found)):
                found[-1] += 1
                file.write(b"\t".join([fields[0], b" ".join(fields[1 : n + 1]), *fields[n + 1 :]]) + b"\n")
            elif not found and (count := re.fullmatch(rb"ngram\d+=(\d+)", b"".join(fields))):
                promised.append(int(count[1]))
                file.write(b"ngram %d=%d\n" % (len(promised), promised[-1]))
            elif fields == [b"\\%d-grams:" % (len(found) + 1)]:
                found.append(0)
                file.write(b"\n%s\n" % fields[0])
            elif fields == [b"\\end\\"]:
                break
            else:
                expected = f"a log probability, a {len(found)}-gram and perhaps a back-off"
                cause = f"expected {expected if found else 'ngram N=COUNT'}"
                raise UserError(f"{cause}; correct the line, or make the model again", source, number)
        else:
            raise UserError("is cut short, as it has no \\end\\ line; copy it again", source)
        file.write(b"\n\\end\\\n")
    for number, line in lines:
        if line.strip():
            raise UserError("goes on after its \\end\\ line; give one model", source, number)
    if found != promised:
        cause = f"its header announces {promised} n-grams of each order, but it holds {found}"
        raise UserError(f"{cause}; correct the header, or make the model again", source)


def _is_entry(fields: list[bytes], n: int) -> bool:
    try:
        log_prob, *backoff = map(float, [fields[0], *fields[n + 1 :]])
    except ValueError:
        return False
    return log_prob <= 0 and len(fields) > n and len(backoff) <= 1


def _sections(model: NgramModel) -> Iterator[bytes]:
    """Lines are joined from tables of ready-made pieces, which is several times faster than formatting."""
    first_words = np.array(["\t" + word for word in model.words], object)
    later_words = np.array([" " + word for word in model.words], object)
    for n, grams in enumerate(model.orders, 1):
        yield b"\n\\%d-grams:\n" % n
        for start in range(0, len(grams.word), _LINES_AT_ONCE):
            rows = np.arange(start, min(start + _LINES_AT_ONCE, len(grams.word)))
            first, *later = _word_ids(model, n, rows)
            columns = [*_number(grams.log_prob[rows]), first_words[first], *(later_words[i] for i in later)]
            if n < len(model.orders):
                columns += ["\t", *_number(grams.log_backoff[rows])]
            pieces = np.empty((len(rows), len(columns) + 1), object)
            for position, column in enumerate([*columns, "\n"]):
                pieces[:, position] = column
            yield "".join(pieces.ravel().tolist()).encode()


def _word_ids(model: NgramModel, n: int, rows: np.ndarray) -> list[np.ndarray]:
    backwards = []
    for grams in reversed(model.orders[:n]):
        backwards.append(grams.word[rows])
        rows = grams.context[rows]
    return backwards[::-1]


def _number(logs: np.ndarray) -> list[np.ndarray]:
    """Numbers from -99 to 0, to six decimals, in three pieces each."""
    millionths = np.rint(logs.astype(np.float64) * -1e6).astype(np.int64)
    return [_UNITS[millionths // 10**6], _DIGITS[millionths // 1000 % 1000], _DIGITS[millionths % 1000]]


# KenLM's "probing" binary (version 5) loads without parsing, but its Python package cannot write one. The
# file is a header, a hash table of the words, an array of the unigrams, a hash table for each higher order,
# and the words' spellings.

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
_BUCKETS_PER_ENTRY = np.float32(1.5)
_KEY_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)
_WORD = np.dtype([("key", "u8"), ("id", "u4")])
_MIDDLE = np.dtype([("key", "u8"), ("prob", "f4"), ("backoff", "f4")])
_HIGHEST = np.dtype([("key", "u8"), ("prob", "f4")])


def is_binary(path: AnyPath) -> bool:
    """Whether a file is a KenLM binary, of any version or kind."""
    with open_binary(path) as file:
        return file.read(8) == _MAGIC[:8]


def write_binary(model: NgramModel, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(_binary(model))


def _binary(model: NgramModel) -> Iterator[bytes | memoryview]:
    unigrams, size = model.orders[0], len(model.words)
    yield _header([len(grams.word) for grams in model.orders])
    yield struct.pack("=II", 0, size)  # the vocabulary's version and size
    # <unk> has a bucket but no entry: whatever is not found is word 0.
    yield _hash_table(_WORD, size, hash_words(model.words[1:]), unigrams.word[1:])

    # Below the top order, a negative sign on a probability, or a back-off of -0.0, tells KenLM that no longer
    # n-gram exists. That only saves look-ups, so we never use either.
    weights = np.zeros((size + 1, 2), np.float32)
    weights[:size, 0], weights[:size, 1] = np.abs(unigrams.log_prob), unigrams.log_backoff
    yield weights.data

    first_word = keys = unigrams.word.astype(np.uint64)
    for grams in model.orders[1:]:
        first_word = first_word.take(grams.context)
        keys = extend_keys(keys.take(grams.suffix), first_word)
        if grams is model.orders[-1]:
            yield _hash_table(_HIGHEST, len(keys), keys, grams.log_prob)
        else:
            yield _hash_table(_MIDDLE, len(keys), keys, np.abs(grams.log_prob), grams.log_backoff)
    yield "\0".join([*model.words, ""]).encode()


def hash_words(words: list[str]) -> np.ndarray:
    return np.fromiter(map(_murmur, words), np.uint64, len(words))


def extend_keys(keys: np.ndarray, words: np.ndarray) -> np.ndarray:
    """KenLM's hashes of n-grams, from those of the (n - 1)-grams and one more word each. All are uint64."""
    return keys * _KEY_FACTOR ^ (words * _WORD_FACTOR + _WORD_FACTOR)


def _header(counts: list[int]) -> bytes:
    platform_check = struct.pack("=56s3f3IQ", _MAGIC, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
    # The order, the tables' size, the kind of model (probing), "spellings follow", the tables' version.
    parameters = struct.pack("=B3xfi?3xI", len(counts), _BUCKETS_PER_ENTRY, 0, True, 0)
    return platform_check + parameters + struct.pack(f"={len(counts)}Q4x", *counts)


def _hash_table(entry: np.dtype, capacity: int, keys: np.ndarray, *values: np.ndarray) -> memoryview:
    """Linear probing in NumPy: keys are sorted by home bucket, and each takes the next free bucket."""
    size = max(capacity + 1, int(_BUCKETS_PER_ENTRY * np.float32(capacity)))
    home = (keys % np.uint64(size)).view(np.int64)
    by_home, turn = home.argsort(), np.arange(len(keys))
    bucket = np.maximum.accumulate(home.take(by_home) - turn) + turn
    fitting = bucket.searchsorted(size)
    if fitting < len(keys):  # the rest wrap round to the first free buckets
        free = np.ones(size, bool)
        free[bucket[:fitting]] = False
        bucket[fitting:] = np.flatnonzero(free)[: len(keys) - fitting]
    table = np.zeros(size, entry)
    for name, column in zip(entry.names or (), [keys, *values], strict=True):
        table[name][bucket] = column.take(by_home)
    return table.view(np.uint8).data


@lru_cache(maxsize=1 << 17)
def _murmur(word: str) -> int:
    """Austin Appleby's MurmurHash64A with seed 0, by which KenLM hashes words."""
    factor, mask = 0xC6A4A7935BD1E995, 2**64 - 1
    data = word.encode()
    state = len(data) * factor & mask
    for start in range(0, len(data), 8):
        block = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            block = block * factor & mask
            block = (block ^ block >> 47) * factor & mask
        state = (state ^ block) * factor & mask
    state = (state ^ state >> 47) * factor & mask
    return state ^ state >> 47
