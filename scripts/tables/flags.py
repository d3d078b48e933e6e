"""The flags of the table scripts."""

import argparse
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import joblib

from cloze_reader.common.cli import Parser, count, path, positive, real, seed
from cloze_reader.common.errors import UserError
from scripts.tables.papers import TABLES
from scripts.tables.rows import file_row, main_flags, parse_rows, refuse_own_flags

SEEDS, QUICK_SEEDS = [1, 2, 3, 4], [1, 2]
QUICK_FLAGS = "--embedding_size 16 --hidden_size 16 --max_train 640 --max_updates 20 --eval_iter 10"
CPUS = 2
_minutes = real(4, 2**31, int)  # a job spends its last two minutes saving


def _parser(table: str, row_names: Sequence[str]) -> Parser:
    parser = Parser(
        prog=f"scripts/table_{table}.sh",
        description="Train the papers' models, and tabulate our accuracy beside theirs. See docs/tables.md.",
        epilog="Any other flag goes to main.py for every reader. To resume, run the same command again.",
    )
    add = parser.add_argument_group("files").add_argument
    add("--data_dir", type=folder, metavar="DIR", help="the folder with the data, packed or unpacked")
    add("--download", action="store_true", help="fetch what --data_dir lacks: the questions, and GloVe")
    add("--out_dir", type=folder, metavar="DIR", required=True, help="for the table and the result files")
    add("--work_dir", type=folder, metavar="DIR", help="for models and logs (default: OUT_DIR/work)")

    add = parser.add_argument_group("what to run").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--sets", choices=TABLES[table], **many, help="the sets of questions (default: all)")
    add("--rows", metavar="NAME", **many, help=f"any of: {', '.join(row_names)} (default: the papers')")
    add("--seeds", type=seed, metavar="SEED", **many, help="the seeds to train with (default: 1 2 3 4)")
    add("--preset", metavar="NAME", help="every reader's preset, such as laptop (default: the paper's)")
    added = "add a row; COMMAND may instead be a file of your own answers to the test questions"
    add("--add_row", action="append", default=[], metavar="'NAME | LABEL | COMMAND'", help=added)
    add("--test_file", type=path, metavar="FILE", help="the test questions, for a row of your own answers")
    add("--quick", action="store_true", help="a smoke test: tiny runs, by default on the built-in sample")
    add("--redo", metavar="NAME", default=[], **many, help="run these rows afresh, as after editing a reader")
    add("--keep_old_source", action="store_true", help="do not warn about results from other commits")
    add("--dry_run", action="store_true", help="check the inputs, list the runs and estimate the hours")
    add("--table_only", action="store_true", help="write the table from the result files; needs no data")

    add = parser.add_argument_group("where to run").add_argument
    add("--jobs", type=positive, metavar="N", help="runs at a time (default: 1, or no limit on Slurm)")
    add("--slurm", metavar="PARTITION", help="send the runs to Slurm, as job arrays")
    add("--time", type=_minutes, metavar="MINUTES", help="a job's time limit (default: 1440)")
    add("--mem", metavar="SIZE", help="a job's memory, as sbatch spells it (default: 16G)")
    add("--cpus", type=positive, metavar="N", help="a job's cores (default: 2)")
    add("--gpus", type=count, metavar="N", help="a job's GPUs (default: 0)")
    add("--sbatch", metavar="OPTION[=VALUE]", **many, help="other options of sbatch, such as account=nlp")
    return parser


def parse(table: str, row_lines: Sequence[str], argv: Sequence[str]) -> argparse.Namespace:
    """In the result, `all_rows` and `rows` are lists of `Row`, and `extra` holds the flags for main.py."""
    parser = _parser(table, list(parse_rows(row_lines)))
    args, extra = parser.parse_known_args([word for word in argv if word != "--"])
    args.extra = main_flags(extra)
    refuse_own_flags(args.extra)
    if "--reader" in args.extra:
        parser.error("each row names its own --reader; choose among them with --rows")

    args.file_rows = list(filter(None, map(file_row, args.add_row)))
    listed = parse_rows(row_lines)
    rows = parse_rows([*row_lines, *(line for line in args.add_row if not file_row(line))])
    named = set(args.rows or ()) - {row.name for row in args.file_rows}
    for name in {*named, *args.redo} - rows.keys():
        raise UserError(f"there is no row {name!r}; choose from {', '.join(rows)}")
    chosen = named or {row.name for row in listed.values() if not row.optional}
    chosen = {*chosen, *args.redo, *(rows.keys() - listed.keys())}
    args.all_rows, args.named_rows = list(rows.values()), bool(named)
    args.rows = [row for row in args.all_rows if row.name in chosen]

    if not (args.data_dir or args.quick or args.table_only):
        parser.error("give --data_dir, or --quick for a smoke test that needs no data")
    if args.table_only and (args.dry_run or args.download or args.redo):
        parser.error("--table_only starts no runs; leave out --dry_run, --download and --redo")
    if args.download and not args.data_dir:
        parser.error("--download needs a --data_dir, to keep the files in")
    for name in "time", "mem", "cpus", "gpus", "sbatch":
        if getattr(args, name) is not None and not args.slurm:
            parser.error(f"--{name} applies only with --slurm PARTITION")
    if args.slurm and not args.dry_run and not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch, which is not on PATH; run this on a login node, or use --jobs")

    # The built-in sample is one set.
    every_set = TABLES[table][: 1 if args.quick and not args.data_dir else None]
    args.sets = list(dict.fromkeys(args.sets or every_set))
    if args.test_file and not args.file_rows:
        parser.error("the table sets --test_file for each run; give it only with your own answers as a row")
    if args.file_rows and len(args.sets) > 1:
        parser.error(f"say which set your answers are for, with --sets {' or '.join(args.sets)}")
    if args.file_rows and not (args.test_file or args.data_dir):
        parser.error("a row of your own answers needs their questions; give the --test_file")
    args.seeds = sorted(set(args.seeds or (QUICK_SEEDS if args.quick else SEEDS)))
    if args.slurm:  # not every cluster confines a job to its cores
        args.extra.setdefault("--threads", [str(args.cpus or CPUS)])
    elif args.jobs:
        args.extra.setdefault("--threads", [str(max(1, joblib.cpu_count() // args.jobs))])
    if args.quick:
        args.extra = main_flags(QUICK_FLAGS.split()) | args.extra
    args.started = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"  # names the folders of --redo
    args.work_dir = args.work_dir or args.out_dir / "work"
    return args


def slurm_parameters(args: argparse.Namespace) -> dict[str, Any]:
    options = (option.lstrip("-").partition("=") for option in args.sbatch or ())
    others = {name.replace("-", "_"): value if equals else True for name, equals, value in options}
    # sbatch takes only one way of asking for memory.
    memory = None if others.keys() & {"mem_per_cpu", "mem_per_gpu"} else "16G"
    return {
        "partition": args.slurm,
        "time": args.time or 1440,
        "mem": args.mem or memory,
        "cpus_per_task": args.cpus or CPUS,
        "gpus_per_node": args.gpus or None,
        "array_parallelism": args.jobs or 1_000_000,
        "additional_parameters": {"requeue": True} | others,
    }


def folder(text: str) -> Path:
    return Path(path(text)).expanduser().absolute()
