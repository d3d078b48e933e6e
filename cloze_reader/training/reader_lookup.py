"""Finding the function that builds a network: one of readers.py, or the user's own. This loads Theano."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cloze_reader.common.errors import UserError
from cloze_reader.common.settings import Settings

if TYPE_CHECKING:
    from cloze_reader.network.graph import Reader


def find_reader(settings: Settings, own: "Reader | None" = None) -> "Reader":
    """The user's `own` reader if the settings name it, or else the function of that name in readers.py."""
    from cloze_reader import readers
    from cloze_reader.network.graph import Reader

    found = own if own and name_of(own) == settings.network else getattr(readers, settings.network, None)
    if not isinstance(found, Reader):
        remedy = "pass it as reader= to cloze_reader.load or train, or add it to cloze_reader/readers.py"
        raise UserError(f"the model needs a reader's function named {settings.network}; {remedy}")
    return found


def name_of(own: object) -> str:
    """How a model file names a user's own reader. The prefix tells it apart from those of readers.py."""
    return f"own.{_checked(own).build.__name__}"


def settings_like(own: object) -> str:
    """The reader of config.py whose settings, presets and aids a user's own reader takes."""
    reader = _checked(own)
    return reader.like or ("stanford" if reader.traits.picks_label else "as")


def check_own_reader(own: "Reader | None", models: Sequence[Settings]) -> None:
    if own and name_of(own) not in (names := [settings.network for settings in models]):
        raise UserError(f"the model is of the reader {names[0]}, not {name_of(own)}; give that one, or none")


def _checked(own: object) -> "Reader":
    from cloze_reader.network.graph import Reader

    if not isinstance(own, Reader):
        raise UserError("reader takes a name, or a function under @cloze_reader.reader(traits, loss)")
    return own
