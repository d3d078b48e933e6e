"""Models and run states move between a device and the CPU."""

import json

import numpy as np
import pytest

from cloze_reader.data.stories import write_sample
from tests.support import python
from tests.theano_backend.gpu import jobs
from tests.theano_backend.gpu.worker import with_flags


@pytest.mark.slow
def test_a_run_moves_between_devices(device_name, tmp_path):
    write_sample(tmp_path, 16, 4, 1)
    flags = ["--reader", "aoa", "--embedding_size", jobs.EMBEDDING, "--hidden_size", jobs.HIDDEN]
    flags += ["--train_file", tmp_path / "train.txt", "--dev_file", tmp_path / "valid.txt", "--batch_size", 4]

    def main(device, *flags):
        output = tmp_path / "predictions.jsonl"
        result = python("main.py", *flags, "--predictions_file", output, env=with_flags(f"device={device}"))
        assert f"Device: {device}" in result.stdout
        assert "runs on the CPU" not in result.stdout + result.stderr
        return [[choice["prob"] for choice in json.loads(line)["nbest"]] for line in output.open()]

    for first, second in [(device_name, "cpu"), ("cpu", device_name)]:
        model = tmp_path / f"{first.replace(':', '')}.safetensors"
        trained = main(first, *flags, "--model_file", model, "--max_updates", 2)
        loaded = main(
            second, "--test_only", True, "--pre_trained", model, "--dev_file", tmp_path / "valid.txt"
        )
        np.testing.assert_allclose(loaded, trained, atol=1e-5)
        main(second, *flags, "--model_file", model, "--max_updates", 3, "--resume", True)
