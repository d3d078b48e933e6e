"""The runs of a table: each one's folder, fingerprint and commands, which are to do, and in what order."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import config
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import fingerprint
from cloze_reader.evaluation.results import Fingerprint, read_result, result_path, run_name
from scripts.tables.data import GLOVE, Data
from scripts.tables.papers import SETS
from scripts.tables.provenance import ROOT, digest, source_hash
from scripts.tables.rows import Flags, Row

Command = list[str | Path]

FILE_FLAGS = ("--embedding_file", "--pre_trained", "--global_lm", "--word_classes")
MACHINE_FLAGS = ("--threads", "--cache_dir")  # these change no result


@dataclass(frozen=True)
class TableRun:
    data: Data
    row: Row
    seed: int | None
    shared_flags: Flags  # the preset and the extra flags, which every reader gets before its row's own
    inputs: tuple["TableRun", ...]
    fingerprint: Fingerprint
    source: str  # the source that it is to be run with; the fingerprint's also covers its inputs'
    args: Namespace  # the table's

    @property
    def name(self) -> str:
        return run_name(self.row.name, self.seed)

    def __str__(self) -> str:
        return f"{self.data.name}/{self.name}"

    @property
    def result_file(self) -> Path:
        return result_path(self.args.out_dir / self.data.name, self.name, self.aided)

    @cached_property
    def aided(self) -> bool:
        if self.row.kind != "reader":
            return any(run.aided for run in self.inputs)
        args = config.get_args(self.main_arguments())
        return any(getattr(args, aid) for aid in _recipe(self.row).aids)

    @property
    def folder(self) -> Path:
        """Named after the fingerprint, so that a run never resumes from another's state."""
        parts = self.fingerprint.settings, self.fingerprint.data, self.fingerprint.source
        return self.args.work_dir / str(self) / "-".join(parts)

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def model(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def record(self) -> Path:
        """The result file's original, which is written last."""
        return self.folder / "result.json"

    def predictions(self, split: str) -> Path:
        return self.folder / f"{split}.jsonl"

    @property
    def finished(self) -> bool:
        """Whether this machine has everything that the run makes."""
        model = [self.model] if self.row.kind in ("reader", "classifier") else []
        return all(map(Path.exists, [self.record, *model, *map(self.predictions, self.data.scored)]))

    def commands(self) -> list[Command]:
        """The arguments to Python. Whatever is chosen or tuned, it is on the validation set."""
        train, valid, test, *_ = self.data.files.values()
        scored, own = self.data.scored, to_words(self.row.flags)

        def answer(split: str) -> Command:
            return ["--dev_file", self.data.files[split], "--predictions_file", self.predictions(split)]

        both = [*answer("valid"), "--test_file", test, "--test_predictions_file", self.predictions("test")]
        machine = to_words({flag: v for flag, v in self.shared_flags.items() if flag in MACHINE_FLAGS})
        testing: Command = [ROOT / "main.py", *machine, "--test_only", "True"]
        match self.row.kind:
            case "baseline":
                return [["-m", "cloze_reader.baselines", *own, *answer(split)] for split in scored]
            case "language_model":
                start: Command = ["-m", "rerank", "baseline", *own]
                start += [] if "--pretrained_lm" in own else ["--train_file", train]
                start += ["--dev_file", *(self.data.files[split] for split in scored)]
                return [[*start, "--predictions_file", *map(self.predictions, scored)]]
            case "reader":
                start = [ROOT / "main.py", *to_words(self.shared_flags | self.row.flags)]
                start += ["--random_seed", str(self.seed), "--resume", "True", "--model_file", self.model]
                start += ["--train_file", train]
                testing += ["--pre_trained", self.model]
            case "classifier":
                start = ["-m", "cloze_reader.classifier", *to_words(self.shared_flags | self.row.flags)]
                testing = [*start[:2], *machine, "--test_only", "True", "--pre_trained", self.model]
                start += ["--model_file", self.model, "--train_file", train]
            case "ensemble":
                start = [*testing, *own, "--members_file", self.folder / "members.json"]
                testing += own
                if self.row.flags.get("--ensemble", ["all"]) != ["all"]:
                    start, testing = ([*words, "--select_file", valid] for words in (start, testing))
                members = [member.model for member in self.inputs]
                start, testing = ([*words, "--pre_trained", *members] for words in (start, testing))
            case _:
                return self._reranker_commands()
        return [[*start, *both], *([*testing, *answer(split)] for split in scored[2:])]

    def _reranker_commands(self) -> list[Command]:
        def before(split: str) -> Command:
            return [
                "--dev_file",
                self.data.files[split],
                "--predictions_file",
                self.inputs[0].predictions(split),
            ]

        folder: Command = ["--reranker", self.folder / "reranker"]
        start: Command = ["-m", "rerank", "train", *to_words(self.row.flags), *folder]
        return [
            [*start, "--train_file", self.data.files["train"], *before("valid")],
            *(
                ["-m", "rerank", "apply", *folder, *before(split), "--output_file", self.predictions(split)]
                for split in self.data.scored
            ),
        ]

    def main_arguments(self) -> list[str]:
        return [str(word) for word in self.commands()[0][1:]]

    def portable(self, command: Sequence[str | Path]) -> str:
        """A command line with no path of this machine: DATA is the splits' folder, and WORK --work_dir."""

        def spell(word: str | Path) -> str:
            if isinstance(word, str):
                return word
            if word in self.data.files.values():
                return f"DATA/{word.name}"
            if word.is_relative_to(self.args.work_dir / self.data.name):
                return f"WORK/{word.relative_to(self.args.work_dir)}"
            return word.name

        return shlex.join(map(spell, command))


def to_words(flags: Flags) -> Command:
    words: Command = []
    for flag, values in flags.items():
        is_path = flag in FILE_FLAGS or flag == "--cache_dir"
        words += [flag, *(Path(value).expanduser().absolute() if is_path else value for value in values)]
    return words


def python(command: Command) -> list[str]:
    """-P and PYTHONPATH make a command use this checkout, whatever the current folder holds."""
    return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-P", "-u", *map(str, command)]


def make_runs(data: Data, rows: Iterable[Row], args: Namespace) -> list[TableRun]:
    """A run for each seed of a reader and of its re-rankings, and one for any other row."""
    file_hash, source_of = cache(fingerprint), cache(source_hash)

    def make(row: Row, seed: int | None, inputs: Sequence[TableRun] = ()) -> TableRun:
        shared_flags = {"--preset": [args.preset or SETS[data.name].preset]} | args.extra
        if (vectors := glove_for(row, args)) and vectors.parent.is_file():
            shared_flags["--embedding_file"] = [str(vectors)]
        shared_flags = _for_reader_of(row, shared_flags)
        flags = shared_flags | row.flags if row.kind in ("reader", "classifier") else row.flags
        settings = {
            flag: [file_hash(Path(value).expanduser()) for value in values] if flag in FILE_FLAGS else values
            for flag, values in flags.items()
            if flag not in MACHINE_FLAGS
        }
        members = [run.seed for run in inputs] if row.kind == "ensemble" else []
        source = source_of(row.kind)
        older = [run.fingerprint.source for run in inputs if run.fingerprint.source != run.source]
        # The epochs stand apart, as in "3fa2c1.2", so that a longer run can find a shorter one to continue.
        epochs = settings.pop("--num_epoches", []) if row.kind == "reader" else []
        others = digest(row.kind, settings, members, [run.fingerprint.settings for run in inputs])
        sources = digest(source, older) if older else source
        identity = Fingerprint(".".join([others, *epochs]), digest(data.hashes), sources)
        run = TableRun(data, row, seed, shared_flags, tuple(inputs), identity, source, args)
        return _adopt_old(run) if args.keep_old_source and not run.finished else run

    def runs_of(row: Row) -> list[TableRun]:
        if row.base is None:
            return [make(row, seed) for seed in args.seeds] if row.kind == "reader" else [make(row, None)]
        inputs = runs_of(row.base)
        if row.kind == "ensemble":
            return [make(row, None, inputs)] if len(inputs) > 1 else []
        return [make(row, run.seed, [run]) for run in inputs]

    return [run for row in rows for run in runs_of(row)]


def _recipe(row: Row) -> config.Recipe:
    return config.READERS[row.origin.flags.get("--reader", [config.DEFAULTS["reader"]])[0]]


def _for_reader_of(row: Row, flags: Flags) -> Flags:
    """A flag for every reader passes over those that have no such setting."""
    if row.origin.kind == "classifier":
        return {flag: values for flag, values in flags.items() if flag in ("--max_train", *MACHINE_FLAGS)}
    foreign = config.foreign(_recipe(row), dict.fromkeys(flag.removeprefix("--") for flag in flags))
    return {flag: values for flag, values in flags.items() if flag.removeprefix("--") not in foreign}


def check_extra_flags(args: Namespace) -> None:
    readers = [row for row in args.rows if row.origin.kind == "reader"]
    for flag in args.extra if readers else ():
        if not any(flag in _for_reader_of(row, args.extra) for row in readers):
            raise UserError(f"none of these rows' readers has the setting {flag}; leave it out")


def glove_for(row: Row, args: Namespace) -> Path | None:
    """The member of GloVe's archive that a row starts from if its paper does, unless it has other vectors."""
    flags = args.extra | row.origin.flags
    (size,) = flags.get("--embedding_size", [str(config.DEFAULTS["embedding_size"])])
    uses_glove = row.origin.kind == "reader" and _recipe(row).glove
    has_vectors = flags.keys() & {"--embedding_file", "--pre_trained"} or flags.get("--count_vectors") == [
        "True"
    ]
    if args.data_dir and uses_glove and not has_vectors and size in ("50", "100", "200", "300"):
        return args.data_dir / GLOVE / f"glove.6B.{size}d.txt"
    return None


def _adopt_old(run: TableRun) -> TableRun:
    """The same run as another source last finished it on this machine, if one did."""
    records = run.folder.parent.glob(f"{run.fingerprint.settings}-{run.fingerprint.data}-*/result.json")
    for record in sorted(records, key=lambda path: -path.stat().st_mtime):
        if (old := replace(run, fingerprint=read_result(record).fingerprint)).finished:
            return old
    return run


def check_reader_flags(runs: Iterable[TableRun]) -> None:
    """Have main.py's own parser see every command that it is going to get."""
    for run in runs:
        check_reader_flags(run.inputs)
        if run.row.kind in ("reader", "ensemble"):
            config.get_args(run.main_arguments())


def why_to_run(run: TableRun) -> str:
    """Empty if the run's result file stands."""
    if not run.result_file.exists():
        return "no result yet"
    old, new = asdict(read_result(run.result_file).fingerprint), asdict(run.fingerprint)
    changed = [part for part in new if old[part] != new[part]]
    if not changed or (run.args.keep_old_source and changed == ["source"]):
        return ""
    return f"the {' and the '.join(changed)} changed since its result was made"


def still_to_do(wanted: Iterable[TableRun]) -> dict[str, tuple[TableRun, str]]:
    """Each run that lacks a result, and those that it builds on, with the reason."""
    to_do: dict[str, tuple[TableRun, str]] = {}

    def visit(run: TableRun, needed_by: TableRun | None = None) -> None:
        reason = why_to_run(run)
        if not reason and needed_by and not run.finished:
            reason = f"{needed_by} needs its files, which are not on this machine"
        if reason and str(run) not in to_do:
            for other in () if run.finished else run.inputs:
                visit(other, run)
            to_do[str(run)] = run, reason

    for run in wanted:
        visit(run)
    return to_do


def waves(runs: Sequence[TableRun]) -> list[list[TableRun]]:
    """Groups of runs that can go side by side, each after the one before it."""
    waiting, groups = list(runs), []
    has_models = set()  # the sets whose language models have been made
    while waiting:
        names = set(map(str, waiting))
        ready = [run for run in waiting if names.isdisjoint(map(str, run.inputs))]
        # A set's first re-ranker goes alone, with all features if possible: the rest reuse its models.
        rerankers = [run for run in ready if run.row.kind == "reranker" and run.data.name not in has_models]
        held = set()
        for run in sorted(rerankers, key=lambda run: "--features" in run.row.flags):
            if run.data.name in has_models:
                held.add(str(run))
            has_models.add(run.data.name)
        groups.append([run for run in ready if str(run) not in held])
        waiting = [run for run in waiting if run not in groups[-1]]
    return groups
