"""Putting entity markers in place of a text's names, so that it looks like CNN and Daily Mail."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from cloze_reader.formats.example import Example, is_entity, marker
from cloze_reader.formats.lexicon import usual_tag
from cloze_reader.formats.names import PARTICLES, Name, find_entities, is_capitalised, is_same_name
from cloze_reader.formats.phrases import merge
from cloze_reader.formats.tokeniser import BRACKETS, tokenise
from cloze_reader.formats.written import Written, align

_NEWS_MARKS = {"``": '"', "''": '"', "`": "'"} | {name: bracket for bracket, name in BRACKETS.items()}


def anonymise(example: Example) -> Example:
    """The example with a marker for each entity, and its punctuation split as the news sets have it.

    The entities are the candidates and the names that are found; the answer plays no part in finding them.
    An example that has markers already, or no entity, stays as it is.
    """
    if any(map(is_entity, example.tokens)):
        return example
    listed = example.candidates or []
    *document, query = (list(_as_news(words, listed)) for words in [*_sentences(example), example.query])
    entity = find_entities(document, query, listed)
    # A candidate stays a word of its own inside another entity's name, as York does in New York.
    names = [name for name in entity if all(entity[name] == (word,) for word in name if word in listed)]

    *document, query = merge([*document, query], set(names), joint="\t")
    entity_of = {"\t".join(name): entity[name] for name in names}
    tokens = list(chain.from_iterable(document))
    if entity_of.keys().isdisjoint(tokens):
        return example
    mentions = [word for word in [*tokens, *query] if word in entity_of]
    entities = dict.fromkeys([*map(entity_of.__getitem__, mentions), *((word,) for word in listed)])
    markers = {name: marker(number) for number, name in enumerate(entities)}

    def marked(words: Iterable[str]) -> list[str]:
        return [markers[entity_of[word]] if word in entity_of else word for word in words]

    written = example.written or Written()
    found = _mentions(tokens, written.document, entity_of)
    # An entity is spelled as its longest mention, preferably one that is not all in capitals.
    spelled = dict(sorted(found, key=lambda pair: (len(pair[1]), not pair[1].isupper())))
    spelled |= {(word,): example.spell(word) for word in listed}
    spellings = {markers[name]: spelled.get(name, " ".join(name)) for name in markers}

    # The markers that training aims at. Predictions are scored against the user's own answers instead.
    answers = [] if listed else [markers[name] for name in _named_by(example.written_answers, found)]
    answers = answers or marked(example.answers)
    return replace(
        example,
        document=list(map(marked, document)),
        query=marked(query),
        gap=None if example.gap is None else query.index(example.query[example.gap]),
        answer=answers[0] if answers else None,
        other_answers=tuple(answers[1:]),
        candidates=marked(listed) or None,
        written=replace(
            written,
            spellings=spellings,
            mentions=[mention.replace("\t", "_") for mention in mentions],
            answers=list(example.written_answers),
        ),
    )


def _sentences(example: Example) -> list[list[str]]:
    """A corpus stores no sentence breaks, and only the text shows where a headline ends."""
    text = example.written.document if example.written and len(example.document) == 1 else None
    sentences = tokenise(text or "")
    return sentences if list(chain.from_iterable(sentences)) == example.tokens else example.sentences


def _as_news(words: Iterable[str], whole: Collection[str]) -> Iterator[str]:
    """The words as the news sets spell them: straight quotes, plain brackets, and "Paris - based"."""
    before = ""
    for word in words:
        if word in whole or not _splits(word.split("-"), before):
            yield word if word in whole else _NEWS_MARKS.get(word, word)
        else:
            yield from re.split("(-)", word)
        before = word


def _splits(parts: list[str], before: str) -> bool:
    """Whether to split a word at its hyphens. Names stay whole: "Rolls-Royce", "al-Assad", "Ban Ki-moon"."""
    first, *others = parts
    if not (others and all(parts)):
        return False
    if all(map(is_capitalised, others)):
        return not (is_capitalised(first) or first in PARTICLES)
    is_syllables = max(map(len, parts)) <= 4 and usual_tag(others[-1]) in ("", "NN")
    return not (is_capitalised(before) and is_capitalised(first) and is_syllables)


def _mentions(tokens: list[str], text: str | None, entity_of: dict[str, Name]) -> list[tuple[Name, str]]:
    """Each name in the document: its entity, and how the document spells it."""
    pieces = align([token.replace("\t", "_") for token in tokens], text) if text else []
    words = [" ".join(word.split()) for word, _ in pieces] or [token.replace("\t", " ") for token in tokens]
    return [(entity_of[token], word) for token, word in zip(tokens, words, strict=True) if token in entity_of]


def _named_by(answers: Iterable[str], mentions: list[tuple[Name, str]]) -> list[Name]:
    """The entities that these answers name. An answer that fits several entities names none."""
    distinct, named = set(mentions), list[Name]()
    for answer in answers:
        fitting = {name for name, text in distinct if text == answer}
        fitting = fitting or {name for name, text in distinct if is_same_name(text, answer)}
        named += fitting if len(fitting) == 1 else ()
    return list(dict.fromkeys(named))
