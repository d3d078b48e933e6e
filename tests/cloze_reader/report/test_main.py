import html
import re
from pathlib import Path

import pytest
from matplotlib.image import imread

from cloze_reader.report.__main__ import main
from tests.cloze_reader.report.samples import METRICS, PRICES, write_guesses, write_jsonl, write_questions
from tests.support import ROOT, python

ONE_MODEL = ["--dev_file", "questions.jsonl", "--predictions_file", "weak.jsonl"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documents = ["a a b first", "a a b second", "a a b third" + " ." * 10, "a b b fourth" + " !" * 10]
    write_questions(tmp_path / "questions.jsonl", documents, "abbb")
    write_guesses(tmp_path / "weak.jsonl", "aaaa", [0.99, 0.6, 0.9, 0.7])
    write_guesses(tmp_path / "strong.jsonl", "abbb")


def table(name):
    page = Path("report.html").read_text("utf-8")
    rows = re.search(rf'<table id="{name}">(.*?)</table>', page, re.DOTALL)[1].split("<tr>")[2:]
    return [[html.unescape(re.sub("<.*?>", "", c)) for c in re.findall("<td.*?>(.*?)</td>", r)] for r in rows]


def test_two_models_side_by_side():
    runs = ["--metrics_file", str(METRICS), str(METRICS), "--names", PRICES, "_<b>"]
    main([*ONE_MODEL, "strong.jsonl", *runs, "--plots_dir", "plots"])
    assert table("accuracy") == [
        [PRICES, "25.00 %", "4.6–69.9", "1", "4"],
        ["_<b>", "100.00 %", "51.0–100.0", "4", "4"],
    ]
    assert table("runs")[0] == [PRICES, "63.00 %", "200", "1", "1.5", "300"]
    assert table("by-length") == [["0–9", "2", "50.0 %", "100.0 %"], ["10–19", "2", "0.0 %", "100.0 %"]]
    assert [row[:3] for row in table("by-rank")] == [
        ["1", "1", "100.0 %"],
        ["2", "2", "0.0 %"],
        ["3", "1", "0.0 %"],
    ]
    plots = sorted(Path("plots").iterdir())
    analyses = [f"accuracy_by_{name}.png" for name in ("confidence", "length", "rank")]
    assert [plot.name for plot in plots] == [*analyses, "learning_curves.png"]
    assert all(imread(plot).std() > 0.02 for plot in plots)


def test_the_most_confident_mistakes_come_first_with_their_passages():
    main([*ONE_MODEL, "--mistakes", "2"])
    page = Path("report.html").read_text("utf-8")
    assert re.findall(r"\((\d+\.\d) %\);", page) == ["90.0", "70.0"]
    assert re.findall(
        "first|second|third|fourth", page.split("</style>")[1].split("confident mistakes")[1]
    ) == [
        "third",
        "fourth",
    ]
    assert "Learning curves" not in page


def test_a_threshold_keeps_the_answers_that_reach_it_and_never_splits_a_tie():
    write_guesses(Path("weak.jsonl"), "abaa", [0.99, 0.57, 0.57, 0.123456])
    Path("bare.txt").write_text("a\nb\nb\nb\n")
    main([*ONE_MODEL, "bare.txt"])
    assert [row[:4] for row in table("by-confidence")] == [
        ["weak", "0.1234", "100.0 %", "50.0 %"],
        ["", "0.5700", "75.0 %", "66.7 %"],
        ["", "0.9900", "25.0 %", "100.0 %"],
    ]


def test_result_files_of_one_method_share_a_name_and_make_a_pdf(refused):
    def names(*runs):
        files = [str(ROOT / f"results/cbt/{run}.json") for run in runs]
        main(["--metrics_file", *files, "--plots_dir", "plots", "--plot_format", "pdf"])
        return [row[0] for row in table("runs")]

    assert names("CN/aoa.1", "CN/aoa.4", "NE/as.1.recipe") == ["AoA Reader, with our aids"] * 2 + [
        "AS Reader"
    ]
    assert names("NE/aoa.1", "CN/aoa.1") == ["NE", "CN"]
    (plot,) = Path("plots").iterdir()
    assert plot.name == "learning_curves.pdf" and plot.read_bytes().startswith(b"%PDF")
    assert "has no learning curve" in refused("--metrics_file", ROOT / "results/cbt/NE/frequency.json")


def test_metrics_alone_even_with_nothing_to_plot():
    write_jsonl(Path("new.jsonl"), [{"update": 0, "dev_accuracy": None, "train_loss": float("inf")}])
    main(["--metrics_file", "new.jsonl"])
    assert table("runs") == [["new", "no accuracy recorded", "0"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give --predictions_file"),
        (ONE_MODEL[2:], "needs --dev_file"),
        ([*ONE_MODEL, "--names", "a", "b"], "2 names for 1 models"),
        ([*ONE_MODEL, "--mistakes", "-1"], "not a whole number from 0"),
        ([*ONE_MODEL, "--plot_format", "pdf"], "needs --plots_dir"),
        ([*ONE_MODEL, "--output_file", "weak.jsonl"], "given twice"),
        ([*ONE_MODEL, "--plots_dir", "weak.jsonl"], "cannot be written"),
        ([*ONE_MODEL, "lost.jsonl"], "lost.jsonl: no such file"),
        ([*ONE_MODEL, METRICS], "not a whole prediction"),
        (["--metrics_file", "weak.jsonl"], "weak.jsonl:1: not a whole evaluation"),
    ],
)
def test_mistakes(arguments, cause, refused):
    assert cause in refused(*arguments)
    assert not Path("report.html").exists()


@pytest.mark.parametrize("name", ["learning_curves.png", "accuracy_by_length.png", "accuracy_by_rank.png"])
def test_no_plot_lands_on_an_input_or_on_the_page(name, refused):
    assert "given twice" in refused(*ONE_MODEL, "--plots_dir", ".", "--output_file", name)
    content = Path("strong.jsonl").rename(name).read_bytes()
    assert "given twice" in refused(*ONE_MODEL, name, "--plots_dir", ".")
    assert Path(name).read_bytes() == content


def test_the_page_does_not_land_on_the_answers_beside_the_questions(refused):
    Path("v.doc_query").write_text("1 ||| a b\n2 ||| XXXXX b ||| <qid_1>\n")
    Path("v.answer").write_text("<qid_1> ||| a\n")
    files = ["--dev_file", "v.doc_query", "--predictions_file", "weak.jsonl", "--output_file", "v.answer"]
    assert "is read as part of v.doc_query" in refused(*files)
    assert Path("v.answer").read_text() == "<qid_1> ||| a\n"


def test_help_loads_neither_matplotlib_nor_theano():
    result = python("-Ximporttime", "-mcloze_reader.report", "--help")
    assert "compare --help" in " ".join(result.stdout.split())
    assert not re.search("matplotlib|theano", result.stderr)
