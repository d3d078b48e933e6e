"""A book's prose, its words' types, its duplicates, and the gaps of CBT's recipe."""

import textwrap

import numpy as np
import pytest

from cloze_reader.data.books import CN, NE, read_books, tag_book
from cloze_reader.data.cbt_recipe import find_gaps
from cloze_reader.data.duplicates import group_duplicates
from cloze_reader.data.prose import read_prose
from cloze_reader.formats import read_examples
from cloze_reader.formats.tokeniser import tokenise
from tests.shelf import from_gutenberg, prose
from tests.support import ROOT, shared

TALE = prose(1) + "\n" + prose(2)
SMALL_PRINT = (
    "***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***\nLicence words stand here.\n"
    "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*\n"
)


def saved(folder, *texts):
    paths = [folder / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


@pytest.mark.parametrize("name", ["small_print_at_end", "credits", "double_spaced", "cr_cr_lf"])
def test_a_tale_gives_the_same_questions_however_it_was_saved(name):
    book = tag_book(read_prose(ROOT / f"tests/cases/books/{name}.txt"))
    assert (len(find_gaps(book, NE)), len(find_gaps(book, CN))) == (80, 133)
    assert book.sentence(0)[:2] == ["Then", "Jasper"] and book.sentence(len(book) - 1)[-2:] == ["meadow", "."]


@pytest.mark.parametrize(
    "text",
    [
        from_gutenberg(TALE),
        f"Some legal words.\n{SMALL_PRINT}\n{TALE}",
        f"{TALE}\n{SMALL_PRINT}",
        f"{SMALL_PRINT}\nMore legal words.\n{from_gutenberg(TALE)}",
        f"E-text prepared by Pat Example\n\n{TALE}\nRe-created as an e-Text by Pat Example, 2003.\n",
        f"Transcribed from the 1901 edition by Pat Example\n\n{TALE}",
        TALE.replace("\n", "\n\n"),
        TALE.replace("\n", " \n \n\n"),
    ],
    ids=range(8),
)
def test_only_the_prose_is_read(tmp_path, text):
    assert tokenise(read_prose(*saved(tmp_path, text))) == tokenise(TALE)


def test_prose_is_not_taken_for_credits_or_for_double_spacing(tmp_path):
    lines = textwrap.wrap(prose(1), 400) + [
        "The noise was produced by this file",
        "and Project Gutenberg heard",
    ]
    text = "\n\n".join(f"{line.capitalize()}." for line in lines) + "\n\nHe sang,\n\nand stopped."
    assert read_prose(*saved(tmp_path, text)).strip() == text


def test_an_entity_is_a_names_last_word_a_time_or_an_unknown_noun():
    book = tag_book("Then Farmer Brown met Peter Rabbit by the snarkle that night, quibblingly. Brown ran.")
    assert book.spelled(book.tokens[book.types & NE > 0]) == ["Brown", "Rabbit", "snarkle", "night", "Brown"]
    assert book.spelled(book.tokens[book.types & CN > 0]) == ["snarkle", "night"]


def test_books_that_share_a_tale_are_grouped_through_each_other(tmp_path):
    books = read_books(saved(tmp_path, prose(1), prose(3), prose(2), prose(1) + prose(2), "Short."))
    assert group_duplicates(books) == [[0, 2, 3], [1], [4]]


def test_the_cache_follows_a_books_bytes_and_survives_damage(tmp_path):
    def text_of(paths):
        return [(book.spelled(book.tokens), book.types.tolist()) for book in read_books(paths, cache)]

    cache, paths = tmp_path / "cache", saved(tmp_path, prose(1), prose(2), prose(1))
    first = text_of(paths)
    assert first == [(book.spelled(book.tokens), book.types.tolist()) for book in read_books(paths)]
    written = {file: file.stat().st_ino for file in cache.iterdir()}
    assert text_of(paths) == first and written == {file: file.stat().st_ino for file in cache.iterdir()}
    for file in written:
        file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert text_of(paths) == first
    assert text_of(saved(tmp_path, prose(2))) == first[1:2]


@pytest.mark.slow
def test_the_recipe_finds_the_official_ne_questions_in_their_books():
    def around(words, gap):
        return (
            *list(filter(str.isalpha, words[:gap]))[-3:],
            words[gap],
            *list(filter(str.isalpha, words[gap + 1 :]))[:3],
        )

    ours = set()
    for book in read_books(list(shared("data/cbt/gutenberg_books/valid").iterdir())):
        places = find_gaps(book, NE)
        for place, index in np.c_[places, book.sentence_of(places)]:
            ours.add(around(book.sentence(index), place - book.edges[index]))
    official = read_examples(shared("data/cbt/official/cbtest_NE_valid_2000ex.txt.xz"))
    found = sum(around([*e.query[: e.gap], e.answer, *e.query[e.gap + 1 :]], e.gap) in ours for e in official)
    print(f"Found {found} among {len(ours)}")
    assert found >= 1850 and len(ours) < 7000
