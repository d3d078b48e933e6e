"""Records, such as the rows of a Hugging Face data set: which key is which, and what its value means."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath
from cloze_reader.formats.example import Example, checked_example, excerpt, split_query
from cloze_reader.formats.published import cbt_candidates, lambada_example
from cloze_reader.formats.text import check_characters, check_id, make_example
from cloze_reader.formats.tokeniser import is_tokenised, tokenise

# The keys that are read, in any letter case. Where a record has several for one part, the first here wins.
KEYS = {
    "document": ["document", "passage", "context", "story", "article", "paragraph", "sentences", "text"],
    "question": ["question", "query", "cloze"],
    "answer": ["answer", "answers", "correct_answer", "gold", "target", "label"],
    "candidates": ["candidates", "options", "choices", "entities", "candidate", "cands"],
    "id": ["id", "qid", "question_id", "uid", "idx"],
}
_ONE_CANDIDATE = re.compile(r"(option|choice|candidate)_?(\d+|[a-j])")  # a key for each

Rows = Iterable[tuple[int | None, object]]  # each record, after its line where it has one


def read_records(rows: Rows, path: AnyPath | None, ignored: list[str]) -> Iterator[Example]:
    """The records' examples. Keys that were not read are added to `ignored`."""
    for number, (line, row) in enumerate(rows, 1):
        try:
            if isinstance(row, Example):
                yield row
            elif isinstance(row, Mapping):
                yield from (_example(record, ignored) for record in _one_for_each_query(row))
            else:
                shape = '{"document": ..., "question": ...}'
                raise UserError(f"expected a record, but found {excerpt(str(row))}; write each as {shape}")
        except UserError as error:
            raise UserError(str(error) if line else f"record {number}: {error}", path, line) from None


def plain_key(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def _example(record: Mapping, ignored: list[str]) -> Example:
    values = {plain_key(key): value for key, value in record.items()}
    values |= {key: record[key] for key in values if key in record}  # "answer" wins over "Answer"
    keys = {part: next((key for key in usual if key in values), "") for part, usual in KEYS.items()}
    document, question, answer, candidates, id = (
        _value(values[key] if key else None) for key in keys.values()
    )
    used = ["", *keys.values(), *ignored]
    if not keys["candidates"] and (columns := list(filter(_ONE_CANDIDATE.fullmatch, values))):
        candidates = [word for key in columns if (word := _value(values[key])) is not None]
        used += columns
    ignored += [key for key in values if key not in used]

    if isinstance(candidates, str):
        candidates = _split_list(candidates)
    if keys["id"] == "idx" and isinstance(id, Mapping):  # ReCoRD numbers its passages and its queries
        id = id.get("query")
    check_id(id)

    # Hugging Face's copies of the published sets.
    shape = keys["document"], keys["question"], keys["candidates"]
    if shape == ("text", "", "") and not keys["answer"] and isinstance(document, str):
        return replace(_lambada(document), id=id)
    if shape == ("sentences", "question", "options") and _strings(document, [question, answer], candidates):
        check_characters(whole := " ".join([*document, question, answer, *candidates, ""]), "record")
        if is_tokenised(whole) and answer.strip() and " " not in "".join([answer, *candidates]):  # CBT
            story, listed = list(filter(None, map(str.split, document))), cbt_candidates(candidates) or None
            return checked_example(story, split_query(question), answer.strip(), candidates=listed, id=id)
    if shape == ("passage", "query", "entities") and _strings([document, question], candidates):  # ReCoRD
        document = _free_entities(document.replace("@highlight", "\n\n"), candidates)
        question = _free_entities(question, candidates)
        if "@placeholder" in question:  # then a run of underscores is ordinary text
            question = re.sub("_{3,}", "__", question)

    for part in "document", "question":
        if not keys[part]:
            cause = f'there is no "{part}" among the keys {excerpt(", ".join(values))}'
            raise UserError(f"{cause}; give it one of the names {', '.join(KEYS[part])}")
    document, question = ("" if text is None else text for text in (document, question))  # an empty cell
    if keys["document"] == "sentences" and _strings(document):
        document = "\n\n".join(document)
    if keys["answer"] == "answers" and isinstance(answer, list | str):
        answers = answer.split("|") if isinstance(answer, str) else answer
        return make_example(document, question, None, candidates, id, answers=answers)
    return make_example(document, question, answer, candidates, id)


def _value(value: Any) -> Any:
    """Without the wrappings of NumPy and SQuAD, and with None for pandas's NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping) and "text" in value:
        return _value(value["text"])
    if isinstance(value, list | tuple):
        return list(value if set(map(type, value)) == {str} else map(_value, value))
    return None if isinstance(value, float) and math.isnan(value) else value


def _strings(*lists: object) -> bool:
    return all(isinstance(items, list) and all(isinstance(item, str) for item in items) for items in lists)


def _split_list(text: str) -> list[str] | None:
    """Candidates in one string, as a spreadsheet's cell holds them. The comma of 1,000 separates nothing."""
    for separator in r"\|", r"[;\n]", r"(?<!\d),|,(?!\d{3})":
        if re.search(separator, text):
            return re.split(separator, text)
    if text.strip():
        raise UserError(f'the candidates {excerpt(text)} are not a list; write ["cat", "dog"] or cat|dog')
    return None


def _lambada(text: str) -> Example:
    check_characters(text, "text")
    words = text.split() if is_tokenised(text) else list(chain.from_iterable(tokenise(text)))
    if len(words) < 2 or not any(map(str.isalnum, words[-1])):
        cause = (
            'a record with only a "text" is a LAMBADA passage, which ends with its answer, but this does not'
        )
        raise UserError(f'{cause}; give a "question" too')
    return lambada_example(words)


def _free_entities(text: str, entities: list[str]) -> str:
    """ReCoRD's entities are spans of characters, such as the "Paris" of "Paris-based"."""
    if not (joined := [entity for entity in entities if f"{entity}-" in text or f"-{entity}" in text]):
        return text
    # Longest first, so that "Rolls-Royce" stays whole beside "Rolls".
    hyphenated = [entity for entity in entities if "-" in entity]
    names = "|".join(map(re.escape, sorted(filter(None, joined + hyphenated), key=len, reverse=True)))
    return re.sub(
        rf"(-?)(?<!\w)({names})(?!\w)(-?)", lambda found: " ".join(filter(None, found.groups())), text
    )


def _one_for_each_query(record: Mapping) -> list[Mapping]:
    """ReCoRD's own files give a passage once, with the places of its entities and all its queries."""
    if "qas" not in record:
        return [record]
    try:
        text = record["passage"]["text"]
        entities = sorted({text[span["start"] : span["end"] + 1] for span in record["passage"]["entities"]})
        return [{"passage": text, "entities": entities, **query} for query in record["qas"]]
    except (KeyError, TypeError):
        raise UserError(
            'it has "qas", but not as ReCoRD does; give each question a record of its own'
        ) from None
