"""A user's mistake: one line on standard error and status 2, never a traceback."""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn


class UserError(ValueError):
    """Bad input. The message gives the file and line, the cause, and what to do."""

    def __init__(self, message: str, path: str | os.PathLike[str] | None = None, line: int | None = None):
        place = "" if path is None else f"{path}: " if line is None else f"{path}:{line}: "
        super().__init__(place + message)


class Diverged(ArithmeticError):
    """A network's numbers are no longer finite. It is nobody's mistake, so the status is 1."""


class Parser(argparse.ArgumentParser):
    """An argument parser whose complaints are one line, like every other mistake."""

    def __init__(self, *args: Any, **kwargs: Any):
        # An abbreviation would stop working as soon as a later version added a similar flag.
        kwargs.setdefault("allow_abbrev", False)
        super().__init__(*args, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")


@contextmanager
def as_command() -> Iterator[None]:
    """Wrap the body of a command, as a `with` block or a decorator, so that mistakes end it cleanly."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a notebook's is not
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        yield
    except UserError as error:
        _exit(str(error))
    except Diverged as error:
        _exit(str(error), status=1)
    except MemoryError:
        _exit("out of memory; use smaller sizes or a smaller batch, or a machine with more", status=1)
    except BrokenPipeError:  # `command | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        _exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _exit(message: str, status: int = 2) -> NoReturn:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
