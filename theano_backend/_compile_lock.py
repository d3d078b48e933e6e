"""A stand-in for theano.gof.compilelock.

Theano's lock is a folder that outlives a killed process, and that others poll every 5 to 10 seconds.
This file lock is released by the operating system when its process dies.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock


@cache
def _lock() -> BaseFileLock:
    from theano import config  # Theano is half imported when it first asks for the lock

    return FileLock(Path(config.compiledir) / "compile.lock", thread_local=False)


def get_lock(lock_dir: str | None = None, **waits: float) -> None:
    _lock().acquire()


def release_lock() -> None:
    _lock().release()


@contextmanager
def lock_ctx(lock_dir: str | None = None, keep_lock: bool = False, **waits: float) -> Iterator[None]:
    get_lock()
    try:
        yield
    finally:
        if not keep_lock:
            release_lock()
