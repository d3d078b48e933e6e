"""A folder of books as a corpus, whole books held out, and several corpora as one."""

import gzip
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.data import overlap
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.library import book_of, hold_out_books, read_library
from cloze_reader.data.mixing import join
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import Example
from cloze_reader.formats.tokeniser import tokenise
from tests.shelf import NAMES, NOUNS, from_gutenberg, tale


def library_of(folder, books):
    for name, text in books.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_library(folder)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    books = {f"{number}.txt": tale(number) for number in range(1, 7)}
    books |= {"more/1.txt.gz": from_gutenberg(tale(1)), "more/omnibus.txt": f"{tale(2)}\n{tale(3)}"}
    return library_of(tmp_path_factory.mktemp("books"), books | {"README": "Some books."})


def numbers_in(corpus):
    return {word for word in corpus.word_counts if word.isdigit()}


def test_a_passage_is_asked_about_each_name_and_noun_of_its_next_four_sentences(tmp_path):
    long_query, long_passage = (
        "Then Mary took " + "the road and " * 30 + "left.\n",
        "Oh" + ", oh" * 400 + ".\n",
    )
    texts = [tale(1, 31), tale(2, 22) + long_query + tale(3, 2) + long_passage + tale(4, 30)]
    expected = []
    for sentences in map(tokenise, texts):
        for first in range(0, len(sentences), 4):
            passage = sum(sentences[first : first + 20], [])
            for words in sentences[first + 20 : first + 24]:
                for gap, word in enumerate(words):
                    if (
                        word in NAMES + NOUNS
                        and word in passage
                        and len(passage) <= 1000
                        and len(words) <= 80
                    ):
                        query = [*words[:gap], "XXXXX", *words[gap + 1 :]]
                        expected.append(Example([passage], query, gap, word, None, len(expected)))
    corpus = library_of(tmp_path, {"a.txt": texts[0], "b.txt": texts[1]})
    assert list(corpus) == expected and len(expected) > 50
    assert (
        len(corpus.tokens)
        == sum(len(sum(tokenise(text), [])) for text in texts) + corpus.lengths("query").sum()
    )


def test_overlapping_passages_count_and_hash_as_they_would_in_a_file(library, caplog):
    written_out = Corpus.of(library)
    assert library.word_counts == Counter(w for one in library for w in one.tokens + one.query)
    assert (overlap.passages(library) == overlap.passages(written_out)).all()
    ours, theirs = (corpus.examples["digest"].tolist() for corpus in (library, written_out))
    assert len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))
    with caplog.at_level("INFO"), pytest.warns(match="stand, answered, in training documents"):
        for training in library, written_out:
            overlap.log_overlap(
                training.subset(book_of(library) == 0), {"Dev": written_out.subset(slice(300))}
            )
    assert caplog.messages[-1] == caplog.messages[-2]


@pytest.mark.parametrize("fraction", [0.01, 0.3, 0.6, 0.99])
def test_whole_books_are_held_out_with_their_duplicates_and_asked_with_candidates(library, fraction):
    training, dev = hold_out_books(library, fraction, np.zeros(len(library), bool))
    assert numbers_in(training) and numbers_in(dev) == set("123456") - numbers_in(training)
    assert 1 - len(training) / len(library) <= max(fraction, 0.12)  # at least one book is held out
    assert {one.answer in NAMES for one in dev} == {True, False}
    assert all(len(one.candidates) == 10 and one.answer in one.candidates for one in dev)
    assert len({(*one.tokens, *one.query) for one in dev}) == len(dev)

    trained = np.isin(library.examples["position"], training.examples["position"])
    for read in trained, np.zeros_like(trained):  # as a resumed run would, and a new one
        again = hold_out_books(library, fraction, read)
        assert [part.identity for part in again] == [training.identity, dev.identity]


def test_a_book_that_a_model_has_read_is_not_held_out(library):
    _, dev = hold_out_books(library, 0.9, np.isin(book_of(library), [0, 1, 3]))
    assert numbers_in(dev) == {"5", "6"}
    with pytest.raises(UserError, match="was trained on all these books"):
        hold_out_books(library, 0.1, np.ones(len(library), bool))


@pytest.mark.parametrize(
    ("books", "message"),
    [
        ({"cover.jpg": "x", "training/1.question": "x"}, "holds no .question files and no books"),
        (
            {"a.txt": tale(1, 20), "b.txt": "小猫 喜欢 鱼 。" * 40},
            "a book needs over 20 sentences of English",
        ),
        ({"a.txt": tale(1), "train.txt": "@placeholder won\n@entity1\n"}, "train.txt: holds questions"),
        ({"a.txt": tale(1), "b.txt": tale(1)}, "has one usable book"),
        ({f"{noun}.txt": f"So the {noun} fell. " * 30 for noun in NOUNS[:2]}, "with ten candidates"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(tmp_path, books, message):
    with pytest.raises(UserError, match=message):
        corpus = library_of(tmp_path, books)
        hold_out_books(corpus, 0.1, np.zeros(len(corpus), bool))


def records(*ids):
    return Corpus.of(
        read_examples(
            {
                "id": id,
                "document": f"Café {id} met Ann.",
                "question": "___ met.",
                "answers": ["Café", "Ann"],
            }
            for id in ids
        )
    )


def test_joined_corpora_keep_every_question_and_what_the_user_wrote(library, tiny_sample):
    unanswered = Corpus.of([Example([["a", "b"]], ["XXXXX"], 0)])
    sample = Corpus.of(read_examples(tiny_sample / "test.txt"))
    parts = [records("x"), sample, library, records("p", "q", "r").subset(slice(1, None)), unanswered]
    expected = [one for part in parts for one in part]
    joined = join(parts)
    assert list(joined) == [replace(one, id=number) for number, one in enumerate(expected)]
    assert [one.written for one in joined] == [one.written for one in expected]
    assert joined.word_counts == sum((part.word_counts for part in parts), Counter())
    assert book_of(joined).tolist() == [-1] * 11 + book_of(library).tolist() + [-1] * 3
    assert join([library]) is library


def test_joined_questions_keep_their_ids_only_if_those_are_distinct():
    assert [one.id for one in list(join([records("a", "b"), records("c")]))] == ["a", "b", "c"]
    assert [one.id for one in list(join([records("a", "b"), records("a")]))] == [0, 1, 2]


def test_a_duplicate_in_another_folder_is_held_out_too(library, tmp_path):
    joined = join([library_of(tmp_path, {f"{n}.txt": tale(n) for n in (6, 5, 4)}), library])
    training, dev = hold_out_books(joined, 0.5, np.zeros(len(joined), bool))
    assert numbers_in(dev) & set("456") and not numbers_in(dev) & numbers_in(training)
