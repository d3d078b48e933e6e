import bz2
import gzip
import lzma
import os
import shutil
import tracemalloc

import pytest

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import MAX_LINE_CHARACTERS, fingerprint, read_lines, read_text

TEXT = "first\n\nZoë \u2028 \x85 second\n"
PACKERS = [gzip.compress, lzma.compress, bz2.compress]


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
@pytest.mark.parametrize("name", ["a b.txt", "wrong.gz", "wrong.xz", "-"])
def test_the_content_gives_the_compression_whatever_the_name(tmp_path, monkeypatch, pack, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(pack(TEXT.encode()))
    assert list(read_lines(name)) == [(1, "first"), (2, ""), (3, "Zoë \u2028 \x85 second")]
    assert read_text(name) == TEXT[:-1]


@pytest.mark.parametrize("pack", PACKERS)
def test_an_archive_cut_anywhere_is_refused(tmp_path, pack):
    packed = pack(TEXT.encode())
    for end in range(6, len(packed)):
        (tmp_path / "cut").write_bytes(packed[:end])
        with pytest.raises(UserError, match=r"cut:\d+: is cut short or damaged .*again"):
            read_text(tmp_path / "cut")


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("gbk", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_text_that_is_not_utf8_is_named_by_its_line(tmp_path, encoding, line):
    (tmp_path / "old").write_bytes("plain\ncafé au lait\n".encode(encoding))
    with pytest.raises(UserError, match=f"old:{line}: is not UTF-8 text; save"):
        read_text(tmp_path / "old")


def test_a_nul_byte_is_named(tmp_path):
    (tmp_path / "holed").write_bytes(b"plain\nha\0lf\n")
    with pytest.raises(UserError, match="holed:2: .*holds a NUL byte"):
        read_text(tmp_path / "holed")


@pytest.mark.parametrize(("kind", "name"), [("zip", "zip"), ("tar", "tar"), ("gztar", "tar")])
def test_an_archive_of_files_is_named_as_one(tmp_path, kind, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text("a")
    with pytest.raises(UserError, match=f"is a {name} archive; unpack it"):
        read_text(shutil.make_archive(tmp_path / "all", kind, tmp_path / "in"))


def test_a_huge_line_is_refused_without_reading_it_all(tmp_path):
    (tmp_path / "huge").write_bytes(gzip.compress(b"short\n") + gzip.compress(b"word " * 200_000) * 500)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="huge:2: the line reaches the limit of 10,000,000 characters"):
            read_text(tmp_path / "huge")
        assert tracemalloc.get_traced_memory()[1] < 5 * MAX_LINE_CHARACTERS  # a tenth of the line
    finally:
        tracemalloc.stop()


def test_a_pipe_gives_text_but_not_data_that_is_read_twice():
    reading, writing = os.pipe()
    os.write(writing, b"a story\n")
    os.close(writing)
    with pytest.raises(UserError, match="is a pipe"):
        next(read_lines(f"/dev/fd/{reading}"))
    assert read_text(f"/dev/fd/{reading}") == "a story"
    os.close(reading)


def test_the_fingerprint_follows_every_byte_that_is_read(tmp_path):
    def after(name, text, of):
        (tmp_path / name).write_text(text)
        return fingerprint(tmp_path / of)

    assert after("a", "same", of="a") == after("b", "same", of="b") != after("b", "some", of="b")
    assert after("x.doc_query", "q", of="x.doc_query") != after("x.answer", "a", of="x.doc_query")
    assert (
        after("1.question", "q", of=".") == after(".DS_Store", "s", of=".") != after("2.question", "", of=".")
    )
    assert (
        after("v.zip", "1", of="v.zip/a")
        != after("v.zip", "2", of="v.zip/a")
        != fingerprint(tmp_path / "v.zip/b")
    )
    with pytest.raises(UserError, match="no such file"):
        fingerprint(tmp_path / "absent")
