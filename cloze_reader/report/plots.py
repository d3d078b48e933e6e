"""The report's plots, as the bytes of their files, and the style and fonts that all pictures share."""

import io
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import cloze_reader.report._matplotlib  # noqa: F401

# isort: split
import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cloze_reader.common.outputs import MAKER
from cloze_reader.evaluation.results import Counts
from cloze_reader.evaluation.significance import wilson_interval
from cloze_reader.report.analysis import LearningCurve, useful_thresholds

INK, MUTED, RULE, BLUE, ORANGE = "#1d2430", "#667085", "#dde1e7", "#1f5fae", "#d9730d"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]  # Okabe and Ito's
MARKERS = "os^DvPX*"
SIZE = (8, 3.4)  # inches
BASE_FONT = "DejaVu Sans"  # comes with matplotlib
# Matplotlib sees only the first face of a collection: Noto's is "JP", which has the Chinese characters too.
CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei", "Arial Unicode MS",
    "Droid Sans Fallback",
)  # fmt: skip
STYLE = {
    "text.parse_math": False,  # $5 and $6 are prices, not a formula
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": RULE,
    "legend.frameon": False,
}


@contextmanager
def drawing(texts: Iterable[str]) -> Iterator[None]:
    """Our style, with fonts that can show `texts`. Draw and encode figures inside this block."""
    families = _fonts_for(texts)
    # Publishers refuse a PDF's Type 3 fonts, but matplotlib can embed the OpenType CJK ones in no other way.
    fonts = {"font.family": families, "pdf.fonttype": 42 if families == [BASE_FONT] else 3}
    with style.context(["default", STYLE | fonts]), warnings.catch_warnings():
        # _fonts_for has already warned about missing characters.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def encode(figure: Figure, file_format: str = "png", dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=file_format, dpi=dpi, bbox_inches="tight", pad_inches=0.12, metadata={"Creator": MAKER}
    )
    return buffer.getvalue()


def _fonts_for(texts: Iterable[str]) -> list[str]:
    missing = {ord(character) for text in texts for character in text if not character.isspace()}
    installed = font_manager.get_font_names()
    families = []
    for family in BASE_FONT, *CJK_FONTS:
        if family == BASE_FONT or (missing and family in installed):
            families.append(family)
            missing -= font_manager.get_font(font_manager.findfont(family)).get_charmap().keys()
    if missing:
        logging.getLogger(__name__).warning(
            "warning: found no font for %r, so the picture shows boxes. For Chinese, install Noto Sans CJK "
            "(Debian: fonts-noto-cjk) and delete ~/.cache/matplotlib/fontlist-*.json",
            "".join(map(chr, sorted(missing)[:5])),
        )
    return families


def learning_curves(runs: Sequence[LearningCurve], file_format: str = "png") -> bytes:
    """Runs with the same name are drawn as their mean, in a band of one standard deviation on each side."""
    methods = {run.name: [other for other in runs if other.name == run.name] for run in runs}
    names = [name + f" (mean ± SD of {len(own)} seeds)" * (len(own) > 1) for name, own in methods.items()]
    panels = {"train_loss": "Training loss", "dev_accuracy": "Validation accuracy (%)"}
    if not any(len(_points(run, "train_loss")) for run in runs):  # a result file has no losses
        del panels["train_loss"]
    with drawing(names):
        figure = Figure(figsize=SIZE, layout="constrained")
        for place, (field, label) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), place, xlabel="Updates", ylabel=label)
            for index, own in enumerate(methods.values()):
                if seeds := [points for run in own if len(points := _points(run, field))]:
                    _draw_seeds(axes, seeds, _look(index))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.grid(axis="y")
        return _finish(figure, names, file_format)


def _points(run: LearningCurve, field: str) -> np.ndarray:
    """(evaluations, 2): the update and the value, wherever there is a value."""
    points = np.reshape([(step.update, getattr(step, field)) for step in run.evaluations], (-1, 2))
    return points[np.isfinite(points[:, 1])]


def _draw_seeds(axes: Axes, seeds: Sequence[np.ndarray], look: dict) -> None:
    """The mean covers the updates that every seed reached. A seed that ran longer goes on as a thin line."""
    start, end = max(points[0, 0] for points in seeds), min(points[-1, 0] for points in seeds)
    updates = np.unique([update for points in seeds for update in points[:, 0] if start <= update <= end])
    values = np.array([np.interp(updates, *points.T) for points in seeds])
    mean = values.mean(axis=0)
    axes.plot(updates, mean, markersize=3, markevery=len(updates) // 40 + 1, **look)
    if len(seeds) > 1:
        spread = values.std(axis=0, ddof=1)
        axes.fill_between(updates, mean - spread, mean + spread, color=look["color"], alpha=0.2, linewidth=0)
        for points in seeds:
            axes.plot(*points[points[:, 0] >= end].T, color=look["color"], linewidth=0.5)


def confidence_plot(
    curves: Sequence[tuple[str, Sequence[tuple[float, int, int]]]], file_format: str = "png"
) -> bytes:
    """Each system's accuracy on its most confident answers, from its name and its `kept_by_confidence`."""
    names = [name for name, _ in curves]
    with drawing(names):
        figure = Figure(figsize=SIZE, layout="constrained")
        axes = figure.add_subplot(xlabel="Questions kept, the most confident first (%)", xlim=(0, 101))
        for index, (_, steps) in enumerate(curves):
            # The accuracy on fewer than 5 % of the questions is mostly noise.
            shown = [step for step in steps if 20 * step[1] >= steps[-1][1]]
            marked = [shown.index(step) for step in useful_thresholds(steps)]
            _, kept, right = np.transpose(shown)
            share, accuracy = 100 * kept / kept[-1], 100 * right / kept
            axes.plot(share, accuracy, markersize=4.5, markevery=marked, **_look(index))
        axes.set_ylabel("Accuracy on those kept (%)")
        axes.grid(axis="y")
        return _finish(figure, names, file_format)


def accuracy_plot(
    names: Sequence[str], counts: Sequence[Counts], label: str, file_format: str = "png"
) -> bytes:
    """Each system's accuracy in each bucket, with its 95 % interval, over the bucket's size."""
    buckets, ticks = counts[0], np.arange(len(counts[0]))
    with drawing(names):
        figure = Figure(figsize=SIZE, layout="constrained")
        axes = figure.subplots()
        for index, own in enumerate(counts):
            shifted = ticks + (index - (len(names) - 1) / 2) * min(0.08, 0.5 / len(names))
            look = _look(index)
            lows, highs = np.transpose([wilson_interval(right, asked) for right, asked in own.values()])
            axes.vlines(shifted, lows, highs, color=look["color"], linewidth=1, alpha=0.4)
            axes.plot(shifted, [100 * right / asked for right, asked in own.values()], markersize=4.5, **look)
        axes.set_xticks(ticks, list(buckets), fontsize=8 if len(buckets) < 10 else 7)
        sizes = axes.secondary_xaxis(0)
        sizes.set_xticks(ticks, [f"n = {asked:,}" for _, asked in buckets.values()])
        sizes.tick_params(length=0, pad=19, labelsize=7, labelcolor=MUTED)
        axes.set_xlabel(label, labelpad=17)
        axes.set(ylabel="Accuracy (%)", ylim=(-2, 102), xlim=(-0.5, len(buckets) - 0.5))
        axes.grid(axis="y")
        return _finish(figure, names, file_format)


def _look(index: int) -> dict:
    line = {"linewidth": 1.4, "linestyle": "-" if index < len(COLOURS) else "--"}
    return line | {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _finish(figure: Figure, names: Sequence[str], file_format: str) -> bytes:
    handles = [Line2D([], [], markersize=4.5, **_look(index)) for index in range(len(names))]
    columns = max(1, min(len(names), 100 // (max(map(len, names)) + 8)))
    figure.set_figheight(SIZE[1] + 0.2 * ((len(names) - 1) // columns))
    figure.legend(handles, names, loc="outside upper center", ncols=columns)
    return encode(figure, file_format)
