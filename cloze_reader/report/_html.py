"""Filling the templates. Every value is escaped, so users' text stays text."""

import re
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from cloze_reader.report._typography import spell, typeset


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
_templates.filters.update(
    language=_language, percent=_percent, thousands="{:,.0f}".format, spell=spell, typeset=typeset
)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)
