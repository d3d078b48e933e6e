"""What main.py finds out about its files before any slow work."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, fields, replace

from cloze_reader.data.embeddings import vector_size
from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath, check_writable
from cloze_reader.formats import read_examples
from cloze_reader.settings import Architecture, Settings
from cloze_reader.training.checkpoints import RunFiles, SavedModel, SavedRun


def check_files(args: Namespace) -> None:
    """Each input opens and starts as it should, and no output would land on another file in use."""
    reads_training = not args.test_only or args.dev_fraction
    for path in (reads_training and args.train_file, args.dev_file, args.test_file, args.select_file):
        if path:
            next(read_examples(path, args.format))

    used: list[AnyPath | None] = [args.train_file, args.dev_file, args.test_file, args.select_file]
    used.append(args.embedding_file)
    if not args.test_only:
        model, state, metrics = RunFiles.beside(args.model_file, args.metrics_file)
        for path in model, state:
            check_writable(path, used, of_run=True)  # the model may be the --pre_trained one
            used.append(path)
        check_writable(metrics, used)
        used.append(metrics)
    used += args.pre_trained or []
    outputs = [args.predictions_file, args.test_predictions_file, args.members_file, args.log_file]
    for path in filter(None, outputs + (args.split_files or [])):
        check_writable(path, used)
        used.append(path)


def new_settings(args: Namespace) -> Settings:
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    if args.embedding_file is None:
        return settings
    return replace(
        settings, embedding_size=vector_size(args.embedding_file, args.given.get("embedding_size"))
    )


def read_model(path: AnyPath, args: Namespace) -> SavedModel:
    """A model with its own settings, less those that a flag may change. Contradicting flags are refused."""
    saved = SavedModel.read(path)
    changes = {field.name: args.given[field.name] for field in fields(Settings) if field.name in args.given}
    for name in (field.name for field in fields(Architecture)):
        if changes.get(name, own := getattr(saved.settings, name)) != own:
            raise UserError(f"was trained with --{name} {own}, not {changes[name]}; leave out the flag", path)
    if args.embedding_file:  # the original needs one here, so its command lines have it
        size = vector_size(args.embedding_file, args.given.get("embedding_size"))
        if size != saved.settings.embedding_size:
            cause = f"has its own vectors, of size {saved.settings.embedding_size} and not {size}"
            raise UserError(f"{cause}; leave out --embedding_file", path)
    return replace(saved, settings=replace(saved.settings, **changes))


def resumed_settings(saved: SavedRun, wanted: Settings, args: Namespace) -> Settings:
    """The run's own, whatever the defaults are now. A flag or a preset that contradicts them is refused."""
    for name, before in asdict(saved.settings).items():
        if name in args.chosen and name != "rnn_backend" and getattr(wanted, name) != before:
            raise saved.refusal(name, f"{before}, not {getattr(wanted, name)}")
    return replace(saved.settings, rnn_backend=wanted.rnn_backend)


def check_same_split(members: Sequence[SavedModel]) -> None:
    """One member's held-out questions must not be another's training data."""
    if len({member.settings.random_seed if member.settings.seeded_split else None for member in members}) > 1:
        cause = "version 1.0 split the file by the seed, so these models held out different questions"
        raise UserError(f"{cause}; give a --dev_file instead of --dev_fraction")
