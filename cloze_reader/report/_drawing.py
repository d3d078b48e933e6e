"""What all pictures share: one style, fonts that have the user's characters, and text taken literally."""

import io
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from matplotlib import font_manager, style
from matplotlib.figure import Figure

INK, MUTED, RULE, BLUE, ORANGE = "#1d2430", "#667085", "#dde1e7", "#1f5fae", "#d9730d"
BASE_FONT = "DejaVu Sans"  # comes with matplotlib
# Matplotlib sees only the first face of a collection: Noto's is "JP", which has the Chinese characters too.
CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)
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
    """Draw and encode figures that show `texts` inside this block. The caller's settings are left alone."""
    families = _fonts_for(texts)
    # Publishers refuse a PDF's Type 3 fonts, but matplotlib can embed the OpenType CJK ones in no other way.
    fonts = {"font.family": families, "pdf.fonttype": 42 if families == [BASE_FONT] else 3}
    with style.context(["default", STYLE | fonts]), warnings.catch_warnings():
        # _fonts_for has already said so, once and with the remedy.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def encode(figure: Figure, file_format: str = "png", dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=dpi, bbox_inches="tight", pad_inches=0.12)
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
