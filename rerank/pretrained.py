"""Scoring a reader's answers with a pretrained causal language model from Hugging Face.

This goes beyond the papers. PyTorch needs a newer NumPy than Theano accepts, so the model runs in another
Python process, pretrained_worker.py. Each request and each reply is a line of JSON.
"""

import json
import os
import subprocess
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import cache_folder
from cloze_reader.common.imports import ROOT
from cloze_reader.common.outputs import check_folder_of
from cloze_reader.formats.example import Example
from cloze_reader.formats.written import close_up_chinese, detokenise

WORKER = Path(__file__).with_name("pretrained_worker.py")
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}  # for glibc: a quarter faster
_HOLE = "X\0X"  # marks the gap: it is detokenised like a word, and no text contains it


def filled_texts(example: Example, words: Sequence[str]) -> tuple[str, list[str], bool]:
    """The text before the gap, the whole text with each word in the gap, and whether the gap ends it."""
    before, after = _around_gap(example)
    texts = []
    for token in words:
        spelled = example.spell(token)
        word = spelled if spelled != token or token.isalnum() else detokenise([token])
        is_attached = not token.isalnum() and " " not in detokenise(["so", token])  # a comma, or 's
        rest = after.removeprefix(".") if word.endswith(".") and word != "." else after  # Acme Corp.
        texts.append(close_up_chinese((before.rstrip() if is_attached else before) + word + rest))
    return close_up_chinese(before.rstrip()), texts, not after


def _around_gap(example: Example) -> tuple[str, str]:
    assert example.gap is not None
    start, (marker, *rest) = example.query[: example.gap], example.query[example.gap :]
    # LAMBADA's query is the end of its passage, which must not be read twice.
    continues = bool(start) and not rest and example.tokens[-len(start) :] == start
    if not (example.written and (example.written.document or example.written.question)):
        # In one piece, since a quotation may open in the document and close in the query.
        text = detokenise([*example.tokens, *([] if continues else start), _HOLE, *rest])
        before, _, after = text.partition(_HOLE)
        return before, after
    before, _, after = example.question_text.strip().partition(marker)
    document = example.document_text.strip()
    return document + before[len(before.rstrip()) :] if continues else f"{document} {before}".lstrip(), after


class PretrainedModel:
    def __init__(self, name: str):
        """`name` is a model's name on the Hub, or its folder."""
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        python = Path(os.environ.get("CLOZE_READER_LM_PYTHON") or ROOT / ".venv/lm/bin/python")
        if not python.is_file():
            remedy = "run scripts/setup.sh --lm, or name such a Python in CLOZE_READER_LM_PYTHON"
            raise UserError(f"a pretrained language model needs PyTorch and Transformers; {remedy}")
        check_folder_of(scores := cache_folder() / "pretrained.sqlite")
        # -I keeps the packages of this Python, and the current folder, out of that one.
        command: list[str | Path] = [python, "-I", WORKER, self.name, scores]
        self._worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=KEEP_MEMORY | os.environ
        )
        weakref.finalize(self, self._worker.communicate)  # it ends when its input does
        self._turn = threading.Lock()  # a reply does not name its request, so threads ask one at a time
        self._reply()

    def scores(self, example: Example, words: Sequence[str]) -> list[float]:
        """log P(word and the rest of the query | the document and the query's start), for these tokens."""
        if example.gap is None:
            return [0.0] * len(words)
        request = json.dumps(filled_texts(example, words))
        assert self._worker.stdin
        with self._turn:
            with suppress(BrokenPipeError):  # the missing reply reports it
                print(request, file=self._worker.stdin, flush=True)
            return self._reply()

    def _reply(self) -> Any:
        assert self._worker.stdout
        if not (line := self._worker.stdout.readline()):
            raise UserError(f"its process ended with status {self._worker.wait()}", self.name)
        reply = json.loads(line)
        if isinstance(reply, str):
            raise UserError(reply, self.name)
        return reply
