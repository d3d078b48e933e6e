"""Fetch a data set of the papers, and check its checksums and its counts of questions."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

import gdown
import huggingface_hub
import huggingface_hub.constants
import pooch
from filelock import FileLock
from tqdm import tqdm

from cloze_reader.common.cli import Parser, as_command, flag_adder
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import atomic, remove_leftovers
from cloze_reader.common.outputs import check_folder_of
from scripts.tables.data import GLOVE, find_data, unpack
from scripts.tables.flags import folder
from scripts.tables.papers import SETS, TABLES

CBT_REPOSITORY, CBT_REVISION = "cam-cst/cbt", "72b5c46b1248e3316360f0f2f0b2c39e773b68e4"
_CBT = "cbt.tar.gz"  # the same questions as text, for users to get by hand if Hugging Face fails
GLOVE_REPOSITORY, GLOVE_REVISION = "stanfordnlp/glove", "1db2080b2d94def6e5b0386a523102f9d8849e9d"
# For each file, its address and the SHA-256 of each published copy.
FILES = {
    _CBT: (
        "http://parl.ai/downloads/cbt/cbt.tar.gz",
        "932df0cadc1337b2a12b4c696b1041c1d1c6d4b6bd319874c6288f02e4a61e92",
    ),
    "cnn.tgz": (
        "https://drive.google.com/uc?id=0BwmD_VLjROrfTTljRDVZMFJnVWM",
        "9405beb90c9267e7769c86fa42720b7e479bcf38c64217c0d3f456ce8cd122ce",
    ),
    "dailymail.tgz": (
        "https://drive.google.com/uc?id=0BwmD_VLjROrfN0xhTDVteGQ3eG8",
        "77bfe0d91dbc9774991bbce59895743adfc984eafffc328a7b1d34a89e2b5646",
    ),
    GLOVE: (
        huggingface_hub.hf_hub_url(GLOVE_REPOSITORY, GLOVE, revision=GLOVE_REVISION),
        "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
        "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",  # at nlp.stanford.edu
    ),
}
_TIMEOUT = 60  # seconds of silence from a server


def download(name: str, data_dir: Path) -> None:
    """Fetch "glove" or one of SETS. Files that are there already are checked instead."""
    check_folder_of(data_dir / GLOVE)
    file = {"glove": GLOVE, "NE": _CBT, "CN": _CBT}.get(name, f"{name}.tgz")
    address, *checksums = FILES[file]
    try:
        if file == _CBT and not (data_dir / file).exists():
            _fetch_cbt(name, data_dir / "cbt" / name)
        else:
            _fetch(address, checksums, data_dir / file, _from_web if name == "glove" else _from_drive)
    except UserError:
        raise
    except Exception as error:  # each client, and the HTTP library below it, has its own errors
        cause = textwrap.shorten(str(error) or type(error).__name__, 250, placeholder=" ...")
        remedy = f"try again, or get {address} by hand and save it as {data_dir / file}"
        raise UserError(f"the download failed ({cause}); {remedy}") from None
    if name in ("cnn", "dailymail"):
        unpack(data_dir / file, name, data_dir / name / "questions")


def _fetch_cbt(name: str, target: Path) -> None:
    """List and fetch the files ourselves: the Hub's client checks no checksum and lists with no time-out."""
    listing = f"{huggingface_hub.constants.ENDPOINT}/api/datasets/{CBT_REPOSITORY}/tree/{CBT_REVISION}/{name}"
    print(f"Listing the files at {listing}", flush=True)
    for file in huggingface_hub.get_session().get(listing, timeout=_TIMEOUT).raise_for_status().json():
        if file["path"].endswith(".parquet"):
            address = huggingface_hub.hf_hub_url(
                CBT_REPOSITORY, file["path"], revision=CBT_REVISION, repo_type="dataset"
            )
            _fetch(address, [file["lfs"]["oid"]], target / Path(file["path"]).name, _from_web)


def _fetch(address: str, checksums: list[str], path: Path, client: Callable[[str, Path], None]) -> None:
    """`path` appears only once it is whole. A file that is there already is never replaced."""
    if not path.exists():
        print(f"Fetching {path} from {address}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")), atomic(path) as partial:
            remove_leftovers(path)
            try:
                client(address, partial)
            except OSError as error:  # the clients raise these, and `atomic` would blame the disk
                raise ValueError(error) from None
            if pooch.file_hash(str(partial)) not in checksums:
                raise ValueError(
                    "the checksum is wrong: the file is damaged, or the server sent an error page"
                )
    elif pooch.file_hash(str(path)) not in checksums:
        remedy = "delete it to fetch it again; if you trust it, the table scripts take it as it is"
        raise UserError(f"does not have the published checksum; {remedy}", path)
    print(f"{path} has the published checksum", flush=True)


def _from_web(address: str, path: Path) -> None:
    # pooch sets the total. Its own bar would stay open after an error, and run into the message.
    with tqdm(total=1, unit="B", unit_scale=True) as bar:
        pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 20, timeout=_TIMEOUT)(address, path, None)


def _from_drive(address: str, path: Path) -> None:
    with path.open("wb") as file:
        gdown.download(address, file, use_cookies=False, timeout=_TIMEOUT)


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="scripts/get_data.sh", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*TABLES, "glove"], help="the questions, or word vectors")
    flag_adder(parser)("data_dir", "where to save the files", folder, required=True, metavar="DIR")
    args = parser.parse_args(argv)
    for name in (name for asked in args.names for name in TABLES.get(asked, [asked])):
        download(name, args.data_dir)
        if name in SETS and not find_data(name, args.data_dir, args.data_dir / ".work").has_papers_counts:
            raise UserError(
                f"{name} is not whole; move the files above away, and fetch it again", args.data_dir
            )


if __name__ == "__main__":
    main()
