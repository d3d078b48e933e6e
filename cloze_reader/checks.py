"""What main.py finds out about its files, before any slow work."""

from argparse import Namespace

from cloze_reader.common.outputs import (
    LOG,
    MEMBERS,
    METRICS,
    MODEL,
    PREDICTIONS,
    SPLIT,
    STATE,
    check_all_writable,
)
from cloze_reader.formats import read_examples
from cloze_reader.training.checkpoints import RunFiles


def check_files(args: Namespace) -> None:
    """Each input opens and starts as it should, and no output would land on another file in use."""
    reads_training = not args.test_only or args.dev_fraction
    for path in (reads_training and args.train_file, args.dev_file, args.test_file, args.select_file):
        if path:
            next(read_examples(path, args.format, find_names=True))  # which refuses least

    inputs = [args.train_file, args.dev_file, args.test_file, args.select_file, args.embedding_file]
    outputs = [(args.predictions_file, PREDICTIONS), (args.test_predictions_file, PREDICTIONS)]
    outputs += [(args.members_file, MEMBERS), (args.log_file, LOG)]
    outputs += [(path, SPLIT) for path in args.split_files or ()]
    if not args.test_only:
        files = RunFiles.beside(args.model_file, args.metrics_file)
        # Only the new model may replace a --pre_trained one, since a run keeps a copy.
        check_all_writable([(files.model, MODEL)], inputs)
        inputs.append(files.model)
        outputs = [(files.state, STATE), (files.metrics, METRICS), *outputs]
    check_all_writable(outputs, [*inputs, *(args.pre_trained or ())])
