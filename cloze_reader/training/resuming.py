"""Resuming: a run goes on from its saved state, unless the command contradicts that state."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from cloze_reader.common.files import fingerprint
from cloze_reader.common.settings import Settings, Traits
from cloze_reader.data.batches import with_sharing_if_useful
from cloze_reader.data.corpus import Corpus
from cloze_reader.network.backend import seeded
from cloze_reader.training import migrations
from cloze_reader.training.checkpoints import RunFiles, SavedModel, SavedRun

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

log = logging.getLogger(__name__)


def sources(
    model: SavedModel | None, embedding_file: str | None, dev_fraction: float | None
) -> dict[str, str]:
    """By flag, what decides a run besides its settings and its questions. An absent flag gives ""."""
    return {
        "pre_trained": model.identity if model else "",
        "embedding_file": fingerprint(embedding_file) if embedding_file else "",
        "dev_fraction": str(dev_fraction or ""),
    }


def saved_run(files: RunFiles, sources: dict[str, str], pre_trained: SavedModel | None) -> SavedRun | None:
    """The state to go on from, if there is one. It is refused if its run had other `sources`."""
    if files.unsaved.exists():
        remedy = f"to go on with the run before that one instead, stop this and delete {files.unsaved}"
        log.info(f"The last run of this name ended before its first save, so this starts afresh; {remedy}")
        return None
    if not files.state.exists():
        log.info(f"There is no {files.state} to resume from, so this run starts afresh")
        return None
    saved = SavedRun.read(files.state)
    before = saved.state.data
    for flag, now in sources.items():
        if now and before.get(flag, now) != now:
            # Fine-tuning may have written over the file that it started from.
            if flag == "pre_trained" and before[flag] and pre_trained and saved.own_model(pre_trained.path):
                continue
            raise saved.refusal(flag, "another value" if before[flag] else "no value")
    return migrations.with_vocabulary(saved, files.model, pre_trained)


def check_questions(
    saved: SavedRun, training: Corpus, dev: Corpus, traits: Traits, share_documents: bool | None
) -> None:
    """Also checks a typed --share_documents, whose effect depends on the questions."""
    for flag, corpus in ("train_file", training), ("dev_file", dev):
        if corpus.identity != saved.state.data[flag]:
            raise saved.refusal(flag, "other examples")
    if share_documents is not None:
        typed = replace(saved.settings, share_documents=share_documents)
        if with_sharing_if_useful(typed, traits, training) != saved.settings:
            raise saved.refusal("share_documents", f"{saved.settings.share_documents}, not {share_documents}")


def network_of(saved: SavedRun, reader: "Reader", settings: Settings, training: Corpus) -> "Network":
    """With the run's vocabulary. `Run` then restores its weights, its optimiser and its random streams."""
    from cloze_reader.network.graph import Network

    assert saved.vocabulary
    vocabulary = saved.vocabulary.trained_on(training, reader.traits)
    with seeded(settings.random_seed):
        return Network(reader, settings, vocabulary, saved.weights["embeddings.W"].copy())
