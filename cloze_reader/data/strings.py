"""A data set as the Stanford code holds it: three lists of strings."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cloze_reader.common.files import AnyPath
from cloze_reader.data.corpus import Corpus
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import marker


class Strings(Sequence[list[str]]):
    """Acts as the tuple (documents, questions, answers), which it makes when it is first read."""

    def __init__(self, corpus: Corpus, relabeling: bool):
        self.corpus, self.relabeling = corpus, relabeling

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: Any) -> Any:
        return self._lists[index]

    def __eq__(self, other: object) -> bool:
        return other == self._lists

    @cached_property
    def _lists(self) -> tuple[list[str], ...]:
        corpus, lowered = self.corpus, [word.lower() for word in self.corpus.words]
        lists: tuple[list[str], ...] = [], [], []
        for example, answer in enumerate(corpus.examples["answer"].tolist()):
            numbers = corpus.number_entities(example) if self.relabeling else {}
            if numbers and answer >= 0 and corpus.is_marker[answer]:
                numbers.setdefault(answer, len(numbers))  # or its old number might name another entity
            markers = {word: marker(number) for word, number in numbers.items()}
            parts = [corpus.part(name, example).tolist() for name in ("document", "query")]
            for texts, words in zip(lists, [*parts, [answer] * (answer >= 0)], strict=True):
                texts.append(" ".join(markers.get(word) or lowered[word] for word in words))
        return lists


def as_corpus(data: Sequence[list[str]], path: AnyPath) -> Corpus:
    """What `utils.load_data` returned. Lists of the user's own, or edited in place, replace the corpus."""
    if isinstance(data, Strings) and (
        "_lists" not in vars(data) or data == Strings(data.corpus, data.relabeling)
    ):
        return data.corpus
    records = (
        {"document": document.split(), "question": question.split(), "answer": answer or None}
        for document, question, answer in zip(*data, strict=True)
    )
    return Corpus.of(read_examples(records), path)
