"""Arrays on the device, and the kernels of kernels/ as Python functions."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pygpu
from pygpu.gpuarray import GpuArray, GpuKernel

from theano.gpuarray import get_context

SOURCES = Path(__file__).with_name("kernels")
THREADS = 256  # in a work group, unless a kernel says otherwise; every GPU allows this many

context = get_context(None)


def empty(shape: Sequence[int], dtype: object = "float32") -> GpuArray:
    return pygpu.empty(shape, dtype, "C", context)


def zeros(shape: Sequence[int], dtype: object = "float32") -> GpuArray:
    return pygpu.zeros(shape, dtype, "C", context)


def dense(array: GpuArray) -> GpuArray:
    """The array as a kernel needs it: in C order, from the start of its buffer."""
    return array if array.flags.c_contiguous and not array.offset else array.copy("C")


def c_type(array: GpuArray) -> str:
    return pygpu.gpuarray.dtype_to_ctype(array.dtype)


def groups_of(size: int, group: int = THREADS) -> int:
    return -(-size // group)


def launch(name: str, groups: int, *arguments: GpuArray | int | float, **constants: object) -> None:
    """Run kernels/NAME.cl on this many work groups. Each constant becomes a macro."""
    if groups:
        kernel(name, arguments, THREADS=THREADS, **constants)(*arguments, gs=groups, ls=THREADS)


def kernel(name: str, arguments: Sequence[GpuArray | int | float], **constants: object) -> GpuKernel:
    """The kernel, compiled for arguments like these. A Python int is passed as a ga_long."""
    return _compile(name, tuple(map(type, arguments)), tuple(constants.items()))


@cache
def _compile(name: str, kinds: tuple[type, ...], constants: tuple[tuple[str, object], ...]) -> GpuKernel:
    macros = "".join(f"#define {macro} {value}\n" for macro, value in constants)
    types = [{int: "int64", float: "float32"}.get(kind, kind) for kind in kinds]
    return GpuKernel(macros + _source(f"{name}.cl"), name, types, context=context)


def _source(name: str) -> str:
    """A file with our headers pasted in. cluda.h is libgpuarray's."""
    text = (SOURCES / name).read_text()
    return re.sub(r'#include "(?!cluda)(.+)"', lambda line: _source(line[1]), text)
