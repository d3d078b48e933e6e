"""Imports point one way, in the order that docs/architecture.md states."""

import re
import tomllib

from tests.support import ROOT, python


def test_imports_follow_the_contracts_in_pyproject():
    python("-c", "import importlinter.cli as cli; exit(cli.lint_imports(no_cache=True))")


def test_the_manual_lists_the_package_in_the_order_of_its_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    (layers,) = (contract["layers"] for contract in contracts if "containers" in contract)
    listed = re.findall(r"^\| `cloze_reader/(\w+)", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    assert listed == layers
