"""The result file: all that a table needs to know about one finished run."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from cloze_reader.errors import UserError
from cloze_reader.files import read_text, write_lines
from cloze_reader.report.analysis import Counts
from scripts.tables.papers import SETS, SPLITS

FORMAT_VERSION = 1
_KEYS = {"correct": "marks", "correct_before": "marks_before"}  # a field's key in the file, if they differ


@dataclass(frozen=True)
class Fingerprint:
    settings: str  # the flags, the content of files that they name, and the runs built on; not the seed
    data: str
    source: str


@dataclass(frozen=True)
class Result:
    set: str
    title: str  # of the data, such as "CBT (rebuilt)"
    smoke_test: bool
    row: str
    label: str
    kind: str
    seed: int | None
    questions: dict[str, int]  # by split
    right: dict[str, int]  # on "valid" and "test"
    flags: str  # the preset and extra flags that the readers were given
    commands: list[str]
    commit: str
    hardware: str
    finished: str
    seconds: float
    fingerprint: Fingerprint
    inputs: dict[str, str]  # for each run that this one was built on, a hash of its `correct`
    chosen: dict[str, float]  # an ensemble's members or a re-ranker's features, with their weights
    correct: str  # which test questions were answered rightly: one bit each, in Base64
    correct_before: str  # the same before re-ranking; empty for other runs
    by_length: Counts  # on the test set, by the document's length
    by_rank: Counts  # and by the answer's frequency rank
    curve: dict[str, float]  # a reader's validation accuracy, by update

    @property
    def name(self) -> str:
        return run_name(self.row, self.seed)

    def accuracy(self, split: str) -> float:
        return 100 * self.right[split] / self.questions[split]

    def unpack(self, bits: str) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(bits), np.uint8))[: self.questions["test"]] > 0


def run_name(row: str, seed: int | None) -> str:
    return row if seed is None else f"{row}.{seed}"


def pack(correct: Sequence[bool]) -> str:
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


def write_result(path: Path, result: Result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    record = {"format_version": FORMAT_VERSION} | asdict(result)
    lines = (
        f' "{_KEYS.get(key, key)}": {json.dumps(value, ensure_ascii=False)}' for key, value in record.items()
    )
    write_lines(path, ["{", ",\n".join(lines), "}"])


def read_result(path: Path) -> Result:
    text = read_text(path)
    try:
        record = json.loads(text)
        if (version := record["format_version"]) <= FORMAT_VERSION:
            return _parse(record)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError("is not a whole result file; restore it, or delete it to redo it", path) from None
    raise UserError(f"has format version {version}, newer than {FORMAT_VERSION}; update cloze-reader", path)


def _parse(record: dict) -> Result:
    record |= {"fingerprint": Fingerprint(**record["fingerprint"]), "seconds": float(record["seconds"])}
    result = Result(**{field.name: record[_KEYS.get(field.name, field.name)] for field in fields(Result)})
    before = [result.correct_before] if result.correct_before else []
    if not (
        all(isinstance(getattr(result, field.name), str) for field in fields(Result) if field.type is str)
        and result.set in SETS
        and 0 <= result.seconds < np.inf
        and all(result.questions[split] > 0 for split in SPLITS)
        and 0 <= result.right["valid"] <= result.questions["valid"]
        and result.unpack(result.correct).sum() == result.right["test"]
        and all(len(result.unpack(bits)) == result.questions["test"] for bits in [result.correct, *before])
        and all(isinstance(weight, int | float) for weight in result.chosen.values())
        and len(result.inputs.keys()) >= len(before)
        and isinstance(result.commands, list)
    ):
        raise ValueError
    for counts in result.by_length, result.by_rank:
        right, asked = np.array(list(counts.values()), int).T
        totals = result.right["test"], result.questions["test"]
        if (right.sum(), asked.sum()) != totals or not ((right >= 0) & (right <= asked) & (asked > 0)).all():
            raise ValueError
    return result


def read_results(out_dir: Path, set_name: str) -> list[Result]:
    results = []
    for path in sorted((out_dir / set_name).glob("[!.]*.json")):
        results.append(result := read_result(path))
        if (result.set, result.name) != (set_name, path.stem):
            raise UserError(f"holds the result {result.set}/{result.name}.json; rename or remove it", path)
    return results
