import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from cloze_reader.data.embeddings import read_vectors, vector_size
from tests.cloze_reader.formats.samples import damaged, words
from tests.support import shared

TEXT = "the 0.5 -1 2e2\n1990 1 2 3\n. . . 4 5 6\nto infinity 7 8 9\n\u00a0 0 0 1\nZoë 1 0 0\n"
VECTORS = {
    "the": [0.5, -1, 200],
    "1990": [1, 2, 3],
    ". . .": [4, 5, 6],
    "to infinity": [7, 8, 9],
    "\u00a0": [0, 0, 1],
    "Zoë": [1, 0, 0],
}


class Everything:
    def __contains__(self, word):
        return True


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def load(path, wanted=None):
    vectors = read_vectors(path, Everything(), vector_size(path, wanted))
    assert all(vector.dtype == np.float32 for vector in vectors.values())
    return {word: vector.tolist() for word, vector in vectors.items()}


def saved(folder, content):
    (folder / "my vectors").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "my vectors"


ORDINARY = {
    "glove": TEXT,
    "header": "6 3\n" + TEXT,
    "wrong header": "2519370 300 \n" + TEXT,
    "windows": "\ufeff6 3\r\n" + TEXT.replace("\n", "\r\n"),
    "trailing spaces": TEXT.replace("\n", " \n"),
    "doubled spaces": TEXT.replace(" ", "  "),
    "indented": " " + TEXT.replace("\n", "\n "),
    "tabs": TEXT.replace(" ", "\t"),
    "blank lines": "\n" + TEXT.replace("\n", "\n\n"),
    "no final newline": TEXT.rstrip(),
    "a word twice": TEXT + "the 9 9 9\n",
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "xz": lzma.compress(TEXT.encode()),
    "bz2": bz2.compress(TEXT.encode()),
    "zip": zipped({"in/v.txt": TEXT, "__MACOSX/in/._v.txt": "\0"}),
    "gzip in a zip": zipped({"v.xz": gzip.compress(TEXT.encode(), mtime=0)}),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_file_reads_as_a_clean_one(tmp_path, kind):
    assert load(saved(tmp_path, ORDINARY[kind])) == VECTORS


def test_only_the_words_needed_are_kept(tmp_path):
    assert list(read_vectors(saved(tmp_path, TEXT), {"Zoë", "absent", ".", "to"}, 3)) == ["Zoë"]


def test_a_vector_for_the_space_itself_is_not_ragged(tmp_path):
    assert load(saved(tmp_path, TEXT + "  3 2 1\n")) == VECTORS | {" ": [3, 2, 1]}


def test_a_zips_member_is_chosen_by_name_or_by_size(tmp_path):
    path = saved(tmp_path, zipped({"README": "Read me.", "g.2d.txt": "a 1 2\n", "g.3d.txt": TEXT}))
    assert load(path, 3) == load(path / "g.3d.txt") == VECTORS
    assert load(path, 2) == {"a": [1, 2]}
    for wanted in None, 50:
        with pytest.raises(UserError, match="holds README, g.2d.txt, g.3d.txt; name one"):
            vector_size(path, wanted)
    with pytest.raises(UserError, match="has no member g.4d.txt; choose from README"):
        vector_size(path / "g.4d.txt")


def test_a_size_that_contradicts_the_flag_is_refused(tmp_path):
    path = saved(tmp_path, TEXT)
    for call in lambda: vector_size(path, 100), lambda: read_vectors(path, {"the"}, 100):
        with pytest.raises(UserError, match="has vectors of size 3, not 100; leave out --embedding_size"):
            call()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "unneeded 1 2", ":7: has 2 values where other lines have 3"),
        (TEXT + "unneeded 1 2 3 4\n", ":7: has 4 values where other lines have 3"),
        ("first 1 2\n" + TEXT, ":1: has 2 values where other lines have 3"),
        (TEXT + "cat 1 nan 3\n", ":7: a value of 'cat' is not a finite number"),
        (TEXT + "cat 1 1e99 3\n", ":7: a value of 'cat' is not a finite number"),
        (TEXT + "cat 1 2,5 3\n", ":7: a value of 'cat' is not a finite number"),
        ("the,1,2,3\n", ":1: does not hold word vectors"),
        ("400000 100\n", ": has a header but no vectors"),
        ("", ": is empty"),
        ("café 1 2\n".encode("latin-1"), ":1: is not UTF-8 text"),
        (b"1 2\ncat " + np.float32([-1, 2]).tobytes(), r":2: is not UTF-8 text; .*\.bin"),
        (ORDINARY["zip"][:-30], ": is cut short"),
        (ORDINARY["gzip"][:-10], r":\d: is cut short"),
    ],
)
def test_a_bad_file_is_named_by_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match="my vectors" + message):
        read_vectors(saved(tmp_path, content), {"cat"}, 3)


@given(data=st.data(), size=st.integers(2, 5), header=st.booleans())
def test_writing_then_reading_gives_the_same_vectors(tmp_path, data, size, header):
    values = st.lists(
        st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=size, max_size=size
    )
    vectors = data.draw(st.dictionaries(words | words.map("{} b".format), values, min_size=1))
    rows = [" ".join([word, *map(repr, vector)]) + "\n" for word, vector in vectors.items()]
    assert load(saved(tmp_path, f"{len(rows)} {size}\n" * header + "".join(rows))) == vectors


@pytest.mark.parametrize("kind", ["header", "xz", "zip"])
@settings(max_examples=100)
@given(data=st.data())
def test_any_damage_gives_vectors_or_a_clear_error(tmp_path, kind, data):
    path = saved(tmp_path, data.draw(damaged(saved(tmp_path, ORDINARY[kind]).read_bytes())))
    try:
        vectors = load(path)
    except UserError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(list(vectors.values())).all() and len(set(map(len, vectors.values()))) == 1


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("glove.6B.100d.head.txt", (2604, 100)),
        ("glove.6B.100d.sample.txt.gz", (100, 100)),
        ("glove.6B.300d.sample.txt.gz", (100, 300)),
        ("glove.6B.50d.sample.txt", (76, 50)),
        ("glove.840B.300d.head.txt", (100, 300)),
        ("wiki.en.head.vec", (99, 300)),
        ("lee_fasttext.vec", (1762, 10)),
        ("word2vec_lee.txt", (1750, 10)),
    ],
)
def test_real_files(name, shape):
    assert np.shape(list(load(shared(f"data/embeddings/{name}")).values())) == shape
