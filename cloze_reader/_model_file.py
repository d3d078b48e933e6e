"""The model file: weights, settings and vocabulary. Reading one does not load Theano."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from cloze_reader._output import AnyPath
from cloze_reader._settings import Settings
from cloze_reader._storage import Arrays, fetch, store
from cloze_reader._vocabulary import Vocabulary

if TYPE_CHECKING:
    from cloze_reader._network import Network

VERSION = 1


@dataclass(frozen=True, eq=False)
class SavedModel:
    path: AnyPath
    settings: Settings
    vocabulary: Vocabulary
    weights: Arrays  # by parameter name; float32, or float16 in a file that must be small

    @classmethod
    def read(cls, path: AnyPath) -> "SavedModel":
        record, weights = fetch(path, "model", VERSION)
        return cls(path, Settings(**record["settings"]), Vocabulary(**record["vocabulary"]), weights)

    def write(self) -> None:
        settings = asdict(self.settings)
        del settings["rnn_backend"]  # how a model is computed is not part of it
        store(
            self.path,
            "model",
            VERSION,
            {"settings": settings, "vocabulary": asdict(self.vocabulary)},
            self.weights,
        )

    def network(self, rnn_backend: str = "fused") -> "Network":
        from cloze_reader._network import Network

        network = Network(replace(self.settings, rnn_backend=rnn_backend), self.vocabulary)
        network.set_weights(self.weights, self.path)
        return network
