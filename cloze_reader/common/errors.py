"""A user's mistake, doubtful input, and a run that diverges. cli.py turns them into a line and a status."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class UserError(ValueError):
    """Bad input. The message gives the file and line, the cause, and what to do."""

    def __init__(self, message: str, path: str | os.PathLike[str] | None = None, line: int | None = None):
        super().__init__(_located(message, path, line))


class InputWarning(UserWarning):
    """Input that works, but whose result may not mean what it seems to."""


def warn(message: str, path: str | os.PathLike[str] | None = None) -> None:
    warnings.warn(_located(message, path), InputWarning, stacklevel=2)


def _located(message: str, path: object, line: int | None = None) -> str:
    return message if path is None else f"{path}: {message}" if line is None else f"{path}:{line}: {message}"


@contextmanager
def warnings_to(show: Callable[[str], object]) -> Iterator[None]:
    """Show each warning of ours as one line, without Python's file name and source."""
    before = warnings.showwarning

    def show_ours(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is InputWarning:
            show(f"warning: {message}")
        else:
            before(message, category, *where)

    warnings.showwarning = show_ours  # type: ignore[assignment]
    warnings.filterwarnings("always", category=InputWarning, append=True)
    try:
        yield
    finally:
        warnings.showwarning = before


class Diverged(ArithmeticError):
    """A network's numbers are no longer finite. This is not bad input, so the exit status is 1, not 2."""
