"""Load the vendors' libraries so that libgpuarray, which dates from 2018, finds them and can use them.

libgpuarray opens unversioned names such as libnvrtc.so, which drivers, containers and NVIDIA's wheels lack.
The dynamic loader first looks for a loaded library with that soname. So for each name we build and load a
tiny library that depends on the real one, and may replace some of its functions (see adapters/).
"""

import ctypes
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int
from pathlib import Path

from theano_backend._compile_lock import lock_ctx

import theano

ADAPTERS = Path(__file__).with_name("adapters")
SETUP = "run scripts/setup.sh --gpu"
CUDA_VERSIONS = (12, 13)  # 12 first: it compiles for more cards
COMPUTE_CAPABILITY = (75, 76)  # the driver's numbers for the attributes "major" and "minor"


class Unusable(Exception):
    """The device cannot be used. The message gives the cause, then the remedy."""


def load_opencl() -> None:
    for name, title, package in [
        ("libOpenCL.so", "OpenCL", "your device's OpenCL driver (for a CPU: apt install pocl-opencl-icd)"),
        ("libclblast.so", "CLBlast", "it (apt install libclblast1)"),
    ]:
        if not _open(f"{name}.1"):
            raise Unusable(f"{title} is not installed (no {name}.1); install {package}")
        _alias(name, f"{name}.1")


def load_cuda(card: int) -> str:
    """Load the driver, NVRTC and cuBLAS for a card. Returns a name for the compiler and its target."""
    newest, capability = _ask_driver(card)
    versions = [version for version in CUDA_VERSIONS if version <= newest]
    for version, nvrtc in _toolkits(versions):
        known = _architectures(nvrtc)
        if capability < min(known):
            remedy = "use a newer card" if version == CUDA_VERSIONS[0] else SETUP
            raise Unusable(f"CUDA {version} does not compile for this card (sm_{capability}); {remedy}")
        # For a card newer than the compiler, the driver translates the PTX of an older one.
        nearest = max(number for number in known if number <= capability)
        target, form = (f"sm_{nearest}", "CUBIN") if nearest == capability else (f"compute_{nearest}", "PTX")
        driver = ctypes.CDLL("libcuda.so.1")
        adapted = _alias("libcuda.so", "libcuda.so.1", "linker.cpp", "memory.cpp", "copy.cpp")
        adapted.set_up(driver.cuMemAlloc_v2, driver.cuMemFree_v2, driver.cuCtxSynchronize)
        adapted.set_up_copies(
            driver.cuMemcpyDtoHAsync_v2, driver.cuMemcpyHtoDAsync_v2, driver.cuStreamSynchronize
        )
        _alias("libcublas.so", f"libcublas.so.{version}")
        compiler = _alias("libnvrtc.so", f"libnvrtc.so.{version}", "nvrtc.cpp")
        compiler.set_up(
            target.encode(), nvrtc.nvrtcCompileProgram, nvrtc[f"nvrtcGet{form}Size"], nvrtc[f"nvrtcGet{form}"]
        )
        return f"cuda{version}_{target}"
    raise Unusable(f"found no NVRTC and cuBLAS of CUDA {' or '.join(map(str, versions))}; {SETUP}")


def _ask_driver(card: int) -> tuple[int, int]:
    """The newest CUDA that the driver runs, and the card's compute capability, as in 12 and 86."""
    if not (driver := _open("libcuda.so.1")):
        raise Unusable("no NVIDIA driver is installed (no libcuda.so.1); run where nvidia-smi works")

    def ask(function: str, *arguments: int) -> int:
        answer = c_int()
        check(getattr(driver, function)(byref(answer), *arguments))
        return answer.value

    def check(status: int) -> None:
        if status:
            text = c_char_p()
            driver.cuGetErrorString(status, byref(text))
            cause = text.value.decode() if text.value else f"error {status}"
            remedy = "check nvidia-smi and CUDA_VISIBLE_DEVICES (under Slurm, ask for --gpus=1)"
            raise Unusable(f"the NVIDIA driver says: {cause}; {remedy}")

    check(driver.cuInit(0))
    newest, count = ask("cuDriverGetVersion") // 1000, ask("cuDeviceGetCount")
    if newest < CUDA_VERSIONS[0]:
        raise Unusable(f"the NVIDIA driver runs only CUDA {newest}; install driver 525 or later")
    if card >= count:
        raise Unusable(f"the driver shows {count} card(s), numbered from 0; check CUDA_VISIBLE_DEVICES")
    device = ask("cuDeviceGet", card)
    major, minor = (ask("cuDeviceGetAttribute", part, device) for part in COMPUTE_CAPABILITY)
    return newest, 10 * major + minor


def _toolkits(versions: list[int]) -> Iterator[tuple[int, ctypes.CDLL]]:
    """Each of these versions of CUDA that is installed, with its NVRTC. Loads its cuBLAS too."""
    wheels = [folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib"))]
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    toolkits = [Path(home) / name for home in homes if home for name in ("lib64", "lib")]

    def find(name: str) -> ctypes.CDLL | None:
        folders = *wheels, Path(), *toolkits  # with no folder, the loader searches its own path
        return next(filter(None, (_open(folder / name) for folder in folders)), None)

    for version in versions:
        find(f"libcublasLt.so.{version}")
        if (nvrtc := find(f"libnvrtc.so.{version}")) and find(f"libcublas.so.{version}"):
            minor = c_int()
            nvrtc.nvrtcVersion(byref(c_int()), byref(minor))
            # NVRTC opens this library by name, and does not look in its own folder.
            find(f"libnvrtc-builtins.so.{version}.{minor.value}")
            yield version, nvrtc


def _architectures(nvrtc: ctypes.CDLL) -> list[int]:
    count = c_int()
    nvrtc.nvrtcGetNumSupportedArchs(byref(count))
    numbers = (c_int * count.value)()
    nvrtc.nvrtcGetSupportedArchs(numbers)
    return list(numbers)


def _open(path: str | Path) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(str(path))
    except OSError:
        return None


def _alias(name: str, real: str, *adapters: str) -> ctypes.CDLL:
    """Make `name` stand for the loaded library `real`."""
    sources = [ADAPTERS / adapter for adapter in adapters] or [Path(os.devnull)]
    key = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    built = Path(theano.config.compiledir) / f"alias_{key}_{real}"
    # On a shared disk, replacing the file would crash the runs on other machines that have it loaded.
    with lock_ctx():
        if not built.exists():
            with tempfile.TemporaryDirectory(dir=built.parent) as folder:
                # Linking to an empty library of the same name records the dependency, but no path.
                namesake, result = Path(folder) / "namesake.so", Path(folder) / name
                _link(f"-Wl,-soname,{real}", "-o", namesake, "-x", "c++", os.devnull)
                _link(f"-Wl,-soname,{name},--no-as-needed", namesake, "-o", result, "-x", "c++", *sources)
                result.replace(built)
    return ctypes.CDLL(str(built))


def _link(*arguments: str | Path) -> None:
    compiler = shlex.split(theano.config.cxx) or ["g++"]
    try:
        subprocess.run([*compiler, "-shared", "-fPIC", *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise Unusable(f"the C++ compiler ({compiler[0]}) is missing or fails; install g++") from None
