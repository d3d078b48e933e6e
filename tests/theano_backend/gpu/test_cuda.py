"""The CUDA path as far as it goes without a card: the real libgpuarray and NVRTC, over a stand-in driver.

This shows that the libraries load, that every kernel compiles, and what is copied. It computes nothing.
"""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import ROOT, python, refusal
from tests.theano_backend.gpu import cuda_jobs, jobs, memory_jobs
from tests.theano_backend.gpu.stand_in import called_by_libgpuarray, preloaded

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("nvidia_wheels")]

NAME_DEVICE = "import theano_backend; print(theano_backend.device_name())"


@pytest.mark.parametrize("capability", [70, 90])
def test_every_kernel_compiles_and_the_driver_copies_only_the_batch_and_the_result(card, capability):
    with card(capability=capability) as worker:
        for reader, changes in [
            *((reader, {}) for reader in ("stanford", "as", "cas", "aoa", "ga")),
            ("cas", {"cas_mode": "max", "rnn_type": "lstm", "optimizer": "rmsprop"}),
        ]:
            worker(jobs.short_run, reader, **changes)
            for copied, allowed in worker(cuda_jobs.traffic, reader, **changes):
                assert 0 < copied["in"] <= allowed["in"]
                assert copied["out"] == allowed["out"]
        for cell, hidden in [("gru", 128), ("gru", 256), ("gru", 512), ("lstm", 256), ("lstm", 1024)]:
            worker(jobs.recurrence, cell, (True, False), 10.0, 32, 3, hidden)
        assert worker(cuda_jobs.counter, "architecture") == capability


@pytest.mark.parametrize(("capability", "architecture"), [(52, 52), (120, 120), (130, -121)])
def test_old_and_new_cards_get_code_that_they_can_run(card, capability, architecture):
    with card(capability=capability, version=13000) as worker:
        assert worker(cuda_jobs.open_device) == "cuda0 (Stand-in)"
        assert worker(cuda_jobs.counter, "architecture") == architecture


def test_launches_do_not_grow_with_the_document(worker):
    assert worker(cuda_jobs.launches, 10) == worker(cuda_jobs.launches, 700) < 300


@pytest.mark.parametrize("hidden", [128, 512])
def test_the_timing_tries_both_ways_to_launch_a_layer(worker, hidden):
    counts = worker(cuda_jobs.launches_while_timing, hidden, 100)
    assert counts["a launch a step"] - counts["one launch"] == 2 * 2 * 99  # two runs of two passes


def test_the_benchmark_can_wait_for_the_end_of_a_step(worker):
    after_the_step, after_the_wait = worker(cuda_jobs.launches_not_waited_for)
    assert after_the_step > 0 and after_the_wait == 0


def test_copies_to_and_from_the_card_are_waited_for(worker):
    assert worker(cuda_jobs.comes_back_whole)


def test_memory_is_freed_only_when_no_kernel_is_queued(worker):
    worker(memory_jobs.drop_idle_blocks)  # or those of other tests would serve these batches
    frees, with_work_queued = worker(cuda_jobs.frees_as_batches_grow)
    assert frees > 0 and with_work_queued == 0


@pytest.mark.parametrize("reader", ["stanford", "aoa"])
def test_the_aids_copy_nothing_more(worker, reader):
    for copied, allowed in worker(cuda_jobs.traffic, reader, aids=True):
        assert 0 < copied["in"] <= allowed["in"]
        assert copied["out"] == allowed["out"]


def test_no_sum_is_left_to_the_order_in_which_threads_arrive(card):
    with card(capability=130, version=13000) as worker:  # which gets PTX, so that the driver can read it
        assert worker(cuda_jobs.atomics_in_a_step) == {"kernels": 0, "cuBLAS": 0}
        assert worker(cuda_jobs.counter, "architecture") < 0


def test_runs_that_start_together_build_each_library_once(machine, tmp_path):
    compiler = tmp_path / "c++"
    compiler.write_text(f'#!/bin/sh\necho "$*" >>{tmp_path}/calls\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    environment = preloaded(machine(), f"device=cuda,base_compiledir={tmp_path},cxx={compiler}")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: python("-c", NAME_DEVICE, env=environment), range(3)))
    built = re.findall(r"-soname,(\S+),--no-as-needed", (tmp_path / "calls").read_text())
    assert sorted(built) == ["libcublas.so", "libcuda.so", "libnvrtc.so"]


def test_the_real_cublas_has_all_that_libgpuarray_asks_for():
    import nvidia.cublas

    library = Path(nvidia.cublas.__path__[0], "lib/libcublas.so.12")
    exported = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True).stdout
    wanted = called_by_libgpuarray(b"cublas")
    wanted -= {name for name in wanted if f"{name}_v2" in wanted}  # named only in messages
    assert "cublasSgemm_v2" in wanted
    assert wanted <= set(re.findall(r" T (\w+)", exported))


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("mode=FAST_RUN,device=gpu,floatX=float32", "cuda0"),
        ("device=gpu1", "cuda1"),
        ("device=cuda1", "cuda1"),
    ],
)
def test_the_original_readmes_flags_name_a_card(machine, tmp_path, flags, name):
    environment = preloaded(machine(cards=2), f"{flags},base_compiledir={tmp_path}")
    assert python("-c", NAME_DEVICE, env=environment).stdout == f"{name} (Stand-in)\n"


@pytest.mark.parametrize(
    ("traits", "device", "words"),
    [
        ({"cards": 0}, "cuda", "no CUDA-capable device is detected; check nvidia-smi"),
        ({}, "cuda1", "shows 1 card"),
        ({"version": 11080}, "cuda", "runs only CUDA 11; install driver 525"),
        ({"capability": 35}, "gpu", "does not compile for this card (sm_35); use a newer card"),
    ],
)
def test_a_card_that_cannot_be_used_ends_the_run(machine, train_flags, traits, device, words):
    assert words in refusal(*train_flags, env=preloaded(machine(**traits), f"device={device}"))


def test_the_set_up_notices_a_card_that_computes_nothing(machine, tmp_path):
    (tmp_path / "nvidia-smi").symlink_to(shutil.which("true"))
    environment = preloaded(machine(), f"base_compiledir={tmp_path}") | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}"
    }
    result = subprocess.run(
        [ROOT / "scripts/setup.sh", "--gpu"], env=os.environ | environment, capture_output=True
    )
    assert result.returncode == 2
    assert b"error: cuda0 (Stand-in) gives wrong results" in result.stderr
