"""The flags that mean the same in every system's command, and the combinations that all of them refuse."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from cloze_reader.common.cli import Flag, boolean, path, positive, real, share
from cloze_reader.common.errors import UserError

NBEST, DEBUG_QUESTIONS = 5, 100

# For each flag: its help, and its kind of value.
QUESTIONS: dict[str, tuple] = {
    "train_file": (
        "what to learn from: files of questions, folders of .question files or folders of plain-text books; "
        "several are mixed",
        path,
    ),
    "dev_file": ("the development questions: they are answered, and scored if they have answers", path),
    "dev_fraction": ("hold out this share of the --train_file for development; of books, whole ones", share),
    "test_file": ("the test questions: they are answered and scored once, at the end", path),
    "format": ("the questions' format, as docs/data.md names it (default: found from the content)", path),
    "max_train": ("read only the first N questions of each --train_file", positive),
    "max_dev": ("read only the first N development questions", positive),
    "debug": ("read only the first 100 training and development questions", boolean),
    "cache_dir": (
        "where parsed files are kept (default: $CLOZE_READER_CACHE or ~/.cache/cloze-reader)",
        path,
    ),
}
OUTPUTS: dict[str, tuple] = {
    "predictions_file": (
        "write the answers to the --dev_file (or else the --test_file) here: as .csv, .tsv or JSON Lines",
        path,
    ),
    "test_predictions_file": ("write the answers to the --test_file here", path),
    "nbest": (f"how many answers to list for each question (default: {NBEST})", positive),
    "split_files": ("write the two parts that --dev_fraction makes to these files", path),
    "log_file": ("also append the log to this file", path),
}
_OTHERS: dict[str, tuple] = {
    "test_only": ("predict with the --pre_trained model, and do not train", boolean),
    "threads": ("how many CPU threads to use (default: one for each core)", real(1, 1025, int)),
}
_SHAPES: dict[str, dict] = {
    "train_file": {"nargs": "+"},
    "format": {"metavar": "NAME"},
    "split_files": {"nargs": 2, "metavar": ("TRAIN", "DEV")},
}


def add_shared(flag: Flag, names: Iterable[str], **options: Any) -> None:
    for name in names:
        flag(name, *(QUESTIONS | OUTPUTS | _OTHERS)[name], **_SHAPES.get(name, {}) | options)


def complete_shared(flags: Namespace, trains: bool) -> None:
    """Fill in the defaults of the QUESTIONS and the OUTPUTS, and check how they are combined."""
    flags.nbest = flags.nbest or NBEST
    if flags.debug:
        flags.max_train, flags.max_dev = flags.max_train or DEBUG_QUESTIONS, flags.max_dev or DEBUG_QUESTIONS
    has_dev = flags.dev_file or flags.dev_fraction
    answers = flags.predictions_file or not trains
    refuse(
        (trains and not flags.train_file, "give a --train_file, or --test_only True with --pre_trained"),
        (flags.dev_file and flags.dev_fraction, "give a --dev_file or a --dev_fraction, not both"),
        (flags.dev_fraction and not flags.train_file, "--dev_fraction splits the --train_file; give one"),
        (flags.split_files and not flags.dev_fraction, "--split_files needs a --dev_fraction"),
        (answers and not (has_dev or flags.test_file), "give the --dev_file to predict"),
        (flags.test_predictions_file and not flags.test_file, "--test_predictions_file needs a --test_file"),
        (flags.max_dev and not has_dev, "--max_dev and --debug shorten a --dev_file, never the --test_file"),
    )


def refuse(*rules: tuple[object, str]) -> None:
    """Raise the message of the first rule whose condition holds."""
    for is_wrong, message in rules:
        if is_wrong:
            raise UserError(f"{message}; see --help")
