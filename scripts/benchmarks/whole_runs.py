"""Starting up, and loading data at the papers' scale. Each figure comes from a process of its own."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from xopen import xopen

from cloze_reader.data.stories import write_sample
from scripts.benchmarks.shapes import ENTITIES, zipf
from scripts.benchmarks.steps import ROOT

HEADER = "| | Measured |\n|---|---|"
DAILY_MAIL_QUESTIONS, DAILY_MAIL_ARTICLES, DAILY_MAIL_VOCABULARY = 880_000, 197_000, 208_000
LOAD = "import sys, utils; utils.load_corpus(sys.argv[1], cache_dir=sys.argv[2])"


def start_up(folder: Path) -> Iterator[str]:
    write_sample(folder, 100, 100, 1)
    files = ["--train_file", folder / "train.txt", "--dev_file", folder / "valid.txt"]
    files += ["--model_file", folder / "model", "--cache_dir", folder / "cache"]
    for reader in ("stanford", "aoa"):
        flags = f"{os.environ.get('THEANO_FLAGS', '')},base_compiledir={folder / reader}"
        for cache in ("empty", "filled"):
            seconds, _ = _run("main.py", "--reader", reader, "--max_updates", "1", *files, THEANO_FLAGS=flags)
            yield _row(f"`--max_updates 1`, {reader}, {cache} compile cache", seconds, "s")


def loading(path: Path, folder: Path) -> Iterator[str]:
    unpacked = folder / "unpacked"
    with xopen(path, "rb") as packed, unpacked.open("wb") as file:
        shutil.copyfileobj(packed, file)
    for turn in ("the first time", "again"):
        yield _row(f"Loading {path.name}, unpacked, {turn}", _run("-c", LOAD, unpacked, folder)[0], "s")


def daily_mail(folder: Path) -> Iterator[str]:
    train, dev = folder / "train", folder / "dev"
    _write_news(dev, 100)
    for questions in (DAILY_MAIL_QUESTIONS // 10, DAILY_MAIL_QUESTIONS):
        tokens = _write_news(train, questions)
        seconds, _ = _run("-c", LOAD, train, folder)
        speed = f"{seconds:.0f} s, {tokens / seconds / 1e6:.1f}M tokens/s"
        size = f"{questions:,} generated questions ({tokens / 1e6:.0f}M tokens)"
        yield f"| Loading {size} | {speed} |"
    files = ["--train_file", train, "--dev_file", dev]
    files += ["--model_file", folder / "model", "--cache_dir", folder]
    for reader in "stanford", "aoa --embedding_size 128 --hidden_size 128":
        sizes = f"--preset dailymail --reader {reader}".split()
        _, memory = _run("main.py", *sizes, "--max_updates", "10", *files)
        yield _row(f"Memory beside the mapped cache, `{' '.join(sizes)}`", memory / 1e9, "GB")


def _write_news(path: Path, questions: int) -> int:
    """Stanford's format, with Daily Mail's lengths and questions to an article. Returns its token count."""
    rng = np.random.default_rng(questions)
    words = [f"w{number:x}" for number in zipf(rng, DAILY_MAIL_VOCABULARY, 2_000_000, exponent=1).tolist()]
    entities = " ".join(f"@entity{number}" for number in range(ENTITIES))
    tokens, last_article = 0, -1

    def passage(length: int) -> str:
        start = rng.integers(len(words) - length)
        return " ".join(words[start : start + length])

    with path.open("w") as file:
        for question in range(questions):
            if (article := question * DAILY_MAIL_ARTICLES // DAILY_MAIL_QUESTIONS) != last_article:
                length, last_article = int(rng.integers(200, 1346)), article
                document = f"{entities} {passage(length)}"
            file.write(f"@placeholder {passage(13)}\n@entity{question % ENTITIES}\n{document}\n\n")
            tokens += 14 + ENTITIES + length
    return tokens


def _run(*arguments: object, **environment: str) -> tuple[float, int]:
    """Seconds, and the most bytes held that no file backs (on Linux; sampled every 20 ms)."""
    started, memory = time.perf_counter(), 0
    options: dict = {"cwd": ROOT, "env": os.environ | environment, "stdout": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
    while process.poll() is None:
        with suppress(OSError):
            for kilobytes in re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                memory = max(memory, 1024 * int(kilobytes))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - started, memory


def _row(name: str, value: float, unit: str) -> str:
    return f"| {name} | {value:.1f} {unit} |" if value else f"| {name} | not measured |"
