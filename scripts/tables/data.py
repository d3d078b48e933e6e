"""Finding a set's three splits in --data_dir, packed or unpacked, and counting their questions."""

import re
import shutil
import sys
import tarfile
import zlib
from dataclasses import dataclass, field
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath

from cloze_reader.common.errors import UserError
from cloze_reader.common.files import digest, fingerprint, open_binary, write_lines
from cloze_reader.data.stories import write_sample
from cloze_reader.evaluation.results import SPLITS
from cloze_reader.formats import read_examples
from cloze_reader.formats.published import cbt_text
from scripts.tables.papers import REBUILT_NEWS, REBUILT_TRAINING, SETS, TABLES

GLOVE = "glove.6B.zip"
_SAMPLE_SIZES = 640, 100, 100


@dataclass(frozen=True)
class Data:
    name: str
    title: str
    files: dict[str, Path]  # by split, like the next two fields: first SPLITS, then any further test sets
    counts: dict[str, int]
    hashes: dict[str, str]

    @property
    def scored(self) -> list[str]:
        return [split for split in self.files if split != "train"]

    @property
    def has_papers_counts(self) -> bool:
        return SETS[self.name].has_counts(self.counts, self.title)


@dataclass(frozen=True)
class _Layout:
    folders: list[str]  # the folders in --data_dir that may hold the splits
    names: list[str]  # a pattern for each split
    suffix: str = ""  # added to the table's title
    further: list[str] = field(default_factory=list)  # test sets that are scored too, if they are there


def _layouts(name: str) -> list[_Layout]:
    if name in TABLES["cbt"]:
        official = [f"cbtest_{name}_{split}*.txt" for split in SPLITS]
        rebuilt = [f"{name}_{split}.txt" for split in SPLITS]
        return [
            _Layout(["CBTest/data", "data", "."], official),
            _Layout([f"cbt/{name}", name], ["train-*.parquet", "validation-*.parquet", "test-*.parquet"]),
            _Layout(["."], rebuilt, " (rebuilt)"),
            _Layout(["."], rebuilt[:1] + official[1:], REBUILT_TRAINING),
        ]
    official_news = [
        _Layout([f"{name}/questions", "questions", "."], ["training", "validation", "test"]),
        _Layout([name, "."], ["train.txt", "dev.txt", "test.txt"]),
    ]
    rebuilt = ["train.txt", "valid.txt", "official_sample"]
    rebuilt_news = _Layout(["."], rebuilt, REBUILT_NEWS, further=["cnn_test", "dailymail_test"])
    return [*official_news, rebuilt_news] if name == "cnn" else official_news


def built_in_sample(name: str, work_dir: Path) -> Data:
    write_sample(work_dir / "sample", *_SAMPLE_SIZES)
    files = {split: work_dir / "sample" / f"{split}.txt" for split in SPLITS}
    return _measure(name, "Built-in sample", files, work_dir)


def find_data(name: str, data_dir: Path, work_dir: Path) -> Data:
    """Unpacked files are preferred to an archive, and the official questions to rebuilt ones."""
    if not data_dir.is_dir():
        raise UserError(f"is not a folder; give the folder that holds the data. {_where(name)}", data_dir)
    layout, found = _search(name, data_dir)
    if (not all(found) or layout.suffix) and (archive := _archive(name, data_dir)):
        unpacked = work_dir / "unpacked" / f"{name}.{fingerprint(archive)[:12]}"
        unpack(archive, name, unpacked)
        data_dir, (layout, found) = archive, _search(name, unpacked)
    for pattern, path in zip(layout.names, found, strict=True):
        if path is None:
            raise UserError(f"has no {pattern} for {name}. {_where(name)}", data_dir)

    files = dict(zip(SPLITS, (_joined(path, work_dir) for path in filter(None, found)), strict=True))
    files |= {split: path for split in layout.further if (path := _find(data_dir, f"{split}.txt"))}
    data = _measure(name, SETS[name].title + layout.suffix, files, work_dir)
    for split, paper in zip(SPLITS, SETS[name].counts, strict=True):
        print(f"{name} {split}: {data.counts[split]:,} questions (paper: {paper:,}) in {data.files[split]}")
    if not data.has_papers_counts:
        print(f"warning: {name}'s counts differ from the paper's, so scores do not compare", file=sys.stderr)
    return data


def has_official(name: str, data_dir: Path) -> bool:
    layout, found = _search(name, data_dir)
    return (all(found) and not layout.suffix) or bool(_archive(name, data_dir))


def _where(name: str) -> str:
    from_books = ", or make questions from books with scripts/make_cloze.py" if name in TABLES["cbt"] else ""
    return f"Fetch it with scripts/get_data.sh or a table script's --download{from_books}"


def _archive(name: str, data_dir: Path) -> Path | None:
    stems = ["CBTest", "cbt"] if name in TABLES["cbt"] else [name]
    paths = (data_dir / f"{stem}{ending}" for stem in stems for ending in (".tgz", ".tar.gz", ".tar"))
    return next(filter(Path.is_file, paths), None)


def _shards(path: Path) -> list[Path]:
    """All the files of a split, given one of them: Hugging Face names them train-00000-of-00002.parquet."""
    if not (match := re.fullmatch(r"(\w+)-\d{5}(-of-(\d{5})\.parquet)", path.name)):
        return [path]
    return [path.with_name(f"{match[1]}-{index:05}{match[2]}") for index in range(int(match[3]))]


def _joined(path: Path, work_dir: Path) -> Path:
    """The split as one file, which is what the commands take."""
    if len(shards := _shards(path)) == 1:
        return path
    joined = work_dir / "unpacked" / digest(list(map(fingerprint, shards))) / f"{path.name.split('-')[0]}.txt"
    if not joined.exists():
        joined.parent.mkdir(parents=True, exist_ok=True)
        write_lines(joined, (cbt_text(example) for shard in shards for example in read_examples(shard)))
    return joined


def _find(folder: Path, pattern: str) -> Path | None:
    paths = (path for ending in ("", ".gz", ".xz", ".bz2") for path in sorted(folder.glob(pattern + ending)))
    return next((path for path in paths if all(map(Path.exists, _shards(path)))), None)


def _search(name: str, root: Path) -> tuple[_Layout, list[Path | None]]:
    """The layout that finds the most splits in one folder, and the path of each split or None."""
    matches = [
        (layout, [_find(root / folder, pattern) for pattern in layout.names])
        for layout in _layouts(name)
        for folder in layout.folders
    ]
    return min(matches, key=lambda match: match[1].count(None))


def unpack(archive: Path, name: str, folder: Path) -> None:
    """Extract this set's files, unless that is done already. Links and other members are skipped."""
    if folder.is_dir():
        return
    print(f"Unpacking {name} from {archive} into {folder}", flush=True)
    patterns = [pattern for layout in _layouts(name) for pattern in layout.names]
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with open_binary(archive) as file, tarfile.open(fileobj=file) as members:
            for member in members:
                path = PurePosixPath(member.name)
                # Only the last parts of a name are used, so nothing can land outside the folder.
                in_split = path.parent.name in patterns and path.suffix == ".question"
                wanted = in_split or path.suffix == ".txt" and any(map(path.match, patterns))
                if member.isfile() and wanted and (content := members.extractfile(member)):
                    target = partial.joinpath(*path.parts[-2 if in_split else -1 :])
                    target.parent.mkdir(exist_ok=True)
                    with target.open("wb") as copy:
                        shutil.copyfileobj(content, copy)
            while members.fileobj.read(1 << 20):  # gzip checks its sum only at the very end
                pass
    except (tarfile.TarError, EOFError, zlib.error, BadGzipFile):
        shutil.rmtree(partial)
        raise UserError(f"is cut short or is not a tar archive; delete it. {_where(name)}", archive) from None
    partial.rename(folder)


def _measure(name: str, title: str, files: dict[str, Path], work_dir: Path) -> Data:
    hashes = {split: fingerprint(path) for split, path in files.items()}
    counts = {split: _count(path, work_dir / "counts" / hashes[split]) for split, path in files.items()}
    return Data(name, title, files, counts, hashes)


def _count(path: Path, memo: Path) -> int:
    """Read every question, so that a bad line stops the table now and not hours into it."""
    if not memo.exists():
        count = 0
        for count, example in enumerate(read_examples(path), 1):
            if example.answer is None:
                raise UserError(f"question {count} has no answer, and a table needs them all; add it", path)
        memo.parent.mkdir(parents=True, exist_ok=True)
        write_lines(memo, [str(count)])
    return int(memo.read_text())
