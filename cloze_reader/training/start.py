"""How a run starts: from nothing, from a trained model, or from where it stopped. Testing starts here too."""

import logging
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.files import fingerprint
from cloze_reader.common.settings import Settings
from cloze_reader.data import overlap, splits
from cloze_reader.data.batches import stories
from cloze_reader.data.cooccurrence import with_counted_vectors
from cloze_reader.data.corpus import Corpus
from cloze_reader.data.embeddings import unseen_vectors
from cloze_reader.data.splits import Passages
from cloze_reader.data.vocabulary import UNKNOWN, Vocabulary, fold
from cloze_reader.evaluation.scores import SAMPLE, lacks_choices
from cloze_reader.training import backend, recipes
from cloze_reader.training.checkpoints import RunFiles, SavedModel, SavedRun, model_path
from cloze_reader.training.run import Run, Schedule

if TYPE_CHECKING:
    from cloze_reader.network.graph import Network, Reader

QUESTIONS_TO_SHARE = 2  # to a story, on average; news has four or five, and CBT hardly more than one

log = logging.getLogger(__name__)


@contextmanager
def starting(args: Namespace, own: "Reader | None" = None) -> Iterator["Start"]:
    """Check the flags against the stored files, and keep other runs from this one's while it lasts."""
    models = [SavedModel.read(model_path(name)) for name in args.pre_trained or []]
    if models:
        backend.check_own_reader(own, [model.settings for model in models])
    if args.test_only:
        recipes.check_testing_flags(args)
        models = [replace(model, settings=recipes.for_testing(model, args)) for model in models]
        if len(models) > 1 and len({model.identity for model in models}) < len(models):
            warn("two of the --pre_trained models have the same weights; check their paths")
        yield Start(args, own, models[0].settings, models)
        return

    with RunFiles.beside(args.model_file, args.metrics_file).claimed(args.resume) as files:
        if args.resume and files.state.exists() and not files.unsaved.exists():
            start: Start = Resumed(args, own, SavedRun.read(files.state), models)
        elif models:
            start = FineTuning(args, own, recipes.for_fine_tuning(models[0], args), models)
        else:
            settings = recipes.for_new_run(args)
            start = Start(args, own, replace(settings, network=backend.name_of(own)) if own else settings, [])
        recipe, settings_line = recipes.describe(start.settings, args.preset, start.lacks_vectors)
        log.info(recipe)
        log.info(", ".join([settings_line, *(f"{name} {n}" for name, n in asdict(start.schedule).items())]))
        if not (models or start.settings.gap_guide) and (note := recipes.recipe_of(start.settings).unguided):
            log.info(note)
        if args.resume and files.unsaved.exists():
            remedy = f"to go on with the one before it instead, stop this and delete {files.unsaved}"
            log.info(
                f"The last run of this name ended before its first save, so this starts afresh; {remedy}"
            )
        elif args.resume and not files.state.exists():
            log.info(f"There is no {files.state} to resume from, so this run starts afresh")
        yield start


class Start:
    """A new run. main.py calls these methods in their order here."""

    def __init__(self, args: Namespace, own: "Reader | None", settings: Settings, models: list[SavedModel]):
        self.args, self.own, self.settings, self.models = args, own, settings, models
        self.schedule = Schedule(args.num_epoches, args.max_updates, args.eval_iter, args.patience)
        self.embedding_file: str | None = args.embedding_file
        self.lacks_vectors = not (models or args.embedding_file)
        self.passages = Passages.of_all(filter(None, (model.passages for model in models)))

    @property
    def anonymised(self) -> bool:
        """Whether the weights that it starts from were trained on entity markers."""
        return bool(self.models) and all(model.vocabulary.anonymised for model in self.models)

    def hold_out(self, corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
        """(training, development). What the models were trained on is never held out."""
        recovered = [_recover(model, corpus, fraction) for model in self.models if not model.passages]
        known = Passages.of_all([self.passages, *recovered])
        training, dev = splits.hold_out(corpus, fraction, known)
        self.passages = Passages.of_all([known, Passages(held_out=overlap.passages(dev))])
        return training, dev

    def adapt_to(self, training: Corpus) -> Settings:
        """Record the training passages, and share documents only if they have several questions each."""
        self.passages = Passages.of_all([self.passages, Passages(trained=overlap.passages(training))])
        self.settings = self._with_sharing(self.settings, training)
        return self.settings

    def vocabulary(self, word_dict: Mapping[str, int], training: Corpus) -> Vocabulary:
        traits = backend.find_reader(self.settings, self.own).traits
        known = self._known_vocabulary(word_dict, training)
        vocabulary = known or Vocabulary.of(word_dict, training, self.settings, traits)
        needs_choices = traits.among_choices and not lacks_choices(training)
        return replace(vocabulary, needs_choices=needs_choices, anonymised=training.is_anonymised)

    def initial_vectors(self, vocabulary: Vocabulary, shape: tuple[int, int]) -> np.ndarray:
        """For the words that the --embedding_file lacks."""
        import lasagne

        return lasagne.init.Uniform(self.settings.embedding_range)(shape)

    def network(self, vocabulary: Vocabulary, embeddings: np.ndarray, training: Corpus) -> "Network":
        if self.settings.count_vectors:
            embeddings = with_counted_vectors(embeddings, training, vocabulary, self.settings)
        return backend.build(self.settings, vocabulary, embeddings, self.own)

    def run(self, network: "Network", training: Corpus, dev: Corpus) -> Run:
        files = RunFiles.beside(self.args.model_file, self.args.metrics_file)
        data = {"train_file": training.identity, "dev_file": dev.identity} | self._sources()
        return Run(network, self.schedule, files, data, self.passages)

    def _known_vocabulary(self, word_dict: Mapping[str, int], training: Corpus) -> Vocabulary | None:
        return None

    def _sources(self) -> dict[str, str]:
        """What else decides a run, besides its settings and its questions; by flag."""
        vectors, fraction = self.args.embedding_file, self.args.dev_fraction
        return {
            "pre_trained": self.models[0].identity if self.models else "",
            "embedding_file": fingerprint(vectors) if vectors else "",
            "dev_fraction": str(fraction or ""),
        }

    def _with_sharing(self, settings: Settings, training: Corpus) -> Settings:
        if not settings.share_documents:
            return settings
        traits = backend.find_reader(settings, self.own).traits
        story = stories(training, renumbered=settings.relabeling or traits.permutes_entities)
        questions = len(story) / (story.max() + 1)
        if questions < QUESTIONS_TO_SHARE:
            log.info(f"A document has {questions:.2f} questions on average, too few for share_documents")
            return replace(settings, share_documents=False)
        log.info(f"A document has {questions:.2f} questions on average. They share their batch")
        return settings


class FineTuning(Start):
    """Words that the model lacks join it, with the file's vectors or else those that they had as unseen."""

    def _known_vocabulary(self, word_dict: Mapping[str, int], training: Corpus) -> Vocabulary:
        return self.models[0].vocabulary.plus(word_dict, training, self.settings)

    def initial_vectors(self, vocabulary: Vocabulary, shape: tuple[int, int]) -> np.ndarray:
        (model,) = self.models
        new = vocabulary.words[len(model.vocabulary.words) :]
        if vocabulary.labels:
            had = model.embeddings[[UNKNOWN] * len(new)]
        else:
            had = unseen_vectors(new, shape[1], self.settings.embedding_range)
        return np.concatenate([model.embeddings, had], dtype=np.float32)

    def network(self, vocabulary: Vocabulary, embeddings: np.ndarray, training: Corpus) -> "Network":
        (model,) = self.models
        embeddings[: len(model.embeddings)] = model.embeddings  # what the model has learnt stays
        network = backend.build(self.settings, vocabulary, embeddings, self.own)
        weights, labels = model.weights | {"embeddings.W": embeddings}, len(model.vocabulary.labels)
        for name, fresh in network.get_weights().items() if len(vocabulary.labels) > labels else ():
            if name in weights and (weights[name].shape[-1], fresh.shape[-1]) == (
                labels,
                len(vocabulary.labels),
            ):
                weights[name] = np.concatenate([weights[name], fresh[..., labels:]], axis=-1)
        network.set_weights(weights, model.path)
        added = (
            f"{len(vocabulary) - len(model.vocabulary)} words and {len(vocabulary.labels) - labels} labels"
        )
        log.info(f"Fine-tuning {model.path}, with {added} more")
        return network


class Resumed(Start):
    """The state holds all that the run had, so the flags must only not contradict it."""

    def __init__(self, args: Namespace, own: "Reader | None", saved: SavedRun, models: list[SavedModel]):
        backend.check_own_reader(own, [saved.settings])
        super().__init__(args, own, recipes.for_resuming(saved, models[0] if models else None, args), models)
        self.saved, self.embedding_file, self.passages = saved, None, saved.passages or Passages()
        before = saved.state.data
        self.lacks_vectors = before.get("pre_trained") == before.get("embedding_file") == ""
        for flag, now in self._sources().items():
            if (
                now
                and before.get(flag, now) != now
                and not (flag == "pre_trained" and self._replaced_its_model())
            ):
                raise saved.refusal(flag, "another value" if before[flag] else "no value")
        if models and saved.vocabulary:  # this is all that can be told where the state is of format 2
            words = models[0].vocabulary.words
            if saved.vocabulary.words[: len(words)] != words:
                raise saved.refusal("pre_trained", "another value")

    @property
    def anonymised(self) -> bool:
        vocabulary, fine_tunes = self.saved.vocabulary, self.saved.state.data.get("pre_trained")
        return bool(fine_tunes and vocabulary and vocabulary.anonymised)

    def hold_out(self, corpus: Corpus, fraction: float) -> tuple[Corpus, Corpus]:
        training, dev = splits.hold_out(corpus, fraction, self.passages, self.saved.split_seed)
        if not self.saved.passages and not _was_trained_on(self.saved, training):
            cause = (
                "was saved with another split. Unless the file or a flag has changed since, "
                "that split leaked training passages into the held-out ones, and its scores were too high"
            )
            remedy = "train under another --model_file, or go on with --pre_trained and a new --dev_file"
            raise UserError(f"{cause}; {remedy}", self.saved.path)
        self.passages = Passages.of_all([self.passages, Passages(held_out=overlap.passages(dev))])
        return training, dev

    def network(self, vocabulary: Vocabulary, embeddings: np.ndarray, training: Corpus) -> "Network":
        return backend.build(self.settings, vocabulary, embeddings, self.own)  # `run` gives it its weights

    def run(self, network: "Network", training: Corpus, dev: Corpus) -> Run:
        run = super().run(network, training, dev)
        for flag in "train_file", "dev_file":
            if run.state.data[flag] != self.saved.state.data[flag]:
                raise self.saved.refusal(flag, "other examples")
        run.resume(self.saved)
        return run

    def _known_vocabulary(self, word_dict: Mapping[str, int], training: Corpus) -> Vocabulary | None:
        """Format 1 stored none. A new run's is counted again, and a fine-tuned one kept its model's."""
        if self.saved.vocabulary or self.saved.state.data.get("pre_trained") == "":
            return self.saved.vocabulary
        if model := self.saved.own_model(self.args.model_file) or next(iter(self.models), None):
            return model.vocabulary
        raise UserError("was saved by a run that had a --pre_trained model; give that too", self.saved.path)

    def _with_sharing(self, settings: Settings, training: Corpus) -> Settings:
        if (typed := self.args.given.get("share_documents")) is not None:
            wanted = super()._with_sharing(replace(settings, share_documents=typed), training)
            if wanted.share_documents != settings.share_documents:
                raise self.saved.refusal("share_documents", f"{settings.share_documents}, not {typed}")
        return settings

    def _replaced_its_model(self) -> bool:
        """Fine-tuning may write over the file that it started from."""
        return bool(self.saved.state.data["pre_trained"] and self.saved.own_model(self.models[0].path))


def _recover(model: SavedModel, corpus: Corpus, fraction: float) -> Passages:
    """A model of format 1 or 2 has no record of its passages, but the state beside it can confirm a split."""
    seen = {*model.vocabulary.words, *model.vocabulary.left_out}
    is_seen = np.array([fold(word, model.settings) in seen for word in corpus.words]) | corpus.is_marker
    sample = range(0, len(corpus), len(corpus) // SAMPLE + 1)
    if np.mean([is_seen[corpus.part("document", example)].all() for example in sample]) < 0.25:
        return Passages()  # it has not read this file
    cause = f"does not record what it was trained on, and may have read {corpus.path}"
    if not (state := Path(f"{model.path}.state")).exists():
        warn(f"{cause}; if it has, give a --dev_file of new questions instead of --dev_fraction", model.path)
        return Passages()
    saved = SavedRun.read(state)
    training, dev = splits.hold_out(corpus, fraction, Passages(), saved.split_seed)
    if not _was_trained_on(saved, training):
        remedy = "give the file and the --dev_fraction of its training, or a --dev_file of new questions"
        raise UserError(f"{cause} with another split; {remedy}", model.path)
    return Passages(overlap.passages(training), overlap.passages(dev))


def _was_trained_on(saved: SavedRun, training: Corpus) -> bool:
    return saved.state.data["train_file"] == training.answerable.identity
