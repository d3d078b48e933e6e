"""From tokens back to text: the user's own text if it was kept, and otherwise the tokens detokenised."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from cloze_reader.formats.tokeniser import BRACKETS, INVISIBLE, PLAIN_MARKS, is_tokenised

_SPACE = re.compile(r"\s*")
_BRACKET_NAME = re.compile("-[LR][RSC]B-")
_CHARACTER = re.compile(rf"{_BRACKET_NAME.pattern}|\S")
_BRACKET_OF = {name: bracket for bracket, name in BRACKETS.items()}
_CHINESE = "[\u3000-\u9fff\uff00-\uffef]"
_SPACE_IN_CHINESE = re.compile(f"(?<![!-~]) (?={_CHINESE})|(?<={_CHINESE}) (?![!-~])")  # but not beside ASCII
_OPENING_QUOTES = dict.fromkeys(["``", "''", '"'], "``") | dict.fromkeys(["`", "'"], "`")
# A straight quote both opens and closes, so it could not say which of two tokens it stands for.
_CURLY_QUOTES = {"``": "“", "''": "”", "`": "‘"}


@dataclass(frozen=True, slots=True)
class Written:
    """A question as its user wrote it. A text is None if it was given as tokens."""

    document: str | None = None
    question: str | None = None  # with XXXXX for its gap
    spellings: dict[str, str] = field(default_factory=dict)  # by token, where a choice is spelled otherwise
    names: dict[str, str] = field(default_factory=dict)  # by entity marker, from a .question file
    mentions: list[str] = field(default_factory=list)  # the names that we replaced by markers, in order
    # The user's answers, and after them the document's spelling of any that differ from it in case or marks.
    answers: list[str] = field(default_factory=list)

    @property
    def tokens(self) -> dict[str, str]:
        """The reverse of `spellings`."""
        return {word: token for token, word in self.spellings.items()}


def readable(text: str | None, tokens: Sequence[str]) -> str:
    """`text` for people to read. If it is missing or is itself tokenised, detokenise."""
    if text is None:
        return detokenise(tokens)
    return detokenise(text.split()) if re.search(r" [.,?!](?!\S)", text) and is_tokenised(text) else text


def detokenise(tokens: Sequence[str]) -> str:
    """Penn Treebank tokens, or Chinese words, as people would write them."""
    from nltk.tokenize.treebank import TreebankWordDetokenizer  # slow to load

    spaced = ["... " if token == "..." else token for token in _paired_quotes(tokens)]  # or NLTK leaves none
    text = TreebankWordDetokenizer().detokenize(spaced, convert_parentheses=True)
    return close_up_chinese(re.sub("` ?", "'", text))


def _paired_quotes(tokens: Sequence[str]) -> Iterator[str]:
    """NLTK opens a quotation only at a backtick. News has " on both sides, and CBT often has '' or '."""
    is_open: dict[str, bool] = {}  # by the opening mark; unknown at first, as a passage may begin in speech
    for last, token in pairwise(["", *tokens]):
        if opening := _OPENING_QUOTES.get(token):
            after_word = last[-1:].isalnum()
            if token == "'":  # after a word, it may be an apostrophe
                opens = not after_word and not is_open.get(opening, bool(last))
            else:
                opens = not is_open.get(opening, token == "''" and bool(last) and not after_word)
            is_open[opening] = token == opening or opens
            token = opening if is_open[opening] else opening.replace("`", "'")
        yield token


def close_up_chinese(text: str) -> str:
    return _SPACE_IN_CHINESE.sub("", text)


def align(tokens: Sequence[str], text: str) -> list[tuple[str, str]]:
    """How `text` spells each of its tokens, and the white space that follows it."""
    text, starts, end = unicodedata.normalize("NFC", text), [], 0
    for token in tokens:
        start = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        if text.startswith(token, start):
            end = start + len(token)
        else:
            start, end = _span(token, text, start)
        starts.append(start)
    pieces = [text[start:stop] for start, stop in pairwise([*starts, len(text)])]
    return [(word := piece.rstrip(), piece[len(word) :]) for piece in pieces]


def _span(token: str, text: str, start: int) -> tuple[int, int]:
    """Where the token next stands in `text`. Characters that the tokeniser dropped are skipped."""
    wanted, first = _plain(token.replace("_", "") or token), None
    for found in _CHARACTER.finditer(text, start):
        if (seen := _plain(found[0])) and wanted.startswith(seen[: len(wanted)]):
            wanted, first = wanted[len(seen) :], found.start() if first is None else first
            if not wanted:
                return first, found.end()
    return start, start


@lru_cache(maxsize=1024)
def _plain(text: str) -> str:
    """One spelling for all the ways to write a bracket, a quote or a dash."""
    text = _BRACKET_NAME.sub(lambda name: _BRACKET_OF[name[0]], unicodedata.normalize("NFC", text))
    return text.translate(PLAIN_MARKS).replace(" ", "").replace("`", "'").replace('"', "''")


def respelled(tokens: Sequence[str], text: str) -> dict[str, str]:
    """The tokens that `text` spells otherwise where it first has them, such as -LRB- and O'Neil."""
    first = dict(zip(reversed(tokens), reversed(align(tokens, text)), strict=True))
    words = {token: word.strip(INVISIBLE) for token, (word, _) in first.items()}
    return {token: _CURLY_QUOTES.get(token, word) for token, word in words.items() if word not in (token, "")}


def sentence_texts(sentences: Sequence[Sequence[str]], text: str) -> list[str]:
    """`text` cut into these sentences of its tokens. Each keeps the white space that follows it."""
    pieces = iter(align([token for sentence in sentences for token in sentence], text))
    return ["".join("".join(next(pieces)) for _ in sentence) for sentence in sentences]
