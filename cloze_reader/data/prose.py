"""Finding plain-text books, and reading their prose without what Project Gutenberg and editors have added."""

import re
from collections import Counter
from pathlib import Path

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import read_text

BOOK_NAME = re.compile(r"([^.]+|.*\.(txt|text|utf-?8|out))(\.(gz|xz|bz2))?", re.I)

_QUESTION = re.compile(r"^\d+ .*XXXXX.*\t|@placeholder", re.M)  # as CBT and the news sets write one
_HEADER_END = re.compile(
    r"\n *(\*+ *START OF TH\w+ PROJECT GUTENBERG[^*]*\*+|\*END\*? ?THE SMALL PRINT.*)", re.I
)
_FOOTER_START = re.compile(r"\n *(\*+ *)?END OF (TH\w+ )?PROJECT GUTENBERG", re.I)
_CLOSING_SMALL_PRINT = re.compile(
    r"\n *\*+ *START\*+ ?THE SMALL PRINT.*\n *\*END\*? ?THE SMALL PRINT.{,300}\Z", re.I | re.S
)
_EDITORS_NOTE = re.compile(
    r"\[(Illustration|Footnote|Sidenote|Transcriber)([^][]|\[[^][]*\])*+\]|\[\d+\]", re.I
)
_CREDIT = re.compile(
    r"\A\s*((Produced|Prepared|Transcribed|Scanned|Digiti[sz]ed|Proofread) (by|from|and) |Credits:)"
    r"|(?i:\be-?text\b|Distributed\s+Proofread|pgdp\.net|gutenberg\.(org|net))"
)
_ABOUT_THE_FILE = re.compile(r"Project\s+Gutenberg|\bthis\s+(file|header)\b|\be-?book\b|https?://", re.I)
_OUTER_PARAGRAPHS = 40  # credits are looked for in this many at each end of a book
_BREAK_IN_A_SENTENCE = re.compile(r"\n(?<=[a-z,]\n)\s*(?=[a-z])")


def find_books(folder: Path) -> list[Path]:
    """The text files in a folder and below it, without hidden ones."""
    if not folder.is_dir():
        raise UserError("is not a folder; give the folder that holds the books", folder)
    return [
        path
        for path in sorted(folder.rglob("*"))
        if BOOK_NAME.fullmatch(path.name)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def read_prose(path: Path) -> str:
    """A book without its header, footer, credits, editors' notes, headings and _italic_ marks."""
    whole = "\n" + read_text(path)
    if _QUESTION.search(whole, 0, 50_000):
        raise UserError("holds questions, not prose; move it out of the books, and give it by name", path)
    text = _without_header_and_footer(whole)
    from_gutenberg = len(text) < len(whole)
    # Tabs and bars separate the fields of a question, and XXXXX would pass for its gap.
    text = re.sub(r"\||[Xx]{5,}", " ", _EDITORS_NOTE.sub("", _single_spaced(text)).replace("_", ""))
    # Headings and rows of stars have no small letters.
    paragraphs = [part for part in re.split(r"\n\s*\n", text) if part != part.upper()]
    inner = range(_OUTER_PARAGRAPHS, len(paragraphs) - _OUTER_PARAGRAPHS)
    return "\n\n".join(
        part
        for number, part in enumerate(paragraphs)
        if number in inner or not (_CREDIT.search(part) or from_gutenberg and _ABOUT_THE_FILE.search(part))
    )


def _without_header_and_footer(text: str) -> str:
    """Project Gutenberg's older files have their licence, the "small print", before or after the book."""
    for ending in _FOOTER_START, _CLOSING_SMALL_PRINT:
        if footer := ending.search(text):
            text = text[: footer.start()]
    return text[max((header.end() for header in _HEADER_END.finditer(text)), default=0) :]


def _single_spaced(text: str) -> str:
    """Where sentences often go on past a blank line, only a wider gap than theirs ends a paragraph."""
    breaks = Counter(gap.count("\n") for gap in _BREAK_IN_A_SENTENCE.findall(re.sub(" +\n", "\n", text)))
    spacing = max(breaks, key=breaks.__getitem__, default=1)
    if spacing == 1 or breaks[spacing] < len(re.findall(r"\n\s*", text)) / 10:
        return text
    return re.sub(r"\n\s*", lambda gap: "\n\n" if gap[0].count("\n") > spacing else "\n", text)
