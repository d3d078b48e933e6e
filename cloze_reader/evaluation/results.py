"""The result file: all that a table, or a test of significance, needs to know about one finished run."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, read_lines
from cloze_reader.common.storage import read_record, write_record

FORMAT_VERSION = 2
SPLITS = ("train", "valid", "test")

Counts = dict[str, list[int]]  # for each bucket's label, [right, asked]


@dataclass(frozen=True)
class Fingerprint:
    settings: str  # a hash of the flags, the files that they name, and the input runs; not of the seed
    data: str
    source: str = field(default="", compare=False)  # unused; older results have a hash of the source


@dataclass(frozen=True)
class Result:
    set: str
    title: str  # of the data, such as "CBT (rebuilt)"
    smoke_test: bool
    row: str
    label: str
    kind: str
    seed: int | None
    questions: dict[str, Annotated[int, Meta(gt=0)]]  # by split
    right: dict[str, int]  # on "valid", "test" and any further test sets
    flags: str  # the preset and extra flags that the readers were given
    commands: list[str]
    commit: str
    hardware: str
    finished: str
    seconds: Annotated[float, Meta(ge=0)]
    fingerprint: Fingerprint
    inputs: dict[str, str]  # for each run that this one was built on, a hash of its `marks`
    chosen: dict[str, float]  # an ensemble's members or a re-ranker's features, with their weights
    marks: str  # which test questions were answered rightly: one bit each, in Base64
    marks_before: str  # the same before re-ranking; empty for other runs
    by_length: Counts  # on the test set, by the document's length
    by_rank: Counts  # and by the answer's frequency rank
    curve: dict[str, float]  # a reader's validation accuracy, by update
    aided: bool | None = None  # whether its readers had any of our aids; format 1 does not say

    @property
    def name(self) -> str:
        return run_name(self.row, self.seed)

    def accuracy(self, split: str) -> float:
        return 100 * self.right[split] / self.questions[split]

    @property
    def correct(self) -> np.ndarray:
        return self.unpack(self.marks)

    def unpack(self, bits: str) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(bits), np.uint8))[: self.questions["test"]] > 0

    def is_consistent(self) -> bool:
        right, asked = self.right["test"], self.questions["test"]
        return (
            self.questions.keys() >= set(SPLITS)
            and "valid" in self.right
            and all(0 <= hits <= self.questions[split] for split, hits in self.right.items())
            and (self.correct.sum(), len(self.correct)) == (right, asked)
            and (not self.marks_before or len(self.unpack(self.marks_before)) == asked)
            and (not self.marks_before or bool(self.inputs))
            and all(
                list(map(sum, zip(*counts.values(), strict=True))) == [right, asked]
                and all(0 <= hits <= size and size > 0 for hits, size in counts.values())
                for counts in (self.by_length, self.by_rank)
            )
        )


def run_name(row: str, seed: int | None) -> str:
    return row if seed is None else f"{row}.{seed}"


def pack(correct: Sequence[bool]) -> str:
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


def write_result(path: Path, result: Result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_record(path, result, FORMAT_VERSION)


def is_result(path: AnyPath) -> bool:
    return any('"format_version"' in line for _, line in islice(read_lines(path), 2))


def read_result(path: AnyPath) -> Result:
    damaged = "is not a whole result file; restore it, or delete it to redo it"
    result = read_record(path, Result, FORMAT_VERSION, Result.is_consistent, damaged)
    if result.aided is None:  # in format 1, these presets turned the aids on, and AoA always had one
        flagged = re.search("--preset (laptop|cbt)|--aids True", result.flags)
        had_aids = flagged or result.row.startswith("aoa")
        return replace(result, aided=bool(had_aids) and result.row != "aoa_unaided")
    return result


def result_path(folder: Path, name: str, aided: bool) -> Path:
    """A run may exist both with our aids and without. The first one made is NAME.json."""
    plain, second = folder / f"{name}.json", folder / f"{name}.{'aids' if aided else 'recipe'}.json"
    return second if second.exists() or (plain.exists() and read_result(plain).aided != aided) else plain


def read_results(out_dir: Path, set_name: str) -> list[Result]:
    results = []
    for path in sorted((out_dir / set_name).glob("[!.]*.json")):
        results.append(result := read_result(path))
        if path != result_path(out_dir / result.set, result.name, bool(result.aided)):
            raise UserError(f"holds the result {result.set}/{result.name}.json; rename or remove it", path)
    return results
