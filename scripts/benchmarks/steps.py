"""Training and prediction steps, here and in PyTorch. They take turns, so a busy machine slows all alike."""

import ctypes
import os
import subprocess
import sys
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import median

import numpy as np
import scipy_openblas32

from scripts.benchmarks.shapes import SHAPES, TASKS, describe

ROOT = Path(__file__).resolve().parents[2]
TORCH = "torch==2.13.0"
TORCH_FOR_CARDS = "torch==2.10.0"  # PyPI's last with CUDA 12; later ones need driver 580
WARM_UPS = 2
STEPS_IN_A_TURN = 3  # the first finds the caches cold, as it would not in training
# glibc then keeps freed memory, as our kernels ask it to, which spares PyTorch its page faults.
KEEP_MEMORY = ["MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=4000000000"]


@dataclass(frozen=True)
class Systems:
    """The commands that start each system's worker."""

    threads: int
    torch_python: Path
    torch_device: str
    earlier: dict[str, Path]  # by name, a folder that holds only another version's theano_backend

    def ours(self, reader: str, backend: str, *real_data: object) -> list:
        paths = [self.earlier[backend], ROOT] if backend in self.earlier else [ROOT]
        python = ["env", f"PYTHONPATH={os.pathsep.join(map(str, paths))}", sys.executable, "-P"]
        return [*python, "-m", "scripts.benchmarks.ours", reader, backend, self.threads, *real_data]

    def pytorch(self, reader: str, *batches_file: Path, tuned: bool = True) -> list:
        python = ["env", *(KEEP_MEMORY if tuned else []), self.torch_python]
        arguments = reader, self.torch_device, self.threads, *batches_file
        return [*python, "-m", "scripts.benchmarks.pytorch", *arguments]


def torch_environment(device: str) -> Path:
    """PyTorch needs a newer NumPy than Theano accepts, so it has an environment of its own."""
    python = ROOT / ".tools" / ("torch" if device == "cpu" else "torch-cuda") / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    torch = TORCH if device == "cpu" else TORCH_FOR_CARDS
    subprocess.run([python, "-m", "pip", "install", "--quiet", torch, "numpy"], check=True)
    return python


def sgemm_peak(threads: int, size: int = 3072) -> float:
    """OpenBLAS's best GFLOP/s on large square matrices."""
    blas = scipy_openblas32.dll
    blas.scipy_openblas_set_num_threads(threads)
    arrays = np.random.default_rng(0).random((3, size, size), np.float32)
    a, b, c = (ctypes.c_void_p(array.ctypes.data) for array in arrays)
    row_major, plain, one, zero = 101, 111, ctypes.c_float(1), ctypes.c_float(0)
    arguments = row_major, plain, plain, size, size, size, one, a, size, b, size, zero, c, size
    seconds = timeit.repeat(lambda: blas.scipy_cblas_sgemm(*arguments), number=1, repeat=5)
    return 2 * size**3 / min(seconds) / 1e9


@contextmanager
def workers(commands: dict[str, list]) -> Iterator[Callable[[str, str], float]]:
    """Gives step(system, task), which returns the task's seconds. A system's process starts on first use."""
    with ExitStack() as stack:

        @cache
        def worker(system: str) -> subprocess.Popen:
            pipes: dict = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            return stack.enter_context(subprocess.Popen(list(map(str, commands[system])), cwd=ROOT, **pipes))

        def step(system: str, task: str) -> float:
            process = worker(system)
            assert process.stdin and process.stdout
            print(task, file=process.stdin)
            return float(process.stdout.readline() or sys.exit(f"error: the {system} benchmark failed"))

        yield step


def time_steps(commands: dict[str, list], turns: int) -> dict[tuple[str, str], float]:
    """The median seconds of each (task, system)."""
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with workers(commands) as step:
        for task in TASKS:
            for system in commands:
                for _ in range(WARM_UPS):
                    step(system, task)
            for _ in range(turns):
                for system in commands:
                    seconds[task, system] += [step(system, task) for _ in range(STEPS_IN_A_TURN)]
    return {key: median(values) for key, values in seconds.items()}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    return (f"| {' | '.join(cells)} |" for cells in chain([header, ["---"] * len(header)], rows))


def table(backends: list[str], systems: Systems, turns: int) -> Iterator[str]:
    on_cpu = systems.torch_device == "cpu"
    if on_cpu:
        peak = sgemm_peak(systems.threads)
        yield f"OpenBLAS's best rate on {systems.threads} threads: {peak:.0f} GFLOP/s\n"
    for reader, shape in SHAPES.items():
        yield f"A batch at the {reader} shape has {describe(shape)}.\n"
    torches = {"PyTorch": False} | ({"PyTorch tuned": True} if on_cpu else {})
    rivals = [*systems.earlier, *torches]
    compared = [(rival, backend) for rival in rivals for backend in backends if backend != "scan"]
    yield from markdown(["Seconds a step", *backends, *rivals, *map(" ÷ ".join, compared)], [])
    for reader in SHAPES:
        commands = {name: systems.ours(reader, name) for name in [*backends, *systems.earlier]}
        commands |= {name: systems.pytorch(reader, tuned=tuned) for name, tuned in torches.items()}
        # A card in exclusive mode admits one process, so there each system finishes before the next starts.
        groups = [commands] if on_cpu else [{name: commands[name]} for name in commands]
        seconds = {key: value for group in groups for key, value in time_steps(group, turns).items()}
        for task, title in TASKS.items():
            cells = [f"{seconds[task, system]:.3f}" for system in commands]
            cells += [f"{seconds[task, rival] / seconds[task, ours]:.2f}×" for rival, ours in compared]
            yield f"| {reader}, {title} | {' | '.join(cells)} |"
