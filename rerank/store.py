"""The re-ranker's folder: reranker.json, the files that it lists, and how each is made or reused.

A file is named PART.RECIPE.KIND, where RECIPE is a hash of everything that went into it. So a file of the
right name can be reused, new files never overwrite those in use, and replacing reranker.json switches
from the old re-ranker to the new in one step.
"""

import hashlib
import json
import math
import os
import re
import shutil
import time
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from cloze_reader import formats
from cloze_reader.errors import UserError
from cloze_reader.files import AnyPath, fingerprint, read_text, write_lines
from rerank.corpus import MARKERS, Text, escape, read_corpus
from rerank.features import LEARNERS, Models
from rerank.kenlm_io import LanguageModel, check_order, copy_arpa, is_binary, write_arpa, write_binary
from rerank.kneser_ney import estimate
from rerank.overlap import write_overlap
from rerank.pretrained import PretrainedModel
from rerank.word_classes import NO_CLASS, cluster, read_classes, write_classes

FORMAT_VERSION = 1
MANIFEST = "reranker.json"

_FILE_NAME = re.compile(r"[a-z]+\.[0-9a-f]+\.[a-z]+")

# Whoever edits an equation must not be handed a model that the old one made. So all the source is part of
# each recipe, but for the files that only use the models.
_USERS = ("__main__.py", "commands.py", "features.py", "mira.py", "pretrained*.py", "reranker.py")
SOURCE = sorted(path for path in Path(__file__).parent.glob("*.py") if not any(map(path.match, _USERS)))
SOURCE += sorted(Path(formats.__file__).parent.glob("*.py"))


@dataclass(frozen=True)
class Manifest:
    order: int
    nbest: int
    stages: list[dict[str, float]]  # the weights as each feature is added; the last are the re-ranker's
    files: dict[str, int]  # each file's size
    checksums: dict[str, int]  # and its CRC-32; folders from release 1.0 have none
    pretrained_lm: str | None = None  # its name on the Hub, or its folder

    @classmethod
    def of(cls, folder: Path, order: int, nbest: int) -> "Manifest":
        paths = sorted(folder.iterdir())
        sizes = {path.name: path.stat().st_size for path in paths}
        return cls(order, nbest, [], sizes, {path.name: _checksum(path) for path in paths})

    def is_whole(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.files[path.name]:
            return False
        return path.name not in self.checksums or _checksum(path) == self.checksums[path.name]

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
        self.started = time.monotonic()

    def gather(self) -> None:
        """Fill the stage with what the features need, and with whatever else is stored and still fits."""
        flags = self.flags
        with_global, with_class = "global" in flags.features, "class" in flags.features
        corpus = [fingerprint(flags.train_file), flags.format, flags.memory, flags.seed]
        corpus += [flags.order, flags.prune, flags.classes]  # these decide how much text fits in memory
        corpus += map(fingerprint, SOURCE)
        classes = [fingerprint(flags.word_classes)] if flags.word_classes else [corpus, flags.class_passes]

        # The user's own files come first, so that a bad one is refused before any slow work.
        if flags.word_classes:
            self._part("classes", ["txt"], classes, self._copy_classes, with_class)
        if flags.global_lm:
            kind = "kenlm" if is_binary(flags.global_lm) else "arpa"
            self._part("global", [kind], [fingerprint(flags.global_lm)], self._copy_global, with_global)
        else:
            self._part("global", ["arpa", "kenlm"], corpus, self._estimate_global, with_global)
        if not flags.word_classes:
            self._part("classes", ["txt"], classes, self._cluster, with_class)
        self._part("class", ["arpa", "kenlm"], [corpus, classes], self._estimate_class, with_class)
        self._part("overlap", ["npy"], corpus, lambda path: write_overlap(self.text, path), True)
        # A learner may be defined anywhere, even in a notebook, so what it learned is never reused.
        if learned := {
            name: LEARNERS[name](self.text.sentences()) for name in flags.features if name in LEARNERS
        }:
            write_lines(self.stage / file_name("learned", learned, "json"), [json.dumps(learned)])

    def _part(
        self, part: str, kinds: list[str], recipe: list, make: Callable[..., None], needed: bool
    ) -> None:
        names = [file_name(part, recipe, kind) for kind in kinds]
        if all(name in self.stored for name in names):
            for name in names:
                _link_or_copy(self.stored[name], self.stage / name)
            if needed:
                print(f"Reusing {self.stored[names[0]]}")
        elif needed:
            make(*(self.stage / name for name in names))
            print(f"Made {names[0]} ({time.monotonic() - self.started:.0f} s so far)", flush=True)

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
            print("Word classes,", line, flush=True)

        classes = cluster(self.text, self.flags.classes, self.flags.class_passes, self.flags.seed, log)
        write_classes(zip(self.text.words[len(MARKERS) :], classes.tolist(), strict=True), path)

    def _estimate_global(self, arpa: Path, binary: Path) -> None:
        self._estimate(self.text, arpa, binary)

    def _estimate_class(self, arpa: Path, binary: Path) -> None:
        (path,) = self.stage.glob("classes.*")
        classes = read_classes(path)
        names = [classes.get(word, NO_CLASS) for word in self.text.words[len(MARKERS) :]]
        if set(names) == {NO_CLASS}:
            cause = f"lists no word of {self.flags.train_file}; give classes that were made from its text"
            raise UserError(cause, self.flags.word_classes)
        self._estimate(self.text.renamed(names), arpa, binary)

    def _estimate(self, text: Text, arpa: Path, binary: Path) -> None:
        model = estimate(text, self.flags.order, self.flags.prune)
        write_arpa(model, arpa)
        write_binary(model, binary)


def file_name(part: str, recipe: object, kind: str) -> str:
    digest = hashlib.sha256(json.dumps([FORMAT_VERSION, recipe]).encode()).hexdigest()
    return f"{part}.{digest[:12]}.{kind}"


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def read_manifest(folder: AnyPath) -> Manifest:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise UserError(
            f"is not a re-ranker, as it has no {MANIFEST}; `python -m rerank train` makes one", folder
        )
    try:
        record = json.loads(read_text(path))
        if (version := record["format_version"]) <= FORMAT_VERSION:
            return _parse(record)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError("is damaged; delete it and train the re-ranker again", path) from None
    raise UserError(f"has format version {version}, newer than {FORMAT_VERSION}; update cloze-reader", path)


def _parse(record: dict) -> Manifest:
    stages = [{name: float(weight) for name, weight in stage.items()} for stage in record["stages"]]
    checksums = dict(record.get("checksums", {}))
    order, nbest, pretrained_lm = int(record["order"]), int(record["nbest"]), record.get("pretrained_lm")
    manifest = Manifest(order, nbest, stages, record["files"], checksums, pretrained_lm)
    if not (
        manifest.order >= 2
        and manifest.nbest >= 1
        and stages
        and isinstance(pretrained_lm, str if "pretrained" in stages[-1] else type(None))
        and all(stage and stage.keys() <= stages[-1].keys() for stage in stages)
        and all(math.isfinite(weight) for stage in stages for weight in stage.values())
        and all(map(_FILE_NAME.fullmatch, manifest.files.keys()))
    ):
        raise ValueError
    return manifest


def stored_files(folder: AnyPath) -> dict[str, Path]:
    """The whole files of a re-ranker, by name."""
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
    """Put a staged re-ranker in place. The old one's files go, unless they are inputs to `keep`."""
    for name in manifest.files:
        with (stage / name).open("rb") as file:
            os.fsync(file.fileno())
    write_lines(
        stage / MANIFEST, [json.dumps({"format_version": FORMAT_VERSION} | asdict(manifest), indent=2)]
    )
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
