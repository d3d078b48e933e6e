"""--global_lm and --word_classes."""

import gzip
import re

import pytest

from cloze_reader.common.errors import UserError
from rerank import Reranker
from rerank.kenlm_io import LanguageModel, copy_arpa
from rerank.word_classes import read_classes, to_classes
from tests.rerank.world import NAMES, NOUNS, apply, train
from tests.support import shared

ARPA = (
    "\\data\\\nngram 1=4\nngram 2=2\n"
    "\n\\1-grams:\n-1.5\t<unk>\n-99\t<s>\t-0.25\n-0.5\t</s>\n-0.75\t1\u00a0000\t-0.125\n"
    "\n\\2-grams:\n-0.1\t<s> 1\u00a0000\n-2e-01\t1\u00a0000 </s>\n"
    "\n\\end\\\n"
)


def feature(lines, name):
    return [{choice["word"]: choice["features"][name] for choice in line["nbest"]} for line in lines]


@pytest.mark.parametrize("kind, pack", [("arpa", bytes), ("arpa", gzip.compress), ("kenlm", bytes)])
def test_global_lm_replaces_ours_and_is_kept_in_the_folder(world, trained, tmp_path, capsys, kind, pack):
    (source,), mine = trained.glob(f"global.*.{kind}"), tmp_path / "mine"
    mine.write_bytes(pack(source.read_bytes()))
    flags = "--global_lm", mine, "--features", "reader", "global", "--order", 2  # ours would differ
    folder = train(world, tmp_path / "reranker", *flags)
    mine.unlink()

    found, expected = (apply(f, world.test, world.test_guesses, tmp_path / "out") for f in (folder, trained))
    assert feature(found, "global") == [pytest.approx(row, abs=1e-4) for row in feature(expected, "global")]
    assert not capsys.readouterr().err


def test_a_model_from_lmplz(tmp_path):
    copy_arpa(shared("reference/kneser_ney/story.8.arpa.gz"), tmp_path / "copy")
    original = gzip.decompress(shared("reference/kneser_ney/story.8.arpa.gz").read_bytes())
    assert (tmp_path / "copy").read_bytes() == original


@pytest.mark.parametrize(
    "saved",
    [
        ARPA,
        "\ufeff" + ARPA.replace("\n", "\r\n"),
        ARPA.replace("\t", "  ").replace("\n", " \n"),
        "Made by a toolkit that explains its \\data\\ mark.\n\n" + ARPA.replace("=", "=    "),
        ARPA.replace("\n\n", "\n").rstrip(),
        ARPA.replace("\n", "\n\n"),
    ],
)
def test_arpa_as_other_toolkits_write_it(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved.encode())
    copy_arpa(tmp_path / "saved", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == ARPA.encode()
    assert LanguageModel(tmp_path / "copy").score(["1\u00a0000"]) == pytest.approx(-0.3 * 2.302585)


@pytest.mark.parametrize(
    "saved, message",
    [
        ("some text\n", r"mine: has no \\data\\ line"),
        (ARPA[: ARPA.index("-2e")], "mine: is cut short"),
        (ARPA.replace("-0.5", "-0,5"), "mine:8: expected a log probability, a 1-gram"),
        (ARPA.replace("-0.5", "0.5"), "mine:8: expected a log probability"),
        (ARPA.replace("-0.1\t<s> ", "-0.1\t"), "mine:12: expected a log probability, a 2-gram"),
        (ARPA.replace("2=2", "2=3"), r"mine: its header announces \[4, 3\] .* holds \[4, 2\]"),
        (ARPA + ARPA, "mine:16: goes on after"),
        (ARPA.replace("<s> 1", "<s> 2"), "mine: KenLM cannot read it .*not seen in the unigrams"),
        ("mmap lm http://kheafield.com/code format version 5\n" + "\0" * 99, "mine: KenLM cannot read it"),
    ],
)
def test_a_bad_global_lm_is_refused(world, tmp_path, refused, saved, message):
    (tmp_path / "mine").write_text(saved, "utf-8")
    assert re.search(message, refused(train, world, tmp_path / "reranker", "--global_lm", tmp_path / "mine"))


def test_a_binary_cut_short_is_refused(world, trained, tmp_path, refused):
    (source,) = trained.glob("global.*.kenlm")
    (tmp_path / "mine").write_bytes(source.read_bytes()[:1000])
    assert "KenLM cannot read it" in refused(train, world, tmp_path / "new", "--global_lm", tmp_path / "mine")


def test_word_classes_replace_ours(world, tmp_path, capsys):
    groups = [NAMES, ["the", "<s>"], ["."], *([verb] for verb in NOUNS), *NOUNS.values()]
    mine = tmp_path / "mine"
    mine.write_text("".join(f"{word}\t{name}\n" for name, group in enumerate(groups) for word in group))
    folder = train(world, tmp_path / "reranker", "--word_classes", mine, "--features", "reader", "class")
    mine.unlink()
    said, warned = capsys.readouterr()
    assert "objective" not in said and not warned

    assert to_classes(["Flo", "<s>", "zebra"], Reranker.load(folder).models.word_classes) == [
        "0",
        "1",
        "none",
    ]
    lines = apply(folder, world.test, world.test_guesses, tmp_path / "out")
    for line, scores in zip(lines, feature(lines, "class"), strict=True):
        (kind,) = (nouns for nouns in NOUNS.values() if line["answer"] in nouns)
        best = {word for word, score in scores.items() if score == max(scores.values())}
        assert best == scores.keys() & kind or not scores.keys() & kind


@pytest.mark.parametrize(
    "saved",
    [
        "dog\t2\n#\t10\n@entity5\t3\n@entity6\t4\n",
        "\ufeffdog 2\r\n\r\n#   10 \r\n@entity5\t3",
        "dog\t02\ndog\t2\n #\t10\t\n@entity\t3\n",
    ],
)
def test_classes_as_users_save_them(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved.encode())
    assert read_classes(tmp_path / "saved") == {"dog": "2", "#": "10", "@entity": "3"}


@pytest.mark.parametrize(
    "saved, message",
    [
        ("2:dog,cat,\n", r":1: expected a word, a tab and a class number.*\.cats"),
        ("dog\t2\n0110\tcat\t57\n", ":2: expected a word"),
        ("dog\t2\ncat\n", ":2: expected a word"),
        ("dog\t2\ndog\t3\n", ":2: 'dog' is already in class 2"),
    ],
)
def test_bad_classes_are_refused(tmp_path, saved, message):
    (tmp_path / "saved").write_text(saved)
    with pytest.raises(UserError, match=message):
        read_classes(tmp_path / "saved")


def test_files_made_from_another_kind_of_text(world, copy, tmp_path, capfd, refused):
    (tmp_path / "lm").write_text(ARPA, "utf-8")
    (tmp_path / "classes").write_text("the\t1\nADA\t2\n")
    train(world, copy, "--global_lm", tmp_path / "lm", "--word_classes", tmp_path / "classes")
    warned = capfd.readouterr().err
    assert "lm: knows only 0 % of the words" in warned and "classes: knows only 20 % of the words" in warned

    (tmp_path / "classes").write_text("ADA\t2\n")
    assert "lists no word of" in refused(train, world, copy, "--word_classes", tmp_path / "classes")
