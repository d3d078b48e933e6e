"""Which examples go together in a batch, and the padded arrays that a network takes for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cloze_reader.data.corpus import Corpus
from cloze_reader.data.embeddings import unseen_vectors
from cloze_reader.data.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary, fold
from cloze_reader.formats.example import GAP, is_entity
from cloze_reader.settings import Settings, Traits

NO_COLUMN = -1

# Beyond these padded lengths, a batch is cut into smaller ones that need no more memory than it would here.
DOCUMENT_BUDGET = 2_500
QUERY_BUDGET = 200


def _input(kind: str, axes: int) -> Any:
    return field(metadata={"kind": kind, "shape": (None,) * axes})


@dataclass(frozen=True)
class Batch:
    """A batch numbers its own distinct words: first those in the vocabulary, then the unseen ones.

    The network's output has a column for each of these words or, if it picks a label, for each label.
    """

    word_ids: np.ndarray = _input("int", 1)  # (known words,): their rows in the embeddings
    unseen_vectors: np.ndarray = _input("float", 2)  # (unseen words, embedding size)
    document: np.ndarray = _input("int", 2)  # (batch, |D|)
    document_mask: np.ndarray = _input("float", 2)
    query: np.ndarray = _input("int", 2)  # (batch, |Q|)
    query_mask: np.ndarray = _input("float", 2)
    label_mask: np.ndarray = _input("float", 2)  # (batch, labels): those of the document's entities
    answer: np.ndarray = _input("int", 1)  # (batch,): its column
    spellings: Sequence[str] = ()  # of the batch's words, for a reader's own features
    choice_columns: Sequence[np.ndarray] = ()  # for each example, the column of each choice, or NO_COLUMN
    update: int = 0  # how many the run has made


class BatchMaker:
    """Orders a corpus's examples, and turns its word numbers into a model's."""

    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, settings: Settings, traits: Traits):
        self.corpus, self.vocabulary, self.settings, self.traits = corpus, vocabulary, settings, traits
        folded, known = [fold(word, settings) for word in [*corpus.words, GAP]], vocabulary.ids
        # Past the vocabulary come the unseen words, each with an id of its own if it can be pointed at.
        unseen = [] if traits.picks_label else list(dict.fromkeys(w for w in folded if w not in known))
        ids = known | {word: number for number, word in enumerate(unseen, len(vocabulary))}
        self.ids = np.array([ids.get(word, UNKNOWN) for word in folded], np.int32)
        self.spellings = np.array([""] * FIRST_WORD + vocabulary.words + unseen, object)  # by id
        self.marker_ids = np.array([number for word, number in known.items() if is_entity(word)], np.int32)
        labels = {label: column for column, label in enumerate(vocabulary.labels) if column}
        self.labels = [labels.get(word, NO_COLUMN) for word in folded]

    def training_order(self, epoch: int) -> list[np.ndarray]:
        """The examples of each batch, as a function of the seed and the epoch alone."""
        rng = np.random.default_rng([self.settings.random_seed, epoch])
        if window := self.traits.sorted_batches:
            groups = _pieces(rng.permutation(len(self.corpus)), window * self.settings.batch_size)
        else:
            groups = [np.arange(len(self.corpus))]
        lengths, size = self.corpus.lengths("document"), self.settings.batch_size
        pieces = [
            piece for group in groups for piece in _pieces(group[lengths[group].argsort(kind="stable")], size)
        ]
        batches = [batch for piece in pieces for batch in self._within_budget(piece)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def evaluation_order(self, questions_per_document: int = 1) -> list[np.ndarray]:
        """A document's questions go together, and up to this many of them count as one example.

        The longest come first, so that later batches fit in the memory that the first one took.
        """
        starts = self.corpus.examples["document"][:, 0]
        order = np.lexsort((starts, self.corpus.lengths("document")))
        firsts = np.flatnonzero(np.diff(starts[order], prepend=-1))  # of each document's questions
        pieces = np.split(order, firsts[:: self.settings.batch_size])[1:]
        return [batch for piece in pieces for batch in self._within_budget(piece, questions_per_document)][
            ::-1
        ]

    def training_batch(self, examples: np.ndarray, update: int) -> Batch:
        batch = self.batch(examples, with_choices=self.traits.trains_on_choices)
        if self.settings.hide_names and not self.traits.picks_label:
            batch = self._with_names_hidden(batch, update)
        if self.traits.permutes_entities and len(self.marker_ids):
            ids = np.arange(len(self.vocabulary), dtype=np.int32)
            rng = np.random.default_rng([self.settings.random_seed, update, 1])
            ids[self.marker_ids] = rng.permutation(self.marker_ids)
            batch.word_ids[:] = ids[batch.word_ids]
        return replace(batch, update=update)

    def batch(self, examples: np.ndarray, with_choices: bool = True) -> Batch:
        corpus, settings = self.corpus, self.settings
        entities = [corpus.number_entities(e) if self.vocabulary.relabelled else {} for e in examples]
        document, document_mask = self._padded("document", examples, entities)
        query, query_mask = self._padded("query", examples, entities)

        present = np.zeros(len(self.spellings), bool)
        present[document] = present[query] = True
        distinct = np.flatnonzero(present).astype(np.int32)
        number_in_batch = np.full(len(present), NO_COLUMN, np.int32)
        number_in_batch[distinct] = np.arange(len(distinct))
        known, spellings = distinct[distinct < len(self.vocabulary)], self.spellings[distinct].tolist()

        answers = corpus.examples["answer"][examples]
        label_mask = np.zeros((len(examples), len(self.vocabulary.labels)), np.float32)
        if self.traits.picks_label:
            answer = np.array([self._label(*pair) for pair in zip(answers, entities, strict=True)], np.int32)
            columns = [self._choice_labels(*pair) for pair in zip(examples, entities, strict=True)]
            for mask, labels in zip(label_mask, columns, strict=True):
                mask[labels[labels != NO_COLUMN]] = 1
        else:
            answer = number_in_batch[self.ids[answers]]
            columns = [number_in_batch[self.ids[corpus.choices(e)]] for e in examples if with_choices]
        unseen = unseen_vectors(spellings[len(known) :], settings.embedding_size, settings.embedding_range)
        return Batch(
            known, unseen, number_in_batch[document], document_mask, number_in_batch[query], query_mask,
            label_mask, np.maximum(answer, 0), spellings, columns,
        )  # fmt: skip

    @cached_property
    def name_ids(self) -> np.ndarray:
        known = self.vocabulary.ids
        return np.array([known[word] for word in known if _is_name(word, known)], np.int32)

    def _with_names_hidden(self, batch: Batch, update: int) -> Batch:
        """A new book's names are mostly unseen, so some known ones pass for such, with vectors drawn anew."""
        settings, rng = self.settings, np.random.default_rng([self.settings.random_seed, update, 2])
        hidden = np.isin(batch.word_ids, self.name_ids) & (
            rng.random(len(batch.word_ids)) < settings.hide_names
        )
        vectors = settings.embedding_range * rng.uniform(-1, 1, (hidden.sum(), settings.embedding_size))
        order = np.r_[np.argsort(hidden, kind="stable"), len(hidden) : len(batch.spellings)]
        renumbered = np.r_[np.argsort(order), NO_COLUMN].astype(np.int32)  # the last is for NO_COLUMN itself
        return replace(
            batch,
            word_ids=batch.word_ids[~hidden],
            unseen_vectors=np.concatenate([vectors, batch.unseen_vectors], dtype=np.float32),
            document=renumbered[batch.document],
            query=renumbered[batch.query],
            answer=renumbered[batch.answer],
            spellings=[batch.spellings[number] for number in order],
            choice_columns=[renumbered[columns] for columns in batch.choice_columns],
        )

    def _within_budget(self, batch: np.ndarray, questions_per_document: int = 1) -> Iterator[np.ndarray]:
        """Examples in order of length, halved until they fit."""
        spans = self.corpus.examples[batch]
        document, query = np.ptp(spans["document"][-1]), np.ptp(spans["query"], axis=1).max()
        load = max(1, document / DOCUMENT_BUDGET * max(1, query / QUERY_BUDGET))
        count = max(len(batch) / questions_per_document, len(set(spans["document"][:, 0].tolist())))
        if len(batch) == 1 or count * load <= self.settings.batch_size:
            yield batch
        else:
            for half in np.array_split(batch, 2):
                yield from self._within_budget(half, questions_per_document)

    def _padded(
        self, part: str, examples: np.ndarray, entities: list[dict[int, int]]
    ) -> tuple[np.ndarray, np.ndarray]:
        texts = [self._ids(self.corpus.part(part, e), n) for e, n in zip(examples, entities, strict=True)]
        lengths = np.array(list(map(len, texts)))
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = np.concatenate(texts)
        return ids, mask.astype(np.float32)

    def _ids(self, words: np.ndarray, entities: dict[int, int]) -> np.ndarray:
        if not len(words):
            return self.ids[-1:]  # an empty query reads as a gap alone
        if not entities:
            return self.ids[words]
        # Swapping the entities' ids in and out is much quicker than looking up every token.
        swapped, labels = list(entities), 1 + np.arange(len(entities))
        usual = self.ids[swapped]
        self.ids[swapped] = np.where(labels < len(self.vocabulary.labels), FIRST_WORD - 1 + labels, UNKNOWN)
        ids = self.ids[words]
        self.ids[swapped] = usual
        return ids

    def _label(self, word: int, entities: dict[int, int]) -> int:
        if not self.vocabulary.relabelled:
            return self.labels[word]
        label = 1 + entities.get(word, len(self.vocabulary.labels))
        return label if label < len(self.vocabulary.labels) else NO_COLUMN

    def _choice_labels(self, example: int, entities: dict[int, int]) -> np.ndarray:
        choices = self.corpus.choices(example)
        labels = np.array([self._label(word, entities) for word in choices])
        if len(self.corpus.part("candidates", example)):  # only they can be missing from the document
            labels[~np.isin(choices, self.corpus.part("document", example))] = NO_COLUMN
        return labels


def _is_name(word: str, ids: dict[str, int]) -> bool:
    """Commoner with its capital than without, as ids go by frequency. "I", "Mr." and the gap are not."""
    capitalised = word.isalpha() and word[0].isupper() and not word.isupper()
    return capitalised and ids.get(word.lower(), np.inf) > ids[word]


def _pieces(examples: np.ndarray, size: int) -> list[np.ndarray]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]
