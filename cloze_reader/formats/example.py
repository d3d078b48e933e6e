"""One cloze question, as every input format yields it, and how its gap is found."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import iadd
from typing import TypeVar

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.formats.tokeniser import split_sentences
from cloze_reader.formats.written import Written, align, readable

GAP = "XXXXX"
NEWS_GAP = "@placeholder"
ENTITY_PREFIX = "@entity"

MAX_DOCUMENT_TOKENS = 100_000
MAX_QUERY_TOKENS = 1_000
NO_DOCUMENT_REMEDY = "let a language model alone choose among candidates (python -m rerank baseline)"

# Spellings of the gap, tried in order. So in a query with XXXXX, a run of small x's or of underscores is
# ordinary text, as it is in the published sets. A Chinese keyboard types the full-width letters.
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
# For users' own questions. SURE_GAP is a gap even if the query has another. "Mr. ___" only hides a name.
_GAP_PATTERNS = (NEWS_GAP_PATTERN, *X_PATTERNS, *OTHER_GAP_PATTERNS)
_BLANK = r"(?<!\w)(?<!Mr\. )(?<!Mrs\. )(?<!Miss )[_＿]{3,}(?!\w)"
SURE_GAP = re.compile(f"[XＸ]{{5,}}|{_BLANK}|(?i:{NEWS_GAP}|{NAMED_GAP_PATTERN.pattern})")

_PUNCTUATION = re.compile(r"[\W_]+|-[LR][RSC]B-", re.IGNORECASE)  # the second is a Penn Treebank bracket

Word = TypeVar("Word", str, int)  # a token, or its number in a corpus


def is_entity(word: str) -> bool:
    return word.startswith(ENTITY_PREFIX)


def marker(number: int) -> str:
    return f"{ENTITY_PREFIX}{number}"


@dataclass(frozen=True, slots=True)
class Example:
    """A document and a query, as the tokens that a reader sees, and beside them as they were written."""

    document: list[list[str]]  # sentences; a format with no sentence breaks gives one
    query: list[str]
    gap: int | None = None  # query[gap] is GAP, or NEWS_GAP in the news formats
    answer: str | None = None
    candidates: list[str] | None = None  # distinct and not empty, where the data lists them
    id: str | int | None = None  # the user's own name for the question
    other_answers: tuple[str, ...] = ()  # just as right as `answer`, which is the one that training uses
    written: Written | None = field(default=None, compare=False, repr=False)  # None if it came as tokens

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer."""
        return () if self.answer is None else (self.answer, *self.other_answers)

    @property
    def written_answers(self) -> tuple[str, ...]:
        """The right answers as the user wrote them. Predictions are scored against these."""
        return tuple(self.written and self.written.answers or map(self.spell, self.answers))

    def without_answers(self) -> "Example":
        written = self.written and replace(self.written, answers=[])
        return replace(self, answer=None, other_answers=(), written=written)

    @property
    def tokens(self) -> list[str]:
        """The document without its sentence breaks."""
        return reduce(iadd, self.document, [])  # twice as quick as itertools.chain

    @property
    def sentences(self) -> list[list[str]]:
        """The document's sentences. News and LAMBADA come without breaks, so punctuation gives them."""
        return split_sentences(self.document[0]) if len(self.document) == 1 else self.document

    @property
    def choices(self) -> list[str]:
        """The tokens among which a system chooses its answer."""
        return choices_among(
            self.candidates, lambda: filter(is_entity, self.tokens), lambda: self.tokens, GAP
        )

    @property
    def word_choices(self) -> list[str]:
        """The choices without punctuation, for systems that cannot learn to ignore it as a reader does."""
        choices = self.choices
        return self.candidates or [word for word in choices if not _PUNCTUATION.fullmatch(word)] or choices

    @property
    def document_text(self) -> str:
        """The user's own text. Only a document that came as tokens is detokenised."""
        return readable(self.written.document if self.written else None, self._as_written[0])

    @property
    def question_text(self) -> str:
        """The question's text, with `query[gap]` for its gap."""
        return readable(self.written.question if self.written else None, self._as_written[1])

    @property
    def document_pieces(self) -> list[tuple[str, str]]:
        """For each token, how to show it, and the white space that follows it."""
        return self._with_names(align(self._as_written[0], self.document_text))

    @property
    def query_pieces(self) -> list[tuple[str, str]]:
        return self._with_names(align(self._as_written[1], self.question_text))

    def beside_name(self, word: str) -> str:
        """A marker as "@entity3 (Spain)", where its file names it."""
        return f"{word} ({name})" if self.written and (name := self.written.names.get(word)) else word

    def _with_names(self, pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(self.beside_name(word), space) for word, space in pieces]

    @property
    def _as_written(self) -> tuple[list[str], list[str]]:
        """The document's and the query's tokens, with each name back in place of our marker for it."""
        if not (self.written and self.written.mentions):
            return self.tokens, self.query
        mentions = iter(self.written.mentions)
        document, query = (
            [next(mentions, word) if is_entity(word) else word for word in words]
            for words in (self.tokens, self.query)
        )
        return document, query

    def spell(self, token: str) -> str:
        """A choice as the user wrote it: AT&T for the token AT_&_T."""
        return self.written.spellings.get(token, token) if self.written else token

    def token(self, word: str) -> str:
        """Undo `spell`. A word that is a token already stays as it is."""
        return self.written.tokens.get(word, word) if self.written else word


def choices_among(
    candidates: list[Word] | None,
    markers: Callable[[], Iterable[Word]],
    words: Callable[[], Iterable[Word]],
    gap: Word,
) -> list[Word]:
    """The candidates, else the document's entity markers, else all its words but the gap; each once."""
    if listed := candidates or list(dict.fromkeys(markers())):
        return listed
    distinct = dict.fromkeys(words())
    distinct.pop(gap, None)
    return list(distinct) or [gap]


def gap_marker(query: list[str]) -> str:
    return NEWS_GAP if NEWS_GAP in query else GAP


def split_query(text: str, marker: str = GAP) -> list[str]:
    """The tokens of a query, with its gap as a token of its own, spelled `marker`."""
    # The format's own marker comes first: beside @placeholder, "xxxxx" is an ordinary word.
    patterns = (*X_PATTERNS, NEWS_GAP_PATTERN) if marker == GAP else (NEWS_GAP_PATTERN, *X_PATTERNS)
    return mark_gaps(text, (*patterns, *OTHER_GAP_PATTERNS), f" {marker} ").split()


def mark_gaps(
    text: str, patterns: Iterable[re.Pattern[str]] = _GAP_PATTERNS, marker: str = f" {GAP} "
) -> str:
    """Put `marker` for each match of the first pattern that has one."""
    for pattern in patterns:
        if pattern.search(text):
            return pattern.sub(marker, text)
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
    needs_document: bool = True,
) -> Example:
    """An example with its gap located, or a refusal that names `path` and `line`."""
    size = sum(map(len, document))
    if size == 0 and needs_document:
        raise UserError(f"the question has no document; add its text, or {NO_DOCUMENT_REMEDY}", path, line)
    for part, n, limit in ("document", size, MAX_DOCUMENT_TOKENS), ("query", len(query), MAX_QUERY_TOKENS):
        if n > limit:
            raise UserError(f"the {part} has {n:,} tokens and the limit is {limit:,}; shorten it", path, line)
    return Example(document, query, query.index(marker) if marker in query else None, answer, candidates, id)


def excerpt(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:40] + "...")
