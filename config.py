"""The flags of main.py. A flag beats a preset, and a preset beats the reader's defaults."""

import argparse
from collections.abc import Sequence
from dataclasses import MISSING, fields
from numbers import Real
from os import PathLike
from typing import Any

from cloze_reader import cli
from cloze_reader.cli import Parser, boolean, count, flag_adder, non_negative, positive, real
from cloze_reader.errors import UserError
from cloze_reader.settings import Settings

__all__ = ["get_args"]

# The original code's defaults, which are the Stanford reader's.
DEFAULTS: dict[str, Any] = {own.name: own.default for own in fields(Settings) if own.default is not MISSING}
DEFAULTS |= dict(
    reader="stanford", embedding_size=100, embedding_range=0.01, hidden_size=128, num_layers=1, bidir=True,
    rnn_type="gru", att_func="bilinear", cas_mode="avg", cas_softmax=False, relabeling=True, lowercase=True,
    max_words=50_000, dropout_rate=0.2, optimizer="sgd", grad_clipping=10.0, l2=0.0, batch_size=32,
    num_epoches=100, eval_iter=100, patience=0, random_seed=1013, model_file="model.safetensors", nbest=5,
    ensemble="all", precision="float32", test_only=False, debug=False, resume=False, seeded_split=False,
)  # fmt: skip
# For an optimiser that is not the reader's own.
LEARNING_RATES = {"sgd": 0.1, "adam": 0.001, "rmsprop": 0.001}

# Each reader's function in cloze_reader/readers.py, and its paper's settings, with the sizes for CNN.
_POINTER = dict(lowercase=False, max_words=0, optimizer="adam", embedding_range=0.1, dropout_rate=0.0)
READERS: dict[str, dict[str, Any]] = {
    "stanford": dict(network="stanford"),
    "as": dict(_POINTER, network="attention_sum", embedding_size=128, hidden_size=384),
    "cas": dict(_POINTER, network="consensus", embedding_size=384, hidden_size=256, learning_rate=0.0005),
    "aoa": dict(
        _POINTER, network="attention_over_attention", embedding_size=384, hidden_size=256,
        embedding_range=0.05, dropout_rate=0.1, word_dropout=True, l2=0.0001, grad_clipping=5.0,
        gap_guide=2000,
    ),
    "ga": dict(
        _POINTER, network="gated_attention", embedding_size=100, hidden_size=256, dropout_rate=0.2,
        learning_rate=0.0005,
    ),
}  # fmt: skip

# eval_iter keeps evaluation under a tenth of a run, and patience is about one epoch of evaluations.
PRESETS: dict[str, dict[str, Any]] = {
    "cnn": dict(num_epoches=30, eval_iter=1000, patience=12),
    "dailymail": dict(num_epoches=30, eval_iter=9000, patience=4),
    "cbt-ne": dict(num_epoches=10, eval_iter=500, patience=7),
    "cbt-cn": dict(num_epoches=10, eval_iter=500, patience=7),
    "pd": dict(num_epoches=10, eval_iter=2000, patience=14, max_words=100_000),
    "laptop": dict(num_epoches=5, eval_iter=500, patience=7, embedding_size=128, hidden_size=128),
}

# Our aids to training, with the presets that they were tuned for. docs/models.md explains each.
AIDED_PRESETS = ("cbt-ne", "cbt-cn", "laptop")
AIDS: dict[str, Any] = dict(average_weights=400)
POINTER_AIDS: dict[str, Any] = dict(count_vectors=True, hide_names=0.5)
# Adam soon overwrites short vectors, and under L2 it erases those of rare words.
WITH_COUNTED_VECTORS: dict[str, Any] = dict(embedding_range=1.0, l2=0.0)


def _sizes(embedding: int, hidden: int) -> dict[str, int]:
    return {"embedding_size": embedding, "hidden_size": hidden}


# What a paper sets for one data set. Where it gives no size, the reader keeps its size for CNN.
PAPER_SETTINGS: dict[tuple[str, str], dict[str, Any]] = {
    ("stanford", "dailymail"): _sizes(100, 256),
    ("as", "dailymail"): _sizes(384, 512),
    ("as", "cbt-ne"): _sizes(384, 384),
    ("as", "cbt-cn"): _sizes(384, 256),
    ("cas", "cbt-ne"): _sizes(384, 384),
    ("cas", "cbt-cn"): _sizes(384, 384),
    ("cas", "pd"): dict(_sizes(256, 256), dropout_rate=0.1),
    ("aoa", "cbt-ne"): _sizes(384, 384),
    ("aoa", "cbt-cn"): _sizes(384, 256),
    ("ga", "cnn"): dict(lr_decay=0.67),
    ("ga", "dailymail"): dict(dropout_rate=0.1, lr_decay=0.67),
    ("ga", "cbt-ne"): dict(_sizes(100, 128), dropout_rate=0.4, in_query=True, lr_decay=0.67),
    ("ga", "cbt-cn"): dict(_sizes(100, 128), dropout_rate=0.4, in_query=True, lr_decay=0.67),
}


def get_args(argv: Sequence[str] | None = None) -> argparse.Namespace:
    """Every flag's value. `given` holds those that the user typed, and `chosen` the preset's too."""
    typed = vars(make_parser().parse_args(argv))
    given = {name: value for name, value in typed.items() if value is not None}
    reader, preset = given.get("reader", DEFAULTS["reader"]), given.get("preset", "")
    of_preset = PRESETS.get(preset, {}) | PAPER_SETTINGS.get((reader, preset), {})
    values = DEFAULTS | READERS[reader] | of_preset
    if preset in AIDED_PRESETS:
        values |= AIDS if reader == "stanford" else AIDS | POINTER_AIDS
    values["count_vectors"] &= "embedding_file" not in given
    if given.get("count_vectors", values["count_vectors"]):
        values |= WITH_COUNTED_VECTORS
    # SGD moves random vectors too little to learn anything: it needs those of a file, or of a model.
    deciding = {"optimizer", "learning_rate", "embedding_file", "pre_trained"}
    values["adam_for_sgd"] = values["optimizer"] == "sgd" and deciding.isdisjoint(given)
    values["optimizer"] = "adam" if values["adam_for_sgd"] else given.get("optimizer", values["optimizer"])
    values["learning_rate"] = default_rate(reader, values["optimizer"], preset)
    if given.get("debug"):
        values |= {"max_train": 100, "max_dev": 100}
    args = argparse.Namespace(**typed | values | given, given=given, chosen=of_preset | given)
    _check_combination(args)
    return args


def default_rate(reader: str, optimizer: str, preset: str | None) -> float:
    if (preset, optimizer) == ("laptop", "adam"):
        return 0.002  # narrow layers bear longer steps
    own = DEFAULTS | READERS.get(reader, {})
    return (
        own["learning_rate"]
        if optimizer == own["optimizer"] and "learning_rate" in own
        else LEARNING_RATES[optimizer]
    )


def as_words(flags: dict[str, Any]) -> list[str]:
    """Keyword arguments as a command line. None leaves a flag out."""
    words = []
    for name, value in flags.items():
        if isinstance(value, list | tuple) and all(isinstance(item, str | PathLike) for item in value):
            words += [f"--{name}", *map(str, value)]
        elif isinstance(value, str | Real | PathLike):
            words.append(f"{'-lr' if name == 'lr' else '--' + name}={value}")
        elif value is not None:
            raise UserError(f"{name} takes what its flag does, such as a path, not a {type(value).__name__}")
    return words


def _check_combination(args: argparse.Namespace) -> None:
    training, members = not args.test_only, len(args.pre_trained or ())
    for wrong, message in (
        (training and not args.train_file, "give a --train_file, or --test_only True with --pre_trained"),
        (training and not (args.dev_file or args.dev_fraction), "give a --dev_file, or a --dev_fraction"),
        (training and members > 1, "several --pre_trained models are an ensemble; add --test_only True"),
        (args.dev_file and args.dev_fraction, "give a --dev_file or a --dev_fraction, not both"),
        (args.dev_fraction and not args.train_file, "--dev_fraction splits the --train_file; give one"),
        (args.split_files and not args.dev_fraction, "--split_files needs a --dev_fraction"),
        (args.test_only and not members, "--test_only needs a model; give one or more with --pre_trained"),
        (not (args.dev_file or args.dev_fraction or args.test_file), "give the --dev_file to predict"),
        (args.test_predictions_file and not args.test_file, "--test_predictions_file needs a --test_file"),
        (args.ensemble != "all" and training, "--ensemble is for trained models; add --test_only True"),
        (args.ensemble != "all" and not args.select_file, "--ensemble top or greedy needs a --select_file"),
        (args.select_file and args.ensemble == "all", "--select_file needs --ensemble top or greedy"),
        (args.precision == "bf16" and args.rnn_backend == "scan", "--precision bf16 is not for scan"),
        (args.hide_names and args.network == "stanford" and not members, "--hide_names is not for stanford"),
        (args.count_vectors and args.embedding_file, "give --count_vectors or an --embedding_file, not both"),
        (args.in_query and args.network == "stanford" and not members, "--in_query is not for stanford"),
    ):  # fmt: skip
        if wrong:
            raise UserError(f"{message}; see --help")


def make_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s --train_file train.txt --dev_file valid.txt [options]\n"
        "       %(prog)s --test_only True --pre_trained MODEL [MODEL ...] --dev_file test.txt [options]",
        description="Train a cloze reader, or predict with trained ones. Booleans take True or False.",
    )
    defaults = {reader: DEFAULTS | own for reader, own in READERS.items()}

    flag = flag_adder(parser.add_argument_group("data"), defaults)
    flag("train_file", "questions to learn from: a file in any format, or a folder of .question files")
    flag("dev_file", "questions that choose the best model; with --test_only, the questions to answer")
    flag("dev_fraction", "hold out this share of the training file instead", cli.share)
    flag("test_file", "questions that are scored once, with the best model")
    flag(
        "format",
        "stanford, deepmind, cbt, chinese, cmrc, lambada or jsonl (default: by content)",
        metavar="NAME",
    )
    flag("embedding_file", "word vectors as text (GloVe, word2vec, fastText); sets the embedding size")
    flag("max_train", "read only the first N training examples", positive)
    flag("max_dev", "read only the first N development examples", positive)
    flag("debug", "read only 100 of each", boolean)
    flag("cache_dir", "where parsed files are kept (default: $CLOZE_READER_CACHE or ~/.cache/cloze-reader)")

    flag = flag_adder(parser.add_argument_group("model"), defaults)
    flag("reader", "which network", list(READERS))
    flag("preset", "sizes and a schedule; CBT's, and laptop (128/128), turn on our aids", list(PRESETS))
    flag("embedding_size", "size of a word vector", positive)
    flag("hidden_size", "size of a state, in each direction", positive)
    flag("num_layers", "recurrent layers", positive)
    flag("bidir", "read in both directions", boolean)
    flag("rnn_type", "the recurrent cell", ["gru", "lstm"])
    flag("lowercase", "fold case", boolean)
    flag("max_words", "learn vectors for the N commonest words; 0 is all", count)
    flag("att_func", "stanford: the attention", ["bilinear", "mlp", "dot", "avg", "last"])
    flag("relabeling", "stanford: renumber entities, or candidates, by first appearance", boolean)
    flag("cas_mode", "cas: how the query words' attentions are merged", ["sum", "avg", "max"])
    flag("cas_softmax", "cas: the second softmax, as the paper prints it, instead of renormalising", boolean)
    flag("hops", "ga: how many times the document is read", positive)
    flag("in_query", "all but stanford: mark the document's words that the query has", boolean)

    flag = flag_adder(parser.add_argument_group("training"), defaults)
    flag(
        "optimizer",
        "the update rule; adam stands in for sgd where there are no word vectors and no -lr",
        list(LEARNING_RATES),
    )
    flag(
        "learning_rate",
        "(default: 0.1 for sgd, else 0.001; 0.0005 for cas and ga; 0.002 for adam with the preset laptop)",
        non_negative,
        short="-lr",
    )
    flag("lr_decay", "multiplies the learning rate after each epoch", cli.factor)
    flag("grad_clipping", "the gradient's largest norm; for stanford, element; 0 is none", non_negative)
    flag(
        "dropout_rate",
        "on the embeddings; for cas, on the encoders' outputs; for ga, on the gates'",
        real(0, 1),
    )
    flag(
        "word_dropout",
        "as, aoa: drop whole words for a batch, not single numbers; it is much faster",
        boolean,
    )
    flag("l2", "weight of half the embeddings' squared norm in the loss", non_negative)
    flag(
        "gap_guide",
        "aoa: lead β to the gap, ever less over the first N updates; 0 is the paper's loss",
        count,
    )
    flag("count_vectors", "start from long vectors counted in the training text, with no --l2", boolean)
    flag("hide_names", "all but stanford: the share of a batch's names that pass for unseen", real(0, 1))
    flag("average_weights", "evaluate and keep a running mean of the weights over about N updates", count)
    flag("batch_size", "examples in an update", positive)
    flag("num_epoches", "passes over the training data", positive)
    flag("max_updates", "stop after N updates", positive)
    flag("eval_iter", "evaluate and save every N updates", positive)
    flag("patience", "after the first epoch, stop once N evaluations bring no gain; 0 is never", count)
    flag("random_seed", "fixes the whole run", cli.seed)
    flag("resume", "go on from MODEL_FILE.state, if there is one", boolean)

    flag = flag_adder(parser.add_argument_group("trained models"), defaults)
    flag("pre_trained", "a model to start from or to test; several are an ensemble", nargs="+")
    flag("test_only", "predict without training", boolean)
    flag("ensemble", "use all members, the best 70 percent, or those that help", ["all", "top", "greedy"])
    flag("select_file", "validation questions, on which the members are chosen")

    flag = flag_adder(parser.add_argument_group("output"), defaults)
    flag("model_file", "the model that is best on the development set")
    flag("predictions_file", "answers to the development set (or to the test set, if that is the only one)")
    flag("test_predictions_file", "answers to the test set")
    flag("nbest", "answers listed for each question", positive)
    flag("split_files", "get the two parts that --dev_fraction makes", nargs=2, metavar=("TRAIN", "DEV"))
    flag("members_file", "a JSON list of the models that the ensemble uses")
    flag("metrics_file", "a JSON line for each evaluation (default: MODEL_FILE.metrics.jsonl)")
    flag("log_file", "also append the log to this file")

    flag = flag_adder(parser.add_argument_group("speed"), defaults)
    flag("threads", "CPU threads (default: every core)", real(1, 1025, int))
    flag("rnn_backend", "our kernels, or Lasagne's plain layers and updates", ["fused", "scan"])
    flag("precision", "of the factors in matrix products; bf16 needs AVX-512 BF16", ["float32", "bf16"])
    return parser
