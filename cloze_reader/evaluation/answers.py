"""The one rule for whether a prediction is right. It compares texts, so it is the same for every system."""

from collections.abc import Sequence

from cloze_reader.formats.names import is_same_name


def is_right(prediction: str, answers: Sequence[str], exact: bool) -> bool:
    """The prediction must be one of the answers. Unless `exact`, another form of the same name will do."""
    return prediction in answers or not exact and any(is_same_name(prediction, answer) for answer in answers)


def needs_exact(answers: Sequence[str], has_candidates: bool) -> bool:
    """Only names have other forms. So match exactly if there are candidates, or no answer has a capital."""
    return has_candidates or all(answer == answer.lower() for answer in answers)
