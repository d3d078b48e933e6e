"""A researcher's own answers, tested against our results and set in our table."""

import json
import re
import shutil
import subprocess

import pytest

from cloze_reader.evaluation.results import read_result
from cloze_reader.evaluation.significance import mcnemar_p
from cloze_reader.formats import read_examples
from cloze_reader.formats.published import cbt_text
from cloze_reader.report.__main__ import main as report
from tests.scripts.tables.helpers import csv_rows, stories, table
from tests.support import ROOT, shared

STORED = ROOT / "tests/stored/table-v2"
RESULT = STORED / "NE/word_distance.json"
LABEL = "My model_2 & <co> 5% ½"


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    """Those on which the stored result was made."""
    return stories(tmp_path_factory.mktemp("data")) / "NE_test.txt"


@pytest.fixture
def answers(questions):
    """Right but for the first five."""
    return ["Nobody"] * 5 + [example.answer for example in read_examples(questions)][5:]


def compare(questions, mine, result=RESULT):
    report(["compare", "--dev_file", str(questions), "--predictions_file", str(mine), str(result)])


def p_against(path, wrong):
    result = read_result(path)
    theirs = result.unpack(result.marks)
    return mcnemar_p(int((~theirs[wrong:]).sum()), int(theirs[:wrong].sum()))


def compiled(path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs LaTeX (apt install texlive-latex-recommended)")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    path.with_name("paper.tex").write_text(rf"{start}\input{{{path.name}}}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace").stdout
    return "Output written on paper.pdf" in log and "Overfull" not in log


@pytest.mark.parametrize(
    "spell",
    [
        "\n".join,
        lambda words: "\ufeff" + "".join(f"{word} \r\n" for word in words) + "\r\n",
        "\n\n".join,
        lambda words: "\n".join(json.dumps({"prediction": word}) for word in words),
        lambda words: "\n".join("" if word == "Nobody" else word for word in words),
    ],
)
def test_bare_answers_are_tested_against_a_result_file(questions, answers, spell, tmp_path, capsys):
    (tmp_path / "mine.txt").write_text(spell(answers), "utf-8", newline="")
    compare(questions, tmp_path / "mine.txt")
    printed = capsys.readouterr()
    assert (
        "90.00 % (45 of 50" in printed.out and f"McNemar test: p = {p_against(RESULT, 5):.3g} " in printed.out
    )
    assert re.search("5 of its 50 answers are no candidate .* on line 1.* count as wrong", printed.err)


def test_a_result_of_other_questions_or_too_few_answers_are_refused(questions, answers, tmp_path, capsys):
    examples = list(read_examples(questions))
    (tmp_path / "reversed.txt").write_text("\n".join(map(cbt_text, examples[::-1])))
    (tmp_path / "fewer.txt").write_text("\n".join(map(cbt_text, examples[1:])))
    (tmp_path / "mine.txt").write_text("\n".join(answers[1:]))
    for data, mine, cause in [
        (tmp_path / "reversed.txt", RESULT, "was made on other questions"),
        (tmp_path / "fewer.txt", tmp_path / "mine.txt", "was made on other questions"),
        (questions, tmp_path / "mine.txt", "49 predictions, but"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            compare(data, mine)
        assert cause in capsys.readouterr().err


def test_they_are_a_row_of_each_table_and_the_latex_compiles(questions, answers, tmp_path):
    out, p = shutil.copytree(STORED, tmp_path / "out"), p_against(RESULT, 5)
    (tmp_path / "my answers.txt").write_text("\n".join(answers))
    flags = ["--table_only", "--out_dir", out, "--add_row", f"mine | {LABEL} | {tmp_path / 'my answers.txt'}"]
    assert "with --sets NE or CN" in table(*flags, status=2).stderr
    assert "give the --test_file" in table(*flags, "--sets", "NE", status=2).stderr
    table(*flags, "--sets", "NE", "--data_dir", questions.parent, "--add_row", f"same | Same | {RESULT}")

    rows = csv_rows(out)
    figures = [
        rows["mine"][name] for name in ("label", "test", "test_low", "test_high", "against", "mcnemar_p")
    ]
    assert figures == [LABEL, "90.00", "78.64", "95.65", "word_distance", f"{p:.3g}"]
    assert (rows["same"]["test"], rows["same"]["mcnemar_p"]) == (rows["word_distance"]["test"], "1")
    assert "| 90.0 (78.6–95.7), p " in (out / "cbt.md").read_text("utf-8")
    latex = (out / "cbt.tex").read_text("utf-8")
    assert "90.0 (78.6--95.7), p " in latex and len(re.search(r"\\caption\{(.*)\}", latex)[1].split()) < 60
    assert [path.name for path in (out / "NE").iterdir()] == [RESULT.name]
    assert compiled(out / "cbt.tex")


@pytest.mark.parametrize("path", sorted(ROOT.glob("results/*/*.tex")), ids=lambda path: path.parent.name)
def test_the_published_tables_compile(path, tmp_path):
    assert compiled(shutil.copy(path, tmp_path / "table.tex"))


def test_bare_answers_meet_our_published_results_on_the_official_questions(tmp_path, capsys):
    questions = shared("data/cbt/official/cbtest_NE_test_2500ex.txt.xz")
    published, mine = ROOT / "results/cbt/NE/aoa.3.json", tmp_path / "mine.txt"
    mine.write_text("\n".join(["?"] * 700 + [example.answer for example in read_examples(questions)][700:]))
    compare(questions, mine, published)
    assert f"McNemar test: p = {p_against(published, 700):.3g} " in capsys.readouterr().out

    out = shutil.copytree(ROOT / "results/cbt", tmp_path / "out")
    flags = ["--table_only", "--out_dir", out, "--test_file", questions, "--add_row", f"mine | Mine | {mine}"]
    assert "other questions than the test set" in table(*flags, "--sets", "CN", status=2).stderr
    table(*flags, "--sets", "NE")
    assert csv_rows(out)["mine"]["test"] == "72.00" and compiled(out / "cbt.tex")


def test_a_bare_answer_is_spelled_as_its_candidate_however_its_accents_are_stored(tmp_path, capsys):
    record = {"document": "Zoë Berg met Bob.", "question": "XXXXX", "candidates": ["Zoë Berg", "Bob"]}
    (tmp_path / "questions").write_text(json.dumps(record | {"answer": "Zoë Berg"}))
    (tmp_path / "mine").write_text("Zoe\N{COMBINING DIAERESIS} Berg", "utf-8")
    compare(tmp_path / "questions", tmp_path / "mine", tmp_path / "mine")
    assert "100.00 % (1 of 1" in capsys.readouterr().out
