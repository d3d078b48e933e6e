"""Filling the HTML templates. Tokens are spaced as they were written, and all text is escaped."""

import re
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from cloze_reader.formats.example import Example


def typeset_document(example: Example) -> list[tuple[str, str]]:
    """Each token as it was written, and the space that follows it, if any."""
    return _on_one_line(example.document_pieces)


def typeset_query(example: Example) -> list[tuple[str, str]]:
    return _on_one_line(example.query_pieces)


def _on_one_line(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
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
_templates.filters.update(language=_language, percent=_percent, thousands="{:,.0f}".format)
_templates.filters.update(typeset_document=typeset_document, typeset_query=typeset_query)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
