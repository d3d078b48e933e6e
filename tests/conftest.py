import json
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import cloze_reader
from cloze_reader.data.stories import write_sample

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Keep the tests' data caches out of the user's own.
_cache = tempfile.TemporaryDirectory(prefix="cloze-reader-tests-")
os.environ["CLOZE_READER_CACHE"] = _cache.name


def pytest_unconfigure():
    _cache.cleanup()


@pytest.fixture(scope="session")
def tiny_sample(tmp_path_factory):
    """A folder with train.txt, valid.txt and test.txt."""
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, train=40, valid=20, test=10)
    return folder


@pytest.fixture
def train(tiny_sample, tmp_path):
    """Train for one update, and return the saved model."""

    def call(name="model", **others):
        files = {"train_file": tiny_sample / "train.txt", "dev_file": tiny_sample / "valid.txt"}
        options = {"model_file": tmp_path / name, "hidden_size": 4, "max_updates": 1, "threads": 1}
        return cloze_reader.train(**files | options | others).members[0]

    return call


@pytest.fixture
def own_data(tmp_path):
    records = [
        {"document": f"Zed saw Quill and w{n} .", "question": "XXXXX saw Ada", "answer": "Zed"}
        for n in range(4)
    ]
    (tmp_path / "own").write_text("\n".join(map(json.dumps, records)))
    return {"train_file": tmp_path / "own", "dev_file": tmp_path / "own"}
