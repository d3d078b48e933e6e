import numpy as np

from cloze_reader.evaluation.scores import select


def members(*rows):
    """Each row gives a member's probability of the right answer, choice 0, in each question."""
    return [[np.array([p, 1 - p]) for p in row] for row in rows]


def count_right(scores):
    return sum(p[0] > p[1] for p in scores)


def test_top_keeps_the_best_70_percent():
    ten = members(*([1] * right + [0] * (9 - right) for right in (3, 9, 0, 8, 1, 7, 2, 6, 5, 4)))
    assert select("top", ten, count_right) == [0, 1, 3, 5, 7, 8, 9]
    assert select("top", ten[:1], count_right) == [0]


def test_greedy_keeps_only_those_that_raise_the_accuracy():
    helps, best, adds_nothing, harms = (
        [0.4, 0.4, 0.4, 0.9],
        [0.9, 0.9, 0.9, 0.4],
        [0.9, 0.9, 0.4, 0.4],
        [0] * 4,
    )
    assert select("greedy", members(helps, best, adds_nothing, harms), count_right) == [0, 1]
