"""The pages in headless Chromium."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from cloze_reader.report.__main__ import main
from cloze_reader.report.attention import render_page
from tests.cloze_reader.report import samples
from tests.cloze_reader.report.samples import MARKUP, METRICS, chinese_answer, long_answer, make_answer

pytestmark = pytest.mark.slow

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Chromium's sandbox cannot start as root.
        yield playwright.chromium.launch(
            executable_path=program,
            args=[*FLAGS.split(), "--disable-sync"],
            chromium_sandbox=os.geteuid() != 0,
        )


@pytest.fixture
def page(browser):
    """A tab that fails its test on any script error, blocked content or request beyond the page itself."""
    tab, complaints = browser.new_page(viewport={"width": 1280, "height": 800}), []
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    tab.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    yield tab
    tab.close()
    assert complaints == []


@pytest.fixture
def show(page, tmp_path):
    def open_answer(answer):
        answer.save_html(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return answer

    return open_answer


def assert_shaded_by(page, weights):
    """Compare the opacity that the browser really paints behind each word."""
    opacity = "word => Number(getComputedStyle(word).backgroundColor.match(/[\\d.]+/g)[3] ?? 1)"
    painted = page.locator("#document span").evaluate_all(f"words => words.map({opacity})")
    np.testing.assert_allclose(painted, np.sqrt((weights - weights.min()) / np.ptp(weights)), atol=0.015)


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("sample", [make_answer, long_answer, chinese_answer])
def test_pointing_at_a_query_word_shows_its_column(sample, page, show):
    answer = show(sample())
    assert_shaded_by(page, answer.attention)
    for column in np.flatnonzero(np.ptp(answer.matrix, axis=0)):
        page.locator("#query button").nth(int(column)).hover()
        assert_shaded_by(page, answer.matrix[:, column])
        assert answer.example.query[column] in page.inner_text("#showing")
    page.hover("#ranking")
    assert_shaded_by(page, answer.attention)
    assert page.locator("#document span").all_inner_texts() == answer.example.tokens
    assert fits_the_window(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_the_window(page)


def test_a_click_keeps_a_column_until_escape(page, show):
    answer = show(make_answer())
    page.click("#query button:text('cat')")
    page.hover("#ranking")
    assert_shaded_by(page, answer.matrix[:, 3])
    page.keyboard.press("Escape")
    assert_shaded_by(page, answer.attention)


def test_the_keyboard_and_the_matrix_point_too(page, show):
    answer = show(make_answer())
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert_shaded_by(page, answer.matrix[:, 1])
    page.locator("#matrix tbody td").nth(2).hover()
    assert_shaded_by(page, answer.matrix[:, 2])


def test_a_long_document_can_be_searched_by_its_peaks_and_shown_whole(page, show):
    show(long_answer())
    page.click("#query button:text('w1900')")
    page.click("#peaks button:has-text('w1900')")
    assert page.inner_text(".found") == "w1900" and 0 < page.locator(".found").bounding_box()["y"] < 800
    rows = page.locator("#matrix tbody b")
    assert rows.count() == 25 and "w1900" in rows.all_inner_texts()
    page.check("#every-row")
    assert rows.count() == 2000


def test_beta_and_the_matrix_may_be_missing(page, show):
    answer = show(make_answer())
    assert page.locator("#beta td").count() == 4
    show(replace(answer, beta=None))
    assert page.locator("#beta").count() == 0 and page.locator("#matrix tbody td").count() == 9 * 4
    empty = replace(answer.example, query=[], gap=None)
    for other in (
        replace(answer, matrix=None, beta=None),
        replace(answer, example=empty, matrix=answer.matrix[:, :0], beta=answer.beta[:0]),
    ):
        show(other)
        assert page.locator("#matrix").count() == 0
        assert_shaded_by(page, answer.attention)


@pytest.mark.parametrize(("weight", "reason"), [(0, "has no attention"), (1 / 9, "weighs them all alike")])
def test_a_reader_that_looks_nowhere_in_particular_says_so(weight, reason, page, show):
    show(replace(make_answer(), attention=np.full(9, weight, np.float32), matrix=None, beta=None))
    assert reason in page.inner_text("#reading .note")
    assert page.locator("#peaks, #strip, .key").count() == 0
    assert page.locator("#document .best").all_inner_texts() == ["Bob", "Bob"]
    assert page.inner_text("#query") == "XXXXX fed the cat"


@pytest.mark.parametrize(("peak", "end", "shade"), [(1.4, "0.0700", 1), (1.001, "0.0550", 0.1)])
def test_a_narrow_range_is_stretched_but_noise_is_not(peak, end, shade, page, show):
    weights = np.r_[peak, np.ones(1999)] / 2000
    answer = show(replace(long_answer(), attention=weights))
    assert (page.inner_text("#least"), page.inner_text("#most")) == ("0.0500 %", f"to {end} %")
    painted = page.locator("#document span").first.evaluate("word => word.style.getPropertyValue('--shade')")
    assert float(painted) == shade
    assert f'"--shade: {shade:.1f}">w0<' in render_page(answer)


def test_the_text_is_shaded_where_scripts_are_off(browser, tmp_path):
    answer, page = make_answer(), browser.new_page(java_script_enabled=False)
    answer.save_html(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert_shaded_by(page, answer.attention)


def test_markup_shows_as_typed_in_a_page_and_in_a_notebook(page, show):
    answer = show(make_answer(" ".join(MARKUP), " ".join(["XXXXX", *MARKUP])))
    for in_notebook in False, True:
        if in_notebook:
            page.goto("about:blank")
            page.set_content(answer._repr_html_())
        frame = page.frames[-1]
        frame.locator("#query button").nth(1).hover()
        assert frame.inner_text("#showing") == f"Attention of “{MARKUP[0]}”"
        assert frame.inner_text("#document").split() == MARKUP
        assert frame.locator("#matrix tbody b").all_text_contents() == MARKUP
        assert frame.evaluate("window.ran") is None


def test_the_report_shows_its_plots_and_its_passages_as_typed(page, tmp_path):
    words = [*MARKUP, "小猫"]
    data = samples.write_questions(tmp_path / "<i>.jsonl", [" ".join(words)], ["小猫"])
    guesses, output = samples.write_guesses(tmp_path / "guesses", MARKUP[:1]), tmp_path / "report.html"
    inputs = ["--dev_file", data, "--predictions_file", guesses, "--metrics_file", str(METRICS)]
    main([*inputs, "--names", MARKUP[2], "--output_file", str(output)])
    page.goto(output.as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 1000)") == [True] * 4
    assert page.inner_text("h1") == "Results on <i>.jsonl" and page.inner_text("#accuracy td") == MARKUP[2]
    page.click(".mistake summary")
    assert page.inner_text(".mistake p").split() == words
    assert page.locator(".mistake p mark").all_inner_texts() == [MARKUP[0], "小猫"]
    assert page.evaluate("window.ran") is None
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_the_window(page)
