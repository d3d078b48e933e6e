"""The training documents as one text of word ids: each sentence once, and no more than memory allows."""

import hashlib
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.data.library import is_library, read_documents
from cloze_reader.data.sentences import DistinctSentences
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import ENTITY_PREFIX, Example, is_entity
from cloze_reader.formats.health import Health

MARKERS = ["<unk>", "<s>", "</s>"]
UNKNOWN, START, END = range(len(MARKERS))

_LOOKS_LIKE_MARKER = re.compile(r"\\*(<unk>|<UNK>|<s>|</s>|)")
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(ord(" ") + 1)}

_GB = 10**9
# For the estimate of memory. They are rounded up from measured peaks.
_FIXED_BYTES = 0.25 * _GB  # Python, its libraries, Numba's compiler and the vocabulary
_WORKING_BYTES_PER_TOKEN = 150  # sorting and interpolating one order, while the classes are made
_BYTES_PER_NGRAM = 20
_BYTES_PER_CLASS_PAIR = 32

_JOINT = "\0"  # between the words of a sentence; no text file holds it


@lru_cache(maxsize=1 << 17)
def escape(word: str) -> str:
    """Spell a word so that KenLM reads it as one ordinary word, even if it is "<s>" or has a space."""
    return "\\" + word if _LOOKS_LIKE_MARKER.fullmatch(word) else word.translate(_CONTROL_PICTURES)


@dataclass(frozen=True)
class Text:
    words: list[str]  # MARKERS, then the escaped words in order of first appearance
    ids: np.ndarray  # each sentence between START and END

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> "Text":
        vocabulary: dict[str, int] = defaultdict(count(len(MARKERS)).__next__)
        ids = array("i")
        for sentence in sentences:
            ids.fromlist([START, *map(vocabulary.__getitem__, sentence), END])
        return cls(MARKERS + list(map(escape, vocabulary)), np.frombuffer(ids, np.intc))

    def sentences(self) -> Iterator[list[str]]:
        starts, ends = np.flatnonzero(self.ids == START), np.flatnonzero(self.ids == END)
        for start, end in zip(starts, ends, strict=True):
            yield [self.words[word] for word in self.ids[start + 1 : end].tolist()]

    def renamed(self, names: Sequence[str]) -> "Text":
        """The same text with its words, markers aside, replaced by `names`; equal names become one word."""
        merged = Text.of([names])
        new_ids = np.concatenate([np.arange(len(MARKERS), dtype=np.intc), merged.ids[1:-1]])
        return Text(merged.words, new_ids[self.ids])


def anonymous(sentence: Sequence[str]) -> list[str]:
    """Make all entity markers one word: their numbers mean nothing outside their own document."""
    if ENTITY_PREFIX not in " ".join(sentence):  # much faster than testing each word
        return list(sentence)
    return [ENTITY_PREFIX if is_entity(word) else word for word in sentence]


def read_corpus(
    path: AnyPath,
    format: str | None,
    memory: float,
    order: int,
    prune: Sequence[int],
    classes: int,
    seed: int,
    merge_markers: bool = True,
) -> Text:
    """Read as much text as the models can be made from in `memory` GB, and say how much that is."""
    fixed = _FIXED_BYTES + _BYTES_PER_CLASS_PAIR * classes**2
    # At worst every n-gram is seen just often enough to escape pruning.
    ngrams_per_token = sum(1 / (prune[:n][-1] + 1) for n in range(2, order + 1))
    per_token = _WORKING_BYTES_PER_TOKEN + _BYTES_PER_NGRAM * ngrams_per_token
    limit = min(int((memory * _GB - fixed) / per_token), 2**31 - 1)  # positions are 32-bit
    if limit <= 0:
        raise UserError(f"--memory {memory:g} leaves no room for any text; give more than {fixed / _GB:.2f}")

    if is_library(path):
        sentences, share = distinct_sentences(read_documents(path), limit, seed, merge_markers)
    else:
        health = Health(reads_documents=False)
        sentences, share = distinct_sentences(read_examples(path, format, health), limit, seed, merge_markers)
        health.report(path)
    if not sentences:
        raise UserError(f"no document with any words fits in --memory {memory:g}; give more", path)
    text = Text.of(sentence.split(_JOINT) for sentence in sentences)
    if share < 1:
        print(f"Sampled {100 * share:.3g} % of the documents to keep within --memory {memory:g} GB")
    tokens, words = len(text.ids) - 2 * len(sentences), len(text.words) - len(MARKERS)
    print(f"Training text: {len(sentences):,} distinct sentences, {tokens:,} tokens, {words:,} words")
    print(f"Estimated memory: {(fixed + per_token * len(text.ids)) / _GB:.2f} GB", flush=True)
    return text


def distinct_sentences(
    examples: Iterable[Example], limit: int, seed: int, merge_markers: bool = True
) -> tuple[list[str], float]:
    """The sentences of a random share of the documents, with at most `limit` tokens, and that share.

    A document is kept if a hash of its text, from 0 to 1, is below a threshold. The threshold is lowered
    whenever there are too many tokens, so one pass is enough, and never holds much more than the limit.
    """
    sentences = DistinctSentences[str](length=lambda sentence: sentence.count(_JOINT) + 3)  # <s> and </s> too
    share, previous, pack = 1.0, None, _pack_anonymous if merge_markers else _JOINT.join
    for example in examples:
        if example.document == previous:
            continue
        previous = example.document
        if (lot := _document_hash(example, seed)) < share:
            sentences.add(map(pack, filter(None, example.sentences)), lot)
        if sentences.tokens > 1.5 * limit:
            share = sentences.trim(limit)
    if sentences.tokens > limit:
        share = sentences.trim(limit)
    return list(sentences.lots), share


def _pack_anonymous(words: list[str]) -> str:
    sentence = _JOINT.join(words)
    return _JOINT.join(anonymous(words)) if ENTITY_PREFIX in sentence else sentence


def _document_hash(example: Example, seed: int) -> float:
    text = " ".join([str(seed), *map(" ".join, example.document)])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
