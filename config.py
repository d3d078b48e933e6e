"""The settings of main.py, as tables, and its flags. A later source beats an earlier one:

1. DEFAULTS
2. the reader's `paper`, and WITHOUT_GLOVE where that applies
3. the preset, then what the reader's paper gives for that data set
4. with --aids, the reader's `aids` and `with_aids`, the preset's, and COUNTED_VECTORS if they are counted
5. the flags
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cloze_reader.common import cli
from cloze_reader.common.cli import Parser, boolean, count, flag_adder, non_negative, positive, real
from cloze_reader.common.errors import UserError

__all__ = ["get_args"]

Table = dict[str, Any]

# The settings that every reader has. The values are the original code's.
SHARED: Table = dict(
    embedding_size=100, embedding_range=0.01, hidden_size=128, num_layers=1, bidir=True, rnn_type="gru",
    lowercase=True, max_words=50_000, dropout_rate=0.2, optimizer="sgd", learning_rate={}, lr_decay=1.0,
    grad_clipping=10.0, l2=0.0, batch_size=32, random_seed=1013, rnn_backend="fused",
    count_vectors=False, average_weights=0, share_documents=False,
)  # fmt: skip
DEFAULTS: Table = SHARED | dict(
    reader="stanford", aids=False, num_epoches=100, eval_iter=100, patience=0, model_file="model.safetensors",
    nbest=5, ensemble="all", precision="float32", test_only=False, debug=False, resume=False,
)  # fmt: skip
# A table's `learning_rate` changes these, so that a rate meant for one optimiser never reaches another.
LEARNING_RATES = {"sgd": 0.1, "adam": 0.001, "rmsprop": 0.001}


@dataclass(frozen=True)
class Recipe:
    network: str  # its function in cloze_reader/readers.py
    paper: Table  # with the sizes for CNN. A reader has these settings and SHARED, and refuses all others.
    by_data_set: dict[str, Table] = field(default_factory=dict)  # by preset
    aids: Table = field(default_factory=dict)  # ours; docs/models.md explains each
    with_aids: Table = field(default_factory=dict)  # the paper's settings that --aids changes too
    glove: bool = False  # whether its paper starts from GloVe's vectors
    departure: str = ""  # from the paper as printed, for the log
    unguided: str = ""  # what the log tells users to expect without --gap_guide

    @property
    def settings(self) -> list[str]:
        return list(SHARED | self.paper)


def _sizes(embedding: int, hidden: int, **others: Any) -> Table:
    return dict(embedding_size=embedding, hidden_size=hidden, **others)


POINTER: Table = dict(
    lowercase=False, max_words=0, optimizer="adam", embedding_range=0.1, dropout_rate=0.0, in_query=False,
    hide_names=0.0,
)  # fmt: skip
AIDS: Table = dict(average_weights=400, share_documents=True, count_vectors=True)
POINTER_AIDS: Table = AIDS | dict(hide_names=0.5)

READERS = {
    "stanford": Recipe(
        "stanford",
        paper=dict(att_func="bilinear", relabeling=True, word_dropout=False, gap_guide=0),
        by_data_set={"dailymail": _sizes(100, 256)},
        aids=AIDS | dict(gap_guide=2000, average_weights=1000),
        # GloVe's numbers spread over about ±0.7, and it has no vectors for the markers.
        with_aids=dict(
            optimizer="adam", learning_rate={"adam": 0.002}, embedding_range=0.7, dropout_rate=0.0
        ),
        glove=True,
        departure="Each element of the gradient is clipped, as in the authors' code, and not its norm",
        unguided="A long plateau is normal: accuracy may stay flat for an epoch. --aids True avoids it",
    ),
    "as": Recipe(
        "attention_sum",
        paper=POINTER | _sizes(128, 384, word_dropout=False),
        by_data_set={"dailymail": _sizes(384, 512), "cbt-ne": _sizes(384, 384), "cbt-cn": _sizes(384, 256)},
        aids=POINTER_AIDS,
    ),
    "cas": Recipe(
        "consensus",
        paper=POINTER | _sizes(384, 256, learning_rate={"adam": 0.0005}, cas_mode="avg", cas_softmax=False),
        by_data_set={
            "cbt-ne": _sizes(384, 384), "cbt-cn": _sizes(384, 384), "pd": _sizes(256, 256, dropout_rate=0.1)
        },
        aids=POINTER_AIDS,
        departure="The printed second softmax cannot give the printed scores, so it needs --cas_softmax",
    ),
    "aoa": Recipe(
        "attention_over_attention",
        paper=POINTER | _sizes(
            384, 256, embedding_range=0.05, dropout_rate=0.1, word_dropout=False, l2=0.0001,
            grad_clipping=5.0, gap_guide=0,
        ),
        by_data_set={"cbt-ne": _sizes(384, 384), "cbt-cn": _sizes(384, 256)},
        aids=POINTER_AIDS | dict(gap_guide=2000),
        with_aids=dict(word_dropout=True),
    ),
    "ga": Recipe(
        "gated_attention",
        paper=POINTER | _sizes(100, 256, dropout_rate=0.2, learning_rate={"adam": 0.0005}, hops=3),
        by_data_set={
            "cnn": dict(lr_decay=0.67),
            "dailymail": dict(dropout_rate=0.1, lr_decay=0.67),
            "cbt-ne": _sizes(100, 128, dropout_rate=0.4, in_query=True, lr_decay=0.67),
            "cbt-cn": _sizes(100, 128, dropout_rate=0.4, in_query=True, lr_decay=0.67),
        },
        aids=POINTER_AIDS,
        glove=True,
        departure="There is no character encoder",
    ),
}  # fmt: skip

# eval_iter keeps evaluation under a tenth of a run, and patience is about one epoch of evaluations.
PAPER_PRESETS: dict[str, Table] = {
    "cnn": dict(num_epoches=30, eval_iter=1000, patience=12),
    "dailymail": dict(num_epoches=30, eval_iter=9000, patience=4),
    "cbt-ne": dict(num_epoches=10, eval_iter=500, patience=7),
    "cbt-cn": dict(num_epoches=10, eval_iter=500, patience=7),
    "pd": dict(num_epoches=10, eval_iter=2000, patience=14, max_words=100_000),
}
PRESETS = PAPER_PRESETS | {"laptop": _sizes(128, 128, num_epoches=5, eval_iter=500, patience=7, aids=True)}
PRESET_AIDS = {"laptop": dict(learning_rate={"adam": 0.002})}  # small layers train well at a higher rate

# SGD moves random vectors too little to learn anything.
WITHOUT_GLOVE: Table = dict(optimizer="adam")
# Adam soon overwrites short vectors, and under L2 it erases those of rare words.
COUNTED_VECTORS: Table = dict(embedding_range=1.0, l2=0.0)


def get_args(argv: Sequence[str] | None = None) -> argparse.Namespace:
    """Every flag's value for a new run. `given` holds those that the user typed."""
    typed = vars(make_parser().parse_args(argv))
    given = {name: value for name, value in typed.items() if value is not None}
    args = argparse.Namespace(**typed | merged(READERS[(DEFAULTS | given)["reader"]], given), given=given)
    _check_combination(args)
    if "reader" in given or not (args.pre_trained or args.resume):  # else a stored file names the reader
        check_settings(args.reader, READERS[args.reader], given)
    return args


def merged(recipe: Recipe, given: Table) -> Table:
    """All five sources."""
    values = DEFAULTS | recipe.paper
    if recipe.glove and not given.keys() & {"embedding_file", "pre_trained"}:
        values |= WITHOUT_GLOVE
    values |= chosen(recipe, given)
    if "learning_rate" not in given:
        values["learning_rate"] = (LEARNING_RATES | values["learning_rate"])[values["optimizer"]]
    return values


def chosen(recipe: Recipe, given: Table) -> Table:
    """The last three sources: what the user asked for."""
    preset = given.get("preset", "")
    values = PRESETS.get(preset, {}) | recipe.by_data_set.get(preset, {})
    if (values | given).get("aids"):
        values |= recipe.aids | recipe.with_aids | PRESET_AIDS.get(preset, {})
    elif given.get("aids") is False:
        values |= {name: (DEFAULTS | recipe.paper)[name] for name in recipe.aids}
    # An aid gives way to a flag that leaves it nothing to do.
    if given.keys() & {"embedding_file", "pre_trained"}:
        values.pop("count_vectors", None)
    if "pre_trained" in given:
        values.pop("gap_guide", None)  # trained attention needs no leading
    if (values | given).get("count_vectors"):
        values |= COUNTED_VECTORS
    if given.get("debug"):
        values |= dict(max_train=100, max_dev=100)
    return values | given


def foreign(recipe: Recipe, given: Table) -> list[str]:
    """Those flags that are settings of other readers only."""
    settings = {name for other in READERS.values() for name in other.settings}
    return [name for name in given if name in settings and name not in recipe.settings]


def check_settings(reader: str, recipe: Recipe, given: Table) -> None:
    """A reader refuses a setting that it lacks, unless the flag only turns that off."""
    for name in filter(given.get, foreign(recipe, given)):
        others = ", ".join(other for other in READERS if name in READERS[other].settings)
        raise UserError(f"--{name} is a setting of {others}, and not of {reader}; leave it out")


def _check_combination(args: argparse.Namespace) -> None:
    training, members = not args.test_only, len(args.pre_trained or ())
    has_dev, counts = args.dev_file or args.dev_fraction, args.given.get("count_vectors")
    for wrong, message in (
        (training and not args.train_file, "give a --train_file, or --test_only True with --pre_trained"),
        (training and not has_dev, "give a --dev_file, or a --dev_fraction"),
        (training and members > 1, "several --pre_trained models are an ensemble; add --test_only True"),
        (args.dev_file and args.dev_fraction, "give a --dev_file or a --dev_fraction, not both"),
        (args.dev_fraction and not args.train_file, "--dev_fraction splits the --train_file; give one"),
        (args.split_files and not args.dev_fraction, "--split_files needs a --dev_fraction"),
        (args.test_only and not members, "--test_only needs a model; give one or more with --pre_trained"),
        (not (has_dev or args.test_file), "give the --dev_file to predict"),
        (args.max_dev and not has_dev, "--max_dev and --debug shorten a --dev_file, never the --test_file"),
        (args.test_predictions_file and not args.test_file, "--test_predictions_file needs a --test_file"),
        (args.ensemble != "all" and training, "--ensemble is for trained models; add --test_only True"),
        (args.ensemble != "all" and not args.select_file, "--ensemble top or greedy needs a --select_file"),
        (args.select_file and args.ensemble == "all", "--select_file needs --ensemble top or greedy"),
        (args.precision == "bf16" and args.rnn_backend == "scan", "--precision bf16 is not for scan"),
        (counts and args.embedding_file, "give --count_vectors or an --embedding_file, not both"),
        (counts and members and training, "--count_vectors is for a new model, not a --pre_trained one"),
    ):  # fmt: skip
        if wrong:
            raise UserError(f"{message}; see --help")


def make_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s --train_file train.txt --dev_file valid.txt [options]\n"
        "       %(prog)s --test_only True --pre_trained MODEL [MODEL ...] --dev_file test.txt [options]",
        description="Train a cloze reader as its paper says, or predict with trained ones. "
        "Booleans take True or False.",
    )

    def group(title: str) -> cli.Flag:
        """An absent flag is None, so that the tables can fill it in."""
        return flag_adder(parser.add_argument_group(title), _defaults_of)

    flag = group("data")
    flag("train_file", "questions to learn from: a file in any format, or a folder of .question files")
    flag("dev_file", "questions that choose the best model; with --test_only, the questions to answer")
    flag("dev_fraction", "hold out this share of the training file instead", cli.share)
    flag("test_file", "questions that are scored once, with the best model")
    flag("format", "of the questions, as docs/data.md names them (default: by content)", metavar="NAME")
    flag("embedding_file", "word vectors as text (GloVe, word2vec, fastText); sets the embedding size")
    flag("max_train", "read only the first N training examples", positive)
    flag("max_dev", "read only the first N development examples", positive)
    flag("debug", "read only 100 of each", boolean)
    flag("cache_dir", "where parsed files are kept (default: $CLOZE_READER_CACHE or ~/.cache/cloze-reader)")

    flag = group("model")
    flag("reader", "which network", list(READERS))
    flag("preset", "the paper's sizes for a data set; laptop has sizes of 128, and --aids", list(PRESETS))
    flag("embedding_size", "size of a word vector", positive)
    flag("embedding_range", "random word vectors are drawn between -X and X", non_negative)
    flag("hidden_size", "size of a state, in each direction", positive)
    flag("num_layers", "recurrent layers", positive)
    flag("bidir", "read in both directions", boolean)
    flag("rnn_type", "the recurrent cell", ["gru", "lstm"])
    flag("lowercase", "read all text in lower case", boolean)
    flag("max_words", "learn vectors for the N commonest words; 0 is all", count)
    flag("att_func", "the attention", ["bilinear", "mlp", "dot", "avg", "last"])
    flag("relabeling", "renumber entities, or candidates, by first appearance", boolean)
    flag("cas_mode", "how the query words' attentions are merged", ["sum", "avg", "max"])
    flag("cas_softmax", "the second softmax, as the paper prints it, instead of renormalising", boolean)
    flag("hops", "how many times the document is read", positive)
    flag("in_query", "mark the document's words that the query has", boolean)

    flag = group("training")
    flag("optimizer", "the update rule; with no --embedding_file, adam replaces sgd", list(LEARNING_RATES))
    rates = "(default: sgd 0.1, else 0.001; adam: cas and ga 0.0005, the aids of stanford and laptop 0.002)"
    flag("learning_rate", rates, non_negative, short="-lr")
    flag("lr_decay", "multiplies the learning rate after each epoch", cli.factor)
    flag("grad_clipping", "the gradient's largest norm; for stanford, element; 0 is none", non_negative)
    flag("dropout_rate", "on the embeddings; for cas, on the encoders; for ga, on the gates", real(0, 1))
    flag("word_dropout", "drop whole words for a batch, not single numbers; it is much faster", boolean)
    flag("l2", "weight of half the embeddings' squared norm in the loss", non_negative)
    flag("batch_size", "examples in an update", positive)
    flag("num_epoches", "passes over the training data", positive)
    flag("max_updates", "stop after N updates", positive)
    flag("eval_iter", "evaluate and save every N updates", positive)
    flag("patience", "after the first epoch, stop once N evaluations bring no gain; 0 is never", count)
    flag("random_seed", "fixes the whole run", cli.seed)
    flag("resume", "go on from MODEL_FILE.state, if there is one", boolean)

    flag = group("our aids to training, which the papers do not have")
    flag("aids", "turn on all of this reader's aids, or off; each one's own flag wins", boolean)
    guide = "lead the attention, ever less over N updates: aoa's to the gap, stanford's to what fills it"
    flag("gap_guide", guide, count)
    flag(
        "count_vectors",
        "count starting vectors in the training text; sets --embedding_range 1 --l2 0",
        boolean,
    )
    unseen = "the share of names that get a random vector in each batch, as an unseen word would"
    flag("hide_names", unseen, real(0, 1))
    flag("average_weights", "evaluate and keep a running mean of the weights over about N updates", count)
    flag("share_documents", "batch a story's questions together, and encode it once", boolean)

    flag = group("trained models")
    flag(
        "pre_trained",
        "a model to start from or to test, or news for ours; several are an ensemble",
        nargs="+",
    )
    flag("test_only", "predict without training", boolean)
    flag("ensemble", "use all members, the best 70 percent, or those that help", ["all", "top", "greedy"])
    flag("select_file", "validation questions, on which the members are chosen")

    flag = group("output")
    flag("model_file", "the model that is best on the development set")
    flag("predictions_file", "answers to the development set (or to the test set, if that is the only one)")
    flag("test_predictions_file", "answers to the test set")
    flag("nbest", "answers listed for each question", positive)
    flag("split_files", "get the two parts that --dev_fraction makes", nargs=2, metavar=("TRAIN", "DEV"))
    flag("members_file", "a JSON list of the models that the ensemble uses")
    flag("metrics_file", "a JSON line for each evaluation (default: MODEL_FILE.metrics.jsonl)")
    flag("log_file", "also append the log to this file")

    flag = group("speed")
    flag("threads", "CPU threads (default: every core)", real(1, 1025, int))
    flag("rnn_backend", "our kernels, or Lasagne's plain layers and updates", ["fused", "scan"])
    flag("precision", "of the factors in matrix products; bf16 needs AVX-512 BF16", ["float32", "bf16"])
    return parser


def _defaults_of(name: str) -> str:
    """For --help: the readers that have a flag, and their defaults."""
    values = {reader: (DEFAULTS | recipe.paper).get(name) for reader, recipe in READERS.items()}
    values = {reader: value for reader, value in values.items() if not isinstance(value, dict | None)}
    if not values:
        return ""
    usual = next(iter(values.values()))
    others = "".join(f"; {reader} {value}" for reader, value in values.items() if value != usual)
    return ("" if len(values) == len(READERS) else f"for {', '.join(values)}; ") + f"default: {usual}{others}"
