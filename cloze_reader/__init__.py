"""Cloze readers on Theano and Lasagne.

model = cloze_reader.train(train_file="train.jsonl", dev_file="valid.jsonl", reader="aoa")  # or .load(path)
model.evaluate("test.jsonl"), model.predict(records), model.answer(story, "The XXXXX ran home.")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cloze_reader.common.imports import ROOT, SCRIPTS

if TYPE_CHECKING:
    import config
    import utils
    from cloze_reader.answering import Answer
    from cloze_reader.common.errors import UserError
    from cloze_reader.evaluation.predictions import Choice, Prediction
    from cloze_reader.model import Model, load
    from cloze_reader.network.graph import Outputs, reader
    from cloze_reader.network.losses import answer_probability, cross_entropy
    from cloze_reader.readers import LABELLER, POINTER, embed, encode
    from main import train

# The public names, by module. The last three lines are for a reader of your own; see docs/tutorial.md.
_NAMES = {
    "answering": ["Answer"],
    "common.errors": ["UserError"],
    "evaluation.predictions": ["Choice", "Prediction"],
    "main": ["train"],
    "model": ["Model", "load"],
    "readers": ["LABELLER", "POINTER", "embed", "encode"],
    "network.losses": ["answer_probability", "cross_entropy"],
    "network.graph": ["Outputs", "reader"],
}
__all__ = [name for names in _NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command's --help waits for nothing."""
    if name in SCRIPTS:
        return import_module(f"{__name__}.{name}")
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
