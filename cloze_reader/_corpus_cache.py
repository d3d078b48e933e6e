"""Corpora on disk, named by the content of their file, so that a changed file is never served stale."""

import hashlib
import os
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock

from cloze_reader._corpus import ROW, Corpus, write_tokens
from cloze_reader._errors import UserError
from cloze_reader._input import fingerprint
from cloze_reader._output import AnyPath, atomic, remove_leftovers
from cloze_reader._storage import fetch, store
from cloze_reader.formats import read_examples

_KIND = "cached corpus"


def default_cache_dir() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CLOZE_READER_CACHE") or caches / "cloze-reader")


def load_corpus(
    path: AnyPath, cache_dir: AnyPath, format: str | None = None, limit: int | None = None
) -> Corpus:
    """The first `limit` examples of a file, parsed at most once."""
    key = hashlib.sha256(f"{fingerprint(path)} {format} {limit}".encode() + _parsers_source()).hexdigest()
    tokens, index, lock = (Path(cache_dir, f"{key[:32]}.{ending}") for ending in ("tokens", "index", "lock"))
    if corpus := _open(tokens, index):
        return corpus
    try:
        Path(cache_dir).mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError as error:
        raise UserError(
            f"cannot be written ({error.strerror}); choose another --cache_dir", cache_dir
        ) from None
    with FileLock(lock):  # runs that start together parse once; the system frees it if its holder dies
        if corpus := _open(tokens, index):
            return corpus
        remove_leftovers(tokens)
        with atomic(tokens) as partial, partial.open("wb") as file:
            words, rows, names = write_tokens(islice(read_examples(path, format), limit), file)
            size = file.tell()
        store(index, _KIND, 1, {"words": words, "names": names, "size": size}, {"rows": rows.view(np.int64)})
    return Corpus(words, _map(tokens), rows, names)


def _open(tokens: Path, index: Path) -> Corpus | None:
    try:
        record, arrays = fetch(index, _KIND, 1)
    except UserError:  # not built yet, or damaged since
        return None
    if not tokens.exists() or tokens.stat().st_size != record["size"]:
        return None
    return Corpus(record["words"], _map(tokens), arrays["rows"].view(ROW), record["names"])


def _map(tokens: Path) -> np.ndarray:
    return np.asarray(np.memmap(tokens, np.int32, "r"))  # slices of a plain array are much quicker


def _parsers_source() -> bytes:
    """Editing a parser changes what a file means, too."""
    package = Path(__file__).parent
    shared = [package / f"_{name}.py" for name in ("corpus", "input", "tokeniser")]
    return b"".join(map(Path.read_bytes, [*shared, *sorted(package.glob("formats/*.py"))]))
