"""An example from a user's own text, raw or in tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from cloze_reader.common.errors import UserError
from cloze_reader.formats.example import GAP, SURE_GAP, Example, checked_example, excerpt, mark_gaps
from cloze_reader.formats.names import strip_titles, surname
from cloze_reader.formats.phrases import Finder, finder, merge, rejoin, unhyphenate
from cloze_reader.formats.tokeniser import is_chinese, split_sentences, tokenise
from cloze_reader.formats.written import Written, respelled

Text = str | Sequence[str]

_PUNCTUATION = " .,;:!?\"'“”‘’。，！？"


def make_example(
    document: Text | Sequence[Sequence[str]],
    question: Text,
    answer: Text | None = None,
    candidates: Sequence[Text] | None = None,
    id: str | int | None = None,
    *,
    answers: Sequence[Text] = (),
    spans: bool = False,
    needs_document: bool = True,
) -> Example:
    """Build an example from raw strings or token lists. XXXXX, ___, [MASK] or the like marks the gap.

    A candidate of several words becomes one token, New_York, wherever it stands. An answer is never merged
    like that, since it would show the reader where the answer is.
    `answers` lists further right answers. With `spans`, as in ReCoRD, candidates are cut out of compounds.
    """
    check_id(id)
    if not isinstance(candidates, list | tuple | None):
        raise UserError('the candidates are not a list; write them as ["cat", "dog"]')
    if candidates and len(candidates) == 1 and isinstance(candidates[0], list | tuple):  # a list for each gap
        candidates = candidates[0]
    document, question = _as_prose(document), _as_prose(question)
    whole, raw = _chinese_words(candidates or (), document), isinstance(document, str)
    sentences, query = _document(document, whole), _query(question, whole)
    find = _story(document, whole).find if isinstance(document, str) else finder(sentences)

    options = dict(_spellings(value, "candidate", find, raw) for value in candidates or ())
    options = {written: spellings for written, spellings in options.items() if spellings}
    if len(options) > 1 and all(spellings[0].endswith(" .") for spellings in options.values()):  # cat., dog.
        options = {written: spellings[-1:] for written, spellings in options.items()}
    names = {name for name, spellings in options.items() if spans or not find(spellings)}
    if isinstance(document, str) and (parted := unhyphenate(document, names, options)) != document:
        find, spans = finder(sentences := tokenise(parted, whole)), True
    if spans and isinstance(question, str):
        query = _query(unhyphenate(question, names, options), whole)
    phrases, find_merged = [find(spellings) or spellings[0] for spellings in options.values()], find
    if long_phrases := {tuple(phrase.split()) for phrase in phrases if " " in phrase}:
        *sentences, query = merge([*rejoin(sentences, long_phrases), query], long_phrases)
        find_merged = finder(sentences)
    # A candidate that stood only inside a longer one is now absent, so look for it in another letter case.
    tokens = [find_merged([token]) or token for token in (phrase.replace(" ", "_") for phrase in phrases)]
    listed = list(dict.fromkeys(tokens))
    example = checked_example(sentences, query, None, id=id, needs_document=needs_document or not listed)

    given = dict(_spellings(value, "answer", find, raw) for value in [answer, *answers] if value is not None)
    given = {written: spellings for written, spellings in given.items() if spellings}
    token_of = {written: _answer(spellings, listed, find) for written, spellings in given.items()}
    right = list(dict.fromkeys(token_of.values()))
    # Training uses the first answer, so put first those that a reader can give.
    right.sort(key=lambda word: find_merged([word]) != word or bool(listed) and word not in listed)

    text, asked = _text(document, example.tokens), _text(question, query)
    spelled = {token: name for token, name in zip(tokens, options, strict=True) if token not in options}
    if text and not listed:
        spelled = _story(text, whole).spellings if raw else respelled(example.tokens, text)
    # The document may spell an answer in another case, or without its full stop.
    respellings = (
        spelled.get(token, token)
        if token in listed or " " not in given[answer][-1]
        else find([answer.strip(_PUNCTUATION)]) or answer
        for answer, token in token_of.items()
    )
    texts = list(dict.fromkeys([*given, *respellings]))
    written = Written(text, asked and mark_gaps(asked, marker=GAP), spelled, answers=texts)
    first, others = right[0] if right else None, tuple(right[1:])
    return replace(example, answer=first, other_answers=others, candidates=listed or None, written=written)


def _text(value: Any, tokens: list[str]) -> str | None:
    """What the user wrote, unless that was just these tokens."""
    if isinstance(value, str):
        return value
    words = [word for part in value for word in ([part] if isinstance(part, str) else part)]
    return None if words == tokens else " ".join(words)


def check_id(id: object) -> None:
    if isinstance(id, bool) or not isinstance(id, str | int | None):
        raise UserError(f"the id {excerpt(str(id))} is neither text nor a whole number; put it in quotes")
    check_characters(str(id), "id")


def _as_prose(value: Any) -> Any:
    """Join a list of sentences, or of paragraphs of them, into one text. Tokens are left as they are."""
    if not isinstance(value, list | tuple):
        return value
    parts = list(chain.from_iterable(value)) if set(map(type, value)) <= {list, tuple} else value
    if set(map(type, parts)) != {str}:
        return value
    text = " ".join(parts)
    if is_chinese(text) and sum(len(p) > 2 and p[-1] in "。！？”" for p in parts) > len(parts) / 2:
        return "\n\n".join(parts)
    if (words := len(text.split())) <= len(parts):
        return value
    # A token may hold a space, as "New York" does, but few do.
    ended = sum(len(part.split()) > 1 and part.rstrip()[-1] in _PUNCTUATION for part in parts)
    return "\n\n".join(parts) if words > 2 * len(parts) or ended > len(parts) / 2 else value


def _chinese_words(candidates: Sequence[Text], document: object) -> tuple[str, ...]:
    """The candidates that segmenting must keep as words. Answers are left out, as that would show them.

    One character is often part of another word (猫 in 熊猫), so it is cut out only if it never stands alone.
    """
    words = [word.strip(_PUNCTUATION) for word in candidates if isinstance(word, str) and is_chinese(word)]
    text = document if isinstance(document, str) else ""
    return tuple(word for word in words if len(word) > 1 or not _story(text, ()).find([word]))


def _document(document: object, whole: tuple[str, ...]) -> list[list[str]]:
    if isinstance(document, str):
        return list(map(list, _story(document, whole).sentences))
    if not isinstance(document, list | tuple):
        raise _not_text(document, "document")
    if all(isinstance(part, list | tuple) for part in document):
        return list(filter(None, (_tokens(sentence, "document") for sentence in document)))
    return split_sentences(_tokens(document, "document"))


class _Story:
    """A tokenised document, which its questions share."""

    def __init__(self, text: str, whole: tuple[str, ...]):
        check_characters(text, "document")
        self.text, self.sentences = text, tokenise(text, whole)
        self.find = finder(self.sentences)

    @cached_property
    def spellings(self) -> dict[str, str]:
        return respelled(list(chain.from_iterable(self.sentences)), self.text)


_story = lru_cache(maxsize=128)(_Story)  # a document's questions usually come together


def _query(question: object, whole: tuple[str, ...]) -> list[str]:
    text = question if isinstance(question, str) else " ".join(_tokens(question, "question"))
    check_characters(text, "question")
    if (gaps := len(SURE_GAP.findall(text := mark_gaps(text)))) > 1:
        raise UserError(f"the question has {gaps} gaps; a reader fills one, so keep one")
    if not isinstance(question, str):
        return text.split()
    # The spaces just added would make an opening quote, as in "XXXXX, look like a closing one.
    if not is_chinese(text):
        text = re.sub(f"""(?<=["']) (?={GAP})|(?<={GAP}) (?=["'](?!\\w))""", "", text)
    return list(chain.from_iterable(tokenise(text, whole)))


def _spellings(value: object, name: str, find: Finder, raw: bool) -> tuple[str, list[str]]:
    """An answer or a candidate as written, and its tokens with and without the punctuation around it."""
    value = str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value
    if not isinstance(value, str):
        return (phrase := " ".join(_tokens(value, name))), [phrase] if phrase else []
    check_characters(value := value.strip(), name)
    if re.fullmatch(r"-?\d+\.0", value):  # pandas writes 2001.0 in a column that has an empty cell
        value = find([value, value.removesuffix(".0")]) or value
    spellings = []
    for spelling in dict.fromkeys([value, value.strip(_PUNCTUATION)]):
        if find([whole := "_".join(spelling.split())]) == whole:
            spellings.append(whole)
        else:
            words = chain.from_iterable(tokenise(spelling, re.findall(r"\w+", spelling)))  # not segmented
            spellings.append(" ".join(words if raw else spelling.split()))
    return value, list(filter(None, spellings))


def _answer(spellings: list[str], candidates: list[str], find: Finder) -> str:
    words = [spelling for spelling in spellings if " " not in spelling]
    if listed := finder([candidates])(spelling.replace(" ", "_") for spelling in spellings):
        return listed
    if not words and candidates:
        raise UserError(f"the answer {excerpt(spellings[0])} has several words; list it among the candidates")
    if not words:  # a reader points at one word, so it is trained on a person's surname
        phrase = find([*spellings[::-1], strip_titles(spellings[-1])]) or spellings[-1]
        return (find([surname(phrase) or strip_titles(phrase)]) or phrase).replace(" ", "_")
    if not any(map(str.isdigit, candidates)):
        refuse_place(words[0], candidates, "give the word itself")
    return find(words) or words[0]


def refuse_place(answer: object, candidates: Sequence, remedy: str) -> None:
    place = re.fullmatch(r"(\d{1,3})(\.0)?", str(answer))
    if candidates and place and int(place[1]) <= len(candidates):
        cause = f"the answer {answer} may be a place among the candidates, which may count from 0 or from 1"
        raise UserError(f"{cause}; {remedy}")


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
