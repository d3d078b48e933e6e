"""`rerank train`: make the language models, and tune the weights on validation predictions."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cloze_reader._errors import UserError
from cloze_reader._example import Example
from cloze_reader._predictions import Prediction
from rerank._folder import MANIFEST, Manifest, publish, staging, stored_files
from rerank._language_model import check_order
from rerank._mira import tune
from rerank._parts import Parts
from rerank._questions import identify, read_questions
from rerank._reranker import feature_matrix, load_models, score
from rerank._tables import TUNING_NOTE, print_stages, print_weights


def train(flags: Namespace) -> None:
    folder, features = Path(flags.reranker), flags.features
    stored = stored_files(flags.reuse) if flags.reuse else {}
    if (folder / MANIFEST).exists():
        stored |= stored_files(folder)
    check_order(flags.order)
    examples, predictions = read_questions(flags.dev_file, flags.format, flags.predictions_file)
    if all(prediction.answer is None for prediction in predictions):
        raise UserError("has no answers, and tuning needs them; give a validation set", flags.dev_file)

    with staging(folder) as stage:
        Parts(flags, stage, stored).gather()
        files = {path.name: path.stat().st_size for path in sorted(stage.iterdir())}
        manifest = Manifest(flags.order, flags.nbest, [], identify(examples), files)
        models = load_models(stage, manifest, features)

        print(
            f"Scoring the {flags.nbest} best answers to {len(examples):,} questions, and tuning", flush=True
        )
        pairs = zip(examples, predictions, strict=True)
        scored = [score(example, given, features, flags.nbest, models) for example, given in pairs]
        stages = [
            _tune(examples, scored, features[:count], flags.seed) for count in range(1, len(features) + 1)
        ]
        publish(stage, folder, replace(manifest, stages=stages))

    print_stages(examples, scored, stages, TUNING_NOTE)
    print_weights(stages[-1])
    print(f"\nWrote {folder}")


def _tune(
    examples: Sequence[Example], scored: Sequence[Prediction], features: Sequence[str], seed: int
) -> dict[str, float]:
    # Start from the reader's own answers. Without its feature all weights are 0, and ties keep its order.
    weights = np.array([name == "reader" for name in features], float)
    pairs = zip(examples, scored, strict=True)
    lists = [given for example, given in pairs if example.gap is not None and given.answer is not None]
    if lists and list(features) != ["reader"]:
        gains = [np.array([choice.word == given.answer for choice in given.nbest], float) for given in lists]
        weights = tune([feature_matrix(given, features) for given in lists], gains, weights, seed)
    return dict(zip(features, weights.tolist(), strict=True))
