"""Build the CPU kernels for this processor, once, and load them."""

import ctypes
import hashlib
import logging
import os
import shlex
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import joblib
import scipy_openblas32

from theano_backend._compile_lock import lock_ctx

import theano

SOURCES = Path(__file__).with_name("kernels")
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=fast", "-fno-math-errno", "-pthread", "-fPIC", "-Wno-psabi"]
NATIVE = ["-march=native", "-mcpu=native"]  # Apple's older clang has only the second on Arm, or neither
SILENT_SECONDS = 3.0

log = logging.getLogger("cloze_reader.compiler")


@contextmanager
def patiently(message: str) -> Iterator[None]:
    """Log the message if the block takes longer than SILENT_SECONDS."""
    timer = threading.Timer(SILENT_SECONDS, log.info, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@cache
def library() -> ctypes.CDLL:
    kernels = ctypes.CDLL(str(build()))
    kernels.squared_gradient_norm.restype = ctypes.c_double
    kernels.keep_freed_memory()
    kernels.set_threads(ctypes.c_int64(joblib.cpu_count()))
    return kernels


def set_threads(count: int | None = None) -> int:
    """Set the threads of the kernels and the BLAS; by default, one for each core that we may use."""
    count = count or joblib.cpu_count()
    library().set_threads(ctypes.c_int64(count))
    scipy_openblas32.dll.scipy_openblas_set_num_threads(count)
    return count


def set_precision(precision: str) -> None:
    """With "bf16", the kernels round the factors of every matrix product. Sums and weights stay float32."""
    remedy = "leave out --precision"
    if precision == "bf16" and (theano.config.device, theano.config.floatX) != ("cpu", "float32"):
        raise OSError(f"bf16 needs THEANO_FLAGS=device=cpu,floatX=float32; set that, or {remedy}")
    if not library().set_bf16(ctypes.c_int64(precision == "bf16")):
        raise OSError(f"bf16 needs a processor with AVX-512 BF16, and a compiler that knows it; {remedy}")


@patiently("Compiling the CPU kernels for this processor; they are kept for later runs")
def build() -> Path:
    remedy = "install g++ (Debian, Ubuntu: apt install g++; macOS: xcode-select --install)"
    if not theano.config.cxx:
        raise OSError(f"no C++ compiler found; {remedy}")
    own_flags = shlex.split(theano.config.gcc.cxxflags)
    command = [*shlex.split(theano.config.cxx), *FLAGS, *own_flags]

    def compiler(*arguments: str | Path) -> bytes:
        try:
            return subprocess.run([*command, *arguments], capture_output=True, check=True).stdout
        except FileNotFoundError:
            raise OSError(f"no C++ compiler at {command[0]}; {remedy}") from None
        except subprocess.CalledProcessError as error:
            lines = error.stderr.decode(errors="replace").splitlines() or ["no message"]
            cause = next((line for line in lines if "error" in line), lines[-1])
            raise OSError(f"the C++ compiler failed ({cause}); it must support C++17: {remedy}") from None

    list_macros = ["-dM", "-E", "-x", "c++", os.devnull]
    for target in [] if any(flag.startswith(("-march", "-mcpu")) for flag in own_flags) else NATIVE:
        with suppress(OSError):
            compiler(target, *list_macros)
            command.append(target)
            break
    # The compiler's macros name the instruction set, so different processors can share a compile folder.
    macros = b"".join(sorted(compiler(*list_macros).splitlines()))
    sources = b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))
    key = hashlib.sha256(shlex.join(command).encode() + macros + sources).hexdigest()[:16]
    built = Path(theano.config.compiledir) / f"cloze_kernels_{key}.so"
    with lock_ctx():
        if not built.exists():
            partial = built.with_suffix(f".{os.getpid()}")
            compiler("-shared", SOURCES / "library.cpp", "-o", partial)
            partial.replace(built)
    return built
