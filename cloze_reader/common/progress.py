"""The log, and a progress bar that becomes plain lines when the output is not a terminal."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from cloze_reader.common.errors import warnings_to
from cloze_reader.common.files import AnyPath

SECONDS_BETWEEN_LINES = 60

log = logging.getLogger(__name__)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), sys.stdout)  # above the bar, if there is one
        sys.stdout.flush()


@contextmanager
def logging_to(log_file: AnyPath | None) -> Iterator[None]:
    logger = logging.getLogger("cloze_reader")
    handlers: list[logging.Handler] = [_Console()]
    if log_file is not None:
        handlers.append(logging.FileHandler(log_file, encoding="utf-8", errors="backslashreplace"))
    logger.setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%m-%d %H:%M:%S"))
        logger.addHandler(handler)
    try:
        with warnings_to(log.warning):
            yield
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
            handler.close()


class Progress:
    """Starts after the first update, so that compiling does not count towards the speed."""

    def __init__(self, done: int, total: int):
        self.first, self.total = done, total
        self.started = self.last_line = time.monotonic()
        self.loss: float | None = None
        shown = sys.stdout.isatty()
        self.bar = tqdm(
            initial=done, total=total, unit=" updates", file=sys.stdout, leave=False, disable=not shown
        )

    def show(self, done: int, epoch: int, loss: float) -> None:
        self.loss = loss if self.loss is None else 0.95 * self.loss + 0.05 * loss
        now = time.monotonic()
        if not self.bar.disable:
            self.bar.set_postfix_str(f"epoch {epoch}, loss {self.loss:.3f}", refresh=False)
            self.bar.update(done - self.bar.n)
        elif now - self.last_line >= SECONDS_BETWEEN_LINES and done > self.first:
            self.last_line = now
            pace = (now - self.started) / (done - self.first)
            left = tqdm.format_interval(pace * max(0, self.total - done))
            speed = f"{1 / pace:.2f} updates/s, {left} left"
            log.info(f"Epoch {epoch}, update {done} of {self.total}: loss {self.loss:.3f}, {speed}")

    def close(self) -> None:
        self.bar.close()
