"""Theano has one device for the life of a process, so the device's side of each test runs in a worker."""

import os
from ctypes.util import find_library
from functools import partial
from importlib.util import find_spec

import pytest

from tests.theano_backend.gpu import stand_in
from tests.theano_backend.gpu.worker import Worker

# Naming a device here also turns every skip below into a failure.
CHOSEN = os.environ.get("CLOZE_READER_TEST_DEVICE")


def need(present, what):
    if not present:
        (pytest.fail if CHOSEN else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def pygpu():
    need(find_spec("pygpu"), "pygpu; run scripts/setup.sh --gpu")


@pytest.fixture(scope="session")
def nvidia_wheels(pygpu):
    need(find_spec("nvidia"), "NVRTC and cuBLAS; run scripts/setup.sh --gpu")


@pytest.fixture(scope="session")
def device_name(pygpu):
    if not CHOSEN:
        need(find_library("pocl") and find_library("clblast"), "apt install pocl-opencl-icd libclblast1")
    return CHOSEN or "opencl0:0"


@pytest.fixture(scope="module")
def device(device_name):
    """A card may admit only one process. So tests that start their own on it are in other modules."""
    with Worker(f"device={device_name}") as worker:
        yield worker


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Where the stand-in card that tests share keeps its kernels."""
    return tmp_path_factory.mktemp("card")


@pytest.fixture(scope="session")
def worker(nvidia_wheels, compiled):
    with stand_in.card(compiled) as worker:
        yield worker


@pytest.fixture
def machine(nvidia_wheels, tmp_path):
    return partial(stand_in.libraries, tmp_path)


@pytest.fixture
def card(nvidia_wheels, tmp_path):
    return partial(stand_in.card, tmp_path)


@pytest.fixture
def train_flags(tmp_path):
    """A command whose data starts well, but would be refused were it loaded before the device is opened."""
    (data := tmp_path / "train.txt").write_text('{"document": "a b", "question": "XXXXX"}\n' * 5 + "cut")
    return ["main.py", "--train_file", data, "--dev_file", data, "--model_file", tmp_path / "model"]
