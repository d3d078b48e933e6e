"""Checks of a whole set of questions, for faults that would make its accuracy misleading."""

import re
from dataclasses import dataclass, field

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath
from cloze_reader.formats.example import ENTITY_PREFIX, Example, excerpt

# Why no reader can give an answer, and what to do where that is so for most of a file.
_FAULTS = {
    "among their candidates": "give each answer as the word itself, spelled as in its candidates",
    "in their document": "a reader answers with a word of the document, so check the answers' spelling",
    "among their document's @entity markers": "give each answer as its marker, or list the candidates",
}


@dataclass
class Health:
    """Counts of the faults found while reading. The fields are plain JSON, for the corpus cache."""

    reads_documents: bool = True  # a language model alone can choose a candidate that the document lacks
    questions: int = 0
    answered: int = 0
    without_gap: int = 0
    faults: dict[str, int] = field(default_factory=dict)  # how many answers have each of _FAULTS
    first: dict[str, str] = field(default_factory=dict)  # the first answer with each fault
    ignored_keys: list[str] = field(default_factory=list)
    buried: int = 0  # candidates that the document has only as part of a token
    first_buried: str = ""

    def count(self, example: Example) -> Example:
        self.questions += 1
        self.without_gap += example.gap is None
        if example.answer is not None:
            self.answered += 1
            faults = [self._fault(example, answer) for answer in example.answers]
            if all(faults):
                self.faults[faults[0]] = self.faults.get(faults[0], 0) + 1
                where = f"{excerpt(example.written_answers[0])} in question {self.questions}"
                self.first.setdefault(faults[0], where)
        if self.reads_documents and example.written and (buried := _buried_candidates(example)):
            self.buried += len(buried)
            self.first_buried = self.first_buried or f"{excerpt(buried[0])} in question {self.questions}"
        return example

    def report(self, path: AnyPath | None) -> None:
        """Refuse a set in which most answers cannot be right, and count lesser faults in warnings."""
        if not self.questions:
            raise UserError("holds no questions; check that it was written in full", path or "the input")
        found = {
            fault: f"{count} of {self.answered} answers are not {fault} (first, {self.first[fault]})"
            for fault, count in sorted(self.faults.items(), key=lambda item: -item[1])
        }
        keys = f"ignored the keys {', '.join(map(excerpt, self.ignored_keys))}" if self.ignored_keys else ""
        if sum(self.faults.values()) > self.answered / 2:
            cause = ", and ".join(filter(None, [*found.values(), keys]))
            raise UserError(f"most answers cannot be right: {cause}; {_FAULTS[next(iter(found))]}", path)
        if keys:
            warn(f"{keys}; docs/data.md lists those that are read", path)
        if self.without_gap:
            cause = f"{self.without_gap} of {self.questions} queries have no gap"
            warn(f"{cause}; if they should have one, write it as XXXXX", path)
        for cause in found.values():
            warn(f"{cause}, so no reader can give them", path)
        if self.buried:
            cause = f"{self.buried} candidates stand in their document, but never as a word of their own"
            warn(f"{cause} (first, {self.first_buried}), so no reader can give them", path)

    def _fault(self, example: Example, answer: str) -> str:
        unlisted, absent, unmarked = _FAULTS
        if example.candidates and answer not in example.candidates:
            return unlisted
        if example.candidates and not self.reads_documents:
            return ""
        if not any(answer in sentence for sentence in example.document):
            is_phrase = "_" in answer and f" {answer.replace('_', ' ')} " in f" {' '.join(example.tokens)} "
            return "" if is_phrase and not example.candidates else absent
        if example.candidates or answer.startswith(ENTITY_PREFIX):
            return ""
        return unmarked if f" {ENTITY_PREFIX}" in " ".join(["", *example.tokens]) else ""


def _buried_candidates(example: Example) -> list[str]:
    """Candidates that occur only inside a longer token, as York does if New York is a candidate too."""
    if not example.candidates:
        return []
    tokens = set(example.tokens)
    if not (absent := [token for token in example.candidates if token not in tokens]):
        return []
    words = _words(" ".join(example.tokens))
    known, text = set(words), f" {' '.join(words)} "
    return [
        example.spell(token)
        for token in absent
        if known.issuperset(own := _words(token)) and f" {' '.join(own)} " in text
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
