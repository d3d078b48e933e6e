"""Which examples go together in a batch, and the padded arrays that a network takes for them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np

from cloze_reader.common.settings import Settings, Traits
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.embeddings import unseen_vectors
from cloze_reader.data.overlap import passages
from cloze_reader.data.vocabulary import UNKNOWN, Vocabulary, fold
from cloze_reader.formats.example import GAP

NO_COLUMN = -1

# A batch whose padded lengths pass these is split, so that it needs no more memory than at these lengths.
DOCUMENT_BUDGET = 2_500
QUERY_BUDGET = 200
QUESTIONS_TO_SHARE = 2  # for each document, on average; news has four or five, and CBT hardly more than one

log = logging.getLogger(__name__)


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
    answer_word: np.ndarray | tuple = ()  # (batch,): its number in `document`, even where it has a label
    gap: str = GAP  # as `spellings` has it
    update: int = 0  # how many the run has made

    @cached_property
    def gaps(self) -> np.ndarray:
        """1 at each query's gap, (batch, |Q|)."""
        number = self.spellings.index(self.gap) if self.gap in self.spellings else -1
        return (self.query == number) * self.query_mask


def stories(corpus: Corpus, renumbered: bool) -> np.ndarray:
    """A number for each example's document. If `renumbered`, copies with other entity numbers share one."""
    keys = passages(corpus) if renumbered and corpus.is_marker.any() else corpus.examples["document"][:, 0]
    return np.unique(keys, return_inverse=True)[1]


def with_sharing_if_useful(settings: Settings, traits: Traits, training: Corpus) -> Settings:
    """Turn share_documents off where documents have too few questions to gain from it."""
    if not settings.share_documents:
        return settings
    story = stories(training, renumbered=settings.relabeling or traits.permutes_entities)
    questions = len(story) / (story.max() + 1)
    is_useful = bool(questions >= QUESTIONS_TO_SHARE)
    verdict = ". They share their batch" if is_useful else ", too few for share_documents"
    log.info(f"A document has {questions:.2f} questions on average{verdict}")
    return replace(settings, share_documents=is_useful)


class BatchMaker:
    """Orders a corpus's examples, and turns its word numbers into a model's."""

    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, settings: Settings, traits: Traits):
        self.corpus, self.vocabulary, self.settings, self.traits = corpus, vocabulary, settings, traits
        spelled = [vocabulary.spelling(word, settings) for word in [*corpus.words, GAP]]
        known = vocabulary.ids
        # Past the vocabulary come the unseen words, each with an id of its own if it can be pointed at.
        unseen = [] if traits.picks_label else list(dict.fromkeys(w for w in spelled if w not in known))
        others = {word: number for number, word in enumerate(unseen, len(vocabulary))}
        self.ids = np.array([known.get(word) or others.get(word, UNKNOWN) for word in spelled], np.int32)
        self.spellings = np.concatenate([vocabulary.spellings, np.array(unseen, object)])  # by id
        labels = {label: column for column, label in enumerate(vocabulary.labels) if column}
        self.labels = [labels.get(word, NO_COLUMN) for word in spelled]

    def training_order(self, epoch: int) -> list[np.ndarray]:
        """The examples of each batch, as a function of the seed and the epoch alone."""
        rng = np.random.default_rng([self.settings.random_seed, epoch])
        size, window, total = self.settings.batch_size, self.traits.sorted_batches, len(self.corpus)
        if self.settings.share_documents:
            order = np.argsort(rng.permutation(total)[self._stories], kind="stable")
            cut = self._between_stories
            window = window and window * round(total / (self._stories.max() + 1))  # of as many documents
        else:
            order, cut = rng.permutation(total) if window else np.arange(total), _pieces
        lengths, groups = self.corpus.lengths("document"), cut(order, window * size) if window else [order]
        by_length = [group[lengths[group].argsort(kind="stable")] for group in groups]
        pieces = [piece for group in by_length for piece in cut(group, size)]
        batches = [batch for piece in pieces for batch in self._within_budget(piece)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def evaluation_order(self, questions_per_document: int = 1) -> list[np.ndarray]:
        """A document's questions go together, and `questions_per_document` of them count as one example.

        The longest come first, so that later batches fit in the memory that the first one took.
        """
        story = stories(self.corpus, self.vocabulary.relabelled)
        order = np.lexsort((story, self.corpus.lengths("document")))
        firsts = np.flatnonzero(np.diff(story[order], prepend=-1))  # of each story's questions
        size = self.settings.batch_size
        pieces = np.split(order, firsts[::size])[1:]
        parts = (np.array_split(piece, -(-len(piece) // (size * questions_per_document))) for piece in pieces)
        batches = (self._within_budget(part, story, questions_per_document) for part in chain(*parts))
        return list(chain(*batches))[::-1]

    def training_batch(self, examples: np.ndarray, update: int) -> Batch:
        batch = self._batch(examples, self.traits.among_choices, self._renumbers_markers)
        if self.settings.hide_names and not self.traits.picks_label:
            batch = self._with_names_hidden(batch, update)
        if self.traits.permutes_entities and len(markers := self.vocabulary.marker_ids):
            ids = np.arange(len(self.vocabulary), dtype=np.int32)
            rng = np.random.default_rng([self.settings.random_seed, update, 1])
            ids[markers] = rng.permutation(markers)
            batch.word_ids[:] = ids[batch.word_ids]
        return replace(batch, update=update)

    def batch(self, examples: np.ndarray) -> Batch:
        return self._batch(examples, with_choices=True, renumber_markers=False)

    def unlabelled(self, example: int) -> list[int]:
        """For a reader that picks a label: the choices in the document that have no label."""
        entities = self.corpus.number_entities(example) if self.vocabulary.relabelled else {}
        lacking = [word for word in self.corpus.choices(example) if self._label(word, entities) == NO_COLUMN]
        return [word for word in lacking if word in self.corpus.part("document", example)]

    def _batch(self, examples: np.ndarray, with_choices: bool, renumber_markers: bool) -> Batch:
        corpus, settings = self.corpus, self.settings
        if self.vocabulary.relabelled:
            entities = list(map(corpus.number_entities, examples))
        else:
            entities = [self._number_markers(example) if renumber_markers else {} for example in examples]
        document, document_mask = self._padded("document", examples, entities)
        query, query_mask = self._padded("query", examples, entities)

        present = np.zeros(len(self.spellings), bool)
        present[document] = present[query] = True
        distinct = np.flatnonzero(present).astype(np.int32)
        number_in_batch = np.full(len(present), NO_COLUMN, np.int32)
        number_in_batch[distinct] = np.arange(len(distinct))
        known, spellings = distinct[distinct < len(self.vocabulary)], self.spellings[distinct].tolist()

        answers = corpus.examples["answer"][examples]
        answer = word = number_in_batch[np.concatenate(list(map(self._ids, answers[:, None], entities)))]
        label_mask = np.zeros((len(examples), len(self.vocabulary.labels)), np.float32)
        if self.traits.picks_label:
            answer = np.array([self._label(*pair) for pair in zip(answers, entities, strict=True)], np.int32)
            columns = [self._choice_labels(*pair) for pair in zip(examples, entities, strict=True)]
            for mask, labels in zip(label_mask, columns, strict=True):
                mask[labels[labels != NO_COLUMN]] = 1
        else:
            choices = map(np.array, map(corpus.choices, examples if with_choices else ()))
            columns = [number_in_batch[ids] for ids in map(self._ids, choices, entities)]
        unseen = unseen_vectors(spellings[len(known) :], settings.embedding_size, settings.embedding_range)
        return Batch(
            known, unseen, number_in_batch[document], document_mask, number_in_batch[query], query_mask,
            label_mask, np.maximum(answer, 0), spellings, columns, word, fold(GAP, settings),
        )  # fmt: skip

    @cached_property
    def _stories(self) -> np.ndarray:
        return stories(self.corpus, self.vocabulary.relabelled or self.traits.permutes_entities)

    @cached_property
    def _renumbers_markers(self) -> bool:
        """Whether to give a document's copies the same markers, so that they can share one encoding."""
        if not (self.settings.share_documents and self.traits.permutes_entities):
            return False
        return self._stories.max() < stories(self.corpus, renumbered=False).max()

    def _number_markers(self, example: int) -> dict[int, int]:
        """Number the markers by first appearance, unless the vocabulary has too few markers for that."""
        parts = [self.corpus.part(name, example) for name in ("document", "query", "candidates")]
        text = np.concatenate(parts)
        markers = dict.fromkeys(text[self.corpus.is_marker[text]].tolist())
        return dict(zip(markers, count())) if len(markers) <= len(self.vocabulary.marker_ids) else {}

    def _between_stories(self, examples: np.ndarray, size: int) -> list[np.ndarray]:
        """Pieces of about `size`. A cut moves by up to an eighth of that, to keep a story whole."""
        story, pieces = self._stories[examples], -(-len(examples) // size)
        ends = np.r_[0, 1 + np.flatnonzero(story[1:] != story[:-1]), len(examples)]
        cuts = np.arange(1, pieces) * len(examples) // pieces
        nearest = ends[np.searchsorted((ends[1:] + ends[:-1]) / 2, cuts)]
        return np.split(examples, np.where(abs(nearest - cuts) <= size // 8, nearest, cuts))

    @cached_property
    def name_ids(self) -> np.ndarray:
        known = self.vocabulary.ids
        return np.array([known[word] for word in known if _is_name(word, known)], np.int32)

    def _with_names_hidden(self, batch: Batch, update: int) -> Batch:
        """Give some known names a random vector, as an unseen word gets: most new names are unseen."""
        settings, rng = self.settings, np.random.default_rng([self.settings.random_seed, update, 2])
        is_name = np.isin(batch.word_ids, self.name_ids)
        hidden = is_name & (rng.random(len(batch.word_ids)) < settings.hide_names)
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
            answer_word=renumbered[batch.answer_word],
            spellings=[batch.spellings[number] for number in order],
            choice_columns=[renumbered[columns] for columns in batch.choice_columns],
        )

    def _within_budget(
        self, batch: np.ndarray, story: np.ndarray | None = None, questions_per_document: int = 1
    ) -> Iterator[np.ndarray]:
        """Halve a batch, whose examples are in order of length, until each part is within the budgets."""
        spans = self.corpus.examples[batch]
        document, query = np.ptp(spans["document"][-1]), np.ptp(spans["query"], axis=1).max()
        load = document / DOCUMENT_BUDGET * max(1, query / QUERY_BUDGET)
        documents = 0 if story is None else len(set(story[batch].tolist()))
        rows = max(len(batch) / questions_per_document, documents)
        if len(batch) == 1 or rows * load <= self.settings.batch_size:
            yield batch
        else:
            for half in np.array_split(batch, 2):
                yield from self._within_budget(half, story, questions_per_document)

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
        swapped, markers = list(entities), self.vocabulary.marker_ids[: len(entities)]
        usual = self.ids[swapped]
        self.ids[swapped] = UNKNOWN
        self.ids[swapped[: len(markers)]] = markers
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
    """Whether it is more frequent with its capital than without. "I", "Mr." and the gap are not names."""
    capitalised = word.isalpha() and word[0].isupper() and not word.isupper()
    return capitalised and ids.get(word.lower(), np.inf) > ids[word]


def _pieces(examples: np.ndarray, size: int) -> list[np.ndarray]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]
