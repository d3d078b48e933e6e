"""Ctrl-C and its kin as an exception, which waits until the weights and the files are consistent."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Schedulers announce the end of a job with the last three.
STOPS = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class Stopped(SystemExit):
    """Not an Exception, which Theano's optimiser would swallow. The status is the shell's: 128 + signal."""


class Stops:
    def __init__(self) -> None:
        self._holding = False
        self._received = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        wanted = [s for s in STOPS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]  # nohup
        before = {number: signal.signal(number, self._handle) for number in wanted if in_main_thread}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._received:
            raise Stopped(128 + self._received)

    def _handle(self, number: int, frame: object) -> None:
        if not self._received:  # a second one must not break into the saving
            self._received = number
            if not self._holding:
                raise Stopped(128 + number)
