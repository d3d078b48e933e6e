import shutil

import pytest

from tests.support import ROOT


@pytest.fixture
def tree(tmp_path):
    """A copy of the source, to edit."""
    root = tmp_path / "tree"
    for name in "cloze_reader", "rerank", "theano_backend", "scripts":
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [*ROOT.glob("*.py"), ROOT / ".gitignore"]:
        shutil.copy(path, root)
    return root
