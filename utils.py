"""Where main.py gets its data, its words and its vectors. The Stanford code's calls of these work too."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.data.corpus import Corpus, cached_corpus
from cloze_reader.data.embeddings import read_vectors
from cloze_reader.data.vocabulary import FIRST_WORD
from cloze_reader.formats.example import Example, marker

__all__ = ["build_dict", "gen_embeddings", "load_corpus", "load_data"]

log = logging.getLogger("cloze_reader.utils")


def prepare(examples: Iterable[Example]) -> Iterator[Example]:
    """Each example that main.py reads from a file passes through here. Edit this to filter or change them."""
    yield from examples


def load_corpus(
    in_file: AnyPath,
    max_example: int | None = None,
    format: str | None = None,
    cache_dir: AnyPath | None = None,
    find_names: bool = False,
) -> Corpus:
    """A file's examples as integer arrays, which are written once and then mapped from disk."""
    corpus = cached_corpus(in_file, max_example, format, cache_dir, prepare)
    return corpus.with_markers if find_names else corpus


def load_data(
    in_file: AnyPath,
    max_example: int | None = None,
    relabeling: bool = True,
    *,
    format: str | None = None,
    cache_dir: AnyPath | None = None,
    find_names: bool = False,
) -> tuple[list[str], ...]:
    """For callers of the Stanford code: (documents, questions, answers), as lists of lower-case strings.

    Relabelling renumbers the entities by first appearance, and a missing answer is "". With `find_names`,
    entity markers replace the names of a text that has none. main.py calls `load_corpus` instead.
    """
    corpus = load_corpus(in_file, max_example, format, cache_dir, find_names)
    lowered = [word.lower() for word in corpus.words]
    lists: tuple[list[str], ...] = [], [], []
    for example, answer in enumerate(corpus.examples["answer"].tolist()):
        numbers = corpus.number_entities(example) if relabeling else {}
        if numbers and answer >= 0 and corpus.is_marker[answer]:
            numbers.setdefault(answer, len(numbers))  # or its old number might name another entity
        markers = {word: marker(number) for word, number in numbers.items()}
        parts = [corpus.part(name, example).tolist() for name in ("document", "query")]
        for texts, words in zip(lists, [*parts, [answer] * (answer >= 0)], strict=True):
            texts.append(" ".join(markers.get(word) or lowered[word] for word in words))
    return lists


def build_dict(sentences: Iterable[str] | Counter[str], max_words: int | None = 50000) -> dict[str, int]:
    """Ids by falling frequency, from 2: 0 is for unknown words and 1 for the delimiter |||.

    main.py gives it the words' counts, since a large set's sentences do not fit in memory.
    """
    is_counted = isinstance(sentences, Counter)
    counts = Counter(sentences if is_counted else chain.from_iterable(map(str.split, sentences)))
    return {word: number for number, (word, _) in enumerate(counts.most_common(max_words), FIRST_WORD)}


def gen_embeddings(
    word_dict: Mapping[str, int],
    dim: int,
    in_file: AnyPath | None = None,
    init: Callable[[tuple[int, int]], np.ndarray] | None = None,
    *,
    ignore_case: bool = False,
) -> np.ndarray:
    """A row for each id: the word's vector in `in_file` if it has one, else drawn from `init`, or U(±0.01).

    With `ignore_case`, "Fox" takes the vector of "fox" if it has none of its own.
    """
    import lasagne  # slow to load

    embeddings = (init or lasagne.init.Uniform())((max(word_dict.values(), default=1) + 1, dim))
    if in_file is not None:
        fallbacks = {word: word.lower() if ignore_case else word for word in word_dict}
        vectors = read_vectors(in_file, {*word_dict, *fallbacks.values()}, dim)
        found = [word for word in word_dict if word in vectors or fallbacks[word] in vectors]
        if not any(map(str.isalpha, "".join(found))):
            raise UserError(
                "has a vector for no word of the data; check its language, or leave it out", in_file
            )
        for word in found:
            embeddings[word_dict[word]] = vectors[word if word in vectors else fallbacks[word]]
        share = len(found) / max(len(word_dict), 1)
        log.info(f"Pre-trained vectors: {len(found)} of {len(word_dict)} words ({share:.2%})")
    return embeddings
