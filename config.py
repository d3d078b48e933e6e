"""The readers' settings, as tables, and the flags of main.py. A later source overrides an earlier one:

1. DEFAULTS
2. the reader's `paper`; and WITHOUT_GLOVE, if its paper has word vectors and the run has none
3. the preset, then the sizes that the reader's paper gives for that data set
4. with --aids: the reader's `aids` and `with_aids`, PRESET_AIDS, and COUNTED_VECTORS
5. the flags

`settings_for`, in cloze_reader/training/recipes.py, makes a run's `Settings` from them.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cloze_reader.common import cli
from cloze_reader.common.cli import Parser, boolean, count, flag_adder, non_negative, positive, real
from cloze_reader.common.errors import UserError
from cloze_reader.common.flags import OUTPUTS, QUESTIONS, add_shared, complete_shared, refuse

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
    ensemble="all", precision="float32", test_only=False, debug=False, resume=False,
)  # fmt: skip
# By optimiser. So is a table's `learning_rate`, so that SGD's rate is never used with Adam.
LEARNING_RATES = {"sgd": 0.1, "adam": 0.001, "rmsprop": 0.001}


@dataclass(frozen=True)
class Recipe:
    network: str  # its function in cloze_reader/readers.py
    paper: Table  # with the sizes for CNN. A reader has these settings and SHARED, and refuses all others.
    by_data_set: dict[str, Table] = field(default_factory=dict)  # what the paper changes, for each preset
    aids: Table = field(default_factory=dict)  # ours, which --aids turns on; docs/models.md explains each
    with_aids: Table = field(default_factory=dict)  # the paper's settings that --aids changes too
    glove: bool = False  # whether its paper starts from GloVe's vectors
    title: str = ""  # the last three are for the log
    departure: str = ""  # how our code differs from the paper as printed
    slow_start: str = ""  # what to expect without --gap_guide

    @property
    def settings(self) -> list[str]:
        return list(SHARED | self.paper)

    def as_published(self, preset: str | None) -> Table:
        values = SHARED | self.paper | PAPER_PRESETS.get(preset or "", {})
        values |= self.by_data_set.get(preset or "", {})
        return values | {"learning_rate": _learning_rate(values)}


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
        title="Stanford Attentive Reader",
        departure="As in the authors' code, each element of the gradient is clipped, and not its norm",
        slow_start="Expect the accuracy to stay flat for thousands of updates: about 7,000 on news. "
        "A small file needs many epochs for that. With --aids True, it rises within the first 1,000",
    ),
    "as": Recipe(
        "attention_sum",
        paper=POINTER | _sizes(128, 384, word_dropout=False),
        by_data_set={"dailymail": _sizes(384, 512), "cbt-ne": _sizes(384, 384), "cbt-cn": _sizes(384, 256)},
        aids=POINTER_AIDS,
        title="AS Reader",
    ),
    "cas": Recipe(
        "consensus",
        paper=POINTER | _sizes(384, 256, learning_rate={"adam": 0.0005}, cas_mode="avg", cas_softmax=False),
        by_data_set={
            "cbt-ne": _sizes(384, 384), "cbt-cn": _sizes(384, 384), "pd": _sizes(256, 256, dropout_rate=0.1)
        },
        aids=POINTER_AIDS,
        title="CAS Reader",
        departure="The paper's second softmax cannot reach its scores, so only --cas_softmax applies it",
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
        title="AoA Reader",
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
        title="Gated-Attention Reader",
        departure="The paper's character encoder is left out",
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


def parse_flags(argv: Sequence[str] | None = None) -> argparse.Namespace:
    """The flags that are not a reader's settings, with their defaults. `given` holds all that were typed."""
    typed = vars(make_parser().parse_args(argv))
    given = {name: value for name, value in typed.items() if value is not None}
    values = typed | DEFAULTS | PRESETS.get(given.get("preset", ""), {}) | given
    settings = {"reader", "aids", *(name for recipe in READERS.values() for name in recipe.settings)}
    flags = argparse.Namespace(**{name: values[name] for name in values.keys() - settings}, given=given)
    _check_combination(flags)
    return flags


def get_args(argv: Sequence[str] | None = None) -> argparse.Namespace:
    """Every flag's value for a new run. `given` holds those that the user typed."""
    flags = parse_flags(argv)
    given, reader = flags.given, (DEFAULTS | flags.given)["reader"]
    if "reader" in given or not given.keys() & {"pre_trained", "resume"}:  # or a stored file names the reader
        check_settings(reader, READERS[reader], given)
    absent = vars(make_parser().parse_args([]))
    return argparse.Namespace(**absent | vars(flags) | merged(READERS[reader], given))


def merged(recipe: Recipe, given: Table) -> Table:
    """All five sources."""
    values = DEFAULTS | recipe.paper
    if recipe.glove and not given.keys() & {"embedding_file", "pre_trained"}:
        values |= WITHOUT_GLOVE
    values |= chosen(recipe, given)
    return values if "learning_rate" in given else values | {"learning_rate": _learning_rate(values)}


def _learning_rate(values: Table) -> float:
    return (LEARNING_RATES | values["learning_rate"])[values["optimizer"]]


def chosen(recipe: Recipe, given: Table) -> Table:
    """The last three sources: what the user asked for."""
    preset = given.get("preset", "")
    values = PRESETS.get(preset, {}) | recipe.by_data_set.get(preset, {})
    if (values | given).get("aids"):
        values |= recipe.aids | recipe.with_aids | PRESET_AIDS.get(preset, {})
    elif given.get("aids") is False:
        values |= {name: (DEFAULTS | recipe.paper)[name] for name in recipe.aids}
    # Vectors are counted only where the run has no others to start from.
    if given.keys() & {"embedding_file", "pre_trained"}:
        values.pop("count_vectors", None)
    if "pre_trained" in given:
        values.pop("gap_guide", None)  # a trained attention needs no guide
    if (values | given).get("count_vectors"):
        values |= COUNTED_VECTORS
    return values | given


def foreign(recipe: Recipe, given: Table) -> list[str]:
    """The typed flags that are settings of other readers, but not of this one."""
    settings = {name for other in READERS.values() for name in other.settings}
    return [name for name in given if name in settings and name not in recipe.settings]


def check_settings(reader: str, recipe: Recipe, given: Table) -> None:
    """Refuse a setting that the reader lacks, unless the flag only turns it off."""
    for name in filter(given.get, foreign(recipe, given)):
        others = ", ".join(other for other in READERS if name in READERS[other].settings)
        raise UserError(f"--{name} is a setting of {others}, and not of {reader}; leave it out")


def _check_combination(flags: argparse.Namespace) -> None:
    trains, members, given = not flags.test_only, len(flags.pre_trained or ()), flags.given
    counts, scans = given.get("count_vectors"), given.get("rnn_backend") == "scan"
    complete_shared(flags, trains)
    refuse(
        (trains and not (flags.dev_file or flags.dev_fraction), "give a --dev_file, or a --dev_fraction"),
        (trains and members > 1, "several --pre_trained models are an ensemble; add --test_only True"),
        (flags.test_only and not members, "--test_only needs a model; give one or more with --pre_trained"),
        (flags.ensemble != "all" and trains, "--ensemble is for trained models; add --test_only True"),
        (flags.ensemble != "all" and not flags.select_file, "--ensemble top or greedy needs a --select_file"),
        (flags.select_file and flags.ensemble == "all", "--select_file needs --ensemble top or greedy"),
        (flags.precision == "bf16" and scans, "--precision bf16 is not for scan"),
        (counts and flags.embedding_file, "give --count_vectors or an --embedding_file, not both"),
        (counts and members and trains, "--count_vectors is for a new model, not a --pre_trained one"),
    )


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
    add_shared(flag, QUESTIONS)
    flag("embedding_file", "word vectors as text (GloVe, word2vec, fastText); sets the embedding size")

    flag = group("model")
    flag("reader", "which network to train", list(READERS))
    flag("preset", "the paper's sizes for a data set; laptop has sizes of 128, and --aids", list(PRESETS))
    flag("embedding_size", "size of a word vector", positive)
    flag("embedding_range", "random word vectors are drawn between -X and X", non_negative)
    flag("hidden_size", "size of the recurrent state, in each direction", positive)
    flag("num_layers", "number of recurrent layers", positive)
    flag("bidir", "read in both directions", boolean)
    flag("rnn_type", "the recurrent cell", ["gru", "lstm"])
    flag("lowercase", "read all text in lower case", boolean)
    flag("max_words", "learn vectors for the N most frequent words; 0 means all", count)
    flag("att_func", "the attention function", ["bilinear", "mlp", "dot", "avg", "last"])
    flag("relabeling", "renumber entities, or candidates, in order of first appearance", boolean)
    flag("cas_mode", "how the attentions of the query's words are merged", ["sum", "avg", "max"])
    flag("cas_softmax", "apply a second softmax, as the paper prints it, instead of renormalising", boolean)
    flag("hops", "how many times the document is read", positive)
    flag("in_query", "add an input that marks the document's words that are also in the query", boolean)

    flag = group("training")
    flag("optimizer", "the update rule; with no --embedding_file, adam replaces sgd", list(LEARNING_RATES))
    rate = (
        "the learning rate (default: the paper's; 0.002 with --preset laptop, and for stanford with --aids)"
    )
    flag("learning_rate", rate, non_negative, short="-lr")
    flag("lr_decay", "multiply the learning rate by X after each epoch", cli.factor)
    clipping = "clip the gradient's norm at X, or for stanford each of its elements; 0 means no clipping"
    flag("grad_clipping", clipping, non_negative)
    dropout = "dropout on the embeddings; for cas, on the encoders' outputs; for ga, after each gate"
    flag("dropout_rate", dropout, real(0, 1))
    flag("word_dropout", "drop whole words from a batch instead of single numbers, which is faster", boolean)
    flag("l2", "L2 penalty on the embeddings: the loss gains X/2 times their squared norm", non_negative)
    flag("batch_size", "examples in an update", positive)
    flag("num_epoches", "passes over the training data", positive)
    flag("max_updates", "stop after N updates", positive)
    flag("eval_iter", "evaluate on the development set, and save, every N updates", positive)
    patience = "early stopping: after the first epoch, stop when N evaluations bring no gain; 0 means never"
    flag("patience", patience, count)
    flag("random_seed", "the same seed repeats a run exactly", cli.seed)
    flag("resume", "go on from the checkpoint MODEL_FILE.state, if there is one", boolean)

    flag = group("our aids to training, which the papers do not have")
    flag("aids", "turn all of this reader's aids on or off; the flags below override it", boolean)
    flag("gap_guide", "add a loss that supervises the attention, and fade it out over N updates", count)
    counted = "start from word vectors made by counting neighbours; sets --embedding_range 1 and --l2 0"
    flag("count_vectors", counted, boolean)
    hidden = "in each batch, give this share of the names a random vector, as an unseen word gets"
    flag("hide_names", hidden, real(0, 1))
    flag("average_weights", "evaluate and save a moving average of the weights over about N updates", count)
    flag("share_documents", "put a document's questions in one batch, and encode the document once", boolean)

    flag = group("trained models")
    models = "a model to fine-tune or to test, or news for the one that we ship; several make an ensemble"
    flag("pre_trained", models, nargs="+")
    add_shared(flag, ["test_only"])
    members = "use all the models, the best 70 percent, or each one that improves the ensemble"
    flag("ensemble", members, ["all", "top", "greedy"])
    flag("select_file", "validation questions, on which the ensemble's members are chosen")

    flag = group("output")
    flag("model_file", "write the model that is best on the development set here")
    add_shared(flag, OUTPUTS)
    flag("members_file", "write the list of the ensemble's members here, as JSON")
    flag("metrics_file", "write a JSON line for each evaluation here (default: MODEL_FILE.metrics.jsonl)")

    flag = group("speed")
    add_shared(flag, ["threads"])
    flag("rnn_backend", "run on our kernels, or on Lasagne's plain layers and updates", ["fused", "scan"])
    flag("precision", "precision of matrix products; bf16 needs AVX-512 BF16", ["float32", "bf16"])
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
