"""Try each reader on a few questions, so that a mistake in a layer shows before any training starts."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

import config
import main
import utils
from cloze_reader.commands import Files
from cloze_reader.common.cli import as_command
from cloze_reader.data import splits
from cloze_reader.evaluation.scores import score
from cloze_reader.network.backend import start_backend
from cloze_reader.training.checkpoints import SavedModel, model_path
from cloze_reader.training.reader_lookup import find_reader
from cloze_reader.training.recipes import settings_for
from scripts.tables.runs import TableRun, python

QUESTIONS = 100


def try_readers(runs: Sequence[TableRun]) -> None:
    """In another process and on the CPU: the runs need the card's memory, and a login node has no card."""
    if rows := {run.row.name: run.main_arguments() for run in runs if run.row.kind == "reader"}:
        on_cpu = os.environ | {"THEANO_FLAGS": os.environ.get("THEANO_FLAGS", "") + ",device=cpu"}
        trial = subprocess.run(python(["-m", __name__]), input=json.dumps(rows), text=True, env=on_cpu)
        if trial.returncode:  # status 2 is a user's mistake, which has had its message
            sys.exit(
                2 if trial.returncode == 2 else "error: that reader failed its check, so nothing was run"
            )


@as_command()
def _try_each() -> None:
    start_backend(1, "float32")
    for row, arguments in json.load(sys.stdin).items():
        print(f"Checking the reader of {row}")
        args = config.parse_flags([*arguments, "--max_train", str(QUESTIONS), "--max_dev", "1"])
        model = SavedModel.read(model_path(args.pre_trained[0])) if args.pre_trained else None
        settings = replace(settings_for(args.given, model), count_vectors=False)
        sets = Files.of(args, trains=True).load(utils.load_corpus, bool(model and model.continues_on_markers))
        training = splits.answerable(sets.training)
        network = main.build_network(find_reader(settings), settings, training, pre_trained=model)
        _ = network.loss
        score(network, training.subset(slice(2)))  # Theano checks shapes only when it computes


if __name__ == "__main__":
    _try_each()
