import html
import re

import numpy as np
import pytest

from cloze_reader import Answer
from cloze_reader.evaluation.predictions import Choice
from cloze_reader.formats import Example, make_example
from cloze_reader.report.__main__ import main as report
from cloze_reader.report.attention import render_page
from cloze_reader.report.pages import typeset
from tests.cloze_reader.report.samples import write_guesses, write_jsonl


def joined(example):
    return "".join(word + space for word, space in typeset(example.document_pieces))


@pytest.mark.parametrize(
    "text",
    [
        "“Don't go,” said Ann (who's 5), “it costs $3!”",
        "He wrote ‘<script>’ and then </script>.",
        "他 说：“小猫 来 了。”",
        'Wait.... "AT&T"—O’Neil’s firm—cannot pay 5 %.',
    ],
)
def test_tokens_read_as_they_were_typed(text):
    assert joined(make_example(text, "XXXXX")) == text


def test_a_published_sets_tokens_are_detokenised():
    example = Example(["`` I ca n't -LRB- yet -RRB- , '' said Ann .".split()], [])  # noqa: SIM905
    assert joined(example) == '"I can\'t (yet)," said Ann.'


RECORD = {
    "document": "AT&T hired <b>Sam</b> O’Neil.",
    "question": "“XXXXX” hired him.",
    "answer": "AT&T",
    "candidates": ["AT&T", "<b>Sam</b>"],
}


def test_the_attention_page_has_the_users_spellings():
    example = make_example(**RECORD)
    page = render_page(Answer(example, [Choice("<b>Sam</b>", 1.0)], np.ones(len(example.tokens))))
    assert html.unescape(re.search('class="best"[^>]*>([^<]*)<', page)[1]) == "<b>Sam</b>"
    assert "The right answer is <strong>AT&amp;T</strong>" in page and "AT_" not in page


def test_the_report_has_the_users_spellings(tmp_path):
    questions, guesses = write_jsonl(tmp_path / "q", [RECORD]), write_guesses(tmp_path / "p", ["<b>Sam</b>"])
    report(["--dev_file", questions, "--predictions_file", guesses, "--output_file", str(tmp_path / "page")])
    passage = (
        '<mark class="right">AT&amp;T</mark> hired <mark class="wrong">&lt;b&gt;Sam&lt;/b&gt;</mark> O’Neil.'
    )
    assert passage in (page := (tmp_path / "page").read_text("utf-8")) and "AT_" not in page
