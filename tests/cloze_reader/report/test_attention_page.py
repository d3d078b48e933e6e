import html
import json
import re

import numpy as np
import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.report.attention import render_page
from tests.cloze_reader.report.samples import MARKUP, make_answer


def test_the_page_holds_the_models_numbers_and_refers_to_nothing_outside(tmp_path):
    answer = make_answer()
    answer.save_html(tmp_path / "new" / "page.html")
    page = (tmp_path / "new" / "page.html").read_text("utf-8")
    data = json.loads(re.search('id="data">(.*?)</script>', page)[1])
    np.testing.assert_allclose(data["attention"], answer.attention, atol=1e-7)
    np.testing.assert_allclose(data["columns"], answer.matrix.T, atol=1e-7)
    assert not re.search(r"https?:|\bsrc=|\bhref=|url\(", page)


def test_markup_in_a_story_is_escaped():
    page = render_page(make_answer(" ".join(MARKUP), " ".join(["XXXXX", *MARKUP])))
    assert page.count("<script") == page.count("</script") == 2 and "<img" not in page
    assert all(word in html.unescape(page) for word in MARKUP)


def test_a_notebook_gets_the_same_page_in_a_frame():
    answer = make_answer()
    assert html.unescape(re.search('srcdoc="([^"]*)"', answer._repr_html_())[1]) == render_page(answer)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        make_answer().save_html(tmp_path)
