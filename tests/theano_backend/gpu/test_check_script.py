"""scripts/check_gpu.sh must work on a card in exclusive mode, which admits one process at a time."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from scripts.benchmarks import steps
from tests.support import ROOT


@pytest.mark.slow
def test_no_test_starts_a_process_on_the_card_while_the_shared_worker_has_it(tmp_path):
    # The script runs among stand-ins, of which Python's only has pytest print its plan.
    stand_ins = {
        "nvidia-smi": "",
        "scripts/setup.sh": "",
        ".venv/bin/python": f'[ "$2" != pytest ] || (cd "{ROOT}" && "{sys.executable}" "$@" --setup-plan)',
    }
    for name, code in stand_ins.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{code}\n")
        path.chmod(0o755)
    script = shutil.copy(ROOT / "scripts/check_gpu.sh", tmp_path / "scripts")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    plan = subprocess.run([script], env=environment, capture_output=True, text=True, check=True).stdout

    is_open, own_processes = False, 0
    for line in plan.splitlines():
        fixtures = line.partition("fixtures used:")[2]
        if step := re.match(r" *(SETUP|TEARDOWN) +\w device\b", line):
            is_open = step[1] == "SETUP"
        elif {"device", "device_name"} & set(re.findall(r"\w+", fixtures)) == {"device_name"}:
            assert not is_open, line
            own_processes += 1
    assert own_processes


def test_the_benchmark_runs_one_system_at_a_time_on_a_card(tmp_path, monkeypatch):
    # Stands in for both Pythons. It fails if another has the card, and says that each step took a second.
    python, card = tmp_path / "python", tmp_path / "card"
    python.write_text(
        f'#!/bin/sh\nmkdir "{card}" || exit\nwhile read task; do echo 1; done\nrmdir "{card}"\n'
    )
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    *_, last_row = steps.table(["fused"], steps.Systems(1, python, "cuda", {}), turns=1)
    assert last_row.endswith("| 1.000 | 1.000 | 1.00× |")
