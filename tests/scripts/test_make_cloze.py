"""scripts/make_cloze.py, on a shelf of made-up books."""

import hashlib
from collections import Counter
from pathlib import Path

import pytest

from cloze_reader.data.prose import read_prose
from cloze_reader.formats import read_examples
from cloze_reader.formats.tokeniser import tokenise
from scripts.make_cloze import main
from tests.shelf import NAMES, NOUNS, from_gutenberg, prose
from tests.support import python, refusal, shared

KINDS, SPLITS = ("NE", "CN"), ("train", "valid", "test")


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my books")
    (folder / "more").mkdir()
    books = {f"{number}.txt": prose(number) for number in range(1, 6)}
    books["more/1 again.txt"] = from_gutenberg(prose(1))
    books["more/omnibus.txt"] = prose(6) + "\n" + prose(2)
    books["README"] = "Some books.\n"
    for name, text in books.items():
        (folder / name).write_bytes(text.encode())
    for stray in ".DS_Store", "._1.txt", "cover.jpg":
        (folder / stray).write_bytes(b"\0\xff")
    return folder


def make(shelf, folder, *flags):
    main(["--books_dir", str(shelf), "--out_dir", str(folder), *map(str, flags)])
    return folder


@pytest.fixture(scope="module")
def made(shelf, tmp_path_factory):
    return make(shelf, tmp_path_factory.mktemp("made"), "--anonymise")


def questions(folder, kind, split, ending=".txt"):
    return list(read_examples(folder / f"{kind}_{split}{ending}"))


def split_of(folder):
    rows = (line.split("\t") for line in (folder / "books.tsv").read_text(encoding="utf-8").splitlines())
    return {name: split for split, name in rows}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("seed", range(4))
def test_no_book_is_in_two_splits_and_copies_stay_together(shelf, tmp_path, seed):
    make(shelf, tmp_path, "--seed", seed, "--held_out", 0.3)
    listed = split_of(tmp_path)
    assert len(listed) == 8 and listed["README"] == "unused"
    assert listed["1.txt"] == listed["more/1 again.txt"] and listed["2.txt"] == listed["more/omnibus.txt"]
    found = {
        (word, split)
        for kind in KINDS
        for split in SPLITS
        for example in questions(tmp_path, kind, split)
        for word in example.tokens + example.query
        if word.isdigit()
    }
    assert found == {(number, listed[f"{number}.txt"]) for number in "12345"} | {("6", listed["2.txt"])}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(("kind", "words"), [("NE", NAMES), ("CN", NOUNS)])
def test_every_question_follows_the_recipe(shelf, made, kind, words, split):
    books = [tokenise(read_prose(shelf / name)) for name, its in split_of(made).items() if its == split]
    passages = [book[start : start + 21] for book in books for start in range(len(book) - 20)]
    for example in questions(made, kind, split):
        assert example.answer in words and example.answer in example.candidates
        assert len(example.candidates) == 10 and set(example.candidates) <= set(example.tokens)
        assert kind == "NE" or example.answer not in example.query
        filled = [example.answer if word == "XXXXX" else word for word in example.query]
        assert [*example.document, filled] in passages
        # Common nouns fill a list of names only once the story's names are used up.
        of_type = set(words) & set(example.tokens)
        assert len(of_type & set(example.candidates)) == min(10, len(of_type))


@pytest.mark.parametrize("kind", KINDS)
def test_the_entity_form_is_the_same_questions_with_the_candidates_hidden(made, kind):
    plain, hidden = questions(made, kind, "train"), questions(made, kind, "train", ".entities.txt")
    for example, twin in zip(plain, hidden, strict=True):
        pairs = set(zip(example.tokens + example.query, twin.tokens + twin.query, strict=True))
        marker = dict(pairs)
        assert len(marker) == len(pairs) and twin.answer == marker[example.answer]
        assert {marker.pop(word) for word in example.candidates} == {f"@entity{k}" for k in range(10)}
        assert marker.pop("XXXXX") == "@placeholder" and twin.gap == example.gap
        assert all(new == old.lower() for old, new in marker.items())
    assert max(Counter(twin.answer for twin in hidden).values()) < len(hidden) / 5  # the number tells nothing


def test_a_held_out_book_is_asked_about_once_however_many_copies_it_has(tmp_path):
    (tmp_path / "books").mkdir()
    for number in range(3):
        (tmp_path / f"books/{number}.txt").write_text(prose(number))
        (tmp_path / f"books/{number} again.txt").write_text(from_gutenberg(prose(number)), "utf-8")
    make(tmp_path / "books", tmp_path / "out")
    for split, copies in ("train", 2), ("valid", 1), ("test", 1):
        asked = Counter((*one.tokens, *one.query) for one in questions(tmp_path / "out", "NE", split))
        assert set(asked.values()) == {copies}


def test_nothing_held_out_puts_every_book_in_training(shelf, tmp_path):
    make(shelf, tmp_path, "--held_out", 0)
    assert set(split_of(tmp_path).values()) == {"train", "unused"}
    assert contents(tmp_path).keys() == {"books.tsv", "NE_train.txt", "CN_train.txt"}


def test_the_seed_fixes_every_byte(shelf, made, tmp_path):
    flags = "--books_dir", shelf, "--out_dir", tmp_path / "again", "--anonymise"
    python("scripts/make_cloze.py", *flags, env={"PYTHONHASHSEED": "7", "LC_ALL": "C"})
    assert contents(tmp_path / "again") == contents(made)
    assert contents(make(shelf, tmp_path / "plain")).items() < contents(made).items()
    assert questions(make(shelf, tmp_path / "other", "--seed", 1), "NE", "test") != questions(
        made, "NE", "test"
    )


def test_the_sizes_are_kept_and_the_frequency_baseline_is_printed(shelf, tmp_path, capsys):
    make(shelf, tmp_path, "--train", 40, "--valid", 3, "--test", 5)
    assert [len(questions(tmp_path, "CN", split)) for split in SPLITS] == [40, 3, 5]
    train = questions(tmp_path, "NE", "train")
    right = sum(max(one.candidates, key=one.tokens.count) == one.answer for one in train)
    assert f"NE_train.txt: 40 questions, frequency baseline {right * 2.5:.1f} %" in capsys.readouterr().out


def test_entity_files_of_an_earlier_run_are_pointed_out(shelf, tmp_path, capsys):
    (tmp_path / "CN_test.entities.txt").write_text("old")
    make(shelf, tmp_path)
    assert "CN_test.entities.txt: is from an earlier run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("books", "flags", "message"),
    [
        ({}, [], "books: holds no books"),
        ({"a.txt": prose(1), "b.txt": prose(1), "c.txt": prose(2)}, [], "only 2 can be used"),
        ({"a.txt": "Fine.\nA café."}, [], "a.txt:2: is not UTF-8"),
        ({"a.txt": "Fine."}, ["--held_out", "0"], "books: holds no book that gives questions"),
        ({"a.txt": "1 A b .\n2 A XXXXX .\tb\t\ta|b"}, [], "a.txt: holds questions, not prose"),
        ({"a.txt": ""}, [], "a.txt: is empty"),
        ({}, ["--out_dir", "books/out"], "is among the books"),
        ({"a.txt": "Fine."}, ["--out_dir", "file/out"], "cannot be written"),
        ({}, ["--train", "0"], "--train: '0' is not a whole number from 1"),
        ({}, ["--held_out", "0.5"], "--held_out: '0.5' is not a number from 0 to less than 0.5"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, monkeypatch, capsys, books, flags, message):
    monkeypatch.chdir(tmp_path)
    Path("books").mkdir()
    Path("file").touch()
    for name, text in books.items():
        Path("books", name).write_bytes(text.encode("latin-1"))
    with pytest.raises(SystemExit, match="2"):
        make("books", "out", *flags)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_missing_folder_is_named(tmp_path):
    flags = "--books_dir", tmp_path / "absent", "--out_dir", tmp_path / "out"
    assert "absent: is not a folder" in refusal("scripts/make_cloze.py", *flags)


@pytest.mark.slow
def test_the_real_books_give_a_set_of_cbts_size_and_difficulty(tmp_path):
    make(shared("data/cbt/gutenberg_books"), tmp_path)
    for kind in KINDS:
        count = right = 0
        for example in read_examples(tmp_path / f"{kind}_train.txt"):
            counts = Counter(example.tokens)
            assert example.answer in example.candidates and counts[example.answer]
            right += max(example.candidates, key=counts.__getitem__) == example.answer
            count += 1
        assert count >= 100_000 and 0.2 <= right / count <= 0.4
    for title in "Alice", "Prince Prigio":  # each is on the shelf in two versions
        splits = [split for name, split in split_of(tmp_path).items() if title in name.replace("_", " ")]
        assert len(splits) >= 2 and len(set(splits)) == 1


@pytest.mark.slow
def test_cbts_training_books_give_the_questions_of_the_published_rows(tmp_path):
    make(shared("data/cbt/gutenberg_books/train"), tmp_path, "--held_out", 0, "--train", 200_000)
    for kind, published in [
        ("NE", "04fab00eff5b7423150d211deeb3271170ff55f4861b56109fb87e31dbdf8304"),
        ("CN", "fb9bab5fd5ac478a360708f6b6884eafbfc87934758304026d7be2faba1ce236"),
    ]:
        with (tmp_path / f"{kind}_train.txt").open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == published
