"""What a card must hold, and what happens when it is full. The stand-in driver counts the bytes."""

import re

import numpy as np
import pytest

import config
from tests.support import ROOT, python
from tests.theano_backend.gpu import memory_jobs, stand_in
from tests.theano_backend.gpu.memory_jobs import GIB, rising

pytestmark = pytest.mark.slow

ROOM = 7  # GiB of an 8 GiB card. The rest is for the driver and cuBLAS, whose stand-ins take none.
FOR_AIDS = 0.4  # GiB that the manual adds for the averaged weights


def documented(reader):
    """For each preset, the GiB to train and to test."""
    row = re.search(rf"^\| `{reader}` \|.*", (ROOT / "docs/gpu.md").read_text("utf-8"), re.M)[0]
    cells = np.array(re.findall(r"([\d.]+) / ([\d.]+)", row), float)
    return dict(zip(config.PRESETS, cells.tolist(), strict=True))


@pytest.mark.parametrize("reader", config.READERS)
def test_the_largest_preset_fits_8_gib_and_holds_what_the_manual_says(worker, reader):
    stated = documented(reader)
    preset = max(stated, key=stated.get)
    for found, figure in zip(worker(memory_jobs.preset_needs, reader, preset), stated[preset], strict=True):
        assert 0.8 * figure < found <= figure <= ROOM


def test_the_largest_preset_of_all_runs_on_8_gib_with_the_aids_too(worker):
    case = "as", "dailymail", "--aids=True"
    to_train, _ = documented("as")["dailymail"]
    assert to_train == max(cell[0] for reader in config.READERS for cell in documented(reader).values())
    assert to_train < worker(memory_jobs.preset_needs, *case)[0] <= to_train + FOR_AIDS
    assert worker(memory_jobs.preset_needs, *case, room=ROOM)[0] <= ROOM  # and no MemoryError


@pytest.mark.parametrize("task", ["train", "predict"])
def test_the_order_of_lengths_matters_little(worker, task):
    lengths = rising(30)
    longest_alone = worker(memory_jobs.most_held, "aoa", "laptop", task, lengths[-1:])
    for order in lengths, lengths[::-1], np.random.default_rng(0).permutation(lengths):
        assert worker(memory_jobs.most_held, "aoa", "laptop", task, order) < 1.6 * longest_alone


def test_idle_blocks_make_way_on_a_card_with_little_room(worker):
    case = "aoa", "laptop", "train", np.random.default_rng(0).permutation(rising(30))
    with_room = worker(memory_jobs.most_held, *case)
    assert worker(memory_jobs.most_held, *case, capacity=with_room - GIB // 4) < with_room


def test_batches_like_earlier_ones_ask_the_driver_for_nothing(worker):
    first, *_, last = worker(memory_jobs.allocations_by_round, [430, 900, 200, 480, 1300, 350], 6)
    assert first > 0 and last == 0


def test_a_full_card_is_a_memory_error_at_every_point_of_a_step(worker):
    errors = worker(memory_jobs.errors_as_the_card_fills)
    assert len(errors) > 100 and set(errors) == {"MemoryError"}


def test_so_it_is_elsewhere_but_another_fault_is_not(worker):
    errors = worker(memory_jobs.errors_outside_a_step)
    assert errors.pop("another fault") == "GpuArrayException"
    assert errors == dict.fromkeys(errors, "MemoryError")


@pytest.mark.parametrize("capacity", [2**20, 2**24], ids=["for the weights", "for a step"])
def test_a_run_on_a_card_with_no_room_ends_with_one_line(machine, compiled, tiny_sample, tmp_path, capacity):
    environment = stand_in.preloaded(machine(capacity=capacity), f"device=cuda,base_compiledir={compiled}")
    flags = ["--reader", "aoa", "--train_file", tiny_sample / "train.txt", "--dev_fraction", 0.1]
    result = python("main.py", *flags, "--model_file", tmp_path / "model", status=1, env=environment)
    assert re.fullmatch(r"error: .*out of memory.*\n", result.stderr)
