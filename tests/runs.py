"""Small training runs through main.py, in this process or in one of their own."""

import itertools
import os
import subprocess
import sys
import time
from unittest.mock import patch

import numpy as np

import main
from cloze_reader.common.storage import fetch
from cloze_reader.network.graph import Network
from cloze_reader.training.checkpoints import VERSION
from tests.support import ROOT


def flags(sample, model, *others, reader="aoa"):
    """Five updates an epoch, on the `tiny_sample` fixture."""
    sizes = ["--embedding_size", 6, "--hidden_size", 4, "--batch_size", 8, "--threads", 1]
    files = ["--train_file", sample / "train.txt", "--dev_file", sample / "valid.txt", "--model_file", model]
    return list(map(str, ["--reader", reader, *sizes, *files, *others]))


def run(*arguments):
    main.main(list(map(str, arguments)))


def start(arguments, **environment):
    return subprocess.Popen(
        [sys.executable, ROOT / "main.py", *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


def state_of(model):
    return fetch(f"{model}.state", "run state", VERSION)


def assert_same_run(model, other):
    """Bit for bit: the best model, the latest weights, the optimiser and the random streams."""
    assert model.read_bytes() == other.read_bytes()
    np.testing.assert_equal(state_of(model)[1], state_of(other)[1])


def at_update(number, action):
    """Let `action` interfere with an update, and choose its loss."""
    count, train = itertools.count(1), Network.train

    def interfering(network, batch, rate):
        loss = train(network, batch, rate)
        return (action() or loss) if next(count) == number else loss

    return patch.object(Network, "train", interfering)


def vectors(folder, *words):
    (folder / "vectors").write_text("".join(f"{word} 1 2 3 4 5 6\n" for word in words), "utf-8")
    return folder / "vectors"
