"""The document-by-query matrix, drawn for a paper: β above it, and the final attention to its right."""

from pathlib import Path

import cloze_reader.report._matplotlib  # noqa: F401

# isort: split
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, atomic
from cloze_reader.common.outputs import PICTURE, check_writable
from cloze_reader.evaluation.explanation import Explanation
from cloze_reader.report.attention import describe_excerpt, most_attended
from cloze_reader.report.pages import typeset
from cloze_reader.report.plots import BLUE, INK, MUTED, ORANGE, RULE, drawing, encode

EXCERPT = 16  # positions shown of a longer document
WHOLE = 30  # a document this short is shown whole
CONTEXT = 3  # words on each side of a row's own
ROW_HEIGHT, SPACE, BETA_HEIGHT, BAR_WIDTH = 0.22, 0.08, 0.5, 0.9  # inches
SHADES = LinearSegmentedColormap.from_list("attention", ["#f6f8fb", "#9cc3ea", BLUE, "#0b2447"])
OTHER_FORMATS = {".pdf": "pdf", ".svg": "svg", ".jpg": "jpg", ".jpeg": "jpg"}


def save_picture(answer: Explanation, path: AnyPath) -> None:
    if answer.matrix is None:
        raise UserError(
            "only the AoA, CAS and GA readers have a matrix to draw; save the HTML page instead", path
        )
    if not answer.example.query:
        raise UserError("the question has no words, so its matrix is empty; save the HTML page instead", path)
    check_writable(path, PICTURE)
    tokens = [word for word, _ in typeset(answer.example.document_pieces)]
    positions = most_attended(answer.attention, len(tokens) if len(tokens) <= WHOLE else EXCERPT)
    shown = [word for i in positions for word in tokens[max(i - CONTEXT, 0) : i + CONTEXT + 1]]
    with drawing([*shown, answer.example.question_text, answer.word]):
        figure = draw_matrix(answer, answer.matrix, positions)
        picture = encode(figure, OTHER_FORMATS.get(Path(path).suffix.lower(), "png"))
    with atomic(path) as partial:
        partial.write_bytes(picture)


def draw_matrix(answer: Explanation, matrix: np.ndarray, positions: list[int]) -> Figure:
    columns = len(answer.example.query)
    width, height = max(2.4, columns * (0.3 if columns <= 16 else 0.22)), len(positions) * ROW_HEIGHT
    # The figure is one square inch, so that every box below is in inches; saving crops to what is drawn.
    figure = Figure(figsize=(1, 1))
    cells = figure.add_axes((0, 0, width, height))
    peak = float(matrix[positions].max(initial=1e-9))
    scale = PowerNorm(0.5, vmin=0, vmax=peak)
    mesh = cells.pcolormesh(matrix[positions], cmap=SHADES, norm=scale, edgecolors="white", linewidth=0.6)
    cells.set(ylim=(len(positions), 0), yticks=[], frame_on=False)
    _label_columns(cells, answer)
    left = _label_rows(cells, answer, positions)

    top = height + SPACE
    if answer.beta is not None:
        _draw_beta(figure.add_axes((0, top, width, BETA_HEIGHT)), answer.beta)
    _draw_final(figure.add_axes((width + SPACE, 0, BAR_WIDTH, height)), answer, positions)

    key = figure.add_axes((width + SPACE + 0.1, -0.3, BAR_WIDTH + 0.2, 0.08))
    ticks = MaxNLocator(2).tick_values(0, peak)
    colourbar = figure.colorbar(mesh, key, orientation="horizontal", ticks=ticks, format="{x:g}")
    colourbar.set_label("Attention α(t)", size=8, labelpad=2)
    key.tick_params(labelsize=7, length=2)
    key.spines["outline"].set_visible(False)

    top += BETA_HEIGHT + 0.18 if answer.beta is not None else 0.4
    title = f"Answer: {_short(answer.word)} ({100 * answer.prob:.1f} %)"
    figure.text(left, top + 0.2, title, size=12, weight="bold")
    figure.text(left, top, describe_excerpt(answer.attention, positions), size=8, color=MUTED)
    return figure


def _label_columns(cells: Axes, answer: Explanation) -> None:
    query = [word for word, _ in typeset(answer.example.query_pieces)]
    cells.set_xticks(np.arange(len(query)) + 0.5, map(_short, query), rotation=55, ha="right", va="center")
    cells.tick_params(length=0, pad=5)
    for index, label in enumerate(cells.get_xticklabels()):
        label.set_rotation_mode("anchor")
        if index == answer.example.gap:
            label.set(color=ORANGE, weight="bold")


def _label_rows(cells: Axes, answer: Explanation, positions: list[int]) -> float:
    """Write each row's word amid its neighbours, as a concordance does. Returns the left edge, in inches."""
    tokens = answer.example.tokens
    spelled = [_short(word) for word, _ in typeset(answer.example.document_pieces)]

    def write(texts: list[str], right: float, align: str, **look: object) -> tuple[list, float]:
        labels = [
            cells.figure.text(0, (len(positions) - index - 0.7) * ROW_HEIGHT, text, look, ha=align)
            for index, text in enumerate(texts)
        ]
        width = max(label.get_window_extent().width for label in labels) / cells.figure.dpi
        for label in labels:
            label.set_x(right - width * {"left": 1, "center": 0.5, "right": 0}[align])
        return labels, right - width - SPACE

    after = [" ".join(spelled[i + 1 : i + 1 + CONTEXT]) for i in positions]
    before = [" ".join(spelled[max(i - CONTEXT, 0) : i]) for i in positions]
    _, edge = write(after, -SPACE, "left", size=8, color=MUTED)
    words, edge = write([spelled[i] for i in positions], edge, "center", weight="bold")
    for i, label in zip(positions, words, strict=True):
        label.set_color(ORANGE if tokens[i] == answer.token else INK)
    return write(before, edge, "right", size=8, color=MUTED)[1] + SPACE


def _draw_beta(axes: Axes, beta: np.ndarray) -> None:
    axes.bar(np.arange(len(beta)) + 0.5, beta, width=0.8, color=BLUE)
    peak = float(beta.max(initial=1e-9))
    axes.set(xlim=(0, len(beta)), xticks=[], ylim=(0, peak))
    axes.set_yticks([0, peak], ["0", f"{peak:.2f}"], size=7)
    axes.set_ylabel("Query weight β", rotation=0, ha="right", va="center", size=8)
    axes.spines[:].set_color(RULE)


def _draw_final(axes: Axes, answer: Explanation, positions: list[int]) -> None:
    tokens = answer.example.tokens
    colours = [ORANGE if tokens[i] == answer.token else "#98a2b3" for i in positions]
    bars = axes.barh(np.arange(len(positions)) + 0.5, answer.attention[positions], height=0.7, color=colours)
    decimals = 3 if answer.attention.max() >= 0.01 else 5  # CAS's second softmax leaves all near 1 / |D|
    axes.bar_label(bars, fmt=f"%.{decimals}f", padding=3, size=7, color=MUTED)
    axes.set(ylim=(len(positions), 0), xticks=[], yticks=[], frame_on=False)
    axes.set_title("Final\nattention s", loc="left", size=8)


def _short(word: str) -> str:
    return word if len(word) <= 20 else word[:19] + "…"
