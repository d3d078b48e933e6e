"""Make a table. scripts/table_*.sh pass its name and the user's flags, with the rows on standard input."""

import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from cloze_reader.common.cli import as_command
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import write_lines
from cloze_reader.common.outputs import check_folder_of
from cloze_reader.evaluation.results import read_result, read_results, write_result
from cloze_reader.report.analysis import read_systems
from scripts.tables.data import GLOVE, built_in_sample, find_data, has_official
from scripts.tables.estimate import print_estimate
from scripts.tables.execution import RunFailed, run_here, run_on_slurm
from scripts.tables.flags import parse, slurm_parameters
from scripts.tables.papers import TABLES
from scripts.tables.rendering import check_outputs, duration, legend, overview_grid, write_plots, write_tables
from scripts.tables.runs import TableRun, check_extra_flags, glove_for, make_runs
from scripts.tables.schedule import check_flags, still_to_do, warn_of_other_code, waves, why_to_run
from scripts.tables.summary import Added, Summary, summarise
from scripts.tables.trial import try_readers


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    table, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if table not in TABLES:
        raise UserError(f"run one of {', '.join(f'scripts/table_{name}.sh' for name in TABLES)} instead")
    args = parse(table, sys.stdin.read().splitlines(), arguments)
    check_outputs(args.out_dir / table, TABLES[table])
    added = _read_added(args)
    if not args.table_only:
        runs = _plan(table, args)
        if args.dry_run:
            if not (args.quick or args.slurm):
                print_estimate(runs)
            return
        try_readers([run for run in runs if not run.finished])
        _carry_out(table, args, runs)
    elif not any(read_results(args.out_dir, name) for name in args.sets):
        raise UserError("holds no result files of this table; check the path, or run it first", args.out_dir)

    summaries = _write(table, args, added)
    for summary in summaries:
        grid = overview_grid(summary)
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in grid]
        print("", summary.title, legend(summary), *lines, *summary.notes, sep="\n")
    print(f"\nWrote {args.out_dir / table}.md, .csv and .tex")
    for summary in summaries:
        if plots := list(write_plots(args.out_dir, summary)):
            print("Wrote", ", ".join(map(str, plots)))


def _read_added(args: Namespace) -> list[Added]:
    if not args.file_rows:
        return []
    questions = args.test_file or find_data(args.sets[0], args.data_dir, args.work_dir).files["test"]
    paths, names = [row.path for row in args.file_rows], [row.name for row in args.file_rows]
    _, systems = read_systems(questions, None, paths, names)
    return [Added(row.label, system, questions) for row, system in zip(args.file_rows, systems, strict=True)]


def _plan(table: str, args: Namespace) -> list[TableRun]:
    """Check every input, and say what is to be run and why."""
    check_folder_of(args.work_dir / ".gitignore")
    if args.work_dir == args.out_dir / "work" and not (args.work_dir / ".gitignore").exists():
        write_lines(args.work_dir / ".gitignore", ["*"])
    for name in TABLES[table]:
        if any(result.smoke_test != args.quick for result in read_results(args.out_dir, name)):
            kinds = "real results, which --quick" if args.quick else "a smoke test, which real results"
            raise UserError(f"holds {kinds} must not be mixed with; choose another --out_dir", args.out_dir)

    check_extra_flags(args)
    if args.download:
        _download(args)
    wanted: list[TableRun] = []
    for name in args.sets:
        if args.data_dir:
            data = find_data(name, args.data_dir, args.work_dir)
        else:
            data = built_in_sample(name, args.work_dir)
        wanted += make_runs(data, args.rows, args)
    check_flags(wanted)
    if skipped := [row.name for row in args.rows if all(run.row != row for run in wanted)]:
        cause = f"{', '.join(skipped)}: an ensemble needs at least two --seeds"
        if args.named_rows:
            raise UserError(f"cannot run {cause}")
        print(f"Skipping {cause}")

    to_do = still_to_do(wanted)
    for run in wanted:
        if str(run) not in to_do:
            print(f"{run}: done already")
    for run, reason in to_do.values():
        print(f"{run}: {'finished earlier, in ' + str(run.folder) if run.finished else 'to run'} ({reason})")
        for command in run.commands() if args.dry_run and not run.finished else ():
            print("  python", shlex.join(map(str, command)))
    sys.stdout.flush()
    if not args.keep_old_source:
        warn_of_other_code(wanted)
    return [run for run, _ in to_do.values()]


def _download(args: Namespace) -> None:
    """Fetch only what is missing, so that the command resumes offline and accepts files copied by hand."""
    from scripts.tables.download import download  # its clients are slow to load

    for name in args.sets:
        if not has_official(name, args.data_dir):
            download(name, args.data_dir)
    if any(glove_for(row, args) for row in args.rows) and not (args.data_dir / GLOVE).exists():
        download("glove", args.data_dir)


def _carry_out(table: str, args: Namespace, runs: Sequence[TableRun]) -> None:
    def done(run: TableRun) -> None:
        result = read_result(run.record)
        # A result that is up to date is kept, even if its model had to be trained again for another row.
        if why_to_run(run):
            if run.result_file.exists():
                old = read_result(run.result_file)
                write_result(run.folder.parent / f"replaced.{old.finished.replace(':', '')}.json", old)
            write_result(run.result_file, result)
            _write(table, args)
        scores = f"{result.accuracy('valid'):.2f} / {result.accuracy('test'):.2f} %"
        print(f"Finished {run}: {scores} in {duration(result.seconds)}\n", end="", flush=True)

    # Turn SIGTERM into an exception, so that the runs in progress are told to save.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for run in runs:  # make every folder now, so that an interrupted --redo continues without the flag
        run.folder.mkdir(parents=True, exist_ok=True)
    finished = [run for run in runs if run.finished]
    for run in finished:
        done(run)
    try:
        for wave in waves([run for run in runs if run not in finished]):
            if args.slurm:
                run_on_slurm(wave, done, slurm_parameters(args))
            else:
                run_here(wave, done, args.jobs or 1)
    except RunFailed as failure:
        sys.exit(f"error: {failure}")


def _write(table: str, args: Namespace, added: Sequence[Added] = ()) -> list[Summary]:
    """The table shows every result file, not just those of this call, unless --table_only narrows it."""
    narrow = args.table_only and args.named_rows
    summaries = []
    for name in TABLES[table]:
        results = read_results(args.out_dir, name)
        if name in args.sets or (results and not args.table_only):
            rows, own = args.rows if narrow else args.all_rows, added if name in args.sets else ()
            summaries.append(summarise(name, rows, results, not narrow, own))
    write_tables(args.out_dir / table, summaries)
    return summaries


if __name__ == "__main__":
    main()
