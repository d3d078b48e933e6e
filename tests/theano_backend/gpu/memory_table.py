"""Measure and print the table of memory in docs/gpu.md: python -m tests.theano_backend.gpu.memory_table"""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import config
from tests.theano_backend.gpu import stand_in

if __name__ == "__main__":
    from tests.theano_backend.gpu import (
        memory_jobs,  # only now has the worker chosen its device
    )

    print("| GiB to train / to test |", " | ".join(f"`{preset}`" for preset in config.PRESETS), "|")
    print("|---" * (1 + len(config.PRESETS)) + "|")
    with TemporaryDirectory() as folder, stand_in.card(Path(folder)) as worker:
        for reader in config.READERS:
            needs = (worker(memory_jobs.preset_needs, reader, preset) for preset in config.PRESETS)
            cells = (" / ".join(str(math.ceil(10 * gib) / 10) for gib in pair) for pair in needs)
            print(f"| `{reader}` |", " | ".join(cells), "|", flush=True)
