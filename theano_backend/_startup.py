"""Make Theano 1.0.5 and Lasagne 0.1 import on Python 3.11, without editing either."""

import atexit
import importlib
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from theano_backend import _compile_lock

SET_FOLDER = "set THEANO_FLAGS=base_compiledir=FOLDER to one that you can write"


def start() -> None:
    # Idle BLAS threads sleep at once, instead of spinning on the cores that our kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    importlib.import_module("scipy_openblas32")  # puts a current BLAS in the process; see theanorc

    # Scan's Cython extension does not compile on Python 3.11; this selects the Python version.
    sys.modules["theano.scan_module.scan_perform_ext"] = None  # type: ignore[assignment]
    sys.modules.setdefault("theano.gof.compilelock", _compile_lock)
    # A missing compiler is reported by _library.py, in one line.
    logging.getLogger("theano.configdefaults").addFilter(lambda record: "g++" not in record.getMessage())
    warnings.filterwarnings("ignore", module=r"(theano|lasagne)(\.|$)", category=DeprecationWarning)

    spare = _spare_compile_folder()
    files = [str(folder / "theanorc") for folder in (Path(__file__).parent, spare) if folder]
    files.append(os.environ.get("THEANORC", "~/.theanorc"))  # the last one wins
    # Theano starts on the CPU. The device is opened afterwards, where a failure is not swallowed.
    flags = os.environ.get("THEANO_FLAGS", "") + ",device=cpu"
    with (
        own_environment(THEANORC=os.pathsep.join(files), THEANO_FLAGS=flags),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        try:
            theano = importlib.import_module("theano")
        except ValueError as error:
            if "compiledir" not in str(error):
                raise
            raise OSError(f"Theano cannot use its compile folder ({error}); {SET_FOLDER}") from None
        signal = importlib.import_module("theano.tensor.signal")
        # Lasagne 0.1 imports `downsample`, which Theano renamed to `pool`.
        pool = importlib.import_module("theano.tensor.signal.pool")
        sys.modules["theano.tensor.signal.downsample"] = vars(signal)["downsample"] = pool
        importlib.import_module("lasagne")
    theano.config.gcc.cxxflags += " -Wno-c++11-narrowing"  # an error in clang, and all over Theano's own C
    if spare and Path(theano.config.compiledir).is_relative_to(spare):
        log = logging.getLogger("cloze_reader.compiler")
        log.warning(f"~/.theano cannot be written, so every run compiles afresh; {SET_FOLDER}")


def _spare_compile_folder() -> Path | None:
    """A temporary compile folder, with a theanorc that names it, if ~/.theano cannot be written.

    It is new for each process: with a fixed name, another user could put code there for us to load.
    """
    usual = os.path.expanduser("~/.theano")  # noqa: PTH111 (pathlib's fails for a user with no home)
    nearest = usual if os.path.lexists(usual) else Path(usual).parent
    if os.access(f"{nearest}/.", os.W_OK | os.X_OK):
        return None
    folder = Path(tempfile.mkdtemp(prefix="cloze-reader-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "theanorc").write_text(f"[global]\nbase_compiledir = {folder}\n")
    return folder


@contextmanager
def own_environment(**variables: str) -> Iterator[None]:
    """Undo changes to the environment afterwards, so that child processes inherit the user's own."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
