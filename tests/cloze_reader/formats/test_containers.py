"""JSON arrays, CSV, TSV and Parquet give what JSON Lines gives."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import MAX_LINE_CHARACTERS
from tests.cloze_reader.formats.samples import damaged, parse, read_string, refusal, words

RECORDS = [
    {
        "id": "007",
        "document": '"Hi," said Zoë;\nthe cat\tsat.',
        "question": "[MASK] sat [sic]",
        "answer": "cat",
        "options": ["cat", "Zoë"],
    },
    {
        "id": "b",
        "document": "None had 1,000 hens.",
        "question": "___ had.",
        "answer": "None",
        "options": ["None", "1,000"],
    },
]


def table(records, spell=repr, **dialect):
    rows = [
        [spell(cell) if isinstance(cell, list) else cell for cell in record.values()] for record in records
    ]
    csv.writer(text := io.StringIO(), **dialect).writerows([records[0], *rows])
    return text.getvalue()


def as_numpy(cell):
    """As Hugging Face's to_csv writes a list: with no commas."""
    return str(np.array(cell, object))


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


FILES = {
    "array": ("json", json.dumps(RECORDS)),
    "indented array": ("json", "\ufeff" + json.dumps(RECORDS, indent=2)),
    "array under data": ("json", json.dumps({"version": "1", "data": RECORDS})),
    "commas": ("csv", table(RECORDS)),
    "NumPy's lists": ("csv", table(RECORDS, as_numpy)),
    "semicolons, all quoted": ("csv", table(RECORDS, json.dumps, delimiter=";", quoting=csv.QUOTE_ALL)),
    "title and empty rows": (
        "csv",
        "\ufeffMy questions,,,,\r\n,,,,\r\n" + table(RECORDS, "|".join) + ",,,,\r\n",
    ),
    "joined": ("csv", table(RECORDS[:1]) + table(RECORDS[1:])),
    "pandas's index": ("csv", table([{"": place} | record for place, record in enumerate(RECORDS)])),
    "packed": ("csv", gzip.compress(table(RECORDS).encode())),
    "tabs": ("tsv", table(RECORDS, delimiter="\t")),
    "parquet": ("parquet", parquet(RECORDS)),
}


def saved(folder, content):
    (folder / "questions").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "questions"


@pytest.mark.parametrize("name", FILES)
def test_every_container_gives_the_same_examples(tmp_path, name):
    format, content = FILES[name]
    path = saved(tmp_path, content)
    assert parse(path) == parse(path, format) == parse(RECORDS)
    assert [(one.id, one.answer) for one in parse(path)] == [("007", "cat"), ("b", "None")]


@given(name=st.sampled_from(list(FILES)), data=st.data())
def test_any_damage_gives_examples_or_a_clear_error(tmp_path, name, data):
    path = saved(tmp_path, data.draw(damaged(saved(tmp_path, FILES[name][1]).read_bytes())))
    for format in None, FILES[name][0]:
        try:
            assert all(example.tokens for example in parse(path, format))
        except UserError as error:
            assert str(error).startswith(str(path))


@given(tokens=st.lists(words, min_size=1, max_size=30), spell=st.sampled_from([repr, json.dumps, as_numpy]))
def test_a_cell_holds_any_list(tmp_path, tokens, spell):
    records = [{"document": tokens, "question": "___"}, {"document": [tokens, tokens], "question": "___"}]
    assert parse(saved(tmp_path, table(records, spell))) == parse(records)


def test_an_array_on_one_line_may_pass_the_limit_of_a_line(tmp_path):
    records = [RECORDS[0] | {"notes": "a" * (MAX_LINE_CHARACTERS // 10)}] * 11
    assert parse(saved(tmp_path, json.dumps(records))) == parse(RECORDS[:1]) * 11


def test_unquoted_tsv_may_begin_a_cell_with_speech(tmp_path):
    [example] = read_string(tmp_path, 'story\tquery\n"Go," said Tom.\t"Go, XXXXX\n')
    assert (example.tokens[:3], example.query) == (["``", "Go", ","], ["``", "Go", ",", "XXXXX"])


@pytest.mark.parametrize("format", [None, "lambada"])
@pytest.mark.parametrize("write", [table, parquet, json.dumps])
def test_lambada_in_any_container(tmp_path, write, format):
    path = saved(tmp_path, write([{"text": "a fox ran , a fox", "domain": None}]))
    assert [example.answer for example in parse(path, format)] == ["fox"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("document,question,answer\nTom, a cat,___ sat,Tom\n", ":2: the row has 4 cells and the header 3"),
        ("document,question,answer\nTom,___ sat,Tom\nTom,___ s", ":3: the row has 2 cells"),
        ('document,question\n\n"Tom sat,___\n', ":3: not CSV"),
        ("document,question,Question\n", ":1: two columns are named 'question'"),
        ("document,question\n['a' ... 'z'],___\n", ":2: cannot read the list"),
        ("document,answer\nTom,Tom\n", ':2: there is no "question"'),
        (json.dumps(RECORDS, indent=1)[:30], ":4: not JSON"),
        (json.dumps([RECORDS[0], {"document": "Tom"}]), ': record 2: there is no "question"'),
        ("PAR1 and no more", ": is not a whole Parquet file"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    assert refusal(tmp_path, text).startswith(message)


def test_an_empty_cell_is_an_absent_value(tmp_path):
    [example] = read_string(tmp_path, "id,document,question,answer,options\n,Tom,,,\n")
    assert (example.id, example.query, example.answer, example.candidates) == (None, [], None, None)
