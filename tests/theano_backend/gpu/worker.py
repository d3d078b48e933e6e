"""A process with Theano flags of its own."""

import ctypes
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def with_flags(flags):
    """An environment in which these flags follow the user's own, such as a compile folder."""
    return {"THEANO_FLAGS": ",".join(filter(None, [os.environ.get("THEANO_FLAGS"), flags]))}


class Worker(ProcessPoolExecutor):
    """`worker(function, *arguments)` calls a module's function there. `libraries` load before Theano."""

    def __init__(self, flags, libraries=()):
        super().__init__(1, get_context("spawn"), _set_up, (with_flags(flags), libraries))

    def __call__(self, function, *arguments, **options):
        return self.submit(function, *arguments, **options).result()


def _set_up(environment, libraries):
    os.environ.update(environment)
    for path in libraries:
        ctypes.CDLL(str(path))
