"""Finding phrases among tokens and making one token of each, in a time that is linear in their number."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from statistics import mode

Finder = Callable[[Iterable[str]], str | None]

_WORDS_AND_MARKS = re.compile(r"\w+|\W")


def finder(sentences: list[list[str]]) -> Finder:
    """A function that returns the first of its phrases to occur in the sentences.

    A phrase that occurs only in other letter cases is returned in the commonest of them.
    """
    words = [word for sentence in sentences for word in (*sentence, "\n")]  # no phrase holds a line break
    places = defaultdict(list)
    for place, word in enumerate(map(str.lower, words)):
        places[word].append(place)

    @cache  # so that phrases which begin alike share the work
    def runs(first: str, size: int) -> dict[str, list[str]]:
        found = defaultdict(list)
        for start in places.get(first, ()):
            run = " ".join(words[start : start + size])
            found[run.lower()].append(run)
        return found

    def find(phrases: Iterable[str]) -> str | None:
        for phrase in phrases:
            parts = (lowered := phrase.lower()).split(" ")
            if cases := runs(parts[0], len(parts)).get(lowered):
                return phrase if phrase in cases else mode(cases)
        return None

    return find


def merge(sentences: list[list[str]], phrases: set[tuple[str, ...]], joint: str = "_") -> list[list[str]]:
    """Join each phrase into one token, longest first."""
    sizes = defaultdict(list)  # by first word
    for size, word in sorted({(len(phrase), phrase[0]) for phrase in phrases}, reverse=True):
        sizes[word].append(size)
    merged = []
    for words in sentences:
        tokens, done = [], 0
        for start in [place for place, word in enumerate(words) if word in sizes]:
            fitting = (size for size in sizes[words[start]] if tuple(words[start : start + size]) in phrases)
            if start >= done and (size := next(fitting, 0)):
                tokens += [*words[done:start], joint.join(words[start : start + size])]
                done = start + size
        merged.append(tokens + words[done:])
    return merged


def rejoin(sentences: list[list[str]], phrases: set[tuple[str, ...]]) -> list[list[str]]:
    """Join two sentences again where the break between them cuts a phrase, such as "Yahoo! News"."""
    across = {p[: n + 1] for p in phrases for n in range(1, len(p)) if p[n - 1][-1] in ".?!。！？"}
    sizes = set(map(len, across))
    joined: list[list[str]] = []
    for words in sentences:
        if joined and any((*joined[-1][1 - size :], words[0]) in across for size in sizes):
            joined[-1] += words
        else:
            joined.append(list(words))
    return joined


def unhyphenate(text: str, names: Collection[str], others: Iterable[str]) -> str:
    """Part each name from a hyphen beside it, as in "Paris-based". "Rolls-Royce" in `others` stays whole."""
    if not names or "-" not in text:
        return text
    phrases = {tuple(_WORDS_AND_MARKS.findall(name)) for name in [*names, *others] if name}
    (parts,) = merge([["", *_WORDS_AND_MARKS.findall(text), ""]], phrases, "")
    return "".join(
        " " * (before == "-") + part + " " * (after == "-") if part in names else part
        for before, part, after in zip(parts, parts[1:], parts[2:], strict=False)
    )
