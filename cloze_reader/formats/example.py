"""One cloze question, as every input format yields it, and how its gap is found."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath
from cloze_reader.formats.tokeniser import split_sentences

GAP = "XXXXX"
NEWS_GAP = "@placeholder"
ENTITY_PREFIX = "@entity"

MAX_DOCUMENT_TOKENS = 100_000
MAX_QUERY_TOKENS = 1_000

# Spellings of the gap. A query's gap is the first of these that it holds, so beside XXXXX a run of small x's
# or of underscores is ordinary text, as it is in the published sets. A Chinese keyboard types full widths.
X_PATTERNS = (re.compile("[XＸ]{5,}"), re.compile("[XxＸｘ]{5,}"))
NEWS_GAP_PATTERN = re.compile(NEWS_GAP, re.IGNORECASE)
_NAME = " ?(?:mask|blank|gap|placeholder|extra_id_0) ?"
NAMED_GAP_PATTERN = re.compile(rf"\[{_NAME}\]|<{_NAME}>|\{{\{{?{_NAME}\}}\}}?", re.IGNORECASE)
OTHER_GAP_PATTERNS = (
    NAMED_GAP_PATTERN,
    re.compile("[_＿]{3,}"),
    re.compile(r"(?<!\w)(?:[XxＸｘ]{4}|[_＿]{2})(?!\w)"),
    re.compile(r"(?<!\w)(?:[XＸ]{3}|[_＿](?: [_＿])*)(?!\w)"),
)


def is_entity(word: str) -> bool:
    return word.startswith(ENTITY_PREFIX)


@dataclass(frozen=True, slots=True)
class Example:
    """A document and a query, as tokens in their original spelling."""

    document: list[list[str]]  # sentences; a format with no sentence breaks gives one
    query: list[str]
    gap: int | None = None  # query[gap] is GAP, or NEWS_GAP in the news formats
    answer: str | None = None
    candidates: list[str] | None = None  # distinct and not empty, where the data lists them
    id: str | int | None = None  # the user's own name for the question
    other_answers: tuple[str, ...] = ()  # just as right as `answer`, which is the one that training uses

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer."""
        return () if self.answer is None else (self.answer, *self.other_answers)

    @property
    def tokens(self) -> list[str]:
        """The document without its sentence breaks."""
        return list(chain.from_iterable(self.document))

    @property
    def sentences(self) -> list[list[str]]:
        """The document's sentences. News and LAMBADA come without breaks, so punctuation gives them."""
        return split_sentences(self.document[0]) if len(self.document) == 1 else self.document

    @property
    def choices(self) -> list[str]:
        """What a system ranks: the candidates, else the document's entities, else all its words."""
        if self.candidates:
            return self.candidates
        words = [word for word in dict.fromkeys(self.tokens) if word != GAP] or [GAP]
        return [word for word in words if is_entity(word)] or words


def split_query(text: str, marker: str = GAP) -> list[str]:
    """The tokens of a query, with its gap as a token of its own, spelled `marker`."""
    # The format's own marker comes first: beside @placeholder, "xxxxx" is an ordinary word.
    patterns = (*X_PATTERNS, NEWS_GAP_PATTERN) if marker == GAP else (NEWS_GAP_PATTERN, *X_PATTERNS)
    return mark_gaps(text, (*patterns, *OTHER_GAP_PATTERNS), marker).split()


def mark_gaps(text: str, patterns: Iterable[re.Pattern[str]], marker: str = GAP) -> str:
    """Put `marker`, between spaces, for each match of the first pattern that has one."""
    for pattern in patterns:
        if pattern.search(text):
            return pattern.sub(f" {marker} ", text)
    return text


def checked_example(
    document: list[list[str]],
    query: list[str],
    answer: str | None,
    path: AnyPath | None = None,
    line: int | None = None,
    *,
    marker: str = GAP,
    candidates: list[str] | None = None,
    id: str | int | None = None,
) -> Example:
    """An example with its gap located, or a refusal that names `path` and `line`."""
    size = sum(map(len, document))
    if size == 0:
        raise UserError("the question has no document; add its text, or remove the question", path, line)
    for part, n, limit in ("document", size, MAX_DOCUMENT_TOKENS), ("query", len(query), MAX_QUERY_TOKENS):
        if n > limit:
            raise UserError(f"the {part} has {n:,} tokens and the limit is {limit:,}; shorten it", path, line)
    return Example(document, query, query.index(marker) if marker in query else None, answer, candidates, id)


def excerpt(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:40] + "...")
