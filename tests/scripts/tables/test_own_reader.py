"""A table with a reader that the user has added or edited."""

import os
import subprocess
import sys
from pathlib import Path

from tests.scripts.tables.helpers import started, table
from tests.support import blocks


def test_the_tutorial_goes_from_two_seeds_to_a_table_and_a_figure(tree):
    for block in blocks("docs/tutorial.md", "diff"):
        header, *lines = block.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +"))
        path = tree / header.removeprefix("--- ").strip()
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    (commands,) = [block for block in blocks("docs/tutorial.md", "sh") if "table_cbt.sh" in block]
    commands = commands.replace("--max_updates 200 --eval_iter 25", "--max_updates 4 --eval_iter 2")
    env = {
        "CLOZE_READER_PYTHON": sys.executable,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    printed = subprocess.check_output(["bash", "-ec", commands], cwd=tree, env=os.environ | env, text=True)

    rows = [line for line in printed.splitlines() if line.count(r"$\pm$") == 2 and " & " in line]
    assert [row.split(" & ")[0] for row in rows] == ["AS Reader", "Bilinear AS"]
    assert "too few seeds to tell" in printed
    assert (tree / "out/plots/learning_curves.pdf").read_bytes().startswith(b"%PDF")


def test_a_wrong_shape_in_the_last_reader_stops_the_table_before_any_run(tree):
    with (tree / "aoa_layers.py").open("a") as file:
        file.write("\nAttentionOverAttentionLayer.get_output_for = lambda _, x, **kw: x[0].sum(2) * x[1]\n")
    result = table(
        "--quick", "--out_dir", tree / "out", "--rows", "frequency", "as", "aoa", root=tree, status=1
    )
    assert result.stdout.endswith("Checking the reader of aoa\n") and started(result) == []
    assert "ValueError" in result.stderr and result.stderr.endswith("so nothing was run\n")
