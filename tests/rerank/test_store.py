import errno
import json
import shutil
import time
from pathlib import Path

import pytest

from rerank import reranker, store
from rerank.store import staging
from tests.rerank.world import apply, contents, manifest, read_jsonl, train
from tests.support import ROOT

STORED = ROOT / "tests" / "stored" / "reranker-v1"


@pytest.fixture
def use(world, tmp_path):
    return lambda folder: apply(folder, world.test, world.test_guesses, tmp_path / "out.jsonl")


def test_version_1_opens_and_gives_the_same_answers(tmp_path):
    found = apply(STORED / "reranker", STORED / "questions.txt", STORED / "reader.jsonl", tmp_path / "out")
    expected = read_jsonl(STORED / "reranked.jsonl")
    for line in expected:
        for choice in line["nbest"]:
            choice.update({key: pytest.approx(choice[key], abs=1e-5) for key in ("prob", "features")})
    assert found == expected
    assert manifest(STORED / "reranker")["format_version"] == 1


def test_holds_only_open_formats_and_no_path(world, trained):
    kinds = {(name.split(".")[0], name.split(".")[-1]) for name in contents(trained)}
    assert kinds == {
        *[(part, kind) for part in ("global", "class") for kind in ("arpa", "kenlm")],
        *[("classes", "txt"), ("overlap", "npy"), ("tuning", "npy"), ("reranker", "json")],
    }
    assert not any(bytes(world.train.parent) in data for data in contents(trained).values())


@pytest.mark.parametrize("module, step", [(store, "write_overlap"), (reranker, "tune")])
def test_a_full_disk_leaves_the_old_reranker_or_none(
    world, copy, tmp_path, refused, monkeypatch, module, step
):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(copy)
    monkeypatch.setattr(module, step, fail)
    for folder in (copy, tmp_path / "new"):
        assert "No space left on device" in refused(train, world, folder, "--order", 3)
    assert contents(copy) == before and list(tmp_path.iterdir()) == [copy]


def test_a_failure_in_the_second_thread_stops_the_run(world, tmp_path, refused, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "cluster", fail)
    assert "No space left on device" in refused(train, world, tmp_path / "new")


def test_ctrl_c_does_not_wait_for_the_word_classes(world, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def cluster(*arguments):
        for _ in range(1000):
            arguments[-1]("a pass")
            time.sleep(0.01)
        finished.append(True)

    finished = []
    monkeypatch.setattr(store, "write_arpa", interrupt)
    monkeypatch.setattr(store, "cluster", cluster)
    with pytest.raises(SystemExit, match="130"):
        train(world, tmp_path / "new")
    assert not finished


def test_the_old_reranker_works_until_the_new_manifest_is_in_place(world, copy, use, monkeypatch):
    def replace(source, target, real=Path.replace):
        if target == copy / "reranker.json":
            raise KeyboardInterrupt
        return real(source, target)

    expected = use(copy)
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(SystemExit, match="130"):
        train(world, copy, "--order", 3)
    assert use(copy) == expected


def test_what_a_killed_run_left_is_cleared(world, trained, tmp_path):
    (tmp_path / ".new.partial" / "stage").mkdir(parents=True)
    (tmp_path / ".new.partial" / "stage" / "global.0.arpa").write_text("half")
    assert contents(train(world, tmp_path / "new", "--reuse", trained)) == contents(trained)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_two_runs_cannot_write_one_folder(world, copy, refused):
    with staging(copy) as stage:
        assert "being written by another run" in refused(train, world, copy)
        assert stage.is_dir()


def test_the_users_own_files_stay(world, copy, refused):
    (copy / "notes.txt").write_text("mine")
    train(world, copy, "--order", 3)
    assert "is a file" in refused(train, world, copy / "notes.txt")
    assert (copy / "notes.txt").read_text() == "mine"


def test_reuse_copies_where_it_cannot_link(world, trained, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", fail)
    assert contents(train(world, tmp_path / "new", "--reuse", trained)) == contents(trained)


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-9], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]]
)
@pytest.mark.parametrize("pattern", ["global.*.kenlm", "class.*.kenlm", "classes.*", "overlap.*", "tuning.*"])
def test_a_damaged_file_is_refused_and_train_mends_it(world, trained, copy, use, refused, pattern, spoil):
    (path,) = copy.glob(pattern)
    path.write_bytes(spoil(path.read_bytes()))
    assert f"{path}: is missing or damaged" in refused(use, copy)
    assert contents(train(world, copy)) == contents(trained)


def test_training_from_the_folders_own_files_keeps_them(world, copy):
    (model,), (classes,) = copy.glob("global.*.arpa"), copy.glob("classes.*")
    before = model.read_bytes(), classes.read_bytes()
    train(world, copy, "--global_lm", model, "--word_classes", classes)
    assert (model.read_bytes(), classes.read_bytes()) == before


@pytest.mark.parametrize(
    "change, message",
    [
        ({"format_version": 2}, "comes from a newer version (format 2; this one reads up to 1); upgrade"),
        ({"stages": []}, "is damaged"),
        ({"stages": [{"reader": float("nan")}]}, "is damaged"),
        ({"stages": [{"local": 1}, {"reader": 1}]}, "is damaged"),
        ({"pretrained_lm": "gpt2"}, "is damaged"),
        ({"nbest": 0}, "is damaged"),
        ({"files": {"../global.0.kenlm": 1}}, "is damaged"),
        ({"files": {}}, "lists no global file"),
    ],
)
def test_a_manifest_that_cannot_be_used(copy, use, refused, change, message):
    (copy / "reranker.json").write_text(json.dumps(manifest(copy) | change))
    assert message in refused(use, copy)


def test_not_a_reranker(copy, use, refused):
    (copy / "reranker.json").write_text("{")
    assert "is damaged" in refused(use, copy)
    shutil.rmtree(copy)
    assert "is not a re-ranker" in refused(use, copy)
