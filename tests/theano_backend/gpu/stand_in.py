"""Build the stand-ins of fake_cuda/ for NVIDIA's driver and cuBLAS, and start processes on them."""

import re
import subprocess
from pathlib import Path

from tests.theano_backend.gpu.worker import Worker, with_flags

SOURCES = Path(__file__).with_name("fake_cuda")


def libraries(folder, capability=90, version=12040, cards=1, capacity=8 * 2**30):
    traits = {"CAPABILITY": capability, "VERSION": version, "CARDS": cards, "CAPACITY": capacity}
    driver = _build(folder / "libcuda.so.1", "driver.c", b"cu", **traits)
    return [driver, _build(folder / "libcublas.so.12", "blas.c", b"cublas")]


def card(folder, **traits):
    """A worker. Its kernels are kept out of the user's cache, and so are compiled anew."""
    return Worker(f"device=cuda,base_compiledir={folder}", libraries(folder, **traits))


def preloaded(libraries, flags):
    """The environment for a command."""
    return with_flags(flags) | {"LD_PRELOAD": " ".join(map(str, libraries))}


def called_by_libgpuarray(prefix):
    import pygpu  # noqa: F401

    path = re.search(r"/.*/libgpuarray\.so.*", Path("/proc/self/maps").read_text())[0]
    return {
        name.decode() for name in re.findall(rb"(?<=\0)%b[A-Z]\w+(?=\0)" % prefix, Path(path).read_bytes())
    }


def _build(library, source, prefix, **macros):
    """Any function that the source lacks succeeds and does nothing."""
    text = (SOURCES / source).read_text()
    idle = sorted(called_by_libgpuarray(prefix) - set(re.findall(r"^int (\w+)", text, re.MULTILINE)))
    text += "".join(f"int {name}() {{ return 0; }}\n" for name in idle)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{library.name},-Bsymbolic", "-o", library]
    command += ["-x", "c", "-", *(f"-D{name}={value}" for name, value in macros.items())]
    subprocess.run(command, input=text, text=True, check=True)
    return library
