"""Writers for every format, independent of the readers, and examples that each format can hold."""

import json
from dataclasses import replace

import pytest
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from cloze_reader.formats import Example, read_examples
from cloze_reader.formats.health import Health

STORY = [["Zoë", "fed", "the", "cat", "."], ["The", "dog", "slept", "."]]
NEWS = [["@entity3", "met", "@entity12", "in", "a", "café", "."]]
CHINESE = [["狐狸", "看见", "老虎", "。"], ["老虎", "跑", "了", "。"]]

_NEWS_EXAMPLES = [
    Example(NEWS, ["@placeholder", "met", "@entity12"], 0, "@entity3"),
    Example(NEWS, ["they", "met", "@placeholder", "."], 2, "@entity12"),
]
_CHINESE_EXAMPLES = [
    Example(CHINESE, ["XXXXX", "跑", "了", "。"], 0, "老虎"),
    Example(CHINESE[:1], ["看见", "XXXXX", "。"], 1, "狐狸"),
]
_STORY_EXAMPLES = [
    Example(STORY, ["The", "XXXXX", "ate", "."], 1, "cat", ["cat", "dog", "Zoë"]),
    Example(STORY, ["Hello", "XXXXX", "!"], 1, "Zoë", ["Zoë", "dog"]),
]
SAMPLES = {
    "stanford": _NEWS_EXAMPLES,
    "deepmind": [replace(_NEWS_EXAMPLES[0], id="my data")],
    "cbt": _STORY_EXAMPLES,
    "chinese": _CHINESE_EXAMPLES,
    "cmrc": _CHINESE_EXAMPLES,
    "lambada": [
        Example([["zoë", "ran", ".", "we", "called"]], ["we", "called", "XXXXX"], 2, "zoë"),
        Example([["a", "cat", "is", "a"]], ["a", "cat", "is", "a", "XXXXX"], 4, "cat"),
    ],
    "jsonl": _STORY_EXAMPLES,
}


def to_text(format, examples):
    return "".join(_example_text(format, example, place) for place, example in enumerate(examples))


def _example_text(format, example, place):
    document, query, answer = " ".join(example.tokens), " ".join(example.query), example.answer
    numbered = [(number, " ".join(words)) for number, words in enumerate(example.document, 1)]
    barred, last = "".join(f"{number} ||| {text}\n" for number, text in numbered), len(numbered) + 1
    match format:
        case "stanford":
            return f"{query}\n{answer}\n{document}\n\n"
        case "deepmind":
            return f"http://example.org/a\n\n{document}\n\n{query}\n\n{answer}\n\n{answer}:Dr: No\n"
        case "cbt":
            story = "".join(f"{number} {text}\n" for number, text in numbered)
            return f"{story}{last} {query}\t{answer}\t\t{'|'.join(example.candidates)}\n\n"
        case "chinese":
            return f"{barred}{last} ||| {query} ||| {answer}\n"
        case "cmrc":
            return f"{barred}<qid_{place}> ||| {query}\n"
        case "lambada":
            return f"{document} {answer}\n"
    record = {"document": example.document, "question": example.query, "answer": answer}
    return (
        json.dumps(record | {"candidates": example.candidates, "id": example.id}, ensure_ascii=False) + "\n"
    )


def write(folder, format, examples, change=str):
    """Write examples, with `change` applied to the text (or to both of CMRC's texts)."""
    texts = {"my data.doc_query" if format == "cmrc" else "my data": to_text(format, examples)}
    if format == "cmrc":
        texts["my data.answer"] = "".join(f"<qid_{k}> ||| {one.answer}\n" for k, one in enumerate(examples))
    for name, text in texts.items():
        content = change(text)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(texts))


def read(path, format):
    """Read as a user would: only LAMBADA is named."""
    return parse(path, format if format == "lambada" else None)


def parse(path, format=None):
    """Without the verdict on the whole set, which test_health.py tests."""
    return list(read_examples(path, format, Health()))


def read_string(folder, text, format=None):
    (folder / "questions").write_text(text, encoding="utf-8")
    return parse(folder / "questions", format)


def refusal(folder, text, format=None):
    """The message that refuses a file, after the file's name. Each has a remedy, after a semicolon."""
    with pytest.raises(UserError) as caught:
        read_string(folder, text, format)
    message = str(caught.value)
    assert message.startswith(str(folder / "questions")) and "; " in message and "\n" not in message
    return message.removeprefix(str(folder / "questions"))


# Any printing characters, less those that make up a format's own marks.
_letters = st.characters(categories=["L", "M", "N", "P", "S"], exclude_characters="|xX@_ｘＸ＿")
words = st.sampled_from(["1", "21", ".", "{", "''", "the", "<qid"]) | st.text(
    _letters, min_size=1, max_size=6
)
_sentences = st.lists(words, min_size=1, max_size=6)


@st.composite
def _example(draw, format):
    document = draw(st.lists(_sentences, min_size=1, max_size=4))
    query = draw(_sentences)
    gap = draw(st.integers(0, len(query)))
    query.insert(gap, "@placeholder" if format in ("stanford", "deepmind") else "XXXXX")
    example = Example(document, query, gap, draw(words))
    if format in ("stanford", "deepmind"):
        id = "my data" if format == "deepmind" else None  # the name that `write` gives the file
        return replace(
            example, document=[example.tokens], answer=f"@entity{draw(st.integers(0, 500))}", id=id
        )
    if format == "lambada":
        passage = [*example.tokens, ".", "so", "said"]
        return Example([passage], ["so", "said", "XXXXX"], 2, example.answer)
    if format in ("cbt", "jsonl"):
        others = draw(st.lists(words.filter(example.answer.__ne__), min_size=1, max_size=9, unique=True))
        example = replace(example, candidates=draw(st.permutations([example.answer, *others])))
    if format == "jsonl":
        example = replace(example, id=draw(st.none() | st.integers() | words))
    return example


def examples_of(format):
    return st.lists(_example(format), min_size=1, max_size=1 if format == "deepmind" else 3)


@st.composite
def damaged(draw, content):
    """The bytes after a few cuts, insertions and overwritings."""
    marks = [b"\n", b"\t", b" ", b"|", b"|||", b"1 ", b"\0", b"\xff", b'"', b"[", b"@entity1\n", b"<qid_0>"]
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        length = draw(st.sampled_from([0, 1, 4, 20, len(content)]))
        content = (
            content[:start] + draw(st.sampled_from(marks) | st.binary(max_size=4)) + content[start + length :]
        )
    return content
