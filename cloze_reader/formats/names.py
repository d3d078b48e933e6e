"""Finding the names in English text, and joining those that stand for one entity.

A name is a run of capitalised words. A lexicon tells a name from a common word that opens a sentence.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby, pairwise
from unicodedata import normalize

from cloze_reader.formats.example import GAP, NEWS_GAP
from cloze_reader.formats.layout import NAME_SUFFIXES, is_title_case
from cloze_reader.formats.lexicon import (
    SURNAMES,
    TITLES,
    WEEKDAYS,
    is_common,
    is_given_name,
    is_place,
    plain,
    usual_tag,
    word_set,
)

Name = tuple[str, ...]  # its tokens

LONGEST_NAME = 6  # words; a longer run is a headline
PARTICLES = word_set("& de da del della di du la le van von der den bin ibn al el")

_OPENERS = frozenset(['"', "'", "(", "[", ":", "--", "-", "•", "*"])  # a sentence may start after these
_NEVER = WEEKDAYS | {"I", "By", "BY", GAP, NEWS_GAP}
_MONTHS = word_set("""january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec""")
_TITLES_OR_NAMES = word_set("king queen prince princess lord lady general major justice judge pope")
_WOMENS_TITLES = word_set("mrs ms miss lady")
_PORTFOLIOS = word_set("State Defense Defence Staff Police")  # Secretary of State
_GENERATIONS = word_set("jr sr ii iii")
_COMPANIES = word_set("inc corp corporation co ltd plc llc group holdings")
_PLACE_PREPOSITIONS = word_set("in near across throughout outside")
# York is not short for New York.
_PLACE_PREFIXES = word_set("""new north south east west northern southern eastern western central great upper
    lower lake mount mt port fort saint st san santa los las latin""")
# These end the name of a place or a body, even after a first name: Victoria Station.
_NOT_SURNAMES = word_set("""street road avenue square station airport bridge river island islands city county
    university college school hospital museum foundation institute bank prize award cup party union""")


def find_entities(document: list[list[str]], query: list[str], candidates: Sequence[str]) -> dict[Name, Name]:
    """Each candidate and each name in the text, with the name that stands for its entity."""
    names = [*dict.fromkeys([*((word,) for word in candidates), *find_names(document, query)])]
    return _join_aliases(names, candidates, _used_for_others(document))


def looks_like_person(name: str) -> bool:
    """Whether a name without titles has the form of a person's full name: not New York or Radio France."""
    words = [word for word in name.replace(",", " ").split() if plain(word) not in _GENERATIONS]
    has_capitals = all(is_capitalised(word) or word in PARTICLES - {"&"} for word in words)
    if len(words) < 2 or is_place(name) or not has_capitals:
        return False
    first, *_, last = (word.capitalize() if name.isupper() else word for word in words)
    if plain(first) in _PLACE_PREFIXES or plain(last) in _COMPANIES | _NOT_SURNAMES:
        return False
    is_initials = first.isupper() and first.endswith(".") and not is_place(first.replace(".", ""))
    unsure = [first] * (not is_initials) + [last] * (last not in SURNAMES)
    return is_given_name(first) or not any(is_common(w) or is_place(w) or w.isupper() for w in unsure)


def strip_titles(name: str) -> str:
    """ "Ingrid Solvang" from "Mayor Ingrid Solvang" or "Transport Minister Ingrid Solvang"."""
    words = name.split()
    ends = [end for end, is_title in enumerate(_mark_titles(words)[:-1], 1) if is_title]
    rest = words[max(ends, default=0) :]
    return " ".join(rest) if rest and is_capitalised(rest[0]) else name  # not "Mayor of London"


def surname(name: str) -> str | None:
    """The surname that may stand for a person's full name. None if it could mean a place, as Jordan may."""
    if not looks_like_person(name := strip_titles(name)):
        return None
    *_, last = (word for word in name.replace(",", " ").split() if plain(word) not in _GENERATIONS)
    return None if is_place(last) else last


def is_same_name(one: str, other: str) -> bool:
    """Whether one is the other without its title, or is that person's surname, as in "Mayor Solvang".

    Mrs. Halden is not taken for Tomas Halden.
    """
    one, other = (" ".join(normalize("NFC", name).split()) for name in (one, other))
    return any(
        short in (long, strip_titles(long))
        or (strip_titles(short) == surname(long) and not _has_womans_title(tuple(short.split())))
        for short, long in ((one, other), (other, one))
    )


def is_capitalised(word: str) -> bool:
    """Whether it has a capital and may be part of a name. That includes eBay and al-Assad."""
    return word[:1].isalpha() and word != word.lower() and word not in _NEVER


def find_names(document: list[list[str]], query: list[str]) -> list[Name]:
    """The distinct names, in no useful order. A document in lower case has none."""
    sure: dict[Name, None] = {}
    opening = []  # runs whose first word would have its capital anyway, each with the word after it
    for words in [*document, query]:
        if _is_headline(words, may_have_stop=words is query):
            words = ["" if is_common(word.capitalize()) else word for word in words]
        for start, run in _runs(words):
            is_name = len(run) > 1 and is_given_name(run[0]) and "?" not in words  # Will Norby won.
            if (start == 0 or words[start - 1] in _OPENERS) and is_common(run[0]) and not is_name:
                opening.append((run, [*words, ""][start + len(run)]))
            else:
                sure |= dict.fromkeys(_names_in(run))
    known = {*sure, *(name[-1:] for name in sure)}
    known |= {name[:1] for name in sure if not any(map(is_common, name[1:]))}
    in_text = set(chain(*document, query))
    for run, after in opening:
        may_be_name = usual_tag(run[0]).startswith("NNP")
        is_alone = _stands_alone(run[0], after) and run[0].lower() not in in_text
        keeps_first = run in known or (may_be_name and (len(run) > 1 or is_alone))
        sure |= dict.fromkeys(_names_in(run if keeps_first else run[1:]))
    # Mrs. Halden keeps her title only where it tells her from another Halden.
    names = [name[1:] if _has_womans_title(name) and name[1:] not in sure else name for name in sure]
    names = [name for name in dict.fromkeys(names) if len(name) <= LONGEST_NAME]
    return [] if _is_lower_case(document, names) else names


def _is_lower_case(document: list[list[str]], names: list[Name]) -> bool:
    """Whether sentences start without capitals, and so do most names. A stray "TV" makes no difference."""
    if sum(words[0].islower() - words[0].istitle() for words in document) <= 0:
        return False
    missed = {
        w for w in chain(*document) if w.islower() and not usual_tag(w) and usual_tag(w.title()) == "NNP"
    }
    return sum(name[0].istitle() for name in names) <= len(missed)


def _stands_alone(word: str, after: str) -> bool:
    """As in "Rose left" and "Apple's". A common noun would have an article there, unless it is a plural."""
    is_plural = word.endswith("s") or word in ("Police", "People")
    return not is_plural and (after in ("'s", "and") or usual_tag(after) in ("VBD", "VBN", "VBZ", "MD"))


def _is_headline(words: list[str], may_have_stop: bool) -> bool:
    """Whether common words have capitals here too, so that a capital is no sign of a name."""
    text = " ".join(words)
    if not is_title_case(words) or text.startswith(("By ", "BY ")) or looks_like_person(text):
        return False
    common = [word.lower() for word in words if is_capitalised(word) and is_common(word.capitalize())]
    has_enough = len(common) > 1 or any(word.endswith(("s", "ed")) for word in common)  # Solvang Wins
    return has_enough and (may_have_stop or text.isupper() or "." not in words)


def _runs(words: list[str]) -> Iterator[tuple[int, Name]]:
    """Each run of capitalised words, with its position: "Vincent van Gogh", or "Bank of England"."""
    start, run, links = 0, list[str](), list[str]()
    for place, word in enumerate([*words, ""]):
        if is_capitalised(word):
            start, run, links = start if run else place, [*run, *links, word], []
        elif run and (word in PARTICLES or _is_link(run, word, words[place + 1 : place + 2])):
            links.append(word)
        elif run:
            yield start, tuple(run)
            run, links = [], []


def _is_link(run: list[str], word: str, following: list[str]) -> bool:
    """As in "Bank of England", "People's Party" and "Halden, Jr.", not "Ann of Oslo" or "Spain's Army"."""
    if word == "'s":
        return all(map(is_common, [*run, *following]))
    if word == ",":
        return not NAME_SUFFIXES.isdisjoint(map(plain, following))
    return word == "of" and is_common(run[-1])


def _mark_titles(run: Sequence[str]) -> list[bool]:
    """For each word, whether it is a title. King is one in King Olav, but not in King Street or Ann King."""
    return [
        plain(word) in TITLES
        or (
            plain(word) in _TITLES_OR_NAMES
            and plain(after) not in _GENERATIONS | {","}
            and (after == "of" or is_given_name(after) or not is_common(after))
        )
        or (before == "of" and word in _PORTFOLIOS and not TITLES.isdisjoint(map(plain, run)))
        for before, word, after in zip(["", *run], run, [*run[1:], "the"], strict=False)
    ]


def _names_in(run: Name) -> Iterator[Name]:
    """The names between titles: "Russian Prime Minister Dmitry Medvedev" has two. A month alone is none."""
    if _has_womans_title(run[-2:]):
        yield from [*_names_in(run[:-1]), run[-2:]]
        return
    for titles, group in groupby(range(len(run)), _mark_titles(run).__getitem__):
        places = list(group)
        name = [] if titles else [run[place] for place in places]
        while name and places[-1] + 1 < len(run) and is_common(name[-1]):  # "Prime" is part of the title
            name.pop()
        while name and (name[0] in ("The", "A", "An") or not is_capitalised(name[0])):
            del name[0]
        if name and not (len(name) == 1 and (plain(name[0]) in _MONTHS or name[0] in ("No.", "Nos."))):
            yield tuple(name)


def _has_womans_title(name: Name) -> bool:
    return len(name) == 2 and plain(name[0]) in _WOMENS_TITLES and _mark_titles(name) == [True, False]


def _used_for_others(document: list[list[str]]) -> set[Name]:
    """Words that stand alone only after "in" or "Mrs." and the like, so are not short for a man or a firm."""
    before = defaultdict(set)
    for words in document:
        for start, run in _runs(words):
            for previous, word in pairwise([words[start - 1] if start else "", *run]):
                if len(run) == 1 or plain(previous) in TITLES | _WOMENS_TITLES and word == run[-1]:
                    is_owner = words[start + len(run) :][:1] == ["'s"] and len(run) == 1  # in Berg's view
                    before[word].add("" if is_owner else plain(previous))
    return {(word,) for word, seen in before.items() if seen <= _PLACE_PREPOSITIONS | _WOMENS_TITLES}


def _join_aliases(
    names: list[Name], candidates: Collection[str], apart: Collection[Name]
) -> dict[Name, Name]:
    """For each name, the name that stands for its entity: a candidate, or else the longest.

    A short name joins a long one only if it fits no other. Two candidates never join, and a name in `apart`
    is short for no other, unless it is initials.
    """
    entity: dict[Name, Name] = {}
    fits: defaultdict[Name, set[Name]] = defaultdict(set)  # by short form
    same: dict[Name, Name] = {}  # by plain words
    candidate_of: dict[Name, Name] = {}
    for name in sorted(names, key=lambda name: -len(_words(name))):
        words = tuple(map(plain, _words(name)))
        longer = set() if name in apart or is_place(" ".join(_words(name))) else fits[words]
        longer = {same[words]} if words in same else longer | fits[("".join(name).replace(".", ""), "")]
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
    """The ways to shorten a name, in plain words. Initials keep their capitals, as ("EU", "")."""
    if len(words) < 2 or _has_womans_title(tuple(words)):
        return
    text, lowered = " ".join(words), tuple(map(plain, words))
    if looks_like_person(text):
        own = tuple(word for word in lowered if word not in _GENERATIONS)  # without Jr.
        yield from (form[start:] for form in (own, lowered) for start in range(1, len(own)))
        yield own[0], *lowered[len(own) - 1 :]  # without a middle name
        yield own[:1]
        return
    initials = "".join(word[0] for word in words if word[0].isupper())
    if is_place(text) or text.startswith("United") or not is_place(initials):  # US is not Universal Studios
        yield initials, ""
    if lowered[-1] in _COMPANIES:
        yield lowered[:-1]
    elif lowered[0] not in _PLACE_PREFIXES and not {"of", "&"} & set(lowered):  # Union, for Fishermen's Union
        yield from (lowered[n:] for n in range(1, len(words)) if all(map(is_common, words[n:])))


def _words(name: Name) -> list[str]:
    """The words of a name. A candidate of several words is one token, with underscores between them."""
    return [word for token in name for word in token.split("_") if word not in ("", ",")] or list(name)
