"""Re-rank a reader's best answers with n-gram language models; see docs/reranking.md."""

import argparse
import math
from collections.abc import Sequence

from cloze_reader.common.cli import Flag, Parser, as_command, count, flag_adder, positive, program, real, seed
from cloze_reader.common.errors import UserError
from cloze_reader.common.flags import NBEST, add_shared
from rerank.commands import apply, baseline, train
from rerank.features import FEATURES

PAPER_FEATURES = ["reader", "global", "local", "class"]
PRETRAINED = "a causal language model's name at Hugging Face, or its folder"


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    """Run `train`, `apply` or `baseline`. A mistake exits with status 2 and one line."""
    prog = program("cloze-rerank", "rerank")
    parser = Parser(prog=prog, description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for run, add_flags in (train, _train_flags), (apply, _apply_flags), (baseline, _baseline_flags):
        command = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        add_flags(flag_adder(command))
        add_shared(flag_adder(command), ["format"])
    flags = parser.parse_args(argv)
    if flags.run is train:
        _check_train_flags(flags)
    flags.run(flags)


def _train_flags(flag: Flag) -> None:
    texts = "training questions or a folder of books, whose text makes the language models"
    flag("train_file", texts, required=True)
    flag("dev_file", "validation questions, with answers", required=True)
    flag("predictions_file", "the reader's predictions for them", required=True)
    folder = "the folder to write; language models in it are reused if the data and flags are the same"
    flag("reranker", folder, required=True)
    flag("reuse", "also reuse the language models and word classes of this other re-ranker")
    features = f"any of: {', '.join(FEATURES)} (default: {' '.join(PAPER_FEATURES)})"
    flag("features", features, str, nargs="+", choices=FEATURES)
    flag("pretrained_lm", f"add the feature pretrained, from this model: {PRETRAINED}", str)
    flag("nbest", "how many of the reader's answers to re-rank", positive, 5)
    flag("global_lm", "your own global model: ARPA or a KenLM binary")
    flag("word_classes", "your own word classes, as mkcls writes them")
    _model_flags(flag, order=8)
    prune = "for each order, drop n-grams seen this often or less; the last number holds for higher orders"
    flag("prune", prune, count, [0, 0, 0, 1], nargs="+")
    flag("classes", "how many word classes to make", real(1, 100_001, int), 1000)
    flag("class_passes", "the most passes of the exchange algorithm", positive, 10)


def _apply_flags(flag: Flag) -> None:
    flag("reranker", "a folder written by train", required=True)
    flag("dev_file", "the questions", required=True)
    flag("predictions_file", "the reader's predictions for them", required=True)
    flag("output_file", "where to write the re-ranked predictions", required=True)


def _baseline_flags(flag: Flag) -> None:
    flag("train_file", "training questions or a folder of books, whose text makes a Kneser-Ney model")
    flag("pretrained_lm", f"use a pretrained model instead: {PRETRAINED}", str)
    flag("dev_file", "the questions to answer, in one file or several", required=True, nargs="+")
    flag("predictions_file", "write the answers here; give one for each --dev_file", required=True, nargs="+")
    flag("nbest", "how many answers to list for each question", positive, NBEST)
    _model_flags(flag, order=5)


def _model_flags(flag: Flag, order: int) -> None:
    flag("order", "the longest n-gram", real(2, 100, int), order)
    gigabytes = real(math.ulp(0), 1e6, shown="of gigabytes, such as 8 or 0.5")
    flag("memory", "gigabytes for making the models; documents are sampled to fit", gigabytes, 8.0)
    flag("seed", "the random seed", seed, 1)


def _check_train_flags(flags: argparse.Namespace) -> None:
    flags.features = flags.features or PAPER_FEATURES + (["pretrained"] if flags.pretrained_lm else [])
    if "pretrained" in flags.features and not flags.pretrained_lm:
        raise UserError("the feature pretrained needs a --pretrained_lm, such as openai-community/gpt2")
    # The tables start from the reader, whatever the order on the command line.
    flags.features = sorted(dict.fromkeys(flags.features), key=lambda name: name != "reader")
    if flags.prune[0] or flags.prune != sorted(flags.prune):
        raise UserError("--prune must start with 0 and never fall, as in --prune 0 0 0 1")
    feature_of = {"global_lm": "global", "word_classes": "class", "pretrained_lm": "pretrained"}
    for flag, feature in feature_of.items():
        if getattr(flags, flag) and feature not in flags.features:
            raise UserError(f"--{flag} would go unused; add {feature} to --features")


if __name__ == "__main__":
    main()
