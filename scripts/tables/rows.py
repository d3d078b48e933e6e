"""A table's rows, as cbt.rows and news.rows list them: NAME | LABEL | COMMAND."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import config
from cloze_reader.common.errors import UserError

Flags = dict[str, list[str]]

# For each kind of row: its program, and the flag that names the row that it builds on.
KINDS = {
    "baseline": ("cloze_reader.baselines", None),
    "classifier": ("cloze_reader.classifier", None),
    "language_model": ("rerank baseline", None),
    "reader": ("main.py", None),
    "ensemble": ("main.py", "--pre_trained"),
    "reranker": ("rerank train", "--predictions_file"),
}
_SET_BY_THE_TABLE = {
    "--train_file", "--dev_file", "--test_file", "--select_file", "--dev_fraction", "--model_file",
    "--log_file", "--metrics_file", "--predictions_file", "--test_predictions_file", "--random_seed",
    "--resume", "--test_only", "--members_file", "--reranker", "--reuse",
}  # fmt: skip


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    kind: str
    flags: Flags
    base: "Row | None"  # the row whose models it averages, or whose predictions it re-ranks
    optional: bool = False  # its name is written +NAME, and it runs only when --rows asks for it

    @property
    def origin(self) -> "Row":
        return self.base.origin if self.base else self


@dataclass(frozen=True)
class FileRow:
    """Another system's answers to the test questions. Nothing is run for it, and nothing stored."""

    name: str
    label: str
    path: Path


def file_row(line: str) -> FileRow | None:
    """Parse NAME | LABEL | FILE. Return None if the line has a command instead of a file."""
    name, label, last = [*map(str.strip, line.split("|", 2)), "", ""][:3]
    is_command = any(f"{last} ".startswith(f"{program} ") for program, _ in KINDS.values())
    path = Path(last).expanduser()
    if not is_command and (os.path.isfile(path) or len(last.split()) == 1):  # noqa: PTH113 - never raises
        return FileRow(name, label or name, path)
    return None


def main_flags(words: Sequence[str]) -> Flags:
    """The flags as main.py's parser reads them, in one spelling: `-lr 1e-3` is `--learning_rate 0.001`."""

    def spell(value: object) -> str:
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return {
        f"--{name}": [spell(item) for item in (value if isinstance(value, list) else [value])]
        for name, value in vars(config.make_parser().parse_args(words)).items()
        if value is not None
    }


def _other_flags(words: Sequence[str]) -> Flags:
    """Parse the flags of a program other than main.py. A later use of a flag replaces an earlier one."""
    flags: Flags = {}
    values: list[str] = []
    for word in words:
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            values = flags[flag] = [value] if equals else []
        elif re.match("-[a-zA-Z]", word):
            raise ValueError(f"this command has no flag {word}; spell its flags with two hyphens")
        else:
            values.append(word)
    return flags


def refuse_own_flags(flags: Flags) -> None:
    for flag in sorted(flags.keys() & _SET_BY_THE_TABLE):
        raise UserError(f"the table sets {flag} for each run; leave it out, and see --help")


def parse_rows(lines: Iterable[str]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for line in map(str.strip, lines):
        if line and not line.startswith("#"):
            try:
                row = _parse_row(line, rows)
            except ValueError as error:
                raise UserError(f"in the row {' '.join(line.split())!r}: {error}") from None
            rows[row.name] = row
    return rows


def _parse_row(line: str, above: dict[str, Row]) -> Row:
    if line.count("|") < 2:
        raise ValueError("a part is missing; write NAME | LABEL | COMMAND")
    name, label, command = map(str.strip, line.split("|", 2))
    optional, name = name.startswith("+"), name.removeprefix("+")
    if not re.fullmatch("[a-z0-9_]+", name) or name in above:
        raise ValueError("the name is taken or not allowed; make a new one of a-z, 0-9 and _")
    words = shlex.split(command)
    start = next((index for index, word in enumerate(words) if word.startswith("-")), len(words))
    program = " ".join(words[:start])
    flags = main_flags(words[start:]) if program == "main.py" else _other_flags(words[start:])
    links = [flag for flag, values in flags.items() if len(values) == 1 and values[0].startswith("@")]
    link = links[0] if links else None
    kind = next((kind for kind, form in KINDS.items() if form == (program, link)), None)
    if kind is None:
        forms = [program + (f" {flag} @ROW" if flag else "") for program, flag in KINDS.values()]
        raise ValueError(f"the command is not one that a table runs; start it as one of: {', '.join(forms)}")

    base = None
    if link:
        base = above.get(flags.pop(link)[0][1:])
        if base is None:
            raise ValueError(f"{link} names no row above this one; check the name, or move the row down")
        if kind == "ensemble" and base.kind != "reader":
            raise ValueError(f"{base.name} trains no models to average; name a reader's row")
    refuse_own_flags(flags)
    return Row(name, label or name, kind, flags, base, optional)
