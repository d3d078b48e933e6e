"""Install pygpu and libgpuarray into the running Python's environment. scripts/setup.sh --gpu runs this file.

Neither is on PyPI. conda-forge's libgpuarray runs on any x86-64 Linux. Its pygpu stops at Python 3.10,
but includes the C source that Cython generated, which is patched and compiled here.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from rattler import Channel, Client
from rattler.package_streaming import download_and_extract

PACKAGES = {
    "libgpuarray-0.7.6-h7f98852_1003": "ff5204660a8e26e59c3d29bb3a4a98d8e86e633023fafe692abb8738a45948d0",
    "pygpu-0.7.6-py310h96516ba_1003": "028d40e15d1a8c510db0d525138fdcbe00f388e5b9d83272a502993086ded237",
}
MODULES = ("gpuarray", "blas", "_elemwise")

# Python 3.11 hides the insides of frames and code objects. Cython used them for tracebacks and shortcuts.
SHORTCUTS = ("FAST_THREAD_STATE", "FAST_PYCALL", "USE_EXC_INFO_STACK", "USE_PYLONG_INTERNALS")
CHANGES = {
    " PyCode_New(a, k, l, s, f, code, c, n, v, fv, cell, fn, name, fline, lnos)": (
        " PyCode_NewEmpty(PyUnicode_AsUTF8(fn), PyUnicode_AsUTF8(name), fline)"
    ),
    "(frame)->f_lineno = (lineno)": "",
    "Py_XINCREF(tstate->frame);": "",
    "f->f_back = tstate->frame;": "",
    "Py_CLEAR(f->f_back);": "",
}


async def download(folder: Path) -> None:
    for name, digest in PACKAGES.items():
        url = f"{Channel('conda-forge').base_url.rstrip('/')}/linux-64/{name}.tar.bz2"
        found, _ = await download_and_extract(Client(), url, folder / name)
        if found.hex() != digest:
            raise OSError(f"{url} is not the file that was tested")


def compile_module(source: Path, headers: Path) -> None:
    text = source.read_text()
    for old, new in CHANGES.items():
        text = text.replace(old, new)
    source.write_text(text)
    libraries = Path(sys.prefix) / "lib"
    to_libraries = os.path.relpath(libraries, Path(sysconfig.get_path("platlib")) / "pygpu")
    compiler = shutil.which("gcc") or "clang"
    command: list = [compiler, "-shared", "-fPIC", "-O1", "-w", "-DNDEBUG", "-std=gnu11", source]
    command += [f"-DCYTHON_{shortcut}=0" for shortcut in SHORTCUTS]
    command += [f"-I{path}" for path in (headers, np.get_include(), sysconfig.get_path("include"))]
    command += [f"-L{libraries}", "-lgpuarray", f"-Wl,-rpath,$ORIGIN/{to_libraries}"]
    subprocess.run([*command, "-o", source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))], check=True)


def install(folder: Path) -> None:
    asyncio.run(download(folder))
    libgpuarray, pygpu = (folder / name for name in PACKAGES)
    prefix, target = Path(sys.prefix), Path(sysconfig.get_path("platlib")) / "pygpu"
    # Theano looks for the headers and the library in these two places.
    shutil.copytree(libgpuarray / "include/gpuarray", prefix / "include/gpuarray", dirs_exist_ok=True)
    for name in ("libgpuarray.so", "libgpuarray.so.3"):
        (prefix / "lib" / name).unlink(missing_ok=True)  # a running process keeps its copy
        shutil.copy(libgpuarray / "lib/libgpuarray.so.3.0", prefix / "lib" / name)

    package = pygpu / "lib/python3.10/site-packages/pygpu"
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: compile_module(package / f"{name}.c", prefix / "include"), MODULES))
    shutil.rmtree(target, ignore_errors=True)
    unused = shutil.ignore_patterns("*.c", "*cpython-310*", "__pycache__", "tests")
    shutil.copytree(package, target, ignore=unused)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as scratch:
            install(Path(scratch))
    except Exception as error:  # rattler's errors have no common class
        print(f"error: could not install pygpu: {error}; check the network and gcc", file=sys.stderr)
        sys.exit(2)
