"""The re-ranker's folder: reranker.json, the files that it lists, and how each is made or reused.

A file is named PART.RECIPE.KIND, where RECIPE is a hash of everything that went into it. So a file of the
right name can be reused, new files never overwrite those in use, and replacing reranker.json switches
from the old re-ranker to the new in one step.
"""

import json
import os
import shutil
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from msgspec import Meta

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import AnyPath, checksum, digest, fingerprint, write_lines
from cloze_reader.common.storage import read_record, write_record
from cloze_reader.data.library import book_files, is_library
from rerank.corpus import MARKERS, Text, escape, read_corpus
from rerank.features import LEARNERS, Models
from rerank.kenlm_io import LanguageModel, check_order, copy_arpa, is_binary, write_arpa, write_binary
from rerank.kneser_ney import estimate
from rerank.overlap import write_overlap
from rerank.pretrained import PretrainedModel
from rerank.word_classes import NO_CLASS, cluster, read_classes, write_classes

FORMAT_VERSION = 1
MANIFEST = "reranker.json"

ROOT = Path(__file__).parents[1]
# The code that makes the models. Its bytes are part of every recipe, so an edit to it makes them again.
_MODULES = ("corpus", "exchange", "kenlm_io", "kneser_ney", "overlap", "store", "word_classes")
_CODE = [f"rerank/{name}.py" for name in _MODULES]
_CODE += [f"cloze_reader/data/{name}.py" for name in ("books", "library", "prose", "sentences")]
_CODE += ["cloze_reader/formats/*.py"]

FileName = Annotated[str, Meta(pattern=r"\A[a-z]+\.[0-9a-f]+\.[a-z]+\Z")]
Weights = Annotated[dict[str, float], Meta(min_length=1)]


@dataclass(frozen=True)
class Manifest:
    order: Annotated[int, Meta(ge=2)]
    nbest: Annotated[int, Meta(ge=1)]
    stages: Annotated[list[Weights], Meta(min_length=1)]  # as each feature is added; `apply` uses the last
    files: dict[FileName, int]  # each file's size
    checksums: dict[str, int] = field(default_factory=dict)  # folders from release 1.0 have none
    pretrained_lm: str | None = None  # its name on the Hub, or its folder

    @classmethod
    def of(cls, folder: Path, order: int, nbest: int) -> "Manifest":
        paths = sorted(folder.iterdir())
        sizes = {path.name: path.stat().st_size for path in paths}
        return cls(order, nbest, [], sizes, {path.name: checksum(path) for path in paths})

    def is_consistent(self) -> bool:
        features = self.stages[-1].keys()
        names_its_model = ("pretrained" in features) == (self.pretrained_lm is not None)
        return names_its_model and all(stage.keys() <= features for stage in self.stages)

    def is_whole(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.files[path.name]:
            return False
        return path.name not in self.checksums or checksum(path) == self.checksums[path.name]

    def path(self, folder: AnyPath, part: str, *kinds: str) -> Path:
        """The part's file, of the first of these kinds that is listed."""
        for kind, name in product(kinds, self.files):
            if name.startswith(f"{part}.") and name.endswith(f".{kind}"):
                if not self.is_whole(Path(folder, name)):
                    cause = "is missing or damaged; copy the whole folder, or train the re-ranker again"
                    raise UserError(cause, Path(folder, name))
                return Path(folder, name)
        raise UserError(f"lists no {part} file; train the re-ranker again", Path(folder, MANIFEST))


def load_models(
    folder: AnyPath, manifest: Manifest, features: Sequence[str], pretrained: PretrainedModel | None = None
) -> Models:
    if "local" in features:
        check_order(manifest.order)
    stored = [name for name in ("global", "class") if name in features]
    language = {name: LanguageModel(manifest.path(folder, name, "kenlm", "arpa")) for name in stored}
    classes = read_classes(manifest.path(folder, "classes", "txt")) if "class" in features else {}
    learns = LEARNERS.keys() & features
    learned = json.loads(manifest.path(folder, "learned", "json").read_bytes()) if learns else {}
    if manifest.pretrained_lm and not pretrained:
        pretrained = PretrainedModel(manifest.pretrained_lm)
    return Models(manifest.order, language, classes, learned, pretrained)


class Parts:
    """What is learned from the training documents. Each part is reused if it exists, or else made."""

    def __init__(self, flags: Namespace, stage: Path, stored: dict[str, Path]):
        self.flags, self.stage, self.stored = flags, stage, stored
        self.started, self.stopped = time.monotonic(), False

    def gather(self) -> None:
        """Fill the staging folder with what the features need, and other stored parts that are up to date."""
        flags = self.flags
        with_global, with_class = "global" in flags.features, "class" in flags.features
        texts = book_files(flags.train_file) if is_library(flags.train_file) else [flags.train_file]
        corpus = [*map(fingerprint, texts), flags.format, flags.memory, flags.seed]
        corpus += [flags.order, flags.prune, flags.classes]  # these decide how much text fits in memory
        corpus += [fingerprint(path) for pattern in _CODE for path in sorted(ROOT.glob(pattern))]
        classes = [fingerprint(flags.word_classes)] if flags.word_classes else [corpus, flags.class_passes]

        # The user's own files come first, so that a bad one is refused before any slow work.
        if flags.word_classes:
            self._part("classes", ["txt"], classes, self._copy_classes, with_class)
        if flags.global_lm:
            kind = "kenlm" if is_binary(flags.global_lm) else "arpa"
            self._part("global", [kind], [fingerprint(flags.global_lm)], self._copy_global, with_global)
        self._part("overlap", ["npy"], corpus, lambda path: write_overlap(self.text, path), True)
        # Clustering takes longest and needs little memory, so a second core does it meanwhile.
        with ThreadPoolExecutor(1) as pool:
            classes_part = "classes", ["txt"], classes, self._cluster, with_class
            clustering = None if flags.word_classes else pool.submit(self._part, *classes_part)
            try:
                if not flags.global_lm:
                    self._part("global", ["arpa", "kenlm"], corpus, self._estimate, with_global)
                if clustering:
                    clustering.result()
            finally:
                self.stopped = True  # so that an error or Ctrl-C waits only for the end of a pass
        self._part("class", ["arpa", "kenlm"], [corpus, classes], self._estimate_class, with_class)
        # A learner may be defined anywhere, even in a notebook, so what it learned is never reused.
        if learners := [name for name in flags.features if name in LEARNERS]:
            line = json.dumps({name: LEARNERS[name](self.text.sentences()) for name in learners})
            write_lines(self.stage / file_name("learned", line, "json"), [line])

    def _part(
        self, part: str, kinds: list[str], recipe: list, make: Callable[..., None], needed: bool
    ) -> None:
        names = [file_name(part, recipe, kind) for kind in kinds]
        if all(name in self.stored for name in names):
            for name in names:
                _link_or_copy(self.stored[name], self.stage / name)
            if needed:
                _say(f"Reusing {self.stored[names[0]]}")
        elif needed:
            make(*(self.stage / name for name in names))
            _say(f"Made {names[0]} ({time.monotonic() - self.started:.0f} s so far)")

    @cached_property
    def text(self) -> Text:
        flags = self.flags
        print(f"Reading {flags.train_file}", flush=True)
        return read_corpus(
            flags.train_file, flags.format, flags.memory, flags.order, flags.prune, flags.classes, flags.seed
        )

    def _copy_classes(self, path: Path) -> None:
        classes = read_classes(self.flags.word_classes)
        write_classes(((escape(word), name) for word, name in classes.items()), path)

    def _copy_global(self, path: Path) -> None:
        source = self.flags.global_lm
        if is_binary(source):
            shutil.copyfile(source, path)  # a hard link would change when the user's file does
        else:
            copy_arpa(source, path)
        LanguageModel(path, copied_from=source)

    def _cluster(self, path: Path) -> None:
        def log(line: str) -> None:
            if self.stopped:
                raise CancelledError
            _say(f"Word classes, {line}")

        classes = cluster(self.text, self.flags.classes, self.flags.class_passes, self.flags.seed, log)
        write_classes(zip(self.text.words[len(MARKERS) :], classes.tolist(), strict=True), path)

    def _estimate_class(self, arpa: Path, binary: Path) -> None:
        (path,) = self.stage.glob("classes.*")
        classes = read_classes(path)
        names = [classes.get(word, NO_CLASS) for word in self.text.words[len(MARKERS) :]]
        if set(names) == {NO_CLASS}:
            cause = f"lists no word of {self.flags.train_file}; give classes that were made from its text"
            raise UserError(cause, self.flags.word_classes)
        self._estimate(arpa, binary, self.text.renamed(names))

    def _estimate(self, arpa: Path, binary: Path, text: Text | None = None) -> None:
        model = estimate(text or self.text, self.flags.order, self.flags.prune)
        write_arpa(model, arpa)
        write_binary(model, binary)


def _say(line: str) -> None:
    print(f"{line}\n", end="", flush=True)  # in one piece, since two threads print


def file_name(part: str, recipe: object, kind: str) -> str:
    return f"{part}.{digest(FORMAT_VERSION, recipe)}.{kind}"


def read_manifest(folder: AnyPath) -> Manifest:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise UserError(f"is not a re-ranker (no {MANIFEST}); `python -m rerank train` makes one", folder)
    damaged = "is damaged; delete it and train the re-ranker again"
    return read_record(path, Manifest, FORMAT_VERSION, Manifest.is_consistent, damaged)


def stored_files(folder: AnyPath) -> dict[str, Path]:
    """A re-ranker's undamaged files, by name."""
    manifest = read_manifest(folder)
    return {name: Path(folder, name) for name in manifest.files if manifest.is_whole(Path(folder, name))}


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # another disk, or one without hard links
        shutil.copyfile(source, target)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty, hidden folder to build in, on the same disk. Whatever a killed run left there is cleared."""
    if folder.exists() and not folder.is_dir():
        raise UserError("is a file; give --reranker a folder", folder)
    work = (folder if folder.exists() else folder.parent) / f".{folder.name}.partial"
    try:
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / "lock", timeout=0):
            try:
                shutil.rmtree(work / "stage", ignore_errors=True)
                (work / "stage").mkdir()
                yield work / "stage"
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except Timeout:
        raise UserError("is being written by another run; wait, or choose another path", folder) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        raise UserError(f"{cause}; free some space or choose another path", folder) from None


def publish(stage: Path, folder: Path, manifest: Manifest, keep: Sequence[AnyPath | None]) -> None:
    """Put a staged re-ranker in place. The old one's files are deleted, except those in `keep`."""
    for name in manifest.files:
        with (stage / name).open("rb") as file:
            os.fsync(file.fileno())
    write_record(stage / MANIFEST, manifest, FORMAT_VERSION)
    if not folder.exists():
        stage.rename(folder)
        return
    old_files = read_manifest(folder).files if (folder / MANIFEST).exists() else {}
    for name in [*manifest.files, MANIFEST]:
        (stage / name).replace(folder / name)
    kept = {Path(path).resolve() for path in keep if path}
    for name in old_files.keys() - manifest.files.keys():
        if (folder / name).resolve() not in kept:
            (folder / name).unlink(missing_ok=True)
