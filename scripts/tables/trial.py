"""Try each reader on a few questions, so that a mistake in a layer shows before any training starts."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

import config
from cloze_reader.common.cli import as_command
from scripts.tables.estimate import measure
from scripts.tables.runs import TableRun, python

SMALL = ["--max_train", "100", "--max_dev", "2", "--batch_size", "2", "--precision", "float32"]


def try_readers(runs: Sequence[TableRun]) -> None:
    """In another process and on the CPU: the runs need the card's memory, and a login node has no card."""
    if rows := {run.row.name: run.main_arguments() for run in runs if run.row.kind == "reader"}:
        on_cpu = os.environ | {"THEANO_FLAGS": os.environ.get("THEANO_FLAGS", "") + ",device=cpu"}
        trial = subprocess.run(python(["-m", __name__]), input=json.dumps(rows), text=True, env=on_cpu)
        if trial.returncode == 2:  # a user's mistake, which has had its message
            sys.exit(2)
        if trial.returncode:
            sys.exit("error: that reader failed its check, so nothing was run")


@as_command()
def _try_each() -> None:
    for row, arguments in json.load(sys.stdin).items():
        print(f"Checking the reader of {row}")
        args = config.parse_flags([*arguments, *SMALL])
        args.embedding_file = None  # slow to read, and no part of the graph
        measure(args)  # builds the graph and makes a few updates, since Theano checks shapes only then


if __name__ == "__main__":
    _try_each()
