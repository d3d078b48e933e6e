"""What a user waits for besides training steps. Each figure comes from a process of its own."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from xopen import xopen

from cloze_reader.baselines import METHODS
from cloze_reader.common.files import read_text
from cloze_reader.data.prose import find_books
from cloze_reader.data.stories import write_sample
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import GAP
from cloze_reader.training.checkpoints import SMALL_MODEL
from scripts.benchmarks.shapes import ENTITIES, zipf
from scripts.benchmarks.steps import ROOT, markdown

DAILY_MAIL_QUESTIONS, DAILY_MAIL_ARTICLES, DAILY_MAIL_VOCABULARY = 880_000, 197_000, 208_000
LOAD = "import sys, utils; utils.load_corpus(sys.argv[1], cache_dir=sys.argv[2])"
LONG_ARTICLE, LONGEST_TEXT = 20_000, 100_000  # characters; more text has too many names for the news model
NAMES = ("train", "valid")


class Wait(NamedTuple):
    """One row of a table. It runs in a folder that holds the files that it names."""

    group: str  # as --waits names it
    title: str
    command: str = ""  # Python's arguments
    call: str = ""  # a function of calls.py
    needs: str = ""  # a command that has to run first, and is not timed


DATA = "--train_file train --dev_file valid"
TINY_RUN = f"-m main --reader aoa --embedding_size 128 --hidden_size 8 --max_updates 1 --max_dev 10 {DATA}"
ANSWERS = "--dev_file valid --predictions_file"
PREDICT = f"-m main --test_only --pre_trained {shlex.quote(str(SMALL_MODEL))} {ANSWERS} predictions"
RERANKER = f"--reranker reranker {ANSWERS} predictions"
FILL_CACHE = """-c 'import utils; utils.load_corpus("train"), utils.load_corpus("valid")'"""
ASK = "-m ask --document story.txt --question {question}"
CLASSIFY = f"-m cloze_reader.classifier --test_only --pre_trained trees {ANSWERS} ranked"
TRAIN_CLASSIFIER = f"-m cloze_reader.classifier {DATA} --model_file trees"
KNESER_NEY = f"-m rerank baseline {DATA} --predictions_file kneser_ney"
MAKE_CLOZE = "-m scripts.make_cloze --books_dir books --out_dir questions --held_out 0"

ON_QUESTIONS = [
    Wait("loading", "First load", TINY_RUN, "first_load"),
    Wait("loading", "Cached load", TINY_RUN, "cached_load"),
    Wait("loading", "Overlap log", call="overlap_log"),
    Wait("loading", "Counted vectors", f"{TINY_RUN} --count_vectors", "counted_vectors"),
    Wait("answering", "First answer", ASK, "first_answer"),
    Wait("answering", "100 later answers", call="later_answers"),
    Wait("predicting", "Predicting the validation file", PREDICT, "predict_file", FILL_CACHE),
    Wait("predicting", "The same from records", call="predict_records"),
    Wait("predicting", "400 records, one to a document", call="predict_on_stories"),
    Wait("predicting", "400 records, four to a document", call="predict_on_shared_stories"),
    Wait("names", "Reading the validation file and finding its names", call="find_names_in_file"),
    *(
        Wait("baselines", f"`{name}`", f"-m cloze_reader.baselines --method {name} {ANSWERS} {name}")
        for name in METHODS
    ),
    Wait("classifier", "Training the classifier", TRAIN_CLASSIFIER, needs=FILL_CACHE),
    Wait("classifier", "The classifier's predictions", CLASSIFY),
    Wait("kneser_ney", "`rerank baseline`", KNESER_NEY, needs=FILL_CACHE),
    Wait("reranking", "`rerank train`", f"-m rerank train --train_file train {RERANKER}", needs=PREDICT),
    Wait("reranking", "`rerank apply`", f"-m rerank apply {RERANKER} --output_file reranked", "rerank"),
    Wait("reranking", "The report", f"-m cloze_reader.report {ANSWERS} predictions reranked"),
]
ON_RAW_TEXT = [
    Wait("names", "Finding one text's names", call="find_names_in_text"),
    Wait("ask_news", "`ask.py --pre_trained news`", f"{ASK} --pre_trained news", "first_news_answer"),
]
ON_BOOKS = [Wait("make_cloze", "`make_cloze.py`", MAKE_CLOZE)]
GROUPS = list(dict.fromkeys(wait.group for wait in ON_QUESTIONS + ON_RAW_TEXT + ON_BOOKS))


def tables(groups: list[str], sets: dict[str, list[Path]], books: Path | None, folder: Path) -> Iterator[str]:
    """The waits of the chosen groups, in one table for each kind of input."""
    write_sample(folder, 1000, 500, 1)
    sets = {"Sample": [folder / f"{name}.txt" for name in NAMES]} | sets
    texts = {"An article": (ROOT / "data/article.txt").read_text("utf-8")}
    shelves = {}
    if books:
        paths = sorted(find_books(books), key=lambda path: path.stat().st_size)
        longest = read_text(paths[-1])[:LONGEST_TEXT]
        texts |= {f"{len(text.split()):,} words": text for text in (longest[:LONG_ARTICLE], longest)}
        shelves = {"One book": [paths[len(paths) // 2]], f"{len(paths)} books": paths}

    kinds: list[tuple[list[Wait], dict, Callable]] = [
        (ON_QUESTIONS, sets, _put_questions),
        (ON_RAW_TEXT, texts, _put_text),
        (ON_BOOKS, shelves, _put_books),
    ]
    for waits, inputs, put in kinds:
        if (chosen := [wait for wait in waits if wait.group in groups]) and inputs:
            columns = []
            for source in inputs.values():
                with TemporaryDirectory(dir=folder) as name:
                    put(source, Path(name))
                    columns.append([_measure(wait, Path(name)) for wait in chosen])
            titles = [wait.title for wait in chosen]
            yield from markdown(["Seconds: command / Python", *inputs], zip(titles, *columns, strict=True))
            yield ""


def _put_questions(paths: Sequence[Path], folder: Path) -> None:
    for name, path in zip(NAMES, paths, strict=True):
        with xopen(path, "rb") as packed, (folder / name).open("wb") as file:
            shutil.copyfileobj(packed, file)
    example = next(read_examples(folder / "valid"))
    _put_text(" ".join(example.tokens), folder, " ".join(example.query) or GAP)


def _put_text(text: str, folder: Path, question: str = f"{GAP} promises free travel for children.") -> None:
    (folder / "story.txt").write_text(text, "utf-8")
    (folder / "question.txt").write_text(question, "utf-8")
    (folder / "raw.jsonl").write_text(json.dumps({"document": text, "question": question}))


def _put_books(paths: Sequence[Path], folder: Path) -> None:
    _put_text("", folder)
    (folder / "books").mkdir()
    for number, path in enumerate(paths):
        shutil.copy(path, folder / "books" / f"{number}.txt")


def _measure(wait: Wait, folder: Path) -> str:
    question = (folder / "question.txt").read_text("utf-8")

    def run(command: str) -> float:
        arguments = [question if word == "{question}" else word for word in shlex.split(command)]
        return _run(*arguments, cwd=folder, CLOZE_READER_CACHE=str(folder / "cache"), PYTHONPATH=str(ROOT))[0]

    if wait.needs:
        run(wait.needs)
    cells = [_seconds(run(wait.command)) if wait.command else "–", "–"]
    if wait.call:
        run(f"-m scripts.benchmarks.calls {wait.call}")
        cells[1] = _seconds(float((folder / "seconds").read_text()))
    return " / ".join(cells)


def growth(paths: Sequence[Path], folder: Path) -> Iterator[str]:
    """`rerank train` on growing parts of a file. It re-ranks a baseline, which costs as much as a reader."""
    train, valid = paths
    given = ["--dev_file", valid, "--predictions_file", folder / "predictions"]
    _run("-m", "cloze_reader.baselines", "--method", "frequency", *given)
    with xopen(train, "rb") as lines:
        ends = [number for number, line in enumerate(lines) if not line.strip()]  # of the questions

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
    command = ["main.py", "--reader", "aoa", "--preset", "laptop", "--max_updates", 1]
    command += ["--max_words", 40_000, "--batch_size", 128]
    command += ["--train_file", books, "--dev_fraction", 0.05, "--max_dev", 100]
    command += ["--model_file", folder / "model", "--cache_dir", folder / "cache"]

    def row(name: str) -> list[str]:
        seconds, memory = _run(*command)
        return [name, _seconds(seconds), _gigabytes(memory)]

    header = ["`--max_updates 1` on the books", "Seconds", "GB"]
    return markdown(header, map(row, ["First run", "Later runs"]))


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


def _run(*arguments: object, cwd: Path = ROOT, **environment: str) -> tuple[float, int]:
    """Seconds, and the peak memory in bytes, without mapped files (on Linux; sampled every 20 ms)."""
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
