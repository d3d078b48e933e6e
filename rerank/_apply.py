"""`rerank apply`: re-rank a predictions file, and report what changed."""

import sys
from argparse import Namespace
from pathlib import Path

from cloze_reader._output import check_writable
from cloze_reader._predictions import write_predictions
from rerank._folder import MANIFEST, read_manifest
from rerank._overlap import leaked
from rerank._questions import identify, read_questions
from rerank._reranker import Reranker, reorder, score
from rerank._tables import TUNING_NOTE, print_changes, print_stages


def apply(flags: Namespace) -> None:
    manifest = read_manifest(flags.reranker)
    own_files = [Path(flags.reranker, name) for name in [MANIFEST, *manifest.files]]
    check_writable(flags.output_file, [flags.dev_file, flags.predictions_file, *own_files])
    examples, before = read_questions(flags.dev_file, flags.format, flags.predictions_file)
    reranker = Reranker.load(flags.reranker)
    given_away = leaked(examples, before, manifest.path(flags.reranker, "overlap", "npy"))
    note = TUNING_NOTE if identify(examples) == manifest.tuning_data else ""
    if note:
        cause = "is the re-ranker's own tuning data, so the gain is optimistic; report it on a test set"
        print(f"warning: {flags.dev_file} {cause}", file=sys.stderr)

    features, pairs = list(reranker.weights), zip(examples, before, strict=True)
    scored = [score(example, given, features, reranker.nbest, reranker._models) for example, given in pairs]
    after = [
        reorder(example, given, reranker.weights) for example, given in zip(examples, scored, strict=True)
    ]
    write_predictions(flags.output_file, after)

    print(f"Wrote {flags.output_file}")
    if all(prediction.answer is None for prediction in before):
        changed = sum(old.prediction != new.prediction for old, new in zip(before, after, strict=True))
        print(f"Changed {changed} of {len(after)} predictions; there are no answers to score them by")
    else:
        print_stages(examples, scored, manifest.stages, note)
        print_changes(before, after, given_away, reranker.nbest, note)
