"""What main.py finds out about its files, before any slow work."""

from argparse import Namespace

from cloze_reader.files import AnyPath, check_writable
from cloze_reader.formats import read_examples
from cloze_reader.training.checkpoints import RunFiles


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
