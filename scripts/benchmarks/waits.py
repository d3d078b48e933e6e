"""What a user waits for besides training steps. Each figure comes from a process of its own."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from xopen import xopen

from cloze_reader.baselines import METHODS
from cloze_reader.data.stories import write_sample
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import GAP
from cloze_reader.training.checkpoints import SMALL_MODEL
from scripts.benchmarks.shapes import ENTITIES, zipf
from scripts.benchmarks.steps import ROOT, markdown

DAILY_MAIL_QUESTIONS, DAILY_MAIL_ARTICLES, DAILY_MAIL_VOCABULARY = 880_000, 197_000, 208_000
LOAD = "import sys, utils; utils.load_data(sys.argv[1], cache_dir=sys.argv[2])"
TINY_RUN = "main.py --reader aoa --embedding_size 128 --hidden_size 8 --max_updates 1 --max_dev 10"
NAMES = ("train", "valid")


def table(sets: dict[str, list[Path]], folder: Path) -> Iterator[str]:
    write_sample(folder, 1000, 500, 1)
    columns = {}
    for name, paths in ({"Sample": [folder / f"{name}.txt" for name in NAMES]} | sets).items():
        (folder / name).mkdir()
        columns[name] = dict(_waits(paths, folder / name))
    rows = [[row, *(own[row] for own in columns.values())] for row in columns["Sample"]]
    yield from markdown(["Seconds: command / Python", *columns], rows)


def _waits(paths: Sequence[Path], folder: Path) -> Iterator[tuple[str, str]]:
    for name, path in zip(NAMES, paths, strict=True):
        with xopen(path, "rb") as packed, (folder / name).open("wb") as file:
            shutil.copyfileobj(packed, file)
    example = next(read_examples(folder / "valid"))
    (folder / "story.txt").write_text(" ".join(example.tokens), "utf-8")
    (folder / "question.txt").write_text(question := " ".join(example.query) or GAP, "utf-8")

    train, answers = (
        ["--train_file", "train", "--dev_file", "valid"],
        ["--dev_file", "valid", "--predictions_file"],
    )
    tiny, ours = [*_script(TINY_RUN), *train], [*answers, "predictions"]
    ask, test = (
        _script("ask.py --document story.txt --question"),
        _script("main.py --test_only --pre_trained"),
    )
    baseline, rerank = ["-m", "cloze_reader.baselines", "--method"], ["--reranker", "reranker", *ours]
    rows: dict[str, tuple[list, str]] = {  # a command, and a function of calls.py
        "First load": (tiny, "first_load"),
        "Cached load": (tiny, "cached_load"),
        "Overlap log": ([], "overlap_log"),
        "Counted vectors": ([*tiny, "--count_vectors"], "counted_vectors"),
        "First answer": ([*ask, question], "first_answer"),
        "100 later answers": ([], "later_answers"),
        "Predicting the validation file": ([*test, SMALL_MODEL, *ours], "predict_file"),
        "The same from records": ([], "predict_records"),
        "400 records, one to a document": ([], "predict_on_stories"),
        "400 records, four to a document": ([], "predict_on_shared_stories"),
        **{f"`{method}`": ([*baseline, method, *answers, method], "") for method in METHODS},
        "`rerank baseline`": (["-m", "rerank", "baseline", *train, "--predictions_file", "kneser_ney"], ""),
        "`rerank train`": (["-m", "rerank", "train", "--train_file", "train", *rerank], ""),
        "`rerank apply`": (["-m", "rerank", "apply", *rerank, "--output_file", "reranked"], "rerank"),
        "The report": (["-m", "cloze_reader.report", *ours, "reranked"], ""),
    }
    place: dict = {"cwd": folder, "CLOZE_READER_CACHE": str(folder / "cache"), "PYTHONPATH": str(ROOT)}
    for row, (command, call) in rows.items():
        cells = [_seconds(_run(*command, **place)[0]) if command else "–", "–"]
        if call:
            _run("-m", "scripts.benchmarks.calls", call, **place)
            cells[1] = _seconds(float((folder / "seconds").read_text()))
        yield row, " / ".join(cells)


def growth(paths: Sequence[Path], folder: Path) -> Iterator[str]:
    """The frequency baseline stands in for a reader, as the work is the same."""
    train, valid = paths
    given = ["--dev_file", valid, "--predictions_file", folder / "predictions"]
    _run("-m", "cloze_reader.baselines", "--method", "frequency", *given)
    with xopen(train, "rb") as lines:
        ends = [
            number for number, line in enumerate(lines) if not line.strip()
        ]  # a blank line ends a question

    def row(divisor: int) -> list[str]:
        questions = len(ends) // divisor
        with xopen(train, "rb") as lines, (folder / "train").open("wb") as file:
            file.writelines(islice(lines, ends[questions - 1]))
        files = ["--train_file", folder / "train", "--reranker", folder / str(divisor)]
        seconds, memory = _run("-m", "rerank", "train", *files, *given)
        shutil.rmtree(folder / str(divisor))
        return [f"{questions:,}", _seconds(seconds), _gigabytes(memory)]

    return markdown(["`rerank train`: questions", "Seconds", "GB"], map(row, [8, 4, 2, 1]))


def start_up(folder: Path) -> Iterator[str]:
    write_sample(folder, 100, 100, 1)
    files = ["--train_file", folder / "train.txt", "--dev_file", folder / "valid.txt"]
    files += ["--model_file", folder / "model", "--cache_dir", folder / "cache"]

    def row(reader: str) -> list[str]:
        flags = f"{os.environ.get('THEANO_FLAGS', '')},base_compiledir={folder / reader}"
        command = ["main.py", "--reader", reader, "--max_updates", "1", *files]
        return [reader, *(_seconds(_run(*command, THEANO_FLAGS=flags)[0]) for _ in range(2))]

    header = ["Seconds for `--max_updates 1`", "Empty compile cache", "Once compiled"]
    return markdown(header, map(row, ["stanford", "aoa"]))


def library(books: Path, folder: Path) -> Iterator[str]:
    """The memory is the main process's. Each process that tags books holds only one of them."""
    command = _script(
        "main.py --reader aoa --preset laptop --max_words 40000 --batch_size 128 --max_updates 1"
    )
    command += ["--train_file", books, "--dev_fraction", 0.05, "--max_dev", 100]
    command += ["--model_file", folder / "model", "--cache_dir", folder / "cache"]

    def row(name: str) -> list[str]:
        seconds, memory = _run(*command)
        return [name, _seconds(seconds), _gigabytes(memory)]

    return markdown(
        ["`--max_updates 1` on the books", "Seconds", "GB"], map(row, ["First run", "Later runs"])
    )


def daily_mail(folder: Path) -> Iterator[str]:
    train, dev = folder / "train", folder / "dev"
    _write_news(dev, 100)
    yield from markdown(["At Daily Mail's size", "Measured"], [])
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
        yield f"| GB beside the mapped cache, `{' '.join(sizes)}` | {_gigabytes(memory)} |"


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


def _script(command: str) -> list:
    name, *flags = command.split()
    return [ROOT / name, *flags]


def _run(*arguments: object, cwd: Path = ROOT, **environment: str) -> tuple[float, int]:
    """Seconds, and the most bytes held that no file backs (on Linux; sampled every 20 ms)."""
    started, memory = time.perf_counter(), 0
    options: dict = {"cwd": cwd, "env": os.environ | environment, "stdout": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
    while process.poll() is None:
        with suppress(OSError):
            for kilobytes in re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                memory = max(memory, 1024 * int(kilobytes))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.02)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - started, memory


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f}" if seconds < 1 else f"{seconds:.1f}" if seconds < 100 else f"{seconds:.0f}"


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f}" if size else "not measured"
