"""Time `rerank train` from nothing, on a tenth of a CBT training file and on all of it, and `rerank apply`.

The frequency baseline stands in for a reader, as the work is the same. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from xopen import xopen

ROOT = Path(__file__).resolve().parent.parent
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--train_file", "--dev_file", "--test_file"):
        parser.add_argument(flag, required=True, type=Path, help="in CBT's format")
    parser.add_argument("--work_dir", required=True, type=Path, help="a new folder; about 1.5 GB stay in it")
    flags = parser.parse_args()
    work = flags.work_dir
    if work.exists():
        parser.error(f"{work} exists, and its models would be reused; give a new folder")
    work.mkdir(parents=True)

    valid = ["--dev_file", flags.dev_file, "--predictions_file", work / "valid.jsonl"]
    test = ["--dev_file", flags.test_file, "--predictions_file", work / "test.jsonl"]
    for files in (valid, test):
        measure("cloze_reader.baselines", "--method", "frequency", *files)
    write_tenth(flags.train_file, work / "tenth.txt")

    rows = {}
    for name, train_file in [("tenth", work / "tenth.txt"), ("all", flags.train_file)]:
        rows[f"train, {name}"] = measure(
            "rerank", "train", "--train_file", train_file, *valid, "--reranker", work / name
        )
    rows["train again"] = measure(
        "rerank", "train", "--train_file", flags.train_file, *valid, "--reranker", work / "all"
    )
    rows["apply"] = measure(
        "rerank", "apply", "--reranker", work / "all", *test, "--output_file", work / "reranked.jsonl"
    )
    print(f"\n{'':14}{'wall s':>8}{'CPU s':>8}{'peak GB':>9}")
    for name, (wall, cpu, peak) in rows.items():
        print(f"{name:14}{wall:8.1f}{cpu:8.1f}{peak:9.2f}")


def write_tenth(source: Path, target: Path) -> None:
    """The first tenth of the questions; a blank line ends each."""
    with xopen(source, "rb") as lines:
        ends = [number for number, line in enumerate(lines) if not line.strip()]
    with xopen(source, "rb") as lines, target.open("wb") as file:
        file.writelines(islice(lines, ends[len(ends) // 10]))


def measure(module: str, *arguments: object) -> tuple[float, float, float]:
    """Run a command to its end: (wall seconds, CPU seconds, peak resident GB)."""
    started = time.monotonic()
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{module} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return time.monotonic() - started, cpu, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


if __name__ == "__main__":
    main()
