"""Cloze readers on Theano and Lasagne.

model = cloze_reader.train(train_file="train.jsonl", dev_file="valid.jsonl", reader="aoa")  # or .load(path)
model.evaluate("test.jsonl"), model.predict(records), model.answer(story, "The XXXXX ran home.")
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cloze_reader.errors import UserError
    from cloze_reader.evaluation.predictions import Choice, Prediction
    from cloze_reader.model import Answer, Model, load
    from main import train

__all__ = ["Answer", "Choice", "Model", "Prediction", "UserError", "load", "train"]

# A wheel keeps main.py, config.py, utils.py and the small model in this package, where a user's own files
# of those names cannot hide them. A checkout has them one folder up, and they get the same names here.
ROOT = Path(__file__).parent
if not (ROOT / "main.py").exists():
    ROOT = ROOT.parent
    __path__.append(str(ROOT))

_MODULES = dict.fromkeys(["Answer", "Model", "load"], "model") | {"train": "main", "UserError": "errors"}
_MODULES |= dict.fromkeys(["Choice", "Prediction"], "evaluation.predictions")


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command's --help waits for nothing."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
