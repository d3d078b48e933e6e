"""What a run stores: the model, and the state from which it goes on. Reading them loads no Theano."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, atomic, remove_leftovers
from cloze_reader.common.imports import ROOT
from cloze_reader.common.settings import Settings
from cloze_reader.common.storage import Arrays, fetch, store
from cloze_reader.data.splits import Passages
from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.training import migrations

log = logging.getLogger(__name__)

VERSION = 4  # of both kinds of file
SMALL_MODEL, NEWS_MODEL = ROOT / "data/aoa-small.safetensors", ROOT / "data/stanford-news.safetensors"

Evaluation = dict[str, Any]  # one line of the metrics file


def model_path(name: AnyPath) -> AnyPath:
    """The name "news" stands for the model that we ship, unless there is such a file."""
    return NEWS_MODEL if name == "news" and not Path(name).is_file() else name


@dataclass(frozen=True, eq=False)
class SavedModel:
    path: AnyPath
    settings: Settings
    vocabulary: Vocabulary
    weights: Arrays  # by parameter name; float32, or float16 in a file that must be small
    passages: Passages | None = None  # formats 1 and 2 have no such record
    modified: int = 0  # its file's modification time when it was read

    @classmethod
    def read(cls, path: AnyPath) -> "SavedModel":
        record, weights = fetch(path, "model", VERSION)
        settings, vocabulary, passages = _read_description(record, weights, path)
        assert vocabulary
        return cls(path, settings, vocabulary, weights, passages, Path(path).stat().st_mtime_ns)

    def write(self) -> None:
        record, arrays = _describe(self.settings, self.vocabulary, self.passages)
        store(self.path, "model", VERSION, record, self.weights | arrays)

    @property
    def embeddings(self) -> np.ndarray:
        return self.weights["embeddings.W"]

    @cached_property
    def identity(self) -> str:
        return _identity(self.weights)

    @property
    def finds_names(self) -> bool:
        return self.vocabulary.anonymised

    def run_beside(self) -> "SavedRun | None":
        state = Path(f"{self.path}.state")
        return SavedRun.read(state) if state.exists() else None

    def current_path(self) -> AnyPath:
        """The file that holds these weights now: its own, or a copy that a later run of that name kept."""
        with suppress(OSError):
            if Path(self.path).stat().st_mtime_ns == self.modified:
                return self.path
        copies = takewhile(RunFiles.exist, RunFiles.earlier(self.path))
        for path in [self.path, *reversed([files.model for files in copies])]:
            with suppress(UserError):
                if SavedModel.read(path).identity == self.identity:
                    return path
        raise UserError("no longer holds this model: it has been moved or replaced", self.path)


def _identity(weights: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()


def _describe(settings: Settings, vocabulary: Vocabulary, passages: Passages | None) -> tuple[dict, Arrays]:
    stored = {name: value for name, value in asdict(settings).items() if name != "rnn_backend"}
    words = {own.name: getattr(vocabulary, own.name) for own in fields(vocabulary)}  # asdict copies each word
    arrays = _grouped("passages", passages._asdict()) if passages else {}
    return {"settings": stored, "vocabulary": words}, arrays


def _read_description(
    record: dict[str, Any], arrays: Arrays, path: AnyPath
) -> tuple[Settings, Vocabulary | None, Passages | None]:
    """Undo `_describe`. It removes what it reads from `record` and `arrays`."""
    settings, words = record.pop("settings"), record.pop("vocabulary", None)
    passages = _take_group("passages", arrays)
    migrations.upgrade_description(settings, words)
    for name in settings.keys() - {own.name for own in fields(Settings)}:
        cause = f"was made by code that has a setting {name}"
        raise UserError(f"{cause}; add it to cloze_reader/common/settings.py", path)
    vocabulary = words and Vocabulary(**words)
    known = migrations.upgrade_passages(passages, vocabulary.anonymised) if passages else None
    return Settings(**settings), vocabulary, known


def _grouped(group: str, arrays: Arrays) -> Arrays:
    return {f"{group}/{name}": array for name, array in arrays.items()}


def _take_group(group: str, arrays: Arrays) -> Arrays:
    names = [name for name in arrays if name.startswith(f"{group}/")]
    return {name.removeprefix(f"{group}/"): arrays.pop(name) for name in names}


@dataclass
class RunState:
    """The order of batches and the entity permutations follow from the seed and these counters."""

    data: dict[str, str]  # by flag, a hash of each set of questions, and `resuming.sources`
    updates: int = 0
    epoch: int = 0
    batches_done: int = 0  # in this epoch
    seconds: float = 0.0
    learning_rate: float | None = None  # of the last update
    losses: list[float] = field(default_factory=list)  # since the last evaluation
    history: list[Evaluation] = field(default_factory=list)
    # The evaluation of a run that ended between two of --eval_iter's. If the run goes on, this one is
    # forgotten, because an unbroken run would not have made it.
    final_evaluation: Evaluation | None = None


@dataclass(frozen=True, eq=False)
class SavedRun:
    """MODEL_FILE.state: all that a run needs to go on as if it had never stopped."""

    path: AnyPath
    settings: Settings
    vocabulary: Vocabulary | None  # format 1 has none
    passages: Passages | None  # nor has format 2
    state: RunState
    network: Arrays
    best: Arrays  # the weights of the best evaluation in the history
    split_seed: int | None = None  # format 1 held out other questions for each seed

    @classmethod
    def read(cls, path: AnyPath) -> "SavedRun":
        record, arrays = fetch(path, "run state", VERSION)
        split_seed = migrations.upgrade_run(record)
        description, best = _read_description(record, arrays, path), _take_group("best", arrays)
        return cls(path, *description, RunState(**record), arrays, best, split_seed)

    @property
    def finds_names(self) -> bool:
        """Whether it fine-tunes a model that does."""
        return bool(self.state.data.get("pre_trained") and self.vocabulary and self.vocabulary.anonymised)

    def write(self) -> None:
        assert self.vocabulary
        record, arrays = _describe(self.settings, self.vocabulary, self.passages)
        arrays |= self.network | _grouped("best", self.best)
        store(self.path, "run state", VERSION, asdict(self.state) | record, arrays)

    def refusal(self, flag: str, difference: str) -> UserError:
        remedy = "repeat the first command with --resume True, or choose another --model_file"
        return UserError(f"was saved by a run whose --{flag} had {difference}; {remedy}", self.path)

    @property
    def weights(self) -> Arrays:
        """The latest weights, as a model file would hold them."""
        return _take_group("means" if self.settings.average_weights else "weights", dict(self.network))

    def own_model(self, path: AnyPath) -> SavedModel | None:
        """The model in that file, if it is one that this run wrote."""
        with suppress(UserError):
            model = SavedModel.read(path)
            if model.identity in map(_identity, [self.best, self.weights]):
                return model
        return None


class RunFiles(NamedTuple):
    model: Path
    state: Path
    metrics: Path

    @classmethod
    def beside(cls, model: AnyPath, metrics: AnyPath | None = None) -> "RunFiles":
        if Path(model).exists() and not Path(model).is_file() and not Path(model).is_dir():
            raise UserError("is a device or a pipe, but a run reads its model back; give a file", model)
        return cls(Path(model), Path(f"{model}.state"), Path(metrics or f"{model}.metrics.jsonl"))

    @classmethod
    def earlier(cls, model: AnyPath) -> Iterator["RunFiles"]:
        """The names under which earlier runs are kept, oldest first."""
        return (cls.beside(f"{model}.previous{f'.{n}' if n > 1 else ''}") for n in count(1))

    def exist(self) -> bool:
        return any(map(Path.exists, self))

    @property
    def unsaved(self) -> Path:
        """An empty file that marks the state as an earlier run's, until a new run makes its first save."""
        return Path(f"{self.model}.unsaved")

    @contextmanager
    def claimed(self, resuming: bool = False) -> Iterator["RunFiles"]:
        """Keep other runs from these files. The system frees the lock if this process is killed."""
        lock = FileLock(self.model.with_name(f".{self.model.name}.lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            cause = "is being written by another run"
            raise UserError(f"{cause}; choose another --model_file", self.model) from None
        marks = not resuming and self.state.exists() and not self.unsaved.exists()
        try:
            for path in self:
                remove_leftovers(path)
            if marks:
                self.unsaved.touch()
            yield self
        except UserError:  # a refused command leaves the earlier run to be resumed
            if marks:
                self.unsaved.unlink(missing_ok=True)
            raise
        finally:
            lock.release()

    def keep_previous(self) -> None:
        """Copy an earlier run's files to a name that is free, before a new run first writes over them."""
        if self.model.is_file() or self.state.is_file():
            previous = next(files for files in self.earlier(self.model) if not files.exist())
            for path, copy in zip(self, previous, strict=True):
                if path.is_file():
                    with atomic(copy) as partial:
                        shutil.copyfile(path, partial)
            log.info(f"Kept the earlier run as {previous.model}")
