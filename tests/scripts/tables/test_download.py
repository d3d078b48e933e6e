"""Fetching the data, with the real clients, from a server of the tests' own on loopback."""

import hashlib
import io
import json
import random
import re
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gdown
import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import constants

from cloze_reader.common.errors import UserError
from cloze_reader.formats import read_examples
from scripts.tables import download
from scripts.tables.data import find_data, has_official
from scripts.tables.papers import SETS
from tests.scripts.tables.helpers import csv_rows, file_of, result_of, started, stories, table
from tests.support import shared

COUNTS = {"NE": (64, 40, 50), "CN": (64, 40, 50), "cnn": (12, 6, 5), "dailymail": (12, 6, 5)}
HUB = f"/datasets/cam-cst/cbt/resolve/{download.CBT_REVISION}"
REAL_FILES = download.FILES
SHARD = "NE/train-00001-of-00002.parquet"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def parquet(examples):
    records = [
        {
            "sentences": [" ".join(sentence) for sentence in example.document],
            "question": " ".join(example.query),
            "answer": example.answer,
            "options": example.candidates,
        }
        for example in examples
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


def news(name):
    question = "http://example.invalid/{0}\n\n@entity1 met @entity2 on day {0} . @entity1 left .\n\n"
    question += "@placeholder left\n\n@entity1\n\n@entity1:Ann\n@entity2:Bob\n"
    splits = zip(["training", "validation", "test"], COUNTS[name], strict=True)
    return tar(
        {
            f"{name}/questions/{s}/{i}.question": question.format(f"{s}{i}")
            for s, n in splits
            for i in range(n)
        }
    )


def glove():
    draw = random.Random(0).random
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for size in 50, 100, 200, 300:
            lines = (
                " ".join([word, *(f"{draw():.3f}" for _ in range(size))]) for word in [".", "met", "had"]
            )
            archive.writestr(f"glove.6B.{size}d.txt", "\n".join(lines))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return stories(tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="module")
def published(native):
    """Made-up questions in the real layouts, by their paths on the server."""
    texts = {split: native / f"NE_{split}.txt" for split in ("train", "valid", "test")}
    train, valid, test = (list(read_examples(path)) for path in texts.values())
    shards = {
        "test-00000-of-00001.parquet": parquet(test),
        "train-00000-of-00002.parquet": parquet(train[:30]),
        "train-00001-of-00002.parquet": parquet(train[30:]),
        "validation-00000-of-00001.parquet": parquet(valid),
    }
    files = {f"/{name}.tgz": news(name) for name in ("cnn", "dailymail")} | {"/glove.6B.zip": glove()}
    files["/cbt.tar.gz"] = tar(
        {
            f"CBTest/data/cbtest_{n}_{s}.txt": path.read_text()
            for n in ("NE", "CN")
            for s, path in texts.items()
        }
    )
    for name in "NE", "CN":
        listing = []
        for shard, content in shards.items():
            files[f"{HUB}/{name}/{shard}"] = content
            lfs = {"oid": sha256(content), "size": len(content), "pointerSize": 130}
            listing.append(
                {"type": "file", "path": f"{name}/{shard}", "size": len(content), "oid": "0", "lfs": lfs}
            )
        files[f"/api/datasets/cam-cst/cbt/tree/{download.CBT_REVISION}/{name}"] = json.dumps(listing).encode()
    return files


class Handler(BaseHTTPRequestHandler):
    timeout = 30  # so that a client with no time-out fails its test, and does not hang it

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked.append(path)
        content = self.server.files.get(path)
        fault = next((fault for ending, fault in self.server.faults.items() if path.endswith(ending)), None)
        if content is None or fault == "404":
            self.send_error(404)
            return
        if fault == "silence":
            self.rfile.read()  # until the client hangs up
            return
        if fault == "quota page":
            content = b"<html><p>Too many users have viewed or downloaded this file recently.</p></html>"
        if fault == "one bit":
            content = content[:20] + bytes([content[20] ^ 1]) + content[21:]
        self.send_response(200)
        if fault != "cut short, no length":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-10] if fault and fault.startswith("cut short") else content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(published, monkeypatch, tmp_path):
    """Every client is pointed here: those of this process, and those of the commands that it starts."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.asked = published, {}, []
        address = f"http://127.0.0.1:{server.server_port}"
        files = {name: (f"{address}/{name}", sha256(published[f"/{name}"])) for name in download.FILES}
        monkeypatch.setattr(download, "FILES", files)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, counts in COUNTS.items():
            monkeypatch.setitem(SETS, name, replace(SETS[name], counts=counts))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "my data"


def get(name, data):
    download.main([name, "--data_dir", str(data)])


def refusal(name, data, capsys):
    with pytest.raises(SystemExit, match="2"):
        get(name, data)
    *before, last = capsys.readouterr().err.splitlines()
    assert last.startswith("error: ") and not any("error" in line for line in before)
    return last


def test_parquet_is_the_official_cbt_with_the_questions_of_its_text(data, native, tmp_path):
    get("cbt", data)
    stories(data)  # rebuilt questions beside it
    for name in "NE", "CN":
        found = find_data(name, data, tmp_path / "work")
        assert found.title == "CBT"
        for split, path in found.files.items():
            assert list(read_examples(path)) == list(read_examples(native / f"NE_{split}.txt"))


@pytest.mark.parametrize("name", ["cnn", "dailymail"])
def test_news_is_unpacked_and_fetched_only_once(name, data, server, capsys):
    for _ in range(2):
        get(name, data)
    assert server.asked == [f"/{name}.tgz"]
    out, err = capsys.readouterr()
    assert f"12 questions (paper: 12) in {data / name / 'questions' / 'training'}" in out and "100%" in err


@pytest.mark.parametrize("fault", ["404", "cut short", "cut short, no length", "one bit", "quota page"])
@pytest.mark.parametrize(
    "name, file, by_hand",
    [
        ("cbt", f"cbt/{SHARD}", "cbt.tar.gz"),
        ("cnn", "cnn.tgz", "cnn.tgz"),
        ("glove", "glove.6B.zip", "glove.6B.zip"),
    ],
)
def test_a_failed_download_leaves_no_file_and_can_be_repeated(
    name, file, by_hand, fault, data, server, capsys
):
    server.faults[file.removeprefix("cbt")] = fault
    assert refusal(name, data, capsys).endswith(f"/{by_hand} by hand and save it as {data / by_hand}")
    assert not (data / file).exists() and not list(data.rglob("*.partial"))
    assert not has_official("NE", data) and not has_official("cnn", data)
    server.faults.clear()
    get(name, data)
    assert (data / file).read_bytes() in server.files.values()


def test_the_file_asked_for_by_hand_is_then_taken(data, server, capsys):
    server.faults["/NE"] = "404"
    assert "cbt.tar.gz by hand" in refusal("cbt", data, capsys)
    (data / "cbt.tar.gz").write_bytes(server.files["/cbt.tar.gz"])
    server.asked.clear()
    get("cbt", data)
    assert "CN test: 50 questions" in capsys.readouterr().out and not server.asked


def test_a_listing_that_never_comes_ends_with_one_line(data, server, capsys, monkeypatch):
    server.faults["/NE"] = "silence"
    monkeypatch.setattr(download, "_TIMEOUT", 0.1)
    assert "(timed out); try again, or get" in refusal("cbt", data, capsys)


def test_glove_comes_from_its_makers_hub_and_either_copy_is_taken(data, server):
    address, *checksums = REAL_FILES["glove.6B.zip"]
    assert address.endswith(
        "/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip"
    )
    assert [checksum[:8] for checksum in checksums] == ["6471382c", "617afb2f"]

    download.FILES["glove.6B.zip"] += (sha256(b"the other copy"),)
    get("glove", data)
    (data / "glove.6B.zip").write_bytes(b"the other copy")
    get("glove", data)
    assert server.asked == ["/glove.6B.zip"]


def test_the_official_questions_are_the_same_through_shards(data, tmp_path):
    official = list(read_examples(shared("data/cbt/official/cbtest_NE_valid_2000ex.txt.xz")))[::5]
    get("cbt", data)
    (data / "cbt" / "NE" / "train-00000-of-00002.parquet").write_bytes(parquet(official[:200]))
    (data / "cbt" / SHARD).write_bytes(parquet(official[200:]))
    assert list(read_examples(find_data("NE", data, tmp_path / "work").files["train"])) == official


def test_a_split_that_lacks_a_shard_is_not_whole(data, tmp_path):
    get("cbt", data)
    (data / "cbt" / SHARD).unlink()
    with pytest.raises(UserError, match=r"has no train-\*.parquet for NE"):
        find_data("NE", data, tmp_path / "work")


def test_google_drives_refusal_is_one_line(data, monkeypatch, capsys):
    def refuse(*_, **__):  # gdown reads the quota page itself only at Drive's own address
        raise gdown.exceptions.FileURLRetrievalError("Failed to retrieve file url:\n\n\tToo many users\n\n")

    monkeypatch.setattr(gdown, "download", refuse)
    assert "(Failed to retrieve file url: Too many users); try again" in refusal("cnn", data, capsys)


def test_an_interrupted_download_leaves_nothing(data, monkeypatch):
    def interrupted(_, file, **__):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(gdown, "download", interrupted)
    with pytest.raises(SystemExit, match="130"):
        get("cnn", data)
    assert {path.name for path in data.iterdir()} <= {".lock"}


def test_a_users_own_file_is_not_replaced(data, server, capsys):
    data.mkdir()
    (data / "glove.6B.zip").write_text("mine")
    assert "does not have the published checksum" in refusal("glove", data, capsys)
    assert (data / "glove.6B.zip").read_text() == "mine" and not server.asked


def test_missing_questions_are_noticed(data, capsys):
    get("cnn", data)
    (data / "cnn" / "questions" / "test" / "0.question").unlink()
    assert "cnn is not whole" in refusal("cnn", data, capsys)


@pytest.mark.slow
@pytest.mark.parametrize("name, first", [("cbt", "NE"), ("cnn", "cnn")])
def test_from_an_empty_folder_to_a_table(name, first, data, server, tree, tmp_path):
    source = tree / "scripts" / "tables" / "download.py"
    source.write_text(re.sub(r"(?ms)^FILES = \{.*?^\}", f"FILES = {download.FILES}", source.read_text()))
    assert set(re.findall(r"https?://([^:/]+)", source.read_text())) == {"127.0.0.1"}
    out, rows = tmp_path / "out", ["frequency", "stanford", "aoa"]
    flags = ["--data_dir", data, "--out_dir", out, "--rows", *rows, "--seeds", 1, "--preset", "laptop"]
    flags += ["--hidden_size", 8, "--max_updates", 2]

    data.mkdir()
    assert "--download" in table(*flags, name=name, root=tree, status=2).stderr and not server.asked
    table("--download", *flags, name=name, root=tree)
    assert [csv_rows(out, name)[row]["status"] for row in rows] == ["done"] * 3
    assert "rebuilt" not in (out / f"{name}.md").read_text()
    assert "--embedding_file glove.6B.100d.txt" in result_of(out, f"{first}/stanford.1")["flags"]
    assert "Pre-trained vectors: " in file_of(out, f"{first}/stanford.1", "log.txt").read_text()
    assert "glove" not in result_of(out, f"{first}/aoa.1")["commands"][0]

    server.asked.clear()
    for again in ["--download"], []:
        assert started(table(*again, *flags, name=name, root=tree)) == [] == server.asked
