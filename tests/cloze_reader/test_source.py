import pytest

from cloze_reader import source
from cloze_reader.common.errors import UserError
from cloze_reader.source import source_hash, with_imports

OURS = ["cloze_reader/__init__.py", "cloze_reader/a.py", "cloze_reader/b.py", "nn_layers.py"]
OURS += ["rerank/__init__.py", "rerank/c.py", "rerank/deep/__init__.py", "rerank/deep/d.py"]


@pytest.fixture(params=["checkout", "wheel"])
def flat(request, tmp_path, monkeypatch):
    """The folder of the flat files, in a tree of empty modules."""
    root = tmp_path / "cloze_reader" if request.param == "wheel" else tmp_path
    for path in [*(tmp_path / name for name in OURS), root / "utils.py", tmp_path / "numpy/__init__.py"]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    monkeypatch.setattr(source, "ROOT", root)
    return root


@pytest.mark.parametrize(
    "code, names",
    [
        ("import cloze_reader.a, nn_layers as nn, numpy", {"a", "nn_layers"}),
        ("from cloze_reader import (\n    a,\n    utils,\n)", {"a", "utils"}),
        ("from cloze_reader.a import b", {"a"}),
        ("from rerank.deep import name", {"deep"}),
        ("class C:\n def f():\n  try: pass\n  except E: from cloze_reader import b", {"b"}),
        ("if TYPE_CHECKING: import cloze_reader.a\nelse: import cloze_reader.b", {"b"}),
        ("'import cloze_reader.a'  # import cloze_reader.b", set()),
        ("from .deep.d import name", {"d"}),
        ("from . import deep", {"deep"}),
    ],
)
def test_imports_are_followed(flat, tmp_path, code, names):
    (start := tmp_path / "rerank/c.py").write_text(code)
    found = with_imports(start) - {start}
    assert {path.parent.name if path.stem == "__init__" else path.stem for path in found} == names


def test_through_other_modules_and_cycles_but_not_where_told(flat, tmp_path):
    (flat / "utils.py").write_text("from cloze_reader.a import shown\nimport rerank.deep")
    (tmp_path / "rerank/deep/__init__.py").write_text("from . import d\nfrom ..c import name")
    (tmp_path / "rerank/c.py").write_text("from cloze_reader import utils")

    def found(*ignoring):
        return {path.stem for path in with_imports(flat / "utils.py", ignoring=ignoring)}

    assert found() == found("cloze_reader.a.other", "rerank.de") == {"utils", "a", "__init__", "c", "d"}
    assert found("rerank") == {"utils", "a"}
    assert found("rerank", "cloze_reader.a.shown") == {"utils"}


def test_only_what_the_code_does_counts(tmp_path):
    def hash_of(code, name="one.py"):
        (tmp_path / name).write_text(code)
        return source_hash([tmp_path / name])

    plain = hash_of("def f(x): return x + 1")
    assert plain == hash_of('"""Doc."""\ndef f(x):\n    """Doc."""\n    return (x+1)  # why', "moved.py")
    assert plain != hash_of("def f(x): return x + 2")
    assert hash_of("// one", "kernel.h") != hash_of("// two", "kernel.h")
    with pytest.raises(UserError, match="one.py:2: is not valid Python"):
        hash_of("\ndef f(")
