"""Training on real questions, here and in PyTorch.

An epoch's time is that of a sample of its batches, spread evenly over their sizes, times their number.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from scripts.benchmarks.shapes import SAMPLED_BATCHES, SHAPES
from scripts.benchmarks.steps import WARM_UPS, Systems, markdown, workers

NEWS_SYSTEMS = ["ours, the paper's recipe", "ours, with the aids", "PyTorch", "PyTorch, shared"]
NEWS_RATIOS = [(0, 1), (2, 1), (3, 1), (2, 0)]  # (slower, faster), as indices of NEWS_SYSTEMS


def news(train_file: Path, folder: Path, systems: Systems, turns: int) -> Iterator[str]:
    """With a story encoded for each of its questions, or only once."""
    columns = {}
    for reader in SHAPES:
        files = {aids: folder / f"{reader}.{aids}.npz" for aids in (False, True)}
        commands = [systems.ours(reader, "fused", files[aids], train_file, aids, "cnn") for aids in files]
        commands += [systems.pytorch(reader, file) for file in files.values()]
        with workers(dict(zip(NEWS_SYSTEMS, commands, strict=True))) as step:

            def epoch(system: str) -> float:
                """The first steps of a turn find the caches cold, as they would not in training."""
                return sum([step(system, "epoch") for _ in range(WARM_UPS + SAMPLED_BATCHES)][WARM_UPS:])

            _, *rounds = [list(map(epoch, NEWS_SYSTEMS)) for _ in range(1 + turns)]  # memory grows at first
        seconds = list(map(median, zip(*rounds, strict=True)))
        columns[reader] = [f"{total / 60:.1f} min" for total in seconds]
        columns[reader] += [f"{seconds[slow] / seconds[fast]:.2f}×" for slow, fast in NEWS_RATIOS]
    names = NEWS_SYSTEMS + [f"{NEWS_SYSTEMS[slow]} ÷ {NEWS_SYSTEMS[fast]}" for slow, fast in NEWS_RATIOS]
    yield from markdown(["An epoch of training", *columns], zip(names, *columns.values(), strict=True))


def cbt(train_file: Path, folder: Path, systems: Systems, turns: int) -> Iterator[str]:
    """AoA in its paper's recipe for names. Its steps are long, so the systems can take turns at each one."""
    data = folder / "batches.npz", train_file, False, "cbt-ne"
    commands = {name: systems.ours("aoa", name, *data) for name in ["fused", *systems.earlier]}
    commands["PyTorch tuned"] = systems.pytorch("aoa", data[0])
    with workers(commands) as step:

        def epochs(steps: int) -> list[float]:
            seconds = [[step(system, "epoch") for system in commands] for _ in range(steps)]
            return list(map(sum, zip(*seconds, strict=True)))

        epochs(WARM_UPS)  # the largest batches come first, so these take all the memory that will be needed
        seconds = list(map(median, zip(*(epochs(SAMPLED_BATCHES) for _ in range(turns)), strict=True)))
    rows = [
        [system, f"{total / 60:.1f}", f"{total / seconds[0]:.2f}×"]
        for system, total in zip(commands, seconds, strict=True)
    ]
    yield from markdown(["AoA, `--preset cbt-ne`", "Minutes an epoch", "÷ fused"], rows)
