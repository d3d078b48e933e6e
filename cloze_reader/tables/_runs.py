"""One run of a table: its folder, its fingerprint and its commands."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cloze_reader.tables._data import Data
from cloze_reader.tables._provenance import ROOT
from cloze_reader.tables._results import Fingerprint, run_name
from cloze_reader.tables._rows import Flags, Row

Command = list[str | Path]

FILE_FLAGS = ("--embedding_file", "--pre_trained", "--global_lm", "--word_classes")
MACHINE_FLAGS = ("--threads", "--cache_dir")  # these change no result
SCORED = ("valid", "test")


@dataclass(frozen=True)
class Run:
    data: Data
    row: Row
    seed: int | None
    shared_flags: Flags  # the preset and the extra flags, which every reader gets before its row's own
    inputs: tuple["Run", ...]
    fingerprint: Fingerprint
    source: str  # the source that it is to be run with; the fingerprint's also covers its inputs'
    smoke_test: bool
    out_dir: Path
    work_dir: Path

    @property
    def name(self) -> str:
        return run_name(self.row.name, self.seed)

    def __str__(self) -> str:
        return f"{self.data.name}/{self.name}"

    @property
    def result_file(self) -> Path:
        return self.out_dir / f"{self}.json"

    @property
    def folder(self) -> Path:
        """Named after the fingerprint, so that a run never resumes from another's state."""
        parts = self.fingerprint.settings, self.fingerprint.data, self.fingerprint.source
        return self.work_dir / str(self) / "-".join(parts)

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
        model = [self.model] if self.row.kind == "reader" else []
        return all(map(Path.exists, [self.record, *model, *map(self.predictions, SCORED)]))

    def commands(self) -> list[Command]:
        """The arguments to Python. Whatever is chosen or tuned, it is on the validation set."""
        train, valid, test = self.data.files.values()
        on_valid, on_test = map(self.predictions, SCORED)
        both: Command = ["--dev_file", valid, "--predictions_file", on_valid]
        both += ["--test_file", test, "--test_predictions_file", on_test]
        own = to_words(self.row.flags)
        match self.row.kind:
            case "baseline":
                start: Command = ["-m", "cloze_reader.baselines", *own]
                return [
                    [*start, "--dev_file", valid, "--predictions_file", on_valid],
                    [*start, "--dev_file", test, "--predictions_file", on_test],
                ]
            case "language_model":
                start = ["-m", "rerank", "baseline", *own, "--train_file", train]
                return [[*start, "--dev_file", valid, test, "--predictions_file", on_valid, on_test]]
            case "reader":
                start = [ROOT / "main.py", *to_words(self.shared_flags | self.row.flags)]
                start += ["--random_seed", str(self.seed), "--resume", "True", "--model_file", self.model]
                return [[*start, "--train_file", train, *both]]
            case "ensemble":
                machine = {
                    flag: self.shared_flags[flag] for flag in MACHINE_FLAGS if flag in self.shared_flags
                }
                start = [ROOT / "main.py", *to_words(machine), *own, "--test_only", "True"]
                if self.row.flags.get("--ensemble", ["all"]) != ["all"]:
                    start += ["--select_file", valid]
                return [[*start, "--pre_trained", *(member.model for member in self.inputs), *both]]
        base, folder = self.inputs[0], self.folder / "reranker"
        start = ["-m", "rerank", "train", *own, "--reranker", folder, "--train_file", train]
        apply: Command = ["-m", "rerank", "apply", "--reranker", folder]
        before_valid, before_test = map(base.predictions, SCORED)
        return [
            [*start, "--dev_file", valid, "--predictions_file", before_valid],
            [*apply, "--dev_file", valid, "--predictions_file", before_valid, "--output_file", on_valid],
            [*apply, "--dev_file", test, "--predictions_file", before_test, "--output_file", on_test],
        ]

    def portable(self, command: Sequence[str | Path]) -> str:
        """A command line with no path of this machine: DATA is the splits' folder, and WORK --work_dir."""

        def spell(word: str | Path) -> str:
            if isinstance(word, str):
                return word
            if word in self.data.files.values():
                return f"DATA/{word.name}"
            if word.is_relative_to(self.work_dir / self.data.name):
                return f"WORK/{word.relative_to(self.work_dir)}"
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
