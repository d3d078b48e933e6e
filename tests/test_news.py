"""Names in and names out, through the commands and from Python, with the model that ships."""

import json
import re

import pytest

import ask
import cloze_reader
from cloze_reader import classifier
from cloze_reader.common.errors import UserError
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from cloze_reader.report.__main__ import main as report
from cloze_reader.training.checkpoints import NEWS_MODEL
from rerank.__main__ import main as rerank
from tests.runs import run
from tests.support import ROOT, news_question

ARTICLE = (ROOT / "data/article.txt").read_text("utf-8")
EVERYDAY = ROOT / "data/everyday_news.jsonl"
QUESTION = "XXXXX promises free travel for children."
DEEPMIND = """http://example.com/{0}

@entity4 beat @entity9 in the final , and @entity9 went home on day {0} .

@placeholder won the final

@entity4

@entity4:Ann <b>Berg: Jr
@entity9:Bob"""


@pytest.fixture(scope="module")
def news():
    return cloze_reader.load("news")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "questions").mkdir()
    for name in "ab":
        (tmp_path / f"questions/{name}.question").write_text(DEEPMIND.format(name))
    return tmp_path / "questions"


def json_lines(path):
    return list(map(json.loads, path.read_text("utf-8").splitlines()))


def test_the_readmes_news_question_gets_the_right_name(capsys):
    ask.main(news_question())
    printed = capsys.readouterr().out
    assert re.match(r" *[\d.]+ %  Ingrid Solvang\n", printed) and "Solvang told reporters." in printed
    assert NEWS_MODEL.stat().st_size < 10_000_000


def test_answer_and_predict_agree_and_the_page_shows_the_users_text(news, tmp_path):
    answer = news.answer(ARTICLE, QUESTION)
    (said,) = news.predict([{"document": ARTICLE, "question": QUESTION, "answer": "Mayor Solvang"}])
    assert answer.word == said.prediction == "Ingrid Solvang"
    assert said.answer == "Mayor Solvang" and said.correct
    assert answer.prob == pytest.approx(said.nbest[0].prob, abs=1e-4)
    answer.save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (
        re.findall('class="best"[^>]*>([^<]*)', page) == ["Ingrid Solvang", "Solvang"]
        and "@entity" not in page
    )
    assert news.answer(ARTICLE, QUESTION, ["Brekke", "Solvang"]).word == "Solvang"


def test_a_text_without_names_is_refused(news):
    with pytest.raises(UserError, match="chooses among names, .* finds none; list the candidates"):
        news.answer(ARTICLE.lower(), QUESTION)


def test_a_file_called_news_wins_over_our_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "news").symlink_to(cloze_reader.load().path)
    assert not cloze_reader.load("news").finds_names


def test_predictions_of_found_names_go_through_the_reports_and_the_reranker(news, tmp_path, capsys):
    files = ["--dev_file", str(EVERYDAY), "--predictions_file", str(tmp_path / "p.jsonl")]
    run("--test_only", "--pre_trained", "news", *files)
    assert read_predictions(tmp_path / "p.jsonl") == news.predict(EVERYDAY)
    accuracy = f"{news.evaluate(EVERYDAY):.2f} %"

    run("--test_only", "--pre_trained", cloze_reader.load().path, *files[:3], tmp_path / "cbt.jsonl")
    report(["compare", *files, str(tmp_path / "cbt.jsonl")])
    assert f"First, p: {accuracy}" in capsys.readouterr().out
    report([*files, "--output_file", str(tmp_path / "report.html")])
    assert "@entity" not in (tmp_path / "report.html").read_text("utf-8")

    stored = ["--reranker", str(tmp_path / "reranker"), *files]
    rerank(["train", "--train_file", str(EVERYDAY), "--features", "reader", "local", *stored])
    rerank(["apply", *stored, "--output_file", str(tmp_path / "reranked.jsonl")])
    first = json_lines(tmp_path / "reranked.jsonl")[0]
    assert first["answer"] == "Helena Marsh" and "local" in first["nbest"][0]["features"]


def test_fine_tuning_on_raw_text_reads_it_as_predicting_does_and_resumes(tmp_path):
    flags = {"train_file": EVERYDAY, "dev_fraction": 0.2, "model_file": tmp_path / "model", "resume": True}
    assert cloze_reader.train(pre_trained="news", max_updates=1, **flags).finds_names
    assert cloze_reader.train(max_updates=2, **flags).answer(ARTICLE, QUESTION).word == "Ingrid Solvang"


def test_whatever_is_trained_on_markers_finds_names(folder, tmp_path):
    sizes = {"embedding_size": 4, "hidden_size": 3, "max_updates": 1}
    files = {"train_file": folder, "dev_file": folder, "test_file": EVERYDAY}
    cloze_reader.train(reader="as", model_file=tmp_path / "reader", **sizes, **files)
    classifier.train(model_file=tmp_path / "classifier", **files)
    for name in "reader", "classifier":
        names = {
            choice.word
            for choice in cloze_reader.load(tmp_path / name).answer(ARTICLE, QUESTION, nbest=20).nbest
        }
        assert len(names) == 8 and {"Ingrid Solvang", "Tomas Brekke"} < names


def test_a_question_file_gives_its_own_name_and_its_entities(news, folder, tmp_path):
    files = ["--dev_file", str(folder), "--predictions_file", str(tmp_path / "p.jsonl")]
    run("--test_only", "--pre_trained", "news", *files)
    lines, names = json_lines(tmp_path / "p.jsonl"), {"@entity4": "Ann <b>Berg: Jr", "@entity9": "Bob"}
    assert [line["id"] for line in lines] == ["a.question", "b.question"]
    assert {item["word"]: item["name"] for item in lines[0]["nbest"]} == names
    assert (lines[0]["name"], lines[0]["answer_name"]) == (names[lines[0]["prediction"]], names["@entity4"])

    # As 1.0 wrote them: numbered, and without names.
    old = [{"id": n, "prediction": "@entity9", "nbest": [{"word": "@entity9", "prob": 1}]} for n in (0, 1)]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, old)))
    report([*files, "--output_file", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (
        'Said <mark class="wrong">@entity9 (Bob)' in page
        and page.count("@entity4 (Ann &lt;b&gt;Berg: Jr)") == 4
    )
    assert [example.id for example in read_examples(folder / "a.question")] == ["a.question"]
