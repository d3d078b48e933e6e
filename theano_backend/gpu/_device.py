"""Open the device that the user asked for, or say why not. Theano itself would carry on with the CPU."""

import ctypes
import importlib
import io
import os
import re
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from theano_backend._startup import own_environment
from theano_backend.gpu import _libraries
from theano_backend.gpu._libraries import SETUP, Unusable

import theano
from theano import configparser

# How libgpuarray reports a full device for CUDA, cuBLAS and OpenCL. "ressource" is its spelling.
NO_ROOM = rb"out of memory|ressource allocation failed|Memory object allocation failure|Invalid buffer size"


def device_name() -> str:
    """The device that compiled functions run on, for the log."""
    if theano.config.device == "cpu":
        return "cpu"
    return f"{theano.config.device} ({theano.gpuarray.get_context(None).devname.strip()})"


def wait_for_device() -> None:
    """Wait for all queued work. A training step returns its loss while its update may still be queued."""
    if theano.config.device != "cpu":
        # There is one queue, so a copy to the host waits for everything before it.
        np.asarray(importlib.import_module("theano_backend.gpu._launch").zeros([1]))


@cache
def use_requested_device() -> None:
    flags = configparser.parse_config_string(os.environ.get("THEANO_FLAGS", ""), issue_warnings=False)
    requested = flags.get("device", configparser.theano_cfg.get("global", "device", fallback="cpu"))
    if requested == "cpu":
        return
    try:
        _use(requested)
    except Unusable as error:
        raise OSError(f"cannot use device={requested}: {error}, or set THEANO_FLAGS=device=cpu") from None


def _use(requested: str) -> None:
    card = re.fullmatch(r"(?:cuda|gpu)([0-9]*)", requested)  # `gpu` is what Theano called it before 1.0
    if not card and not re.fullmatch(r"opencl[0-9]+:[0-9]+", requested):
        raise Unusable("no such kind of device; write cuda, cudaN or openclP:D")
    if not find_spec("pygpu"):
        raise Unusable(f"pygpu is not installed; {SETUP}")
    try:
        pygpu = importlib.import_module("pygpu")
    except ImportError as error:
        raise Unusable(f"pygpu does not load ({error}); {SETUP}") from None

    if card:
        device, target = f"cuda{int(card[1] or 0)}", _libraries.load_cuda(int(card[1] or 0))
        # libgpuarray's cache does not tell all cards or compilers apart.
        _set_flag("gpuarray.cache_path", f"{theano.config.compiledir}/gpuarray_kernels_{target}")
        remedy = "check with nvidia-smi that the card works and is free"
    else:
        device, remedy = requested, "see with clinfo -l which platforms and devices there are"
        _libraries.load_opencl()
    _set_flag("print_active_device", False)
    _set_flag("dnn.enabled", "False")  # Theano's binding predates every cuDNN that CUDA 12 has
    _set_flag("gpuarray.single_stream", True)  # for adapters/memory.cpp, and so that cuBLAS's results repeat
    gpuarray = importlib.import_module("theano.gpuarray")
    try:
        # Theano sets an environment variable that would stop child processes from opening the card.
        with own_environment(), redirect_stdout(io.StringIO()):
            # -1 turns off libgpuarray's memory cache, and prints a notice. adapters/memory.cpp replaces it.
            gpuarray.use(device, default_to_move_computation_to_gpu=False, preallocate=-1)
        pygpu.zeros(1, "float32", context=gpuarray.get_context(None)).sync()
    except (pygpu.gpuarray.GpuArrayException, MemoryError, RuntimeError, ValueError) as error:
        cause = error.args[0].decode() if error.args and isinstance(error.args[0], bytes) else str(error)
        raise Unusable(f"{cause.partition(os.linesep)[0][:200]}; {remedy}") from None
    _set_flag("device", device)
    _raise_memory_errors(pygpu, gpuarray.get_context(None).ptr)
    importlib.import_module("theano_backend.gpu._placement").move_graphs_to_device()


def _raise_memory_errors(pygpu: ModuleType, context: int) -> None:
    """Have pygpu raise MemoryError for a full device, whether we called it or Theano did.

    pygpu has one exception for nearly every failure, and may drop the cause, so we ask libgpuarray for it.
    """
    last_error = ctypes.CDLL("libgpuarray.so.3").gpucontext_error
    last_error.restype = ctypes.c_char_p

    def check_cause(error: Exception, *arguments: object) -> None:
        cause = last_error(ctypes.c_void_p(context), 0)
        if re.search(NO_ROOM, cause):
            raise MemoryError(f"{theano.config.device} is out of memory ({cause.decode()})")

    pygpu.gpuarray.GpuArrayException.__init__ = check_cause


def _set_flag(flag: str, value: object) -> None:
    """Set a flag, even one that Theano reads only at import."""
    next(option for option in configparser._config_var_list if option.fullname == flag).val = value
