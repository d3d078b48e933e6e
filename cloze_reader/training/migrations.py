"""All that exists only to open the models and run states of earlier formats.

Format 1 named a reader but not its function, stored no vocabulary in a run state, and held out other
questions for each seed. Neither format 1 nor 2 recorded which passages a model was trained on. Format 3,
and format 1 of classifiers, recorded a raw text's passages after the model had found their names.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import AnyPath
from cloze_reader.data import overlap, splits
from cloze_reader.data.corpus import SAMPLE, Corpus
from cloze_reader.data.splits import Passages
from cloze_reader.data.vocabulary import fold

if TYPE_CHECKING:
    from cloze_reader.training.checkpoints import SavedModel, SavedRun

_NETWORKS = {"as": "attention_sum", "cas": "consensus", "aoa": "attention_over_attention"}


def upgrade_description(settings: dict[str, Any], vocabulary: dict[str, Any] | None) -> None:
    """Bring the stored settings and vocabulary up to date, in place."""
    if settings.pop("seeded_split", None) is not None and settings["reader"] == "stanford":
        settings["gap_guide"] = 0  # format 2 recorded the flag, but had no guide for this reader
    settings.setdefault("network", _NETWORKS.get(settings["reader"], settings["reader"]))
    if vocabulary:  # format 2 did not say whether a GA Reader had been trained with candidates, as most are
        vocabulary.setdefault("needs_choices", settings["network"] == "gated_attention")


def upgrade_passages(arrays: dict[str, Any], anonymised: bool) -> Passages:
    return Passages(arrays["trained"], arrays["held_out"], bool(arrays.get("after_names", anonymised)))


def upgrade_run(record: dict[str, Any]) -> int | None:
    """Bring a run state's record up to date, in place. Returns the seed that chose its split, if one did."""
    if "setup" in record:  # format 1
        setup = record["settings"] = record.pop("setup") | {"seeded_split": True}
        record["data"] = {flag: setup.pop(flag) for flag in ("train_file", "dev_file")}
        record["batches_done"], record["final_evaluation"] = record.pop("place"), record.pop("closing")
    # Earlier formats did not name the starting model, but only fine-tuning evaluates at update 0.
    if not record["history"] or record["history"][0]["update"]:
        record["data"].setdefault("pre_trained", "")
    return record["settings"]["random_seed"] if record["settings"].get("seeded_split") else None


def with_vocabulary(saved: "SavedRun", model_file: AnyPath, pre_trained: "SavedModel | None") -> "SavedRun":
    """A fine-tuned run of format 1 kept its model's vocabulary. A new one has none, and counts it again."""
    if saved.vocabulary:
        words = pre_trained.vocabulary.words if pre_trained else []
        if saved.vocabulary.words[: len(words)] != words:  # format 2 has no other trace of its starting model
            raise saved.refusal("pre_trained", "another value")
    elif saved.state.data.get("pre_trained") != "":
        if not (model := saved.own_model(model_file) or pre_trained):
            raise UserError("was saved by a run that had a --pre_trained model; give that too", saved.path)
        return replace(saved, vocabulary=model.vocabulary)
    return saved


def known_passages(
    stored: Sequence["SavedModel | SavedRun"], corpus: Corpus, fraction: float | None
) -> Passages:
    """The passages that these models or runs have met. Without a record, their split is made again."""
    records = []
    for own in stored:
        if own.passages and fraction:
            records.append(in_users_text(own.passages, corpus, partial(_may_have_read, own), own.path))
        elif own.passages:
            records.append(own.passages)
        elif fraction:
            recover = _passages_of_run if hasattr(own, "state") else _passages_of_model
            records.append(recover(own, corpus, fraction))  # type: ignore[arg-type]
    return Passages.of_all(records)


def in_users_text(
    known: Passages, corpus: Corpus, may_have_read: Callable[[Corpus], bool], path: AnyPath
) -> Passages:
    """Translate a record that was made after finding names, so that `corpus` can be split.

    The names that are found today may be others. So a passage is held out only if the record confirms that.
    """
    if not known.after_names or corpus.with_markers is corpus:
        return known
    own, (trained, held) = overlap.passages(corpus), known.sides(corpus)
    has_names = own != overlap.passages(corpus.with_markers)
    is_translated = np.isin(own[has_names], known.held_out).any()
    if is_translated or not (trained.any() or held.any() or may_have_read(corpus)):
        return known
    known = known.plus(trained=own[trained | ~held], held_out=own[held])
    if not np.isin(own, known.held_out).any():
        cause = f"recorded its passages after finding names, so no part of {corpus.path} is surely new to it"
        raise UserError(f"{cause}; give a --dev_file of new questions instead of --dev_fraction", path)
    return known


def _passages_of_model(model: "SavedModel", corpus: Corpus, fraction: float) -> Passages:
    if not _may_have_read(model, corpus):
        return Passages()
    cause = f"does not record what it was trained on, and may have read {corpus.path}"
    if not (saved := model.run_beside()):
        warn(f"{cause}; if it has, give a --dev_file of new questions instead of --dev_fraction", model.path)
        return Passages()
    if not (passages := _confirmed_split(saved, corpus, fraction)):
        remedy = "give the file and the --dev_fraction of its training, or a --dev_file of new questions"
        raise UserError(f"{cause} with another split; {remedy}", model.path)
    return passages


def _passages_of_run(saved: "SavedRun", corpus: Corpus, fraction: float) -> Passages:
    if not (passages := _confirmed_split(saved, corpus, fraction)):
        cause = (
            "was saved with another split. Unless the file or a flag has changed since, "
            "that split leaked training passages into the held-out ones, and its scores were too high"
        )
        remedy = "train under another --model_file, or go on with --pre_trained and a new --dev_file"
        raise UserError(f"{cause}; {remedy}", saved.path)
    return passages


def _may_have_read(model: "SavedModel | SavedRun", corpus: Corpus) -> bool:
    """Whether the model has seen every word of at least a quarter of the documents."""
    assert model.vocabulary
    corpus = corpus.with_markers if model.vocabulary.anonymised else corpus
    seen = {*model.vocabulary.words, *model.vocabulary.left_out}
    is_seen = np.array([fold(word, model.settings) in seen for word in corpus.words]) | corpus.is_marker
    sample = range(0, len(corpus), len(corpus) // SAMPLE + 1)
    return bool(np.mean([is_seen[corpus.part("document", example)].all() for example in sample]) >= 0.25)


def _confirmed_split(saved: "SavedRun", corpus: Corpus, fraction: float) -> Passages | None:
    """The split that the run would have made, if its training part is the one that the state names."""
    if saved.split_seed is None:
        training, dev = splits.hold_out(corpus, fraction, Passages())
    else:  # format 1 drew documents at random, whether or not they overlapped
        _, document_of, sizes = np.unique(corpus.examples["digest"], return_inverse=True, return_counts=True)
        no_links = sparse.csr_matrix((len(sizes), len(sizes)), dtype=bool)
        held = splits.choose_held_out(fraction, sizes, no_links, saved.split_seed)[document_of]
        training, dev = corpus.subset(~held), corpus.subset(held)
    if saved.state.data["train_file"] != training.answerable.identity:
        return None
    return Passages(overlap.passages(training), overlap.passages(dev))
