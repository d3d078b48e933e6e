"""Starting Theano. This module can be imported without it, so that flags and files are checked first."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# One thread at a time may use Theano: it compiles with global settings, and its functions reuse their arrays.
LOCK = threading.RLock()

log = logging.getLogger(__name__)


def start_backend(threads: int | None, precision: str) -> None:
    """Load Theano and set up the kernels. If the compiler or the device is unusable, this raises."""
    import theano_backend

    theano_backend.set_precision(precision)
    threads = theano_backend.set_threads(threads)
    log.info(f"Device: {theano_backend.device_name()}; CPU threads: {threads}; precision: {precision}")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generator from which Lasagne draws the starting weights, inside this block."""
    with LOCK:
        import lasagne

        before = lasagne.random.get_rng()
        lasagne.random.set_rng(np.random.RandomState(seed))
        try:
            yield
        finally:
            lasagne.random.set_rng(before)
