"""Copy a model with its weights in half precision, which halves the file. It still computes in float32.

The record of the training passages takes 8 bytes for each. It is left out if it would add over a tenth.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cloze_reader.common.cli import Parser, as_command
from cloze_reader.common.errors import UserError
from cloze_reader.common.outputs import check_writable
from cloze_reader.training.checkpoints import SavedModel


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("model_file")
    parser.add_argument("output_file")
    args = parser.parse_args(argv)
    model = SavedModel.read(args.model_file)
    check_writable(args.output_file, None, [args.model_file])
    if max(np.abs(weights).max() for weights in model.weights.values()) > np.finfo(np.float16).max:
        raise UserError("has weights too large for half precision; keep it as it is", args.model_file)
    halved = {name: weights.astype(np.float16) for name, weights in model.weights.items()}
    is_small = model.passages and model.passages.trained.nbytes < sum(w.nbytes for w in halved.values()) / 10
    passages = model.passages if is_small else None
    replace(model, path=args.output_file, weights=halved, passages=passages).write()


if __name__ == "__main__":
    main()
