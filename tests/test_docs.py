"""The manual's examples do what it says."""

import re
import shlex
import shutil

import pytest

import ask
import cloze_reader
import main
from cloze_reader import classifier
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from rerank.__main__ import main as rerank_main
from scripts import named_news
from tests.scripts.tables.helpers import table
from tests.support import ROOT, blocks, shared

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_example_runs(tiny_sample, tmp_path, monkeypatch, capsys):
    shutil.copytree(tiny_sample, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/training.md", "python")[0], {})
    accuracy, prediction = capsys.readouterr().out.splitlines()[-2:]
    answers = cloze_reader.load("out/as.safetensors").predict("out/test.txt")
    assert float(accuracy) == 100 * sum(said.prediction == said.answer for said in answers) / len(answers)
    assert re.match(r"(Ada|Ben) \[Choice", prediction)


def test_each_format_reads_its_example(tmp_path):
    examples = blocks("docs/data.md", "json") + blocks("docs/data.md", "text")
    answers = []
    for number, text in enumerate(examples, 1):
        (tmp_path / "example").write_text(text, "utf-8")
        read = read_examples(tmp_path / "example", "lambada" if number == len(examples) else None)
        answers += [example.answer for example in read]
    assert answers == ["cat", None, "cat", "@entity1", "@entity1", "小猫", None, "cat"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_published_rows_are_those_of_the_result_files(tmp_path):
    def rows(page):
        return re.findall(r"^\|.*", page.read_text("utf-8"), re.M)

    made = set()
    for stored in ROOT.glob("results/*/*.md"):
        out_dir = tmp_path / stored.parent.name
        shutil.copytree(stored.parent, out_dir, ignore=shutil.ignore_patterns(f"{stored.stem}.*"))
        sets = sorted((folder.name for folder in out_dir.glob("*/")), reverse=True)
        table("--table_only", "--out_dir", out_dir, "--sets", *sets, name=stored.stem)
        assert rows(out_dir / stored.name) == rows(stored)
        made.update(rows(stored))
    shown = rows(ROOT / "docs/results.md")
    assert shown and set(shown) <= made


def test_the_own_data_page_runs_from_the_shell_and_from_python(tiny_sample, tmp_path, monkeypatch, capsys):
    page = "docs/own-data.md"
    for name, source in ("questions.csv", "train.txt"), ("test.csv", "test.txt"):
        rows = [
            f"{' '.join(e.tokens)},{' '.join(e.query)},{e.answer},{'|'.join(e.candidates)}\n"
            for e in read_examples(tiny_sample / source)
        ]
        (tmp_path / name).write_text(blocks(page, "csv")[0] + "".join(rows))
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    classifier.main(shlex.split(blocks(page, "sh")[1])[3:])
    assert read_predictions("classified.jsonl")[0].answer == "Bob Reed"
    for line in blocks(page, "sh")[2].replace("\\\n", "").splitlines():
        words = shlex.split(line)
        main.main(words[2:]) if words[1] == "main.py" else rerank_main(words[3:])
    parts = [list(read_examples(f"{name}.jsonl")) for name in ("train", "valid")]
    assert list(map(len, parts)) == [29, 12] and sorted(e.id for e in parts[0] + parts[1]) == list(range(41))
    from_shell, names = read_predictions("answers.jsonl"), {}
    assert len(from_shell) == 11 and from_shell[0].answer == "Bob Reed"
    assert from_shell[0].nbest[0].features.keys() == {"reader", "local", "distance", "in_query"}
    exec(blocks(page, "python")[0], names)
    assert names["answers"] == from_shell


def test_the_names_go_back_into_deepminds_questions(tmp_path):
    (tmp_path / "a.question").write_text(
        next(b for b in blocks("docs/data.md", "text") if "@entity1:Bob" in b)
    )
    named_news.main([str(tmp_path), "--output_file", str(tmp_path / "named.csv")])
    (example,) = read_examples(tmp_path / "named.csv")
    assert (example.tokens[:4], example.query[0]) == (["Ann", "lost", "to", "Bob"], "XXXXX")
    assert (example.answer, example.candidates) == ("Bob", ["Ann", "Bob"])


def test_the_walk_through_chinese_runs(tmp_path, monkeypatch, capsys):
    for name in "cmrc2017/cloze.valid.doc_query", "cmrc2017/cloze.valid.answer", "cft/cft.test.human":
        shutil.copy(shared(f"data/chinese/{name}"), tmp_path)
    monkeypatch.chdir(tmp_path)
    (commands,) = (block for block in blocks("docs/training.md", "sh") if "chinese" in block)
    train, test, echo, question = map(shlex.split, commands.replace("\\\n", "").splitlines())
    main.main([*train[2:], "--max_train=100", "--hidden_size=4", "--embedding_size=4"])
    main.main(test[2:])
    assert "of 1954 examples" in capsys.readouterr().out
    (tmp_path / echo[3]).write_text(echo[1], "utf-8")
    ask.main(question[2:])
    assert sorted(re.findall(r"%  (.*)", capsys.readouterr().out)) == sorted(question[-2:])
