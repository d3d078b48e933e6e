"""The cells of docs/colab.ipynb that need neither Colab nor a card."""

import json
import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from cloze_reader.data.stories import write_sample
from tests.support import ROOT
from tests.theano_backend.gpu.worker import with_flags

CELLS = json.loads((ROOT / "docs/colab.ipynb").read_text("utf-8"))["cells"]
SETTINGS, SET_UP, CHECK, TRAIN = ("".join(cell["source"]) for cell in CELLS if cell["cell_type"] == "code")


def environment_after_the_settings():
    with patch.dict(os.environ, MPLBACKEND="module://matplotlib_inline.backend_inline", UV_CONSTRAINT="none"):
        exec(SETTINGS.replace('REPOSITORY = ""', 'REPOSITORY = "somewhere"'), {})
        return dict(os.environ)


def test_the_first_cell_asks_for_the_address_and_drops_colabs_settings():
    with pytest.raises(ValueError, match="fill in REPOSITORY"):
        exec(SETTINGS, {})
    environment = environment_after_the_settings()
    assert (environment["REPOSITORY"], environment["THEANO_FLAGS"]) == ("somewhere", "device=cuda")
    assert not {"MPLBACKEND", "UV_CONSTRAINT"} & set(environment)


@pytest.mark.slow
def test_the_last_cell_trains_on_the_device(device_name, tmp_path):
    write_sample(data := tmp_path / "data", 2, 1, 1)
    for split in ("train", "valid", "test"):  # under CBT's names, so that there is nothing to fetch
        (data / f"{split}.txt").rename(data / f"cbtest_NE_{split}.txt")
    (tmp_path / "cloze-reader").symlink_to(ROOT)
    environment = environment_after_the_settings() | with_flags(f"device={device_name}")
    environment |= {"CLOZE_READER_PYTHON": sys.executable, "HF_HUB_OFFLINE": "1"}

    command = ["bash", "-c", TRAIN.removeprefix("%%shell\n")]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "| AoA" in result.stdout
    assert any(f"Device: {device_name}" in log.read_text() for log in tmp_path.glob("run/work/**/*log*"))
    assert list(tmp_path.glob("run/work/**/*.safetensors"))
