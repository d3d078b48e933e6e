"""A training run: its place in the data, its best model, and when it saves and stops."""

import json
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.common.errors import Diverged
from cloze_reader.common.files import write_lines
from cloze_reader.common.progress import Progress
from cloze_reader.common.storage import Arrays
from cloze_reader.data.splits import Passages
from cloze_reader.training.checkpoints import Evaluation, RunFiles, RunState, SavedModel, SavedRun

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network

SECONDS_BETWEEN_SAVES = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    """How long a run goes on, and how often it evaluates. This may change when the run is resumed."""

    num_epoches: int
    max_updates: int | None
    eval_iter: int
    patience: int


class Run:
    def __init__(
        self,
        network: "Network",
        schedule: Schedule,
        files: RunFiles,
        data: dict[str, str],
        passages: Passages,
        saved: SavedRun | None = None,
    ):
        self.network, self.schedule, self.files, self.passages = network, schedule, files, passages
        self.state = RunState(data)
        self.first_evaluation = 0 if data["pre_trained"] else 1  # fine-tuning scores its starting model
        self._batches_in_epoch = 0
        self._best_weights: Arrays = {}
        self._in_model_file: Evaluation | None = None
        self._owns_files = False
        self._stops = Stops()
        self._progress: Progress | None = None
        self._saved_at = time.monotonic()
        if saved:
            self._resume(saved)

    def _resume(self, saved: SavedRun) -> None:
        self.state, self._best_weights = saved.state, saved.best
        self.network.set_state(saved.network, saved.path)
        self._owns_files = not self.files.model.exists() or bool(saved.own_model(self.files.model))
        saved.network.clear()  # the network has its own copy
        log.info(f"Resumed after update {self.updates}")

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Save the state when a signal ends the run, and leave the best model in its file when it ends."""
        with self._stops.caught():
            try:
                yield
                with self._stops.held():
                    self._write_model()
            except (SystemExit, KeyboardInterrupt):
                if self.updates:
                    self._save()
                    log.info(f"Stopped after update {self.updates}; add --resume True to go on")
                raise
            except Diverged as error:
                kept = f"{self.files.model} holds the last good model" if self.best else "no model was saved"
                remedy = "start again with a lower --learning_rate or --grad_clipping"
                raise Diverged(f"{error} at update {self.updates}; {kept}; {remedy}") from None
            finally:
                if self._progress:
                    self._progress.close()
        patience = f"early stopping, as {self.schedule.patience} evaluations brought no gain"
        reason = patience if self._out_of_patience else "the run is complete"
        log.info(f"Stopped after update {self.updates}: {reason}. The best model scores as follows")

    def epochs(self) -> Iterator[int]:
        """The epochs, counted from 0. A resumed run starts with the one in which it was stopped."""
        while not self._should_end:
            self.network.prepare_training()  # compile now, while Ctrl-C can still interrupt it
            yield self.state.epoch

    def remaining(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """The batches of this epoch that are still to do."""
        is_first, self._batches_in_epoch = not self._batches_in_epoch, len(batches)
        if is_first:
            patience = self.schedule.patience
            log.info(
                f"An epoch has {len(batches)} updates, and the run ends at update {self._planned_updates}"
                + f", or once {patience} evaluations bring no gain" * bool(patience)
                + f". It evaluates every {self.schedule.eval_iter} updates"
            )
        return takewhile(lambda _: not self._should_end, batches[self.state.batches_done :])

    def uninterrupted(self) -> AbstractContextManager[None]:
        return self._stops.held()

    @property
    def updates(self) -> int:
        return self.state.updates

    @property
    def evaluation_due(self) -> bool:
        is_done = any(evaluation["update"] == self.updates for evaluation in self._evaluations[-1:])
        return not is_done and (self._on_schedule or self._should_end)

    @property
    def best(self) -> Evaluation | None:
        """The first of the evaluations with the highest accuracy."""
        return max(self._evaluations, key=lambda evaluation: evaluation["dev_accuracy"], default=None)

    @property
    def _out_of_patience(self) -> bool:
        """Early stopping. It waits for the second epoch, as accuracy can stay flat through the first."""
        scores = [evaluation["dev_accuracy"] for evaluation in self.state.history]
        waited = len(scores) - 1 - scores.index(max(scores)) if scores else 0
        return 0 < self.schedule.patience <= waited and self.state.epoch > 0

    def count(self, loss: float, learning_rate: float) -> None:
        """Note that an update was made."""
        state = self.state
        state.updates, state.batches_done = state.updates + 1, state.batches_done + 1
        state.learning_rate, state.final_evaluation = learning_rate, None
        if not math.isfinite(loss):
            raise Diverged("the loss is not finite")
        state.losses.append(loss)
        if state.batches_done == self._batches_in_epoch:
            state.epoch, state.batches_done = state.epoch + 1, 0
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self._save()
        self._progress = self._progress or Progress(state.updates, self._planned_updates)
        self._progress.show(state.updates, self._epoch_number, loss)

    def record(self, right_and_asked: tuple[int, int]) -> None:
        """Take an evaluation's result, keep the model if it is the best so far, and save the state."""
        state, (right, asked) = self.state, right_and_asked
        evaluation = {
            "update": state.updates,
            "epoch": self._epoch_number,
            "seconds": round(state.seconds + time.monotonic() - self._saved_at, 1),
            "learning_rate": state.learning_rate,
            "train_loss": fmean(state.losses) if state.losses else None,
            "dev_accuracy": 100 * right / asked,
            "dev_examples": asked,
        }
        with self._stops.held():
            self._check_finite()
            if self._on_schedule:
                state.history.append(evaluation)
                state.losses = []
                if self.best is evaluation:
                    self._best_weights = {}  # free the old copy first
                    self._best_weights = self.network.get_weights()
            else:
                state.final_evaluation = evaluation
            self._write_model()
            self._save()

    @property
    def _evaluations(self) -> list[Evaluation]:
        return self.state.history + ([self.state.final_evaluation] if self.state.final_evaluation else [])

    @property
    def _on_schedule(self) -> bool:
        return self.updates % self.schedule.eval_iter == 0 and self.updates >= self.first_evaluation

    @property
    def _should_end(self) -> bool:
        enough_updates = self.updates >= (self.schedule.max_updates or math.inf)
        return enough_updates or self.state.epoch >= self.schedule.num_epoches or self._out_of_patience

    @property
    def _epoch_number(self) -> int:
        """The epoch of the last update, counted from 1."""
        return self.state.epoch + (self.state.batches_done > 0)

    @property
    def _planned_updates(self) -> int:
        epochs_left = self.schedule.num_epoches - self.state.epoch
        last = self.updates + epochs_left * self._batches_in_epoch - self.state.batches_done
        return min(last, self.schedule.max_updates or last)

    def _check_finite(self) -> None:
        if not all(np.isfinite(array).all() for array in self.network.get_state().values()):
            raise Diverged("the weights are not finite")

    def _take_files(self) -> None:
        if not self._owns_files:
            self.files.keep_previous()
            self._owns_files = True

    def _write_model(self) -> None:
        best = self.best
        if best is not None and best is not self._in_model_file:
            self._take_files()
            described = self.network.settings, self.network.vocabulary
            is_current = best is self.state.final_evaluation
            weights = self.network.get_weights() if is_current else self._best_weights
            SavedModel(self.files.model, *described, weights, self.passages).write()
            self._in_model_file = best
            accuracy, update = best["dev_accuracy"], best["update"]
            log.info(f"Best so far: {accuracy:.2f} % after update {update}, in {self.files.model}")

    def _save(self) -> None:
        self._check_finite()
        self._take_files()
        now = time.monotonic()
        self.state.seconds, self._saved_at = self.state.seconds + now - self._saved_at, now
        described = self.network.settings, self.network.vocabulary, self.passages
        arrays = self.network.get_state()
        SavedRun(self.files.state, *described, self.state, arrays, self._best_weights).write()
        self.files.unsaved.unlink(missing_ok=True)
        write_lines(self.files.metrics, map(json.dumps, self._evaluations))


# Schedulers announce the end of a job with the last three.
STOPS = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class Stops:
    """Turns a signal into an exception, but not in the middle of an update or a save."""

    def __init__(self) -> None:
        self._holding = False
        self._received = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        wanted = [s for s in STOPS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]  # nohup
        before = {number: signal.signal(number, self._handle) for number in wanted if in_main_thread}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._received:
            self._stop()

    def _handle(self, number: int, frame: object) -> None:
        if not self._received:  # a second signal must not interrupt the save
            self._received = number
            if not self._holding:
                self._stop()

    def _stop(self) -> None:
        """Neither is an Exception, which Theano's optimiser would swallow. The status is the shell's."""
        raise KeyboardInterrupt if self._received == signal.SIGINT else SystemExit(128 + self._received)
