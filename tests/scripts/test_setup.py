"""What setup.sh asks for on each kind of machine. The programs that it calls only take notes."""

import shutil
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT


def pins(path):
    return [Requirement(line) for line in path.read_text().splitlines() if not line.startswith("#")]


@pytest.fixture
def set_up(tmp_path):
    def program(name, code=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*" >>"{tmp_path}/calls"\n{code}\n')
        (tmp_path / name).chmod(0o755)

    for name in (
        "bin/g++",
        "bin/make",
        "bin/python3",
        ".tools/bin/uv",
        ".venv/bin/python",
        ".venv/lm/bin/python",
    ):
        program(name)
    for name in "bash", "dirname", "cat", "cksum", "cut", "sort", "sed":
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "scripts").mkdir()
    for name in "scripts/setup.sh", "requirements.txt", "requirements-lm.txt", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path / name)

    def set_up(*flags, programs):
        for name, code in programs.items():
            program(f"bin/{name}", code)
        subprocess.run([tmp_path / "scripts/setup.sh", *flags], env={"PATH": f"{tmp_path}/bin"}, check=True)
        return (tmp_path / "calls").read_text().splitlines()

    return set_up


@pytest.mark.parametrize(
    "version, used",
    [
        (None, ".tools/bin/uv"),
        ("0.8.0", ".tools/bin/uv"),
        ("0.8.1", "bin/uv"),
        ("0.10.2 (Homebrew)", "bin/uv"),
    ],
)
def test_a_uv_that_would_drop_kenlms_order_is_passed_over(set_up, version, used):
    calls = set_up(programs={"uv": f'[ "$1" != --version ] || echo "uv {version}"'} if version else {})
    (install,) = (call for call in calls if " pip install " in call)
    assert install.startswith(f"{used} ") and "--group scripts" in install


@pytest.mark.parametrize(
    "programs, torch",
    [
        ({"uname": "echo Darwin arm64"}, "2.13.0"),
        ({}, "2.13.0"),
        ({"nvidia-smi": "echo NVIDIA-SMI has failed; exit 9"}, "2.13.0"),
        ({"nvidia-smi": "echo 580.65.06"}, "2.13.0"),
        ({"nvidia-smi": "echo 525.60.13; echo 525.60.13"}, "2.10.0"),
    ],
)
def test_pytorch_suits_the_driver(set_up, tmp_path, programs, torch):
    calls = set_up("--lm", programs={"uname": "echo Linux x86_64"} | programs)
    assert calls[-1].startswith(".venv/lm/bin/python -m pip install")
    assert Requirement(f"torch=={torch}") in pins(tmp_path / calls[-1].split()[-1])


def test_an_intel_mac_is_told_where_to_get_pytorch(set_up, capfd):
    with pytest.raises(subprocess.CalledProcessError, match="status 2"):
        set_up("--lm", programs={"uname": "echo Darwin x86_64"})
    (line,) = capfd.readouterr().err.splitlines()
    assert "conda-forge" in line and "CLOZE_READER_LM_PYTHON" in line


def test_the_wheel_does_not_require_what_only_scripts_import():
    own = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["scripts"]
    names = {Requirement(pin).name for pin in own}
    assert names >= {"submitit", "huggingface-hub", "gdown", "pooch"} and all("==" in pin for pin in own)
    assert names.isdisjoint(pin.name for pin in pins(ROOT / "requirements.txt"))
