"""Time a GRU layer in both of the ways that _recurrence.py can launch it. Prints Markdown.

THEANO_FLAGS=device=cuda python -m theano_backend.gpu.time_launches
"""

import math
import timeit
from statistics import median

import numpy as np

from theano_backend import device_name, wait_for_device
from theano_backend._recurrence import Recurrence, RecurrenceGradient
from theano_backend.gpu import _recurrence
from theano_backend.gpu._arrays import upload

WAYS = {"one launch": 2**62, "a launch a step": 0}  # as values of MOST_WEIGHTS
BATCH, EMBEDDING = 32, 384


def seconds(hidden: int, most_weights: int, length: int = 500, repeats: int = 9) -> float:
    """The median time of a bidirectional layer's forward and backward pass. The first run only compiles."""
    rng, layer = np.random.default_rng(0), ("gru", (False, True), math.inf)
    shapes = [(BATCH, length, EMBEDDING), (EMBEDDING, 3 * hidden), (hidden, 3 * hidden), (3 * hidden,)]
    inputs = [upload(np.ones((BATCH, length), np.float32))]
    inputs += [upload(rng.normal(0, 0.05, shape).astype(np.float32)) for shape in 2 * shapes]
    usual, _recurrence.MOST_WEIGHTS = _recurrence.MOST_WEIGHTS, most_weights

    def both_passes() -> None:
        states, saved = _recurrence.forward(Recurrence(*layer), *inputs)
        _recurrence.backward(RecurrenceGradient(*layer), states, saved, states, *inputs)
        wait_for_device()

    times = timeit.repeat(both_passes, number=1, repeat=1 + repeats)
    _recurrence.MOST_WEIGHTS = usual
    return median(times[1:])


def main() -> None:
    print(f"| Units of a GRU layer on {device_name()} | ms with {' | ms with '.join(WAYS)} | In use |")
    print("|---|---|---|---|")
    for hidden in (128, 256, 384, 512):
        cells = [f"{1000 * seconds(hidden, most_weights):.1f}" for most_weights in WAYS.values()]
        in_use = "one launch" if 3 * hidden**2 <= _recurrence.MOST_WEIGHTS else "a launch a step"
        print(f"| {hidden} | {' | '.join(cells)} | {in_use} |", flush=True)


if __name__ == "__main__":
    main()
