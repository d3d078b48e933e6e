"""The runs of a table: each one's folder, fingerprint and commands."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import config
from cloze_reader import ROOT
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import digest, fingerprint
from cloze_reader.evaluation.results import Fingerprint, result_path, run_name
from cloze_reader.training.checkpoints import SavedModel, model_path
from cloze_reader.training.recipes import aids_of, settings_for
from scripts.tables.data import GLOVE, Data
from scripts.tables.papers import SETS
from scripts.tables.rows import Flags, Row

Command = list[str | Path]

FILE_FLAGS = ("--embedding_file", "--pre_trained", "--global_lm", "--word_classes")
MACHINE_FLAGS = ("--threads", "--cache_dir")  # these change no result


@dataclass(frozen=True)
class TableRun:
    data: Data
    row: Row
    seed: int | None
    shared_flags: Flags  # the preset and the user's flags for every reader; the row's own flags win
    inputs: tuple["TableRun", ...]
    fingerprint: Fingerprint
    args: Namespace  # the table script's flags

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
        given = config.parse_flags(self.main_arguments()).given
        models = [SavedModel.read(model_path(name)) for name in given.get("pre_trained", ())]
        own = settings_for(given, models[0] if models else None)
        return any(aids_of(settings) for settings in [own, *(model.settings for model in models)])

    @property
    def redo(self) -> bool:
        return self.row.name in self.args.redo or any(run.redo for run in self.inputs)

    @cached_property
    def folder(self) -> Path:
        """Named after the settings and the data. --redo makes a new folder, whose name ends with the time."""
        path = self.args.work_dir / str(self) / f"{self.fingerprint.settings}-{self.fingerprint.data}"
        if self.redo:
            return path.with_name(f"{path.name}_{self.args.started}")
        return max(path.parent.glob(f"{path.name}*"), key=_age_order, default=path)

    @property
    def shorter(self) -> Path | None:
        """The folder of a finished run that differs only in having fewer --num_epoches, to continue from."""
        settings, _, epochs = self.fingerprint.settings.partition(".")
        if not epochs or time_of_redo(self.folder) or self.state.exists():
            return None
        for fewer in range(int(epochs) - 1, 0, -1):
            folders = self.folder.parent.glob(f"{settings}.{fewer}-{self.fingerprint.data}*")
            folder = max(folders, key=_age_order, default=None)
            if folder and all((folder / path.name).exists() for path in (self.record, self.state)):
                return folder
        return None

    @property
    def earlier_commits(self) -> list[str]:
        """The commits that made the finished work, or the checkpoint, that this run would take over."""
        if not (self.finished or self.state.exists() or self.shorter):
            return []
        path = (self.folder if self.finished else self.shorter or self.folder) / "commits"
        return path.read_text().split() if path.exists() else ["unknown"]

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def model(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def state(self) -> Path:
        return self.folder / f"{self.model.name}.state"

    @property
    def record(self) -> Path:
        """The result, which is written last, and then copied to `result_file`."""
        return self.folder / "result.json"

    def predictions(self, split: str) -> Path:
        return self.folder / f"{split}.jsonl"

    @property
    def finished(self) -> bool:
        """Whether all the files that the run makes are on this machine."""
        model = [self.model] if self.row.kind in ("reader", "classifier") else []
        return all(map(Path.exists, [self.record, *model, *map(self.predictions, self.data.scored)]))

    def commands(self) -> list[Command]:
        """The arguments to Python for each command. All choosing and tuning uses the validation set."""
        train, valid, test, *_ = self.data.files.values()
        scored, own = self.data.scored, to_words(self.row.flags)

        def answer(split: str, run: TableRun = self) -> Command:
            return ["--dev_file", self.data.files[split], "--predictions_file", run.predictions(split)]

        is_classifier = self.row.kind == "classifier"
        program: Command = ["-m", "cloze_reader.classifier"] if is_classifier else [ROOT / "main.py"]
        machine = to_words({flag: v for flag, v in self.shared_flags.items() if flag in MACHINE_FLAGS})
        testing: Command = [*program, *machine, "--test_only", "True"]
        match self.row.kind:
            case "baseline":
                return [["-m", "cloze_reader.baselines", *own, *answer(split)] for split in scored]
            case "language_model":
                start: Command = ["-m", "rerank", "baseline", *own]
                start += [] if "--pretrained_lm" in own else ["--train_file", train]
                start += ["--dev_file", *(self.data.files[split] for split in scored)]
                return [[*start, "--predictions_file", *map(self.predictions, scored)]]
            case "reranker":
                reader, folder = self.inputs[0], self.folder / "reranker"
                start = ["-m", "rerank", "train", *own, "--reranker", folder, "--train_file", train]
                apply: Command = ["-m", "rerank", "apply", "--reranker", folder]
                rest = ([*apply, *answer(s, reader), "--output_file", self.predictions(s)] for s in scored)
                return [[*start, *answer("valid", reader)], *rest]
            case "ensemble":
                selects = self.row.flags.get("--ensemble", ["all"]) != ["all"]
                testing += [*own, "--select_file", valid] if selects else own
                testing += ["--pre_trained", *(member.model for member in self.inputs)]
                start = [*testing, "--members_file", self.folder / "members.json"]
            case _:
                start = [*program, *to_words(self.shared_flags | self.row.flags)]
                start += ["--random_seed", str(self.seed), "--resume", "True"] * (self.row.kind == "reader")
                start += ["--model_file", self.model, "--train_file", train]
                testing += ["--pre_trained", self.model]
        start += [*answer("valid"), "--test_file", test, "--test_predictions_file", self.predictions("test")]
        return [start, *([*testing, *answer(split)] for split in scored[2:])]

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


def time_of_redo(folder: Path) -> str:
    return folder.name.partition("_")[2]


def _age_order(folder: Path) -> tuple[str, float]:
    return time_of_redo(folder), folder.stat().st_mtime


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
    file_hash = cache(fingerprint)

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
        # The epochs follow the hash, as in "3fa2c1.2", so that a longer run can find a shorter one.
        epochs = settings.pop("--num_epoches", []) if row.kind == "reader" else []
        others = digest(row.kind, settings, members, [run.fingerprint.settings for run in inputs])
        identity = Fingerprint(".".join([others, *epochs]), digest(data.hashes))
        return TableRun(data, row, seed, shared_flags, tuple(inputs), identity, args)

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
    """Of the flags meant for every reader, those that this row's reader has a setting for."""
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
    """The file in GloVe's archive that a row starts from, if its paper uses GloVe and it has no vectors."""
    flags = args.extra | row.origin.flags
    (size,) = flags.get("--embedding_size", [str(config.DEFAULTS["embedding_size"])])
    uses_glove = row.origin.kind == "reader" and _recipe(row).glove
    has_vectors = flags.keys() & {"--embedding_file", "--pre_trained"}
    needs_vectors = uses_glove and not has_vectors and flags.get("--count_vectors") != ["True"]
    if args.data_dir and needs_vectors and size in ("50", "100", "200", "300"):
        return args.data_dir / GLOVE / f"glove.6B.{size}d.txt"
    return None
