"""An epoch of real news, with a story encoded for each question or only once, here and in PyTorch.

An epoch's time is that of a sample of its batches, spread evenly over their sizes, times their number.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from scripts.benchmarks.shapes import NEWS_BATCHES, SHAPES
from scripts.benchmarks.steps import KEEP_MEMORY, WARM_UPS, markdown, workers

SYSTEMS = ["ours, the paper's recipe", "ours, with the aids", "PyTorch", "PyTorch, shared"]
RATIOS = [(0, 1), (2, 1), (3, 1), (2, 0)]  # of those


def table(
    train_file: Path, folder: Path, torch_python: Path, torch_device: str, threads: int, turns: int
) -> Iterator[str]:
    columns = {}
    for reader in SHAPES:
        files = [folder / f"{reader}.{share}.npz" for share in (False, True)]
        ours = [sys.executable, "-m", "scripts.benchmarks.ours", reader, "fused", threads]
        theirs = [
            "env",
            *KEEP_MEMORY,
            torch_python,
            "-m",
            "scripts.benchmarks.pytorch",
            reader,
            torch_device,
            threads,
        ]
        commands = [
            [*ours, file, train_file, share] for file, share in zip(files, [False, True], strict=True)
        ]
        commands += [[*theirs, file] for file in files]  # which ours write

        with workers(dict(zip(SYSTEMS, commands, strict=True))) as step:

            def epoch(system: str) -> float:
                """The first steps of a turn find the caches cold, as they would not in training."""
                return sum(
                    [step(system, "share_of_epoch") for _ in range(WARM_UPS + NEWS_BATCHES)][WARM_UPS:]
                )

            rounds = [list(map(epoch, SYSTEMS)) for _ in range(1 + turns)]
        seconds = [
            median(own) for own in zip(*rounds[1:], strict=True)
        ]  # in the first round, memory still grows
        columns[reader] = [f"{total / 60:.1f} min" for total in seconds]
        columns[reader] += [f"{seconds[slow] / seconds[fast]:.2f}×" for slow, fast in RATIOS]
    names = SYSTEMS + [f"{SYSTEMS[slow]} ÷ {SYSTEMS[fast]}" for slow, fast in RATIOS]
    yield from markdown(["An epoch of training", *columns], zip(names, *columns.values(), strict=True))
