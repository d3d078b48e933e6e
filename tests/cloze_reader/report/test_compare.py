import pytest

from cloze_reader.formats.example import GAP, Example
from cloze_reader.report.__main__ import main
from cloze_reader.report.analysis import number_documents
from tests.cloze_reader.report.samples import write_guesses, write_questions


def command(folder, first, second, documents=None):
    """Questions whose answer is always a, and two systems' guesses of a or b."""
    documents = documents or [f"a b {number}" for number in range(len(first))]
    data = write_questions(folder / "questions.jsonl", documents, "a" * len(documents))
    guesses = write_guesses(folder / "old.jsonl", first), write_guesses(folder / "new.jsonl", second)
    return ["compare", "--dev_file", data, "--predictions_file", *guesses]


def test_a_real_difference(tmp_path, capsys):
    arguments = command(tmp_path, "a" + "b" * 9 + "a" * 10, "b" + "a" * 9 + "a" * 10)
    main(arguments)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == [
        "First, old: 55.00 % (11 of 20 examples)",
        "Second, new: 95.00 % (19 of 20 examples)",
        "Second minus first: +40.00 points",
        "Exact McNemar test: p = 0.0215 (only the first right: 1; only the second: 9)",
    ]
    assert "+15.00 to +65.00 points (20 documents" in lines[4]
    assert lines[5].startswith("Both tests find")
    main(arguments)
    assert capsys.readouterr().out.splitlines() == lines


def test_no_difference(tmp_path, capsys):
    main(command(tmp_path, "abab", "baab"))
    assert "Neither test finds" in capsys.readouterr().out


def test_one_document_cannot_be_resampled(tmp_path, capsys):
    main(command(tmp_path, "aa", "bb", ["a b", "a b"]))
    assert "Paired bootstrap: none" in capsys.readouterr().out


def over_seeds(folder, first, second):
    """Each seed is right on so many of 100 questions."""
    data = write_questions(folder / "questions.jsonl", [f"a b {n}" for n in range(100)], "a" * 100)
    ours, theirs = (
        [
            write_guesses(folder / f"{name}{n}.jsonl", ("a" * right).ljust(100, "b"))
            for n, right in enumerate(seeds)
        ]
        for name, seeds in [("old", first), ("new", second)]
    )
    return [
        "compare",
        "--dev_file",
        data,
        "--resamples",
        "2000",
        "--predictions_file",
        *ours,
        "--against",
        *theirs,
    ]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([40, 42, 44], [70, 71, 75], "The second method is better"),
        ([70, 71, 75], [40, 42, 44, 41], "The first method is better"),
        ([40, 50, 60], [45, 52, 62], "No difference is found"),
        ([40, 41, 42], [50, 70, 90], "There are too few seeds to tell: the spread"),
        ([40, 42], [70, 71, 75], "There are too few seeds to tell: train"),
        ([40], [70], "There are too few seeds to tell: train"),
    ],
)
def test_two_methods_over_their_seeds(first, second, verdict, tmp_path, capsys):
    main(over_seeds(tmp_path, first, second))
    assert capsys.readouterr().out.splitlines()[-1].startswith(verdict)


def test_each_seed_is_listed_and_counts_once(tmp_path, capsys, refused):
    main(arguments := over_seeds(tmp_path, [40, 42, 44], [70]))
    assert capsys.readouterr().out.splitlines()[:3] == [
        "First: 42.00 ± 2.00 % (old0 40.00, old1 42.00, old2 44.00)",
        "Second: 70.00 % (new0 70.00)",
        "Second minus first: +28.00 points",
    ]
    assert "given twice" in refused(*arguments, arguments[-1])
    assert "give two files" in refused(*arguments[:-2])


def test_an_article_is_one_document_however_its_entities_are_numbered():
    texts = ["@entity1 met @entity2", "@entity1 left", "@entity7 met @entity0"]
    assert number_documents([Example([text.split()], [GAP]) for text in texts]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("second", "flags", "cause"),
    [
        ("a", [], "1 predictions, but"),
        ("az", [], "'z' is not in example 2"),
        ("ab", ["--resamples", "5"], "--resamples: '5' is not"),
        ("ab", ["--seed", "-1"], "--seed: '-1' is not"),
    ],
)
def test_mistakes(second, flags, cause, tmp_path, refused):
    assert cause in refused(*command(tmp_path, "ab", second), *flags)
