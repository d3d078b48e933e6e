"""The three files of a run, which one process at a time may write."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from cloze_reader._errors import UserError
from cloze_reader._output import AnyPath, atomic, remove_leftovers

log = logging.getLogger(__name__)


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
    def claimed(self) -> Iterator[None]:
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
            yield
        finally:
            lock.release()

    def keep_previous(self) -> None:
        """Copy an earlier run's files, before a new run first writes over them."""
        previous = RunFiles.beside(f"{self.model}.previous")
        if self.model.is_file() or self.state.is_file():
            for path, copy in zip(self, previous, strict=True):
                if path.is_file():
                    with atomic(copy) as partial:
                        shutil.copyfile(path, partial)
            log.info(f"Kept the earlier run as {previous.model}")
