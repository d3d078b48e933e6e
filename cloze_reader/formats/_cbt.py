"""The Children's Book Test: numbered sentences, then `21 query<TAB>answer<TAB><TAB>a|b|c`."""

from collections.abc import Iterator

from cloze_reader._example import Example
from cloze_reader._input import read_lines
from cloze_reader._output import AnyPath
from cloze_reader.formats._common import checked_example, cut_short, split_query, unexpected


def read(path: AnyPath) -> Iterator[Example]:
    # Editors change tabs and blank lines, so only the numbers are trusted: a query is the line before a 1.
    sentences: list[list[str]] = []
    last_number, last_line, listed = 0, "", 0
    for number, line in read_lines(path):
        if not (words := line.split()):
            continue
        label = words.pop(0)
        if label == "1" and sentences:
            yield _example(sentences[:-1], last_line, path, last_number)
            sentences, listed = [], last_line.count("|")
        elif label != str(len(sentences) + 1):
            raise unexpected(f"a line numbered {len(sentences) + 1}", line, path, number)
        sentences.append(words)
        last_number, last_line = number, line
    example = _example(sentences[:-1], last_line, path, last_number)
    # A file cut inside its last list leaves fewer candidates, and half a word or no answer among them.
    choices = example.choices
    if last_line.count("|") < listed and (example.answer not in choices or choices[-1] not in example.tokens):
        raise cut_short("all its candidates", path, last_number)
    yield example


def to_text(example: Example) -> str:
    """One example as a file holds it; a blank line goes between two."""
    lines = [
        f"{number} {' '.join(words)}" for number, words in enumerate([*example.document, example.query], 1)
    ]
    return "\n".join(lines) + f"\t{example.answer}\t\t{'|'.join(example.choices)}\n"


def _example(sentences: list[list[str]], line: str, path: AnyPath, number: int) -> Example:
    fields = [field for field in line.split("\t") if field.strip()]
    if len(fields) != 3 or "|" not in fields[2] or len(fields[1].split()) > 1:  # tabs and spaces were swapped
        fields = line.rsplit(None, 2)
        if len(fields) != 3 or "|" not in fields[2] or fields[1] not in fields[2].split("|"):
            raise cut_short(
                "a last line of query<TAB>one-word answer<TAB><TAB>candidates|with|bars", path, number
            )
    query, answer, listed = fields
    candidates = list(dict.fromkeys(filter(None, ("_".join(word.split()) for word in listed.split("|")))))
    if not candidates:
        raise cut_short("its candidates", path, number)
    document = list(filter(None, sentences))
    return checked_example(
        document, split_query(query)[1:], answer.strip(), path, number, candidates=candidates
    )
