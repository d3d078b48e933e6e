"""Finding the books in a folder, and the prose in a book."""

import re
from pathlib import Path

from cloze_reader._errors import UserError
from cloze_reader._input import read_text

_BOOK_NAME = re.compile(r"([^.]+|.*\.(txt|text|utf-?8|out))(\.(gz|xz|bz2))?", re.IGNORECASE)
_HEADER_END = re.compile(
    r"^ *(\*+ *START OF TH\w+ PROJECT GUTENBERG[^*]*\*+|\*END\*? ?THE SMALL PRINT.*)", re.M | re.I
)
_FOOTER_START = re.compile(r"^ *(\*+ *)?END OF (TH\w+ )?PROJECT GUTENBERG", re.M | re.I)
_EDITORS_NOTE = re.compile(
    r"\[(Illustration|Footnote|Sidenote|Transcriber)([^][]|\[[^][]*\])*+\]|\[\d+\]", re.I
)


def find_books(folder: Path) -> list[Path]:
    """The text files in a folder and below it, without hidden ones."""
    if not folder.is_dir():
        raise UserError("is not a folder; give the folder that holds the books", folder)
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and _BOOK_NAME.fullmatch(path.name)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def read_prose(path: Path) -> str:
    """A book without Project Gutenberg's header and footer, editors' notes, headings and _italic_ marks."""
    text = read_text(path)
    if header := _HEADER_END.search(text):
        text = text[header.end() :]
    if footer := _FOOTER_START.search(text):
        text = text[: footer.start()]
    # Tabs and bars separate the fields of a question, and XXXXX would pass for its gap.
    text = re.sub(r"[_|]|[Xx]{5,}", lambda mark: "" if mark[0] == "_" else " ", _EDITORS_NOTE.sub("", text))
    # Headings and rows of stars have no small letters.
    return "\n\n".join(part for part in re.split(r"\n\s*\n", text) if part != part.upper())
