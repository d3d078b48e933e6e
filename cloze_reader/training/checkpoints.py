"""What a run stores: the model, and the state from which it goes on. Reading them loads no Theano."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath, atomic, remove_leftovers
from cloze_reader.settings import Settings
from cloze_reader.storage import Arrays, fetch, store

log = logging.getLogger(__name__)

VERSION = 2  # of both kinds of file

Evaluation = dict[str, Any]  # one line of the metrics file


@dataclass(frozen=True, eq=False)
class SavedModel:
    path: AnyPath
    settings: Settings
    vocabulary: Vocabulary
    weights: Arrays  # by parameter name; float32, or float16 in a file that must be small

    @classmethod
    def read(cls, path: AnyPath) -> "SavedModel":
        record, weights = fetch(path, "model", VERSION)
        return cls(
            path, _read_settings(record["settings"], path), Vocabulary(**record["vocabulary"]), weights
        )

    def write(self) -> None:
        store(self.path, "model", VERSION, _describe(self.settings, self.vocabulary), self.weights)

    @property
    def embeddings(self) -> np.ndarray:
        return self.weights["embeddings.W"]


def _describe(settings: Settings, vocabulary: Vocabulary) -> dict[str, Any]:
    stored = {name: value for name, value in asdict(settings).items() if name != "rnn_backend"}
    words = {own.name: getattr(vocabulary, own.name) for own in fields(vocabulary)}  # asdict copies each word
    return {"settings": stored, "vocabulary": words}


def _read_settings(record: dict[str, Any], path: AnyPath) -> Settings:
    for name in record.keys() - {own.name for own in fields(Settings)}:
        raise UserError(
            f"was made by code that has a setting {name}; add it to cloze_reader/settings.py", path
        )
    # Version 1 knew a reader by its name alone.
    networks = {"as": "attention_sum", "cas": "consensus", "aoa": "attention_over_attention"}
    record.setdefault("network", networks.get(record["reader"], record["reader"]))
    return Settings(**record)


@dataclass
class RunState:
    """The order of batches and the entity permutations follow from the seed and these counters."""

    data: dict[str, str]  # each set's identity, by flag
    updates: int = 0
    epoch: int = 0
    batches_done: int = 0  # in this epoch
    seconds: float = 0.0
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
    vocabulary: Vocabulary | None  # version 1 has none
    state: RunState
    network: Arrays
    best: Arrays  # the weights of the best evaluation in the history

    @classmethod
    def read(cls, path: AnyPath) -> "SavedRun":
        record, arrays = fetch(path, "run state", VERSION)
        if "setup" in record:  # version 1
            setup = record["settings"] = record.pop("setup")
            record["data"] = {flag: setup.pop(flag) for flag in ("train_file", "dev_file")}
            record["batches_done"], record["final_evaluation"] = record.pop("place"), record.pop("closing")
        settings, words = _read_settings(record.pop("settings"), path), record.pop("vocabulary", None)
        best = {
            name.removeprefix("best/"): arrays.pop(name) for name in list(arrays) if name.startswith("best/")
        }
        return cls(path, settings, words and Vocabulary(**words), RunState(**record), arrays, best)

    def write(self) -> None:
        assert self.vocabulary
        record = asdict(self.state) | _describe(self.settings, self.vocabulary)
        store(
            self.path,
            "run state",
            VERSION,
            record,
            self.network | {f"best/{k}": v for k, v in self.best.items()},
        )

    def refusal(self, flag: str, difference: str) -> UserError:
        remedy = "repeat the first command with --resume True, or choose another --model_file"
        return UserError(f"was saved by a run whose --{flag} had {difference}; {remedy}", self.path)

    @property
    def weights(self) -> Arrays:
        """The latest, as a model file would hold them."""
        group = "means/" if self.settings.average_weights else "weights/"
        return {k.removeprefix(group): v for k, v in self.network.items() if k.startswith(group)}

    def own_model(self, path: AnyPath) -> SavedModel | None:
        """The model in that file, if it is one that this run wrote."""
        with suppress(UserError):
            model = SavedModel.read(path)
            for own in self.best, self.weights:
                if own.keys() == model.weights.keys() and all(
                    np.array_equal(own[k], model.weights[k]) for k in own
                ):
                    return model
        return None

    def latest(self, model_file: AnyPath, pre_trained: SavedModel | None) -> SavedModel | None:
        """The run's latest weights, with their words. None if those must be counted again in the data."""
        vocabulary = self.vocabulary
        if vocabulary is None and self.state.history and self.state.history[0]["update"] == 0:
            # It went on from another model, whose vocabulary it kept.
            if not (model := self.own_model(model_file) or pre_trained):
                raise UserError("was saved by a run that had a --pre_trained model; give that too", self.path)
            vocabulary = model.vocabulary
        return SavedModel(self.path, self.settings, vocabulary, self.weights) if vocabulary else None


class RunFiles(NamedTuple):
    model: Path
    state: Path
    metrics: Path

    @classmethod
    def beside(cls, model: AnyPath, metrics: AnyPath | None = None) -> "RunFiles":
        if Path(model).exists() and not Path(model).is_file() and not Path(model).is_dir():
            raise UserError("is a device or a pipe, but a run reads its model back; give a file", model)
        return cls(Path(model), Path(f"{model}.state"), Path(metrics or f"{model}.metrics.jsonl"))

    @contextmanager
    def claimed(self) -> Iterator["RunFiles"]:
        """The system frees the lock when its holder dies, so a killed run stalls nobody."""
        lock = FileLock(self.model.with_name(f".{self.model.name}.lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise UserError(
                "is being written by another run; choose another --model_file", self.model
            ) from None
        try:
            for path in self:
                remove_leftovers(path)
            yield self
        finally:
            lock.release()

    def keep_previous(self) -> None:
        """Copy an earlier run's files to a name that is free, before a new run first writes over them."""
        if self.model.is_file() or self.state.is_file():
            names = (RunFiles.beside(f"{self.model}.previous{f'.{n}' if n > 1 else ''}") for n in count(1))
            previous = next(files for files in names if not any(map(Path.exists, files)))
            for path, copy in zip(self, previous, strict=True):
                if path.is_file():
                    with atomic(copy) as partial:
                        shutil.copyfile(path, partial)
            log.info(f"Kept the earlier run as {previous.model}")
