"""The words that have a row in the embeddings, and the labels of a reader that picks one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from cloze_reader.common.settings import Settings, Traits
from cloze_reader.data.corpus import Corpus
from cloze_reader.formats.example import GAP, NEWS_GAP, is_entity, marker

UNKNOWN = 0  # id 1 is the original's delimiter, |||
FIRST_WORD = 2
UNKNOWN_LABEL = "<unk_entity>"


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # from id FIRST_WORD on
    left_out: list[str]  # seen in training, but past --max_words
    labels: list[str]  # empty for a reader that points
    relabelled: bool  # if so, the nth entity of an example is the word marker(n), and the label 1 + n
    needs_choices: bool = False  # trained to rank only candidates or entities, so it cannot rank other words
    anonymised: bool = False  # trained on entity markers, so the names of a raw text must become markers

    @classmethod
    def of(
        cls, word_dict: Mapping[str, int], train: Corpus, settings: Settings, traits: Traits
    ) -> "Vocabulary":
        """The words of `utils.build_dict`, in its order. Relabelling puts its own markers before them."""
        words = sorted(word_dict, key=word_dict.__getitem__)
        seen = [word for word, _ in count_words(train, settings).most_common()]
        labels, entities = [], _most_entities(train) if traits.picks_label and settings.relabeling else 0
        if entities:
            labels = [UNKNOWN_LABEL, *map(marker, range(entities))]
            words, seen = ([word for word in some if not is_entity(word)] for some in (words, seen))
            room = max(settings.max_words - entities, 0) if settings.max_words else None
            words = labels[1:] + words[:room]
        elif traits.picks_label:
            labels = [UNKNOWN_LABEL, *_plain_labels(train, settings)]
        kept = set(words)
        left_out = [word for word in seen if word not in kept]
        return cls(words, left_out, labels, relabelled=entities > 0).trained_on(train, traits)

    def trained_on(self, train: Corpus, traits: Traits) -> "Vocabulary":
        """With a note of the kind of questions that it is trained on."""
        needs_choices = traits.among_choices and not train.lacks_choices
        return replace(self, needs_choices=needs_choices, anonymised=train.is_anonymised)

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def plus(self, word_dict: Mapping[str, int], train: Corpus, settings: Settings) -> "Vocabulary":
        """For fine-tuning: the new words and labels follow the old ones, whose ids stay the same."""
        spelled = (self.spelling(word, settings) for word in sorted(word_dict, key=word_dict.__getitem__))
        new, labels = [word for word in dict.fromkeys(spelled) if word not in self.ids], self.labels
        if self.relabelled:
            markers = list(map(marker, range(len(labels) - 1, _most_entities(train))))
            new, labels = markers + [word for word in new if not is_entity(word)], labels + markers
        elif labels:
            more = (self.spelling(label, settings) for label in _plain_labels(train, settings))
            labels = list(dict.fromkeys([*labels, *more]))
        kept, seen = {*self.words, *new}, dict.fromkeys([*self.left_out, *count_words(train, settings)])
        left_out = [word for word in seen if word not in kept]
        return replace(self, words=self.words + new, left_out=left_out, labels=labels)

    def spelling(self, word: str, settings: Settings) -> str:
        """As `fold` gives it. But a model that has read only lower-case text takes "The" for its "the"."""
        word = fold(word, settings)
        if self._is_lower_case and word not in self.ids and word != GAP and word.lower() in self.ids:
            return word.lower()
        return word

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, FIRST_WORD)}

    @cached_property
    def spellings(self) -> np.ndarray:
        """By id."""
        return np.array([""] * FIRST_WORD + self.words, object)

    @cached_property
    def marker_ids(self) -> np.ndarray:
        return np.array([number for word, number in self.ids.items() if is_entity(word)], np.int32)

    @cached_property
    def _is_lower_case(self) -> bool:
        """Cased text has capitals among its hundred commonest words. Fine-tuning adds words after those."""
        commonest = islice((word for word in self.words if word.isalpha() and word != GAP), 100)
        return not any(word[0].isupper() for word in commonest)


def _most_entities(train: Corpus) -> int:
    """A bound on one example's entities, without a pass over the documents."""
    markers = len({word.lower() for word in train.word_counts if is_entity(word)})
    longest = (train.lengths("document") + train.lengths("query")).max()
    return int(min(markers + train.lengths("candidates").max(), longest))


def _plain_labels(train: Corpus, settings: Settings) -> list[str]:
    """Without relabelling: the markers, and every word that is an answer."""
    markers = (word for word, _ in count_words(train, settings).most_common() if is_entity(word))
    answers = (fold(train.words[word], settings) for word in np.unique(train.examples["answer"]))
    return list(dict.fromkeys([*markers, *answers]))


def count_words(corpus: Corpus, settings: Settings) -> Counter[str]:
    """Under the spellings that the reader sees."""
    counts: Counter[str] = Counter()
    for word, count in corpus.word_counts.items():
        counts[fold(word, settings)] += count
    return counts


def fold(word: str, settings: Settings) -> str:
    """The spelling under which a reader knows a word. All formats share one gap."""
    word = GAP if word == NEWS_GAP else word
    return word.lower() if settings.lowercase else word
