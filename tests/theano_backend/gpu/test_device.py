"""A device that was asked for and cannot be used ends the run, before any data is read."""

from ctypes.util import find_library

import pytest

from tests.support import python, refusal
from tests.theano_backend.gpu.worker import with_flags


def test_an_unknown_kind_of_device(train_flags):
    assert "device=tpu: no such kind of device; write cuda" in refusal(
        *train_flags, env=with_flags("device=tpu")
    )


def test_without_pygpu(train_flags, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pygpu'] = None")
    line = refusal(*train_flags, env=with_flags("device=cuda") | {"PYTHONPATH": str(tmp_path)})
    assert "pygpu is not installed; run scripts/setup.sh --gpu, or set THEANO_FLAGS=device=cpu" in line


@pytest.mark.slow
def test_a_device_named_in_theanorc_counts_too(train_flags, tmp_path):
    (tmp_path / "theanorc").write_text("[global]\ndevice = tpu\n")
    assert "device=tpu" in refusal(*train_flags, env={"THEANORC": str(tmp_path / "theanorc")})


@pytest.mark.slow
@pytest.mark.skipif(find_library("cuda") is not None, reason="needs a machine with no NVIDIA driver")
def test_without_a_driver(pygpu, train_flags):
    assert "no NVIDIA driver is installed" in refusal(*train_flags, env=with_flags("device=cuda"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opencl9:0", "opencl0:99"])
def test_an_opencl_device_that_is_not_there(device_name, train_flags, name):
    if not device_name.startswith("opencl"):
        pytest.skip("the device under test is not OpenCL's")
    assert "see with clinfo -l" in refusal(*train_flags, env=with_flags(f"device={name}"))


@pytest.mark.slow
def test_the_set_ups_trial_passes_on_a_working_device(device_name):
    code = "from theano_backend.gpu._trial import try_device; print(try_device())"
    assert python("-c", code, env=with_flags(f"device={device_name}")).stdout.startswith(device_name)
