"""What `train`, `apply` and `baseline` do, and the tables that they print."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cloze_reader.commands import report
from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath
from cloze_reader.common.outputs import PREDICTIONS, check_all_writable, check_writable
from cloze_reader.common.progress import logging_to
from cloze_reader.evaluation.predictions import (
    Choice,
    Prediction,
    accuracy_of,
    count_correct,
    describe_accuracy,
    has_found_names,
    rank,
    read_matching,
    write_predictions,
)
from cloze_reader.formats import Example, read_compactly
from cloze_reader.formats.health import Health
from rerank import store
from rerank.corpus import anonymous, read_corpus
from rerank.features import Models, filled, pretrained
from rerank.kenlm_io import LanguageModel, check_order
from rerank.overlap import LENGTH, count_tuned_on, leaked, question_hashes, write_hashes
from rerank.pretrained import PretrainedModel
from rerank.reranker import Reranker, reorder, score, softmax, tune_stages

TUNING_NOTE = " (measured on the tuning data)"
PARTLY_TUNING_NOTE = " (measured partly on the tuning data)"


def train(flags: Namespace) -> None:
    """Make the language models, and tune the weights on validation predictions."""
    folder, features = Path(flags.reranker), flags.features
    stored = store.stored_files(flags.reuse) if flags.reuse else {}
    if (folder / store.MANIFEST).exists():
        stored |= store.stored_files(folder)
    check_order(flags.order)
    # Checked now and read again later, so that the questions take none of the models' memory.
    examples, predictions = _read_questions(flags)
    if all(prediction.answer is None for prediction in predictions):
        raise UserError("has no answers, and tuning needs them; give a validation set", flags.dev_file)
    _warn_of_odd_predictions(predictions, flags.predictions_file)
    del examples, predictions
    judge = PretrainedModel(flags.pretrained_lm) if flags.pretrained_lm else None

    with store.staging(folder) as stage:
        store.Parts(flags, stage, stored).gather()
        examples, predictions = _read_questions(flags, Health())  # whose faults have been reported
        hashes = question_hashes(examples)
        write_hashes(hashes, stage / store.file_name("tuning", hashes.tolist(), "npy"))
        manifest = store.Manifest.of(stage, flags.order, flags.nbest)
        manifest = replace(manifest, pretrained_lm=judge.name if judge else None)
        models = store.load_models(stage, manifest, features, judge)

        if flags.global_lm:
            _warn_of_unknown_words(examples, models.language["global"].__contains__, flags.global_lm)
        if flags.word_classes:
            _warn_of_unknown_words(examples, models.word_classes.__contains__, flags.word_classes)
        count = sum(leaked(examples, predictions, manifest.path(stage, "overlap", "npy")))
        if count > len(examples) / 2:
            cause = f"{count} of its {len(examples)} gaps lie in an {LENGTH}-gram of {flags.train_file}"
            warn(f"{cause}, so the weights may trust that text too much; tune on other texts", flags.dev_file)

        print(f"Scoring the {flags.nbest} best answers to {len(examples):,} questions", flush=True)
        pairs = zip(_with_progress(examples, models), predictions, strict=True)
        scored = [score(example, given, features, flags.nbest, models) for example, given in pairs]
        stages, doubt = tune_stages(examples, scored, features, flags.seed)
        if doubt:
            warn(f"{doubt}, so the weights keep the reader's answers; tune on more questions", flags.dev_file)
        users_files = [flags.global_lm, flags.word_classes]
        store.publish(stage, folder, replace(manifest, stages=stages), keep=users_files)

    _print_stages(examples, scored, stages, TUNING_NOTE)
    _print_weights(stages[-1])
    print(f"\nWrote {folder}")


def apply(flags: Namespace) -> None:
    """Re-rank a predictions file, and report what changed."""
    folder = Path(flags.reranker)
    manifest = store.read_manifest(folder)
    own_files = [folder / name for name in [store.MANIFEST, *manifest.files]]
    check_writable(flags.output_file, PREDICTIONS, [flags.dev_file, flags.predictions_file, *own_files])
    examples, before = _read_questions(flags)
    reranker = Reranker.load(folder)
    given_away = leaked(examples, before, manifest.path(folder, "overlap", "npy"))

    note = ""
    if tuned_on := count_tuned_on(examples, manifest.path(folder, "tuning", "npy")):
        note = TUNING_NOTE if tuned_on == len(examples) else PARTLY_TUNING_NOTE
        cause = f"{tuned_on} of its {len(examples)} questions are the re-ranker's own tuning data"
        warn(f"{cause}, so the gain is optimistic; report it on a test set", flags.dev_file)
    _warn_of_odd_predictions(before, flags.predictions_file)

    pairs = zip(_with_progress(examples, reranker.models), before, strict=True)
    scored = [score(*pair, list(reranker.weights), reranker.nbest, reranker.models) for pair in pairs]
    after = [reorder(*pair, reranker.weights) for pair in zip(examples, scored, strict=True)]
    write_predictions(flags.output_file, after, examples)

    print(f"Wrote {flags.output_file}")
    if all(prediction.answer is None for prediction in before):
        changed = sum(old.prediction != new.prediction for old, new in zip(before, after, strict=True))
        print(f"Changed {changed} of {len(after)} predictions; there are no answers to score them by")
    else:
        _print_stages(examples, scored, manifest.stages, note)
        _print_changes(before, after, given_away, reranker.nbest, note)


def baseline(flags: Namespace) -> None:
    """Answer with a language model alone: Kneser-Ney's (Hill et al. 2016), or a pretrained one."""
    outputs = flags.predictions_file
    if bool(flags.train_file) == bool(flags.pretrained_lm):
        raise UserError("give either a --train_file, for a Kneser-Ney model, or a --pretrained_lm")
    if len(outputs) != len(flags.dev_file):
        raise UserError("give one --predictions_file for each --dev_file")
    check_all_writable([(output, PREDICTIONS) for output in outputs], [flags.train_file, *flags.dev_file])
    check_order(flags.order)
    sets = []
    for path in flags.dev_file:
        sets.append(read_compactly(path, flags.format, health := Health(reads_documents=False)))
        health.report(path)

    if flags.pretrained_lm:
        models = Models(flags.order, pretrained=PretrainedModel(flags.pretrained_lm))
    else:
        # With no reader to tell entity markers apart, their numbers are all that there is to go by.
        text = read_corpus(
            flags.train_file, flags.format, flags.memory, flags.order, [0], 0, flags.seed, merge_markers=False
        )
        models = Models(flags.order, {"global": LanguageModel.of(text, flags.order)})
    for examples, output in zip(sets, outputs, strict=True):
        numbered = enumerate(_with_progress(examples, models))
        predictions = [_predict(example, position, models, flags.nbest) for position, example in numbered]
        with logging_to(None):
            report("Dev", predictions, examples, output)


def _predict(example: Example, position: int, models: Models, nbest: int) -> Prediction:
    words = example.word_choices
    choices = [Choice(word, 0) for word in words]
    if models.pretrained:
        scores = pretrained(example, choices, models)
    else:
        scores = models.language["global"].scores(filled(example, choices))
    return Prediction.of(example, rank(words, softmax(np.array(scores)), nbest), position)


def _with_progress(examples: Sequence[Example], models: Models) -> Iterable[Example]:
    return tqdm(examples, unit="question", mininterval=5) if models.pretrained else examples


def _read_questions(flags: Namespace, health: Health | None = None) -> tuple[list[Example], list[Prediction]]:
    """The questions, and the reader's prediction for each."""
    find_names = has_found_names(flags.predictions_file)
    examples = read_compactly(flags.dev_file, flags.format, health, find_names=find_names)
    predictions = read_matching(flags.predictions_file, examples, flags.dev_file)
    for given in predictions:
        # Otherwise "the reader alone" would mean two things: its predictions, and its probabilities.
        highest = max(choice.prob for choice in given.nbest)
        if given.prediction not in [choice.word for choice in given.nbest if choice.prob == highest]:
            cause = f'the prediction for the id {given.id!r} is not the most probable word of its "nbest"'
            raise UserError(f"{cause}; list it first, with the highest probability", flags.predictions_file)
    return examples, predictions


def _warn_of_odd_predictions(predictions: Sequence[Prediction], path: AnyPath) -> None:
    if all(len(given.nbest) == 1 for given in predictions):
        warn("lists one answer for each question, so nothing can change; raise --nbest", path)
    features = predictions[0].nbest[0].features
    if isinstance(features, dict) and "reader" in features:
        warn("has been re-ranked already; give the reader's own predictions", path)


def _warn_of_unknown_words(examples: Sequence[Example], knows: Callable[[str], bool], path: AnyPath) -> None:
    """A user's model or classes in another case or language would quietly score every word as unseen."""
    words = [word for example in examples for word in anonymous(example.query)]
    if (known := sum(map(knows, words))) < len(words) / 2:
        cause = f"knows only {100 * known // len(words)} % of the words in the queries"
        warn(f"{cause}; make it from text with the same case and tokenisation", path)


def _print_stages(
    examples: Sequence[Example], scored: Sequence[Prediction], stages: Sequence[dict[str, float]], note: str
) -> None:
    print(f"\nAccuracy as each feature is added{note}")
    rows = {"reader": accuracy_of(scored)} if list(stages[0]) != ["reader"] else {}
    for number, weights in enumerate(stages):
        reordered = [reorder(*pair, weights) for pair in zip(examples, scored, strict=True)]
        name = list(weights)[-1]
        first = name if name == "reader" else f"{name} alone"
        rows[f"+ {name}" if number else first] = accuracy_of(reordered)
    if "pretrained" in stages[-1]:  # so that the reader is not credited with this model's gain
        alone = [reorder(*pair, {"pretrained": 1.0}) for pair in zip(examples, scored, strict=True)]
        rows["pretrained alone"] = accuracy_of(alone)
    _print_rows(rows)


def _print_weights(weights: dict[str, float]) -> None:
    print("\nWeights")
    rows = {name: f"{weight:5.2f}" for name, weight in weights.items()}
    if weights.get("local") and weights.keys() >= {"global", "class"}:
        rows["(global + class)/local"] = f"{(weights['global'] + weights['class']) / weights['local']:5.2f}"
    _print_rows(rows)


def _print_changes(
    before: Sequence[Prediction], after: Sequence[Prediction], leaked: Sequence[bool], nbest: int, note: str
) -> None:
    pairs = list(zip(before, after, strict=True))
    fixed = sum(new.correct and not old.correct for old, new in pairs)
    broken = sum(old.correct and not new.correct for old, new in pairs)
    reachable = sum(any(new.accepts(choice.word) for choice in new.nbest) for new in after)
    print(f"\nBefore re-ranking: {accuracy_of(before)}")
    print(f"After re-ranking: {accuracy_of(after)}{note}")
    print(f"Gain: {_gain(before, after)} ({fixed} answers fixed, {broken} broken)")
    print(f"{nbest}-best ceiling: {describe_accuracy(reachable, count_correct(after)[1])}")

    clean = [pair for pair, is_leaked in zip(pairs, leaked, strict=True) if not is_leaked]
    before, after = [old for old, _ in clean], [new for _, new in clean]
    print(f"Without the {sum(leaked)} questions whose filled gap lies in a training {LENGTH}-gram:")
    _print_rows({"before": accuracy_of(before), "after": accuracy_of(after), "gain": _gain(before, after)})


def _gain(before: Sequence[Prediction], after: Sequence[Prediction]) -> str:
    (old, asked), (new, _) = count_correct(before), count_correct(after)
    return f"{100 * (new - old) / asked:+.2f} points" if asked else "none"


def _print_rows(rows: dict[str, str]) -> None:
    width = max(map(len, rows))
    for label, value in rows.items():
        print(f"  {label:{width}}  {value}")
