"""Records, such as the rows of a Hugging Face data set: which key is which, and what its value means."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath
from cloze_reader.formats.example import GAP, SURE_GAP, Example, checked_example, excerpt, split_query
from cloze_reader.formats.health import Health
from cloze_reader.formats.published import cbt_candidates, lambada_example
from cloze_reader.formats.split_records import from_record
from cloze_reader.formats.text import check_characters, check_id, make_example, refuse_place
from cloze_reader.formats.tokeniser import is_tokenised, tokenise
from cloze_reader.formats.written import Written, respelled, sentence_texts

# The keys that are read, in any letter case. Where a record has several for one part, the first here wins.
KEYS = {
    "document": ["document", "passage", "context", "story", "article", "paragraph", "sentences", "text"],
    "question": ["question", "query", "cloze"],
    "answer": ["answer", "answers", "correct_answer", "gold", "target", "label"],
    "candidates": ["candidates", "options", "choices", "entities", "candidate", "cands"],
    "id": ["id", "qid", "question_id", "uid", "idx"],
}
_ONE_CANDIDATE = re.compile(r"(option|choice|candidate)_?(\d+|[a-j])")  # a key for each candidate
_LETTER = re.compile(r"\(?([a-j])[).]?")  # or the columns A, B, C or a), b), c)

Rows = Iterable[tuple[int | None, object]]  # (line number or None, record)


def read_records(rows: Rows, path: AnyPath | None, health: Health) -> Iterator[Example]:
    """The records' examples. Keys that were not read are noted in `health`."""
    for number, (line, row) in enumerate(rows, 1):
        try:
            if isinstance(row, Example):
                yield row
            elif isinstance(row, Mapping):
                yield from (_example(record, health) for record in _one_for_each_query(row))
            else:
                shape = '{"document": ..., "question": ...}'
                raise UserError(f"expected a record, but found {excerpt(str(row))}; write each as {shape}")
        except UserError as error:
            raise UserError(str(error) if line else f"record {number}: {error}", path, line) from None


def plain_key(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def used_keys(names: Collection[str]) -> list[str]:
    """The key that holds each part of KEYS ("" if none does), then the keys that hold one candidate each."""
    parts = {part: next((key for key in usual if key in names), "") for part, usual in KEYS.items()}
    return [*parts.values(), *([] if parts["candidates"] else option_keys(names))]


def option_keys(names: Collection[str]) -> list[str]:
    """The keys that hold one candidate each. Bare letters count only as a series that starts with a, b."""
    letters = {match[1]: name for name in names if (match := _LETTER.fullmatch(name))}
    lettered = [letters[letter] for letter in takewhile(letters.__contains__, "abcdefghij")]
    return list(filter(_ONE_CANDIDATE.fullmatch, names)) or (lettered if len(lettered) > 1 else [])


def _example(record: Mapping, health: Health) -> Example:
    if "as_written" in record:
        return from_record(record)
    values = {plain_key(key): value for key, value in record.items()}
    values |= {key: record[key] for key in values if key in record}  # "answer" wins over "Answer"
    keys = dict(zip(KEYS, used := used_keys(values), strict=False))
    document, question, answer, candidates, id, *options = (_value(values[k] if k else None) for k in used)
    known = {"", "cloze_reader", *used, *health.ignored_keys}  # "cloze_reader" marks a file that we wrote
    health.ignored_keys += [key for key in values if key not in known]

    candidates = _split_list(candidates) if isinstance(candidates, str) else candidates
    candidates = [word for word in options if word is not None] or candidates
    if keys["answer"] in ("label", "gold") and isinstance(candidates, list):  # these often hold an index
        refuse_place(answer, candidates, 'give the word itself, under the key "answer"')
    if keys["id"] == "idx" and isinstance(id, Mapping):  # ReCoRD numbers its passages and its queries
        id = id.get("query")
    check_id(id)

    # LAMBADA's passages, which are in lower case, may have a run of underscores between scenes.
    text = str(document) if keys["document"] == "text" and not keys["question"] else ""
    if SURE_GAP.search(text.replace("_", "") if text.islower() else text):
        (document, question), keys["question"] = _take_question(text), "text"

    # Hugging Face's copies of the published sets.
    shape = keys["document"], keys["question"], keys["candidates"]
    if shape == ("text", "", "") and not keys["answer"] and isinstance(document, str):
        return replace(_lambada(document), id=id)
    if shape == ("sentences", "question", "options") and _strings(document, [question, answer], candidates):
        check_characters(whole := " ".join([*document, question, answer, *candidates, ""]), "record")
        if is_tokenised(whole) and answer.strip() and " " not in "".join([answer, *candidates]):  # CBT
            story, listed = list(filter(None, map(str.split, document))), cbt_candidates(candidates) or None
            return checked_example(story, split_query(question), answer.strip(), candidates=listed, id=id)
    if spans := shape == ("passage", "query", "entities") and _strings([document, question], candidates):
        document = document.replace("@highlight", "\n\n")  # ReCoRD
        if "@placeholder" in question:  # then a run of underscores is ordinary text
            question = re.sub("_{3,}", "__", question)

    # A language model alone needs a document or candidates. Every other system needs a document.
    for part in "document" if health.reads_documents or keys["document"] else "candidates", "question":
        if not keys[part] and not (part == "candidates" and options):
            raise _missing(part, values)
    document, question = ("" if cell is None else cell for cell in (document, question))  # an empty cell
    if keys["document"] == "sentences" and _strings(document):
        document = "\n\n".join(document)
    answers: list = [answer]
    if keys["answer"] == "answers" and isinstance(answer, list | str):
        answers = answer.split("|") if isinstance(answer, str) else answer
    parts = document, question, None, candidates, id
    return make_example(*parts, answers=answers, spans=spans, needs_document=health.reads_documents)


def _missing(part: str, values: Mapping) -> UserError:
    for key, value in values.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping) and key not in KEYS["answer"]:
            remedy = "give each question a record of its own, with its document"
            return UserError(f'there is no "{part}", but records are nested under {excerpt(key)}; {remedy}')
    cause = f'there is no "{part}" among the keys {excerpt(", ".join(values))}'
    return UserError(f"{cause}; give it one of the names {', '.join(KEYS[part])}")


def _value(value: Any) -> Any:
    """A plain value: a list for a NumPy array, the text for SQuAD's {"text": ...}, and None for NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping) and "text" in value:
        return _value(value["text"])
    if isinstance(value, list | tuple):
        return list(value if set(map(type, value)) == {str} else map(_value, value))
    return None if isinstance(value, float) and math.isnan(value) else value


def _strings(*lists: object) -> bool:
    return all(isinstance(items, list) and all(isinstance(item, str) for item in items) for items in lists)


def _split_list(text: str) -> list[str] | None:
    """Candidates in one string, as a spreadsheet's cell holds them. Beside 1,000, a comma needs a space."""
    for separator in r"\|", r"[;\n]", r",\s" if re.search(r"\d,\d{3}\b", text) else ",":
        first, *others = re.split(separator, text)
        if others and sum(map(first.count, "([{")) <= sum(map(first.count, ")]}")):  # but not [cat, dog]
            return [first, *others]
    if text.strip():
        raise UserError(f'the candidates {excerpt(text)} are not a list; write ["cat", "dog"] or cat|dog')
    return None


def _take_question(text: str) -> tuple[str, str]:
    """The sentences without a gap, and those with one."""
    sentences = sentence_texts(tokenise(marked := SURE_GAP.sub(GAP, text)), marked)
    return "".join(s for s in sentences if GAP not in s), "".join(s for s in sentences if GAP in s).strip()


def _lambada(text: str) -> Example:
    check_characters(text, "text")
    words = text.split() if is_tokenised(text) else [word for words in tokenise(text) for word in words]
    if len(words) < 2 or not any(map(str.isalnum, words[-1])):
        cause = 'a "text" alone has a gap, or ends with its answer as in LAMBADA, but this does neither'
        raise UserError(f'{cause}; give a "question" too')
    example = lambada_example(words)
    if words == text.split():  # it came as tokens
        return example
    start, asked, _ = sentence_texts([words[: -len(example.query)], example.query[:-1], words[-1:]], text)
    return replace(example, written=Written(start + asked, asked + GAP, respelled(words, text)))


def _one_for_each_query(record: Mapping) -> list[Mapping]:
    """SQuAD's and ReCoRD's own files give a passage once, with all its questions under "qas"."""
    try:
        if "paragraphs" in record and not any(used_keys(list(map(plain_key, record)))[:2]):
            return [one for part in record["paragraphs"] for one in _one_for_each_query(part)]
        if "qas" not in record:
            return [record]
        if "context" in record:
            return [{"context": record["context"], **query} for query in record["qas"]]
        text = record["passage"]["text"]
        entities = sorted({text[span["start"] : span["end"] + 1] for span in record["passage"]["entities"]})
        return [{"passage": text, "entities": entities, **query} for query in record["qas"]]
    except (KeyError, TypeError):
        cause = 'it has "qas" or "paragraphs", but not as SQuAD or ReCoRD does'
        raise UserError(f"{cause}; give each question its own record") from None
