"""Two things that `import cloze_reader` arranges, so that every other import can be a plain one.

1. main.py, config.py, utils.py and ask.py are also `cloze_reader.main` and so on. A wheel keeps them inside
   the package, where a user's own files of those names cannot hide them. A checkout has them at its top, and
   there both names give the same module.
2. `import theano` and `import lasagne` go through theano_backend, without which they fail. So Theano need
   not be loaded until a network is built.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE if (PACKAGE / "main.py").exists() else PACKAGE.parent  # holds the scripts below, and data/
SCRIPTS = ("main", "config", "utils", "ask")


class Redirect:
    """A finder for sys.meta_path, and the loader of what it finds."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        if name in ("theano", "lasagne") and "theano_backend" not in sys.modules:
            return ModuleSpec(name, loader, loader_state=["theano_backend", name])
        package, _, script = name.partition(".")
        if package != "cloze_reader" or script not in SCRIPTS or ROOT == PACKAGE:
            return None
        ours = ROOT / f"{script}.py"
        at_top = getattr(sys.modules.get(script), "__spec__", None) or PathFinder.find_spec(script)
        if at_top and Path(at_top.origin or "").resolve() == ours.resolve():
            return ModuleSpec(name, loader, origin=str(ours), loader_state=[script])
        return spec_from_file_location(name, ours)  # the short name is taken by a file of the user's

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # Python makes an empty one, which exec_module replaces

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        del sys.modules[module.__name__]
        sys.modules[module.__name__] = list(map(import_module, module.__spec__.loader_state))[-1]


sys.meta_path.insert(0, Redirect())
