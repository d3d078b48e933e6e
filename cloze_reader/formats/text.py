"""An example from a user's own text, raw or in tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import mode
from typing import Any

from cloze_reader.errors import UserError
from cloze_reader.formats.example import (
    GAP,
    NAMED_GAP_PATTERN,
    NEWS_GAP_PATTERN,
    OTHER_GAP_PATTERNS,
    X_PATTERNS,
    Example,
    checked_example,
    excerpt,
    mark_gaps,
)
from cloze_reader.formats.tokeniser import ends_sentence, is_chinese, split_sentences, tokenise

Text = str | Sequence[str]

_GAP_PATTERNS = (NEWS_GAP_PATTERN, *X_PATTERNS, *OTHER_GAP_PATTERNS)
# The spellings that are a gap even beside another. In "Mr. ___", old books leave out a name.
_BLANK = r"(?<!\w)(?<!Mr\. )(?<!Mrs\. )(?<!Miss )[_＿]{3,}(?!\w)"
_SURE_GAP = re.compile(f"[XＸ]{{5,}}|{_BLANK}|(?i:{NAMED_GAP_PATTERN.pattern})")
_PUNCTUATION = " .,;:!?\"'“”‘’。，！？"


def make_example(
    document: Text | Sequence[Sequence[str]],
    question: Text,
    answer: Text | None = None,
    candidates: Sequence[Text] | None = None,
    id: str | int | None = None,
    *,
    answers: Sequence[Text] = (),
) -> Example:
    """Build an example from raw strings or token lists. XXXXX, ___, [MASK] or the like marks the gap.

    A candidate of several words becomes one token, New_York, wherever it stands. An answer of several
    words must be such a candidate: merging it alone would show the reader where the answer is.
    `answers` lists further right answers.
    """
    check_id(id)
    if not isinstance(candidates, list | tuple | None):
        raise UserError('the candidates are not a list; write them as ["cat", "dog"]')
    document, query = _as_prose(document), _query(_as_prose(question))
    sentences, raw = _document(document), isinstance(document, str)
    text = _searchable(sentences)

    options = [_spellings(candidate, "candidate", text, raw) for candidate in candidates or ()]
    options = list(filter(None, options))
    if len(options) > 1 and all(spellings[0].endswith(" .") for spellings in options):  # "cat.", "dog."
        options = [spellings[-1:] for spellings in options]
    phrases = [_find(spellings, text) or spellings[0] for spellings in options]
    if long_phrases := {tuple(phrase.split()) for phrase in phrases if " " in phrase}:
        sentences = [_merge(sentence, long_phrases) for sentence in _rejoined(sentences, long_phrases)]
        query, merged = _merge(query, long_phrases), _searchable(sentences)
        # One that stood only inside a longer candidate is now absent, so it too may take another case.
        phrases = [_find([phrase.replace(" ", "_")], merged) or phrase for phrase in phrases]
    listed = list(dict.fromkeys(phrase.replace(" ", "_") for phrase in phrases))

    given = [_spellings(value, "answer", text, raw) for value in [answer, *answers] if value is not None]
    right = list(dict.fromkeys(_answer(spellings, listed, text) for spellings in given if spellings))
    example = checked_example(sentences, query, None, candidates=listed or None, id=id)
    # Training uses the first, so that must be one which a reader can give.
    right.sort(key=lambda word: not any(word in s for s in sentences) or bool(listed) and word not in listed)
    return replace(example, answer=right[0], other_answers=tuple(right[1:])) if right else example


def check_id(id: object) -> None:
    if isinstance(id, bool) or not isinstance(id, str | int | None):
        raise UserError(f"the id {excerpt(str(id))} is neither text nor a whole number; put it in quotes")
    check_characters(str(id), "id")


def _as_prose(value: Any) -> Any:
    """Sentences, alone or grouped by paragraph, as one text. Anything else, tokens included, as it is."""
    if not isinstance(value, list | tuple):
        return value
    parts = list(chain.from_iterable(value)) if set(map(type, value)) <= {list, tuple} else value
    if set(map(type, parts)) != {str} or (words := len(" ".join(parts).split())) <= len(parts):
        return value
    # A token may hold a space, as "New York" does, but few do.
    ended = sum(len(part.split()) > 1 and part.rstrip()[-1] in _PUNCTUATION for part in parts)
    return "\n\n".join(parts) if words > 2 * len(parts) or ended > len(parts) / 2 else value


def _document(document: object) -> list[list[str]]:
    if isinstance(document, str):
        check_characters(document, "document")
        clauses = re.findall("[\u3400-\u9fff]{6}", document)  # a Chinese word has one to four characters
        if is_chinese(document) and len(clauses) > len(document.split()) / 4:
            raise UserError("the Chinese document is not segmented; put spaces between its words")
        return tokenise(document)
    if not isinstance(document, list | tuple):
        raise _not_text(document, "document")
    if all(isinstance(part, list | tuple) for part in document):
        return list(filter(None, (_tokens(sentence, "document") for sentence in document)))
    return split_sentences(_tokens(document, "document"))


def _query(question: object) -> list[str]:
    raw = isinstance(question, str)
    text = question if isinstance(question, str) else " ".join(_tokens(question, "question"))
    check_characters(text, "question")
    text = mark_gaps(text, _GAP_PATTERNS)
    if (gaps := len(_SURE_GAP.findall(text))) > 1:
        raise UserError(f"the question has {gaps} gaps; a reader fills one, so keep one")
    if not raw:
        return text.split()
    # The spaces just added would make an opening quote, as in "XXXXX, look like a closing one.
    if not is_chinese(text):
        text = re.sub(f"""(?<=["']) (?={GAP})|(?<={GAP}) (?=["'](?!\\w))""", "", text)
    return list(chain.from_iterable(tokenise(text)))


def _spellings(value: object, name: str, text: str, raw: bool) -> list[str]:
    """An answer or a candidate, split as the document was: as given, then without punctuation around it."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        return list(filter(None, [" ".join(_tokens(value, name))]))
    check_characters(value, name)
    spellings = []
    for spelling in dict.fromkeys([value, value.strip(_PUNCTUATION)]):
        whole = "_".join(spelling.split())
        words = chain.from_iterable(tokenise(spelling)) if raw else spelling.split()
        spellings.append(whole if f" {whole} " in text else " ".join(words))
    return list(filter(None, spellings))


def _answer(spellings: list[str], candidates: list[str], text: str) -> str:
    words = [spelling for spelling in spellings if " " not in spelling]
    if listed := _find([spelling.replace(" ", "_") for spelling in spellings], _searchable([candidates])):
        return listed
    if not words:
        remedy = "list it among the candidates, which merges it into one token, or use one word"
        raise UserError(f"the answer {excerpt(spellings[0])} has several words; {remedy}")
    place = re.fullmatch(r"(\d{1,3})(\.0)?", words[0])
    if candidates and place and int(place[1]) <= len(candidates) and not any(map(str.isdigit, candidates)):
        cause = f"the answer {words[0]} is a place among the candidates, which may count from 0 or from 1"
        raise UserError(f"{cause}; give the word itself")
    return _find(words, text) or words[0]


def _searchable(sentences: list[list[str]]) -> str:
    """Every token between spaces, so that a phrase is found only whole, and within one sentence."""
    return "\n".join(f" {' '.join(sentence)} " for sentence in sentences)


def _find(spellings: list[str], text: str) -> str | None:
    """The first of these that `text` holds: as it is, or else in the case that is commonest there."""
    for spelling in spellings:
        if f" {spelling} " in text:
            return spelling
        if found := re.findall(f"(?<= ){re.escape(spelling)}(?= )", text, re.IGNORECASE):
            return mode(found)
    return None


def _tokens(tokens: object, name: str) -> list[str]:
    if not isinstance(tokens, list | tuple) or not all(isinstance(token, str) for token in tokens):
        raise _not_text(tokens, name)
    check_characters("".join(tokens), name)
    return list(filter(None, ("_".join(token.split()) for token in tokens)))


def _not_text(value: object, name: str) -> UserError:
    return UserError(f"the {name} is {excerpt(str(value))}; give a string or a list of strings")


def check_characters(text: str, name: str) -> None:
    if re.search("[\0\ud800-\udfff]", text):
        raise UserError(f"the {name} holds bytes that are not UTF-8 text; remove them, or save it as UTF-8")


def _rejoined(sentences: list[list[str]], phrases: set[tuple[str, ...]]) -> list[list[str]]:
    """A stop inside a phrase, as in "Yahoo! News", ends no sentence."""
    stops = [(list(p[:n]), p[n]) for p in phrases for n in range(1, len(p)) if ends_sentence(p[n - 1])]
    joined: list[list[str]] = []
    for words in sentences:
        if joined and any(joined[-1][-len(start) :] == start and words[0] == after for start, after in stops):
            joined[-1] = joined[-1] + words
        else:
            joined.append(words)
    return joined


def _merge(tokens: list[str], phrases: set[tuple[str, ...]]) -> list[str]:
    """Join each phrase into one token, longest first."""
    sizes = sorted(set(map(len, phrases)), reverse=True)
    merged, start = [], 0
    while start < len(tokens):
        size = next((size for size in sizes if tuple(tokens[start : start + size]) in phrases), 1)
        merged.append("_".join(tokens[start : start + size]))
        start += size
    return merged
