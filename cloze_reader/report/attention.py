"""One answer as a self-contained page: the ranked words, the shaded document and the matrix."""

import html

import numpy as np

from cloze_reader.common.files import AnyPath, write_lines
from cloze_reader.common.outputs import PAGE, check_writable
from cloze_reader.evaluation.explanation import Explanation, sentence_spans
from cloze_reader.report.pages import render

EXCERPT = 25  # positions of the document that the matrix shows at first


def render_page(answer: Explanation) -> str:
    positions = most_attended(answer.attention, EXCERPT)
    matrix = answer.matrix if answer.example.query else None  # CFT has a question with no words
    return render(
        "attention.html",
        answer=answer,
        example=answer.example,
        tokens=answer.example.tokens,
        sentences=sentence_spans(answer.example),
        shades=_shades(answer.attention).round(2).tolist(),
        beta=None if answer.beta is None else _numbers(answer.beta),
        excerpt_caption=describe_excerpt(answer.attention, positions),
        data={
            "attention": _numbers(answer.attention),
            "columns": None if matrix is None else _numbers(matrix.T),
            "positions": positions,
        },
    )


def save_page(answer: Explanation, path: AnyPath) -> None:
    check_writable(path, PAGE)
    write_lines(path, [render_page(answer)])


def notebook_frame(answer: Explanation) -> str:
    """The page in a frame of its own, so that its styles and script stay out of the notebook's."""
    return (
        '<iframe title="Attention" sandbox="allow-scripts" style="width: 100%; height: 640px; border: 0" '
        f'srcdoc="{html.escape(render_page(answer))}"></iframe>'
    )


def most_attended(attention: np.ndarray, limit: int) -> list[int]:
    """The positions that get most of the final attention, in reading order."""
    return sorted(np.argsort(-attention, kind="stable")[:limit].tolist())


def describe_excerpt(attention: np.ndarray, positions: list[int]) -> str:
    if len(positions) == len(attention):
        return f"All {len(positions)} words of the document."
    return (
        f"The {len(positions)} most attended of the document's {len(attention):,} words, in reading order. "
        f"They hold {100 * attention[positions].sum():.1f} % of the final attention."
    )


def _shades(weights: np.ndarray) -> np.ndarray:
    """Shades from 0 at the least weight to 1 at the most, since CAS's weights are never near zero.

    The scale spans at least a tenth of the least weight, so that noise does not look like peaks.
    attention.js shades by the same rule; this copy serves viewers that run no scripts.
    """
    return np.sqrt((weights.astype(float) - weights.min()) / (max(np.ptp(weights), weights.min() / 10) or 1))


def _numbers(values: np.ndarray) -> list:
    return values.astype(float).round(7).tolist()
