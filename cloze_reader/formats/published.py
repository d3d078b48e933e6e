"""The formats of the published data sets, and how a file's first lines tell which it has."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from cloze_reader.common import files
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.formats.example import (
    GAP,
    NEWS_GAP,
    NEWS_GAP_PATTERN,
    X_PATTERNS,
    Example,
    checked_example,
    excerpt,
    mark_gaps,
    split_query,
)
from cloze_reader.formats.text import make_example
from cloze_reader.formats.tokeniser import split_sentences
from cloze_reader.formats.written import Written

CBT_CANDIDATES = 10

# Neighbouring questions share their news story, or most of CBT's sentences. They then share its words too.
_split = lru_cache(maxsize=64)(str.split)


def read_cbt(path: AnyPath) -> Iterator[Example]:
    """The Children's Book Test: numbered sentences, then `21 query<TAB>answer<TAB><TAB>a|b|c`."""
    # Editors change tabs and blank lines, so we go by the numbers: the line before a 1 is a query.
    sentences: list[str] = []
    last_number, last_line, was_full = 0, "", False
    with files.open_binary(path) as file:
        for number, line in files.decode_lines(file, path):
            if not (fields := line.split(None, 1)):
                continue
            label, text = fields if len(fields) == 2 else (fields[0], "")
            if label == "1" and sentences:
                yield _cbt_example(sentences[:-1], last_line, path, last_number)
                sentences, was_full = [], _is_full(last_line)
            elif label != str(len(sentences) + 1):
                raise _unexpected(f"a line numbered {len(sentences) + 1}", line, path, number)
            elif "|" in last_line and _cbt_fields(last_line):  # as in bAbI, the story goes on after a query
                yield _cbt_example(sentences[:-1], last_line, path, last_number)
                sentences[-1] = ""
            sentences.append(text)
            last_number, last_line = number, line
    example = _cbt_example(sentences[:-1], last_line, path, last_number)
    is_short = example.answer not in example.choices or (was_full and not _is_full(last_line))
    if is_short and not last_line.endswith("\n"):  # the file stops inside its last list
        raise _cut_short("all its candidates", path, last_number)
    yield example


def _cbt_example(sentences: list[str], line: str, path: AnyPath, number: int) -> Example:
    if not (fields := _cbt_fields(line)):
        raise _cut_short(
            "a last line of query<TAB>one-word answer<TAB><TAB>candidates|with|bars", path, number
        )
    query, answer, listed = fields
    candidates = cbt_candidates(listed.split("|"))
    if not candidates:
        raise _cut_short("its candidates", path, number)
    document = list(map(list, map(_split, filter(None, sentences))))
    return checked_example(document, split_query(query)[1:], answer, path, number, candidates=candidates)


def cbt_candidates(listed: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map("_".join, map(str.split, listed)))))


def _cbt_fields(line: str) -> list[str] | None:
    """The numbered query, the answer and the list of candidates, if the line has these."""
    tabbed = list(filter(None, map(str.strip, line.split("\t"))))
    fits = len(tabbed) == 3 and "|" in tabbed[2] and len(tabbed[1].split()) == 1 and "|" not in tabbed[1]
    if fits and GAP in tabbed[0] and tabbed[1] in tabbed[2].split("|"):
        return tabbed
    # Tabs and spaces may have been swapped. The answer is then the word before the list, and is in it.
    for text in line, re.sub(r" ?\| ?", "|", " ".join(line.split())):
        fields = text.rsplit(None, 2)
        if len(fields) == 3 and "|" in fields[2] and fields[1] in fields[2].split("|"):
            return fields
    return tabbed if fits else None


def _is_full(line: str) -> bool:
    return line.count("|") + 1 >= CBT_CANDIDATES


def cbt_text(example: Example) -> str:
    """One example as a file holds it; a blank line goes between two."""
    sentences = enumerate([*example.document, example.query], 1)
    lines = "\n".join(f"{number} {' '.join(words)}" for number, words in sentences)
    return f"{lines}\t{example.answer}\t\t{'|'.join(example.choices)}\n"


def read_stanford(path: AnyPath) -> Iterator[Example]:
    """CNN and Daily Mail as one file: query, answer, document and a blank line for each example.

    CliCR's has an id after each document.
    """
    lines = _filled_lines(path)
    fourth, fifth = [*(line for _, line in islice(_filled_lines(path), 3, 5)), "", ""][:2]
    has_ids = _is_word(fourth) and not _is_marker(fourth) and not _is_word(fifth)
    for start, first in lines:
        if _is_marker(first):  # the query's line was empty
            query, (number, answer) = "", (start, first)
        else:
            query, (number, answer) = first, next(lines, (start, ""))
        if not answer:
            raise _cut_short("its answer and document", path, start)
        answer = _one_word(answer, path, number)
        _, document = next(lines, (number, ""))
        if not document or NEWS_GAP in document:  # the latter is the next example's query
            raise _cut_short("its document", path, number)
        id = next(lines, (number, ""))[1] if has_ids else None
        if id is not None and not _is_word(id):
            raise _cut_short("its id", path, number)
        words = split_query(query, NEWS_GAP)
        yield checked_example([_split(document).copy()], words, answer, path, start, marker=NEWS_GAP, id=id)


def read_deepmind(path: AnyPath) -> Iterator[Example]:
    """.question files: address, document, query, answer and the entities' names, one question each.

    The GA Reader's have plain words as the answer, and candidates in place of the names.
    """
    return map(_question_file, files.question_files(path) if Path(path).is_dir() else [path])


def _question_file(path: AnyPath) -> Example:
    lines = list(_filled_lines(path))
    if len(lines) > 2 and _is_marker(lines[2][1]):  # the query's line was empty
        if NEWS_GAP in lines[1][1]:
            raise _cut_short("its address or its document", path, lines[1][0])
        lines.insert(2, (lines[2][0], ""))
    if len(lines) < 4:
        raise _cut_short(f"its {('document', 'query', 'answer')[len(lines) - 1]}", path, lines[-1][0])
    _, (start, document), (_, query), (number, answer), *names = lines
    id = os.path.basename(path)  # noqa: PTH119 - a Path each is slow for 880,000 files
    if not _is_marker(answer):
        if not names or NEWS_GAP in answer or any(NEWS_GAP in name for _, name in names):
            raise _unexpected("the answer, as @entityN or with its candidates after it", answer, path, number)
        tokens = document.split()
        candidates = [name if name in tokens else name.partition(":")[0] for _, name in names]
        try:
            return make_example([tokens], split_query(query, NEWS_GAP), answer, candidates, id)
        except UserError as error:
            raise UserError(str(error), path, start) from None
    named = {}
    for number, line in names:
        entity, _, name = line.partition(":")  # a name may hold a colon too
        if not _is_marker(entity := entity.strip()):
            raise _unexpected("@entityN:Name (a file holds one question)", line, path, number)
        named[entity] = name.strip()
    words = split_query(query, NEWS_GAP)
    example = checked_example([document.split()], words, answer, path, start, marker=NEWS_GAP, id=id)
    return replace(example, written=Written(names=named))


def read_chinese(path: AnyPath) -> Iterator[Example]:
    """People Daily and Children's Fairy Tale: `N ||| sentence` lines, then `N ||| query ||| answer`."""
    for document, number, (_, query, answer) in _passages(path, lambda fields: len(fields) == 3):
        yield checked_example(document, split_query(query), _one_word(answer, path, number), path, number)


def read_cmrc(path: AnyPath) -> Iterator[Example]:
    """CMRC 2017: `N ||| sentence` lines, then `<qid_K> ||| query`. Answers are in a file of their own."""
    answer_path = files.answer_file(path)
    answers = _cmrc_answers(answer_path) if answer_path else {}
    for document, number, (label, query) in _passages(path, _has_qid):
        qid = label.strip()
        if not document:
            raise UserError(
                f"{qid} has no document; give the .doc_query file, not the .answer file", path, number
            )
        if answer_path and qid not in answers:
            remedy = "copy that file again, or move it away to predict without answers"
            raise UserError(f"{qid} has no answer in {answer_path}; {remedy}", path, number)
        yield checked_example(document, split_query(query), answers.get(qid), path, number)


def _passages(
    path: AnyPath, is_query: Callable[[list[str]], bool]
) -> Iterator[tuple[list[list[str]], int, list[str]]]:
    """Each document, with the number and the fields of the query's line that ends it."""
    sentences: list[list[str]] = []
    previous = 0
    for number, line in _filled_lines(path):
        fields = line.split("|||")
        label = fields[0].strip()
        if label == "1" and sentences:
            raise _cut_short("its query and answer", path, previous)
        if is_query(fields):
            yield list(filter(None, sentences)), number, fields
            sentences = []
        elif len(fields) == 2 and label == str(len(sentences) + 1):
            sentences.append(mark_gaps(fields[1], X_PATTERNS).split())
        else:
            raise _unexpected(f"'{len(sentences) + 1} ||| sentence' or a query", line, path, number)
        previous = number
    if sentences:
        raise _cut_short("its query and answer", path, previous)


def _cmrc_answers(path: AnyPath) -> dict[str, str]:
    answers: dict[str, str] = {}
    for number, line in _filled_lines(path):
        fields = line.split("|||")
        if not _has_qid(fields):
            raise _unexpected("'<qid_K> ||| answer'", line, path, number)
        qid, answer = fields[0].strip(), _one_word(fields[1], path, number)
        if answers.setdefault(qid, answer) != answer:
            raise UserError(f"{qid} has two answers; give each question a number of its own", path, number)
    return answers


def _has_qid(fields: list[str]) -> bool:
    return len(fields) == 2 and fields[0].startswith("<qid")


def read_lambada(path: AnyPath) -> Iterator[Example]:
    """A passage a line. Its last word is the answer, and its last sentence the query."""
    for number, line in _filled_lines(path):
        if len(words := line.split()) < 2:
            raise _unexpected("a passage and its last word", line, path, number)
        yield lambada_example(words, path, number)


def lambada_example(words: list[str], path: AnyPath | None = None, line: int | None = None) -> Example:
    *passage, answer = words
    return checked_example([passage], split_sentences([*passage, GAP])[-1], answer, path, line)


def refuse_raw_book(path: AnyPath) -> None:
    """cbt_train.txt and its like lie beside the question files, and are easily taken for them."""
    number, first = next(_filled_lines(path))
    if first.startswith("_BOOK_TITLE_"):
        remedy = "give a cbtest_* file, or make questions from books with scripts/make_cloze.py"
        raise UserError(f"this is a raw CBT book (_BOOK_TITLE_), not questions; {remedy}", path, number)


def detect_format(path: AnyPath) -> str:
    lines = _filled_lines(path)
    start = list(islice(lines, 4))
    number, first = start[0]
    second, third, fourth = [*(line for _, line in start[1:]), "", "", ""][:3]
    if re.match(r"(\d+|<qid\w*>)\s*\|\|\|", first):
        for _, line in chain(start, lines):  # the two Chinese formats differ only in their query lines
            if line.startswith("<qid"):
                return "cmrc"
            if line.count("|||") > 1:
                break
        return "chinese"
    if _is_marker(first) or _is_marker(second):
        return "stanford"
    if re.fullmatch(r"https?://\S+", first):
        return "deepmind"
    if re.match(r"""[\[{]\s*(["'{}]|$)""", first):
        return "jsonl"
    if re.match(r"1(\s|$)", first) and re.match(r"\d+(\s|$)|$", second):
        return "cbt"
    if NEWS_GAP_PATTERN.search(first):
        return "stanford"
    if fourth and NEWS_GAP_PATTERN.search(third):  # any title may stand for the address
        return "deepmind"
    remedy = "see docs/data.md, or name it with --format (LAMBADA as plain text needs --format lambada)"
    raise UserError(f"no known question format starts with {excerpt(first)}; {remedy}", path, number)


def _is_marker(line: str) -> bool:
    return re.fullmatch(r"@entity[^\s:]+", line) is not None


def _is_word(line: str) -> bool:
    return len(line.split()) == 1 and not NEWS_GAP_PATTERN.search(line)


def _filled_lines(path: AnyPath) -> Iterator[tuple[int, str]]:
    """The numbered lines that are not blank, stripped."""
    return ((number, text) for number, line in files.read_lines(path) if (text := line.strip()))


def _one_word(answer: str, path: AnyPath, line: int) -> str:
    words = answer.split()
    if len(words) != 1:
        remedy = "check that no line or field is missing, and join an answer's words into one token"
        raise UserError(f"expected an answer of one word, but found {excerpt(answer)}; {remedy}", path, line)
    return words[0]


def _cut_short(missing: str, path: AnyPath, line: int) -> UserError:
    remedy = "if the file was cut short, copy it again; otherwise complete or remove this example"
    return UserError(f"the example ends without {missing}; {remedy}", path, line)


def _unexpected(expected: str, text: str, path: AnyPath, line: int) -> UserError:
    cause = f"expected {expected}, but found {excerpt(text)}"
    return UserError(f"{cause}; mend it, or check --format", path, line)
