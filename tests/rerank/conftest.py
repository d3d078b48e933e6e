import shutil

import pytest

from tests.rerank.world import make_world, train


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="session")
def trained(world, tmp_path_factory):
    """A re-ranker with every feature. Tests that change it take `copy` instead."""
    return train(world, tmp_path_factory.mktemp("trained") / "reranker")


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


@pytest.fixture
def refused(capfd):
    """Call a command that must end with status 2 and one line, KenLM's own output included."""

    def call(command, *arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        (line,) = capfd.readouterr().err.splitlines()
        assert stop.value.code == 2
        return line

    return call
