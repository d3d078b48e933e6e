"""Filling the HTML templates. Tokens are spaced as they were written, and all text is escaped."""

import re
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined


def typeset(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """An example's `document_pieces` or `query_pieces` on one line: each token, and a space or nothing."""
    return [(" ".join(word.split()), " " if space else "") for word, space in pieces]


def _language(words: Iterable[str]) -> str:
    """Told that a text is Chinese, a browser draws the Chinese forms of characters that Japanese shares."""
    return "zh" if re.search("[\u4e00-\u9fff]", "".join(words)) else "en"


def _percent(share: float) -> str:
    return f"{100 * share:.1f} %"


_templates = Environment(
    loader=PackageLoader("cloze_reader.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(language=_language, percent=_percent, thousands="{:,.0f}".format, typeset=typeset)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
