import io
import lzma
import shutil
import tarfile

import pytest

from cloze_reader.common.errors import UserError
from scripts.tables.data import find_data, has_official
from scripts.tables.papers import SETS, PaperSet
from tests.scripts.tables.helpers import stories
from tests.support import shared

OFFICIAL = {"train": "train", "valid": "valid_2000ex", "test": "test_2500ex"}


@pytest.fixture
def official(tmp_path):
    folder = stories(tmp_path / "unpacked" / "CBTest" / "data")
    for split, name in OFFICIAL.items():
        (folder / f"NE_{split}.txt").rename(folder / f"cbtest_NE_{name}.txt")
    return tmp_path / "unpacked"


def pack(folder, archive):
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, ".")
    return archive.parent


def test_cbt_is_the_same_packed_and_unpacked(official, tmp_path):
    folders = [pack(official, tmp_path / "packed" / "CBTest.tgz"), official, official / "CBTest" / "data"]
    found = [find_data("NE", folder, tmp_path / "work") for folder in folders]
    assert {(data.title, *data.counts.values()) for data in found} == {("CBT", 64, 40, 50)}
    assert found[0].hashes == found[1].hashes == found[2].hashes


def test_counts_stand_beside_the_papers_with_a_warning_if_they_differ(
    official, tmp_path, capsys, monkeypatch
):
    find_data("NE", official, tmp_path / "work")
    out, err = capsys.readouterr()
    assert "NE train: 64 questions (paper: 108,719)" in out and err.startswith("warning: NE")
    monkeypatch.setitem(SETS, "NE", PaperSet("CBT", "cbt-ne", (64, 40, 50)))
    find_data("NE", official, tmp_path / "work")
    assert capsys.readouterr().err == ""


def test_rebuilt_questions_are_labelled_and_may_be_compressed(tmp_path):
    for path in list(stories(tmp_path / "data").iterdir()):
        path.with_suffix(".txt.xz").write_bytes(lzma.compress(path.read_bytes()))
        path.unlink()
    data = find_data("NE", tmp_path / "data", tmp_path / "work")
    assert (data.title, data.counts["test"]) == ("CBT (rebuilt)", 50)


def test_rebuilt_training_goes_with_official_validation_and_test(tmp_path, capsys, monkeypatch):
    folder = stories(tmp_path / "data")
    (folder / "NE_valid.txt").rename(folder / "cbtest_NE_valid_2000ex.txt")
    (folder / "NE_test.txt").rename(folder / "cbtest_NE_test_2500ex.txt")
    monkeypatch.setitem(SETS, "NE", PaperSet("CBT", "cbt-ne", (108_719, 40, 50)))
    data = find_data("NE", folder, tmp_path / "work")
    assert (data.title, data.files["train"].name) == ("CBT (rebuilt training)", "NE_train.txt")
    assert capsys.readouterr().err == "" and not has_official("NE", folder)


@pytest.mark.parametrize("inside", [".", "dailymail"])
def test_stanfords_archive(tmp_path, inside):
    (folder := tmp_path / "source" / inside).mkdir(parents=True)
    for count, name in enumerate(["train", "dev", "test"], 1):
        (folder / f"{name}.txt").write_text(
            "@placeholder ran\n@entity1\n@entity1 ran from @entity2\n\n" * count
        )
    for place in tmp_path / "source", pack(tmp_path / "source", tmp_path / "packed" / "dailymail.tar.gz"):
        assert find_data("dailymail", place, tmp_path / "work").counts == {"train": 1, "valid": 2, "test": 3}


def test_deepminds_archive(tmp_path):
    shutil.copytree(shared("data/cnn_dm/dailymail"), tmp_path / "source" / "dailymail")
    packed = pack(tmp_path / "source", tmp_path / "packed" / "dailymail.tgz")
    one, other = (find_data("dailymail", place, tmp_path / "work") for place in (packed, tmp_path / "source"))
    assert one.counts == {"train": 50, "valid": 10, "test": 10} and one.hashes == other.hashes


def test_a_missing_file_is_named_with_where_to_get_it(official, tmp_path):
    (official / "CBTest" / "data" / "cbtest_NE_test_2500ex.txt").unlink()
    with pytest.raises(UserError, match=r"has no cbtest_NE_test.* scripts/get_data.sh.*make_cloze.py"):
        find_data("NE", official, tmp_path / "work")
    with pytest.raises(UserError, match=r"has no training for cnn. Fetch it with scripts/get_data.sh"):
        find_data("cnn", official, tmp_path / "work")


@pytest.mark.parametrize("kept", [slice(0), slice(100), slice(2000), slice(-4)])
def test_a_broken_download_is_refused_every_time(official, tmp_path, kept):
    archive = pack(official, tmp_path / "packed" / "CBTest.tgz") / "CBTest.tgz"
    archive.write_bytes(archive.read_bytes()[kept])
    for _ in range(2):
        with pytest.raises(UserError, match="CBTest.tgz: is cut short"):
            find_data("NE", archive.parent, tmp_path / "work")


def test_an_archive_writes_only_inside_the_work_folder(tmp_path):
    (tmp_path / "data").mkdir()
    with tarfile.open(tmp_path / "data" / "cnn.tgz", "w:gz") as tar:
        for name in "../../../train.txt", f"{tmp_path}/dev.txt":
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("test.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "data")
        tar.addfile(link)
    with pytest.raises(UserError, match="has no test.txt"):
        find_data("cnn", tmp_path / "data", tmp_path / "work")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "work"]


def test_a_damaged_split_is_found_before_any_run(tmp_path):
    path = stories(tmp_path / "data") / "NE_train.txt"
    path.write_text(path.read_text()[:-200])
    with pytest.raises(UserError, match=r"NE_train.txt:\d+: .*cut short"):
        find_data("NE", tmp_path / "data", tmp_path / "work")
