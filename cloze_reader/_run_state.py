"""MODEL_FILE.state: all that a run needs to go on as if it had never stopped."""

from dataclasses import asdict, dataclass, field
from typing import Any

from cloze_reader._errors import UserError
from cloze_reader._output import AnyPath
from cloze_reader._storage import Arrays, fetch, store

VERSION = 1

Evaluation = dict[str, Any]  # one line of the metrics file


@dataclass
class RunState:
    """The order of batches and the entity permutations follow from the seed and these counters."""

    setup: dict[str, Any]  # what must be the same when the run is resumed, by flag
    updates: int = 0
    epoch: int = 0
    place: int = 0  # batches done in this epoch
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last evaluation
    history: list[Evaluation] = field(default_factory=list)
    # The evaluation of a run that ended between two of --eval_iter's. If the run goes on, this one is
    # forgotten, because an unbroken run would not have made it.
    closing: Evaluation | None = None

    def write(self, path: AnyPath, network: Arrays, best: Arrays) -> None:
        store(path, "run state", VERSION, asdict(self), network | {f"best/{k}": v for k, v in best.items()})


def read_state(path: AnyPath, setup: dict[str, Any]) -> tuple[RunState, Arrays, Arrays]:
    """The counters, the network's state, and the weights of the best evaluation in the history."""
    record, arrays = fetch(path, "run state", VERSION)
    state = RunState(**record)
    for flag, before in state.setup.items():
        if setup[flag] != before:
            change = "other examples" if flag.endswith("_file") else f"{before}, not {setup[flag]}"
            remedy = "repeat the first command with --resume True, or choose another --model_file"
            raise UserError(f"was saved by a run whose --{flag} had {change}; {remedy}", path)
    best = {name.removeprefix("best/"): arrays.pop(name) for name in list(arrays) if name.startswith("best/")}
    return state, arrays, best
