import html
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.image import imread

from cloze_reader.common.errors import UserError
from cloze_reader.report import plots
from cloze_reader.report.analysis import Evaluation, LearningCurve, read_run
from cloze_reader.report.matrix import draw_matrix
from tests.cloze_reader.report.samples import METRICS, PRICES, chinese_answer, long_answer, make_answer
from tests.support import python


@pytest.fixture
def drawn_text(monkeypatch):
    """Make SVG files spell their text out, so that a test can read what was drawn."""
    monkeypatch.setitem(plots.STYLE, "svg.fonttype", "none")
    return lambda svg: html.unescape(svg.decode())


def test_the_picture_shows_the_rows_asked_for_with_beta_and_the_final_attention():
    answer, rows = make_answer(), [2, 5, 7]
    with plots.drawing([]):
        cells, beta, final, _ = draw_matrix(answer, answer.matrix, rows).axes
    np.testing.assert_allclose(cells.collections[0].get_array(), answer.matrix[rows])
    assert [label.get_text() for label in cells.get_xticklabels()] == answer.example.query
    np.testing.assert_allclose([bar.get_height() for bar in beta.patches], answer.beta)
    np.testing.assert_allclose([bar.get_width() for bar in final.patches], answer.attention[rows])


def test_a_long_document_without_beta_fits_a_page(tmp_path):
    replace(long_answer(), beta=None).save_png(tmp_path / "new" / "matrix.png")
    picture = imread(tmp_path / "new" / "matrix.png")
    assert 600 < min(picture.shape[:2]) <= max(picture.shape[:2]) < 2000 and picture.std() > 0.02


def test_dollar_signs_stay_text_whatever_the_callers_settings(tmp_path, drawn_text):
    with matplotlib.rc_context({"text.usetex": True}):
        make_answer(f"It cost {PRICES} .", f"XXXXX {PRICES}").save_png(tmp_path / "matrix.svg")
        assert matplotlib.rcParams["text.usetex"] and matplotlib.rcParams["text.parse_math"]
    svg = drawn_text((tmp_path / "matrix.svg").read_bytes())
    assert f"Answer: {PRICES} (" in svg and f">{PRICES}<" in svg


def test_a_legend_shows_every_name_as_typed(drawn_text):
    names = [PRICES, "_hidden"]
    svg = plots.learning_curves([read_run(METRICS, name) for name in names], "svg")
    assert all(f">{name}<" in drawn_text(svg) for name in names)


def test_seeds_are_a_mean_in_a_band_until_the_first_of_them_stops(monkeypatch):
    monkeypatch.setattr(plots, "encode", lambda figure, _: figure)
    seeds = [{10: 20, 20: 40, 30: 60}, {10: 30, 30: 80, 40: 90}]
    runs = [LearningCurve("AS", [Evaluation(n, 0, 0, np.nan, x) for n, x in seed.items()]) for seed in seeds]
    figure = plots.learning_curves(runs)
    (axes,) = figure.axes
    mean, _, longer = (line.get_xydata().tolist() for line in axes.lines)
    assert mean == [[10, 25], [20, 47.5], [30, 70]] and longer == [[30, 80], [40, 90]]
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((25 - 50**0.5, 70 + 200**0.5))
    assert [text.get_text() for text in figure.legends[0].texts] == ["AS (mean ± SD of 2 seeds)"]


def test_a_pdf_has_no_type_3_font(tmp_path):
    make_answer().save_png(tmp_path / "matrix.pdf")
    pdf = (tmp_path / "matrix.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf


def test_chinese_is_drawn_in_a_font_that_has_it(tmp_path, caplog, drawn_text):
    if not set(plots.CJK_FONTS) & set(font_manager.get_font_names()):
        pytest.skip("needs a Chinese font, such as Debian's fonts-noto-cjk")
    chinese_answer().save_png(tmp_path / "matrix.svg")
    svg = drawn_text((tmp_path / "matrix.svg").read_bytes())
    assert any(font in svg for font in plots.CJK_FONTS) and "no font" not in caplog.text


@pytest.mark.filterwarnings("error:Glyph")
def test_a_missing_font_is_reported_once_with_its_remedy(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(plots, "CJK_FONTS", ())
    chinese_answer().save_png(tmp_path / "matrix.png")
    assert caplog.text.count("fonts-noto-cjk") == 1


def test_a_reader_without_a_matrix_is_refused(tmp_path):
    with pytest.raises(UserError, match="only the AoA, CAS and GA"):
        replace(make_answer(), matrix=None, beta=None).save_png(tmp_path / "matrix.png")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("module", ["plots", "matrix"])
def test_a_notebooks_backend_need_not_be_installed(module, tmp_path):
    program = f"""
import cloze_reader.report.{module}
from tests.cloze_reader.report.samples import make_answer
make_answer().save_png({str(tmp_path / "matrix.png")!r})"""
    python("-c", program, env={"MPLBACKEND": "module://matplotlib_inline.backend_inline"})
    assert imread(tmp_path / "matrix.png").std() > 0.02


def test_a_backend_that_works_stays_the_users():
    program = "import cloze_reader.report.plots, os, matplotlib\n"
    program += "print(matplotlib.get_backend(), os.environ['MPLBACKEND'])"
    assert python("-c", program, env={"MPLBACKEND": "svg"}).stdout == "svg svg\n"
