"""Where Theano loads: only once a network is wanted, after the flags and the files are checked."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.common.errors import UserError
from cloze_reader.common.settings import Settings
from cloze_reader.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

# Theano compiles with global settings, Lasagne has one generator, and a compiled function one set of arrays.
LOCK = threading.RLock()

log = logging.getLogger(__name__)


def start_backend(threads: int | None, precision: str) -> None:
    """An unusable compiler or device ends the run here."""
    import theano_backend

    theano_backend.set_precision(precision)
    threads = theano_backend.set_threads(threads)
    log.info(f"Device: {theano_backend.device_name()}; CPU threads: {threads}; precision: {precision}")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Lasagne draws every starting weight from one global generator."""
    with LOCK:
        import lasagne

        before = lasagne.random.get_rng()
        lasagne.random.set_rng(np.random.RandomState(seed))
        try:
            yield
        finally:
            lasagne.random.set_rng(before)


def find_reader(settings: Settings, own: "Reader | None" = None) -> "Reader":
    """The user's `own`, if the settings name it, or else that function of readers.py."""
    from cloze_reader import readers
    from cloze_reader.network.graph import Reader

    found = own if own and name_of(own) == settings.network else getattr(readers, settings.network, None)
    if not isinstance(found, Reader):
        remedy = "pass it as reader= to cloze_reader.load or train, or add it to cloze_reader/readers.py"
        raise UserError(f"the model needs a reader's function named {settings.network}; {remedy}")
    return found


def name_of(own: object) -> str:
    """How a model file names a reader of the user's. The prefix keeps it from passing for one of ours."""
    return f"own.{_checked(own).build.__name__}"


def settings_like(own: object) -> str:
    """The reader of config.py whose settings, presets and aids a reader of the user's takes."""
    reader = _checked(own)
    return reader.like or ("stanford" if reader.traits.picks_label else "as")


def _checked(own: object) -> "Reader":
    from cloze_reader.network.graph import Reader

    if not isinstance(own, Reader):
        raise UserError("reader takes a name, or a function under @cloze_reader.reader(traits, loss)")
    return own


def check_own_reader(own: "Reader | None", models: Sequence[Settings]) -> None:
    if own and name_of(own) not in (names := [settings.network for settings in models]):
        raise UserError(f"the model is of the reader {names[0]}, not {name_of(own)}; give that one, or none")


def build(
    settings: Settings, vocabulary: Vocabulary, embeddings: np.ndarray, own: "Reader | None"
) -> "Network":
    from cloze_reader.network.graph import Network

    return Network(find_reader(settings, own), settings, vocabulary, embeddings)
