"""What must hold for every format."""

import bz2
import gzip
import lzma
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from cloze_reader.formats import read_examples
from tests.cloze_reader.formats.samples import (
    SAMPLES,
    damaged,
    examples_of,
    parse,
    read,
    refusal,
    to_text,
    write,
)
from tests.support import python

FORMATS = list(SAMPLES)  # test_containers.py has the other files of records
every_format = pytest.mark.parametrize("format", FORMATS)

HARMLESS = {
    "clean": str,
    "byte-order mark": lambda text: "\ufeff" + text,
    "byte-order mark on each line": lambda text: text.replace("\n", "\n\ufeff"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "blank lines at either end": lambda text: f"\n \n{text}\n\t\n\n",
    "extra blank lines": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "doubled spaces": lambda text: text.replace(" ", "  "),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "indented": lambda text: "  " + text.replace("\n", "\n  "),
    "tabs for spaces": lambda text: text.replace(" ", "\t"),
    "spaces for tabs": lambda text: text.replace("\t", "    "),
    "one tab for two": lambda text: text.replace("\t\t", "\t"),
    "tight bars": lambda text: text.replace(" ||| ", "|||"),
    "small gap": lambda text: text.replace("XXXXX", "xxxxx"),
    "full-width gap": lambda text: text.replace("XXXXX", "ＸＸＸＸＸ"),
    "capital gap": lambda text: text.replace("@placeholder", "@PLACEHOLDER").replace("XXXXX", "Xxxxx"),
    "gap joined to punctuation": lambda text: re.sub("(XXXXX|@placeholder) ([.!。])", r"\1\2", text),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
}


@every_format
@pytest.mark.parametrize("change", HARMLESS)
def test_an_ordinary_file_reads_as_a_clean_one(tmp_path, format, change):
    assert read(write(tmp_path, format, SAMPLES[format], HARMLESS[change]), format) == SAMPLES[format]


@every_format
@given(data=st.data())
def test_writing_then_reading_gives_the_same_examples(tmp_path, format, data):
    examples = data.draw(examples_of(format))
    path = write(tmp_path, format, examples)
    assert read(path, format) == parse(path, format) == examples


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "jsonl"])
@given(data=st.data())
def test_any_whitespace_reads_the_same(tmp_path, format, data):
    spaces = st.text(" \t\u00a0\u3000", min_size=1, max_size=3)

    def respace(text):
        return re.sub("[ \t]+|(?=\n)", lambda _: data.draw(spaces), text)

    assert read(write(tmp_path, format, SAMPLES[format], respace), format) == SAMPLES[format]


@every_format
@given(data=st.data(), pack=st.sampled_from([bytes, bytes, bytes, gzip.compress, bz2.compress]))
def test_any_damage_gives_examples_or_a_clear_error(tmp_path, format, data, pack):
    path = write(tmp_path, format, SAMPLES[format], lambda text: data.draw(damaged(pack(text.encode()))))
    for named in None, format:
        try:
            examples = list(read_examples(path, named))
        except UserError as error:
            assert str(error).startswith(str(tmp_path))
        else:
            assert examples and all(example.tokens for example in examples)


@every_format
@pytest.mark.parametrize("other", FORMATS)
def test_a_wrong_format_is_refused(tmp_path, format, other):
    if other not in (format, "lambada"):  # any text with two words a line is a LAMBADA file
        assert re.match(r":\d+: ", refusal(tmp_path, to_text(format, SAMPLES[format]), other))


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "lambada"])
@pytest.mark.parametrize("place", [0, -1])
def test_an_empty_query_and_an_absent_answer_are_kept(tmp_path, format, place):
    examples = list(SAMPLES[format])
    examples[place] = replace(examples[place], query=[], gap=None, answer="@entity99")
    assert read(write(tmp_path, format, examples), format) == examples


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_missing_and_empty_files_and_raw_books_are_named(tmp_path, format):
    with pytest.raises(UserError, match="absent: no such file"):
        read_examples(tmp_path / "absent", format)
    assert refusal(tmp_path, "", format).startswith(": is empty")
    assert refusal(tmp_path, "\ufeff\n \n", format).startswith(": is empty")
    book = "_BOOK_TITLE_ : A_Tale.txt.out\nOnce upon a time .\n"
    assert refusal(tmp_path, book, format).startswith(":1: this is a raw CBT book")


@every_format
def test_the_limits_are_exact(tmp_path, format):
    def sized(document, query):
        example = SAMPLES[format][0]
        words = ["w"] * (query - 1) + [example.query[example.gap]]
        story = ["w"] * (document - query) + ["."] + words[:-1]
        return [replace(example, document=[story], query=words, gap=query - 1)]

    assert read(write(tmp_path, format, sized(100_000, 1_000)), format) == sized(100_000, 1_000)
    with pytest.raises(UserError, match=r":\d+: the document has 100,001 tokens and the limit is 100,000"):
        read(write(tmp_path, format, sized(100_001, 5)), format)
    with pytest.raises(UserError, match=r":\d+: the query has 1,001 tokens and the limit is 1,000"):
        read(write(tmp_path, format, sized(2_000, 1_001)), format)


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(UserError, match="no format 'xml'; choose from stanford, "):
        read_examples(tmp_path, "xml")
    assert "--format lambada" in refusal(tmp_path, to_text("lambada", SAMPLES["lambada"]))


def test_reading_needs_no_locale_and_no_theano(tmp_path):
    code = (
        "import sys; from cloze_reader.formats import read_examples;"
        "print(ascii(next(read_examples(sys.argv[1])).tokens[0]), 'theano' in sys.modules)"
    )
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (
        python("-c", code, write(tmp_path, "cbt", SAMPLES["cbt"]), env=ascii_only).stdout
        == "'Zo\\xeb' False\n"
    )
