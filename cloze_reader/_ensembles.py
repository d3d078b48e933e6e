"""Ensembles by averaged probabilities, and Kadlec et al.'s two ways of choosing their members."""

from collections.abc import Callable, Sequence

import numpy as np

from cloze_reader._evaluation import Scores


def average(members: Sequence[Scores]) -> Scores:
    return [np.mean(probabilities, axis=0) for probabilities in zip(*members, strict=True)]


def select(method: str, members: Sequence[Scores], count_right: Callable[[Scores], int]) -> list[int]:
    """The places of the best 70 % ("top"), or of those that help when tried best first ("greedy")."""
    ranked = sorted(range(len(members)), key=lambda member: -count_right(members[member]))
    if method == "top":
        return sorted(ranked[: (7 * len(ranked) + 5) // 10])
    chosen: list[int] = []
    best = -1
    for member in ranked:
        right = count_right(average([members[place] for place in [*chosen, member]]))
        if right > best:
            chosen, best = [*chosen, member], right
    return sorted(chosen)
