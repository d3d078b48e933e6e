"""What every command shares: a user's mistake as one line and status 2, and kinds of flag."""

import argparse
import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import Any, NoReturn

from cloze_reader.common.errors import Diverged, UserError, warnings_to


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a mistake in one line, without the usage text."""

    def __init__(self, *args: Any, **kwargs: Any):
        # An abbreviation would stop working as soon as a later version added a similar flag.
        kwargs.setdefault("allow_abbrev", False)
        super().__init__(*args, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")


def program(command: str, module: str) -> str:
    """The program's name for --help: the installed command if that was run, else `python -m module`."""
    return command if Path(sys.argv[0]).name == command else f"python -m {module}"


@contextmanager
def as_command() -> Iterator[None]:
    """Wrap the body of a command, as a `with` block or a decorator, so that mistakes end it cleanly."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a notebook's stream cannot be reconfigured
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings_to(lambda line: print(line, file=sys.stderr)):
            yield
    except UserError as error:
        _exit(str(error))
    except Diverged as error:
        _exit(str(error), status=1)
    except MemoryError:
        _exit("out of memory, on the host or the card; use smaller sizes or a smaller batch", status=1)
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


def boolean(text: str) -> bool:
    if text.lower() in ("true", "t", "yes", "y", "1"):
        return True
    if text.lower() in ("false", "f", "no", "n", "0"):
        return False
    raise argparse.ArgumentTypeError(f"{text!r} is neither True nor False")


def real(low: float, below: float, kind: type = float, shown: str = "") -> Callable[[str], Any]:
    """Numbers from `low` up to, but not including, `below`."""
    wanted = shown or f"from {low}" + (f" to less than {below}" if below < 1e9 else " up")

    def number(text: str) -> Any:
        with suppress(ValueError):
            if low <= kind(text) < below:
                return kind(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {wanted}")

    number.__name__ = "N" if kind is int else "X"
    return number


positive = real(1, 2**62, int)
count = real(0, 2**62, int)
seed = real(0, 2**32, int, f"from 0 to {2**32 - 1}")
non_negative = real(0, 3e38)  # float32's range
factor = real(math.ulp(0), math.nextafter(1, 2), shown="above 0, and at most 1")
share = real(math.ulp(0), 1, shown="between 0 and 1")


def path(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the value is empty, as an unset shell variable would leave it")
    return text


Flag = Callable[..., None]


def flag_adder(group: argparse._ActionsContainer, note: Callable[[str], str] = lambda name: "") -> Flag:
    """A function that adds a flag to `group`. Its help ends with its default, or else its `note`."""

    def flag(
        name: str, help: str, kind: Any = path, default: Any = None, short: str = "", **options: Any
    ) -> None:
        if isinstance(kind, list):
            options["choices"] = kind
        elif kind is boolean:
            options |= {"type": kind, "nargs": "?", "const": True, "metavar": "BOOL"}
        else:
            options = {"type": kind, "metavar": kind.__name__.upper()} | options
        shown = " ".join(map(str, default)) if isinstance(default, list) else default
        if ending := note(name) if default in (None, []) else f"default: {shown}":
            help += f" ({ending})"
        group.add_argument(*filter(None, [f"--{name}", short]), default=default, help=help, **options)

    return flag


def as_words(flags: dict[str, Any]) -> list[str]:
    """Keyword arguments as a command line. None leaves a flag out."""
    words = []
    for name, value in flags.items():
        if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
            words += [f"--{name}", *map(str, value)]
        elif isinstance(value, str | Real | os.PathLike):
            words.append(f"{'-lr' if name == 'lr' else '--' + name}={value}")
        elif value is not None:
            raise UserError(f"{name} takes what its flag does, such as a path, not a {type(value).__name__}")
    return words
