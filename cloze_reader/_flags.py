"""Kinds of flag value, each of which refuses what is out of its range."""

import argparse
import math
from collections.abc import Callable
from typing import Any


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
        try:
            if low <= kind(text) < below:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {wanted}")

    number.__name__ = "N" if kind is int else "X"
    return number


positive = real(1, 2**62, int)
count = real(0, 2**62, int)
seed = real(0, 2**32, int, f"from 0 to {2**32 - 1}")
non_negative = real(0, 3e38)  # float32's range
share = real(math.ulp(0), 1, shown="between 0 and 1")


def path(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the value is empty, as an unset shell variable would leave it")
    return text


def flag_adder(group: argparse._ArgumentGroup, defaults: dict[str, dict[str, Any]]) -> Callable[..., None]:
    """A function that adds a flag to `group`. An absent flag is None; its help shows the defaults."""

    def flag(name: str, help: str, kind: Any = path, short: str | None = None, **options: Any) -> None:
        if isinstance(kind, list):
            options["choices"] = kind
        elif kind is boolean:
            options |= {"type": kind, "nargs": "?", "const": True, "metavar": "BOOL"}
        else:
            options = {"type": kind, "metavar": kind.__name__.upper()} | options
        values = {reader: own.get(name) for reader, own in defaults.items()}
        usual = next(iter(values.values()))
        if usual is not None:
            others = "".join(f"; {reader} {value}" for reader, value in values.items() if value != usual)
            help += f" (default: {usual}{others})"
        group.add_argument(*filter(None, [f"--{name}", short]), help=help, **options)

    return flag
