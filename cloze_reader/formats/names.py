"""Finding the names in English text, and putting entity markers in their place as CNN and Daily Mail have.

A name is a run of capitalised words. A lexicon tells a name from a common word that opens a sentence.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby

from cloze_reader.formats.example import GAP, NEWS_GAP, Example, is_entity, marker
from cloze_reader.formats.lexicon import is_place, usual_tag
from cloze_reader.formats.phrases import merge
from cloze_reader.formats.tokeniser import BRACKETS
from cloze_reader.formats.written import Written, align

Name = tuple[str, ...]  # its tokens

LONGEST_NAME = 6  # words; a longer run is a headline

_NEWS_MARKS = {"``": '"', "''": '"', "`": "'"} | {name: bracket for bracket, name in BRACKETS.items()}
_OPENERS = frozenset(['"', "'", "(", "[", ":", "--", "-", "•", "*"])  # a sentence may start after these


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NEVER = _set(f"I {GAP} Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
_MONTHS = _set("""january february march april may june july august september october november december
    jan feb aug sept oct nov dec""")
_TITLES = _set("""mr mrs ms miss dr prof professor sir dame rev president minister secretary senator sen rep
    governor gov mayor chancellor councillor ambassador commissioner judge chief chairman chairwoman director
    executive ceo officer inspector detective sergeant sgt captain capt lt col colonel gen coach spokesman
    spokeswoman pope""")
_TITLES_OR_NAMES = _set("king queen prince princess lord lady general major justice")  # King Street
_PORTFOLIOS = _set("State Defense Defence Staff Police")  # Secretary of State
_PARTICLES = _set("& de da del della di du la le van von der den bin ibn al el")
_COMPANIES = _set("inc corp corporation co ltd plc group holdings")
# York is not short for New York.
_PLACE_PREFIXES = _set("""new north south east west northern southern eastern western central great upper
    lower lake mount port fort saint st san latin""")


def anonymise(example: Example) -> Example:
    """With a marker for each entity, and its punctuation split as the news sets have it.

    The entities are the candidates and the names that are found; the answer has no say in them.
    An example that has markers already, or no entity, stays as it is.
    """
    if any(map(is_entity, example.tokens)):
        return example
    listed = example.candidates or []
    *document, query = (list(_as_news(words, listed)) for words in [*example.sentences, example.query])
    names = [*dict.fromkeys([*((word,) for word in listed), *find_names(document, query)])]
    entity = _join_aliases(names, listed)
    # A candidate stays a word of its own inside another entity's name, as York does in New York.
    names = [name for name in names if all(entity[name] == (word,) for word in name if word in listed)]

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

    def as_answer(word: str) -> str:
        meant = _meant_by(word, names, entity) if not listed else (word,)
        return markers.get(meant, word)

    written = example.written or Written()
    spelled = _spellings(tokens, written.document, entity_of) | {(w,): example.spell(w) for w in listed}
    spellings = {markers[name]: spelled.get(name, " ".join(name)) for name in markers}
    # Training uses the first answer, so that must be one which a reader can give.
    answers = sorted(dict.fromkeys(map(as_answer, example.answers)), key=lambda word: not is_entity(word))
    spellings |= {word: word.replace("_", " ") for word in answers if "_" in word}
    return replace(
        example,
        document=list(map(marked, document)),
        query=marked(query),
        gap=None if example.gap is None else query.index(example.query[example.gap]),
        answer=answers[0] if answers else None,
        other_answers=tuple(answers[1:]),
        candidates=marked(listed) or None,
        written=replace(written, spellings=spellings, mentions=[m.replace("\t", "_") for m in mentions]),
    )


def _as_news(words: Iterable[str], whole: Collection[str]) -> Iterator[str]:
    """Straight quotes, plain brackets, and "Paris - based"."""
    before = ""
    for word in words:
        if word in whole or not _splits(word.split("-"), before):
            yield word if word in whole else _NEWS_MARKS.get(word, word)
        else:
            yield from re.split("(-)", word)
        before = word


def _splits(parts: list[str], before: str) -> bool:
    """At its hyphens, unless it is a name: "Rolls-Royce", "al-Assad", or the syllables of "Ban Ki-moon"."""
    first, *others = parts
    if not (others and all(parts)):
        return False
    if all(map(_is_capitalised, others)):
        return not (_is_capitalised(first) or first in _PARTICLES)
    is_syllables = max(map(len, parts)) <= 4 and usual_tag(others[-1]) in ("", "NN")
    return not (_is_capitalised(before) and _is_capitalised(first) and is_syllables)


def find_names(document: list[list[str]], query: list[str]) -> list[Name]:
    """Each once, in no useful order."""
    sure: dict[Name, None] = {}
    opening = []  # runs whose first word would have its capital anyway, each with the word after it
    for words in [*(words for words in document if not _is_headline(words)), query]:
        for start, run in _runs(words):
            if (start == 0 or words[start - 1] in _OPENERS) and _is_common(run[0]):
                opening.append((run, [*words, ""][start + len(run)]))
            else:
                sure |= dict.fromkeys(_without_titles(run))
    known = {*sure, *(name[-1:] for name in sure)}
    known |= {name[:1] for name in sure if not any(map(_is_common, name[1:]))}
    in_text = set(chain(*document, query))
    for run, after in opening:
        may_be_name = usual_tag(run[0]).startswith("NNP")
        is_alone = _stands_alone(run[0], after) and run[0].lower() not in in_text
        keeps_first = run in known or (may_be_name and (len(run) > 1 or is_alone))
        sure |= dict.fromkeys(_without_titles(run if keeps_first else run[1:]))
    return [name for name in sure if len(name) <= LONGEST_NAME]


def _stands_alone(word: str, after: str) -> bool:
    """As in "Rose left" and "Apple's". A common noun would have an article there, unless it is a plural."""
    is_plural = word.endswith("s") or word in ("Police", "People")
    return not is_plural and (after in ("'s", "and") or usual_tag(after) in ("VBD", "VBN", "VBZ", "MD"))


def _is_headline(words: list[str]) -> bool:
    common = [word for word in words if _is_capitalised(word) and _is_common(word)]
    return len(common) > 1 and words[-1] != "." and not any(w.islower() and len(w) > 3 for w in words)


def _runs(words: list[str]) -> Iterator[tuple[int, Name]]:
    """Capitalised words in a row, each run after its place: "Vincent van Gogh", or "Bank of England"."""
    start, run, links = 0, list[str](), list[str]()
    for place, word in enumerate([*words, ""]):
        if _is_capitalised(word):
            start, run, links = start if run else place, [*run, *links, word], []
        elif run and (word in _PARTICLES or _is_link(run, word, words[place + 1 : place + 2])):
            links.append(word)
        elif run:
            yield start, tuple(run)
            run, links = [], []


def _is_link(run: list[str], word: str, following: list[str]) -> bool:
    """As in "Bank of England" and "People's Party", but not in "Ann of Oslo" or "Spain's Red Cross"."""
    if word == "'s":
        return all(map(_is_common, [*run, *following]))
    return word == "of" and _is_common(run[-1])


def _without_titles(run: Name) -> Iterator[Name]:
    """The names in a run: "Russian Prime Minister Dmitry Medvedev" has two. A month alone is none."""
    is_title = [
        _plain(word) in _TITLES
        or (_plain(word) in _TITLES_OR_NAMES and (after == "of" or not _is_common(after)))
        or (before == "of" and word in _PORTFOLIOS and not _TITLES.isdisjoint(map(_plain, run)))
        for before, word, after in zip(["", *run], run, [*run[1:], "the"], strict=False)
    ]
    for titles, group in groupby(range(len(run)), is_title.__getitem__):
        places = list(group)
        name = [] if titles else [run[place] for place in places]
        while name and places[-1] + 1 < len(run) and _is_common(name[-1]):  # "Prime" is part of the title
            name.pop()
        while name and (name[0] in ("The", "A", "An") or not _is_capitalised(name[0])):
            del name[0]
        if name and not (len(name) == 1 and _plain(name[0]) in _MONTHS):
            yield tuple(name)


def _join_aliases(names: list[Name], candidates: Collection[str]) -> dict[Name, Name]:
    """For each name, the one that stands for its entity: a candidate, or else the longest.

    A short name joins a long one only if it fits no other, and two candidates never join.
    """
    entity: dict[Name, Name] = {}
    fits: defaultdict[Name, set[Name]] = defaultdict(set)  # by short form
    same: dict[Name, Name] = {}  # by plain words
    candidate_of: dict[Name, Name] = {}
    for name in sorted(names, key=lambda name: -len(_words(name))):
        words = tuple(map(_plain, _words(name)))
        longer = {same[words]} if words in same else fits[words] | fits[(name[0].replace(".", ""), "")]
        first = next(iter(longer)) if len(longer) == 1 else name
        if len(name) == 1 and name[0] in candidates:
            first = name if first in candidate_of else first
            candidate_of[first] = name
        entity[name] = first
        same.setdefault(words, first)
        for form in _short_forms(_words(name)):
            fits[form].add(first)
    return {name: candidate_of.get(first, first) for name, first in entity.items()}


def _short_forms(words: list[str]) -> Iterator[Name]:
    """Initials, as ("EU", ""); then, unless it is a place or a body, the surname and the first name."""
    if len(words) < 2:
        return
    yield "".join(word[0] for word in words if word[0].isupper()), ""
    plain = tuple(map(_plain, words))
    if plain[0] not in _PLACE_PREFIXES and not {"of", "&"} & set(plain):
        yield from (plain[start:] for start in range(1, len(plain)))
        yield plain[0], plain[-1]
        if plain[1] in _COMPANIES or not any(map(_is_common, words[1:])):
            yield plain[:1]


def _meant_by(answer: str, names: list[Name], entity: dict[Name, Name]) -> Name:
    """The entity that an answer names by any alias, with or without a title; () if there is not just one."""
    *_, name = (answer,), *_without_titles(tuple(answer.split("_")))
    if name in entity:
        return entity[name]
    joined = _join_aliases([*names, name], ())
    meant = {entity[other] for other in names if joined[other] == joined[name]}
    return meant.pop() if len(meant) == 1 else ()


def _spellings(tokens: list[str], text: str | None, entity_of: dict[str, Name]) -> dict[Name, str]:
    """Each entity's longest mention as the document has it; a dateline's capitals lose a tie."""
    pieces = align([token.replace("\t", "_") for token in tokens], text) if text else []
    words = [" ".join(word.split()) for word, _ in pieces] or [token.replace("\t", " ") for token in tokens]
    found = [
        (entity_of[token], word) for token, word in zip(tokens, words, strict=True) if token in entity_of
    ]
    return dict(sorted(found, key=lambda pair: (len(pair[1]), not pair[1].isupper())))


def _words(name: Name) -> list[str]:
    """A candidate of several words is one token."""
    return [word for token in name for word in token.split("_") if word] or list(name)


def _plain(word: str) -> str:
    return word.lower().replace(".", "")


def _is_capitalised(word: str) -> bool:
    """So are eBay and al-Assad."""
    return word[:1].isalpha() and word != word.lower() and word not in _NEVER and word != NEWS_GAP


def _is_common(word: str) -> bool:
    """Whether it is also a word in lower case. WHO is not "who", and nor is China "china"."""
    is_acronym = len(word) > 1 and word.isupper()
    return not is_acronym and bool(usual_tag(word.lower())) and not is_place(word)
