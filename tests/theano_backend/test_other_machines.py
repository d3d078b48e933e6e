"""Machines with other compilers, fewer tools, no home folder or a CPU quota."""

import shutil
import subprocess

import pytest

import theano_backend
from theano_backend import _library

import theano

from tests.runs import flags
from tests.support import ROOT, python, refusal


@pytest.mark.parametrize(("missing", "cause"), [("make", "needs make"), ("g++", "no C++ compiler")])
def test_the_set_up_stops_at_once_without_a_tool(tmp_path, missing, cause):
    for name in ("scripts/setup.sh", "requirements.txt", "pyproject.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tools := tmp_path / "bin").mkdir()
    for name in {"bash", "cat", "cksum", "dirname", "g++", "make"} - {missing}:
        (tools / name).symlink_to(shutil.which(name) or shutil.which("true"))
    result = subprocess.run(
        [tmp_path / "scripts/setup.sh"], env={"PATH": str(tools)}, capture_output=True, text=True
    )
    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert cause in result.stderr and "apt install g++ make" in result.stderr


def test_the_default_thread_count_is_joblibs_which_knows_cpu_quotas(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # one more of the limits that it takes the least of
    assert theano_backend.set_threads() == 1
    monkeypatch.undo()
    theano_backend.set_threads()


@pytest.mark.parametrize(
    ("refused", "used"), [("-mcpu=", ["-march=native"]), ("-march=", ["-mcpu=native"]), ("=native", [])]
)
def test_the_kernels_are_built_with_the_native_flag_that_the_compiler_takes(tmp_path, refused, used):
    compiler = tmp_path / "c++"  # its product is the list of its arguments
    compiler.write_text(f"""#!/bin/sh
case "$*" in *{refused}*) echo "error: unsupported" >&2; exit 1 ;; esac
for last; do :; done
echo "$@" >"$last"
""")
    compiler.chmod(0o755)
    with theano.change_flags(cxx=str(compiler)):
        built = _library.build()
    arguments = built.read_text().split()
    built.unlink()
    assert [flag for flag in arguments if flag.endswith("=native")] == used


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_theanos_own_c_compiles_under_clang(tmp_path):
    program = """
import theano_backend, theano, theano.tensor as T
x = T.matrix()
sums, _ = theano.scan(lambda row, total: total + T.nnet.sigmoid(row), x, T.zeros_like(x[0]))
print(theano_backend.function([x], [sums[-1].sum()])([[0, 0], [0, 0]])[0])
"""
    environment = {"THEANO_FLAGS": f"cxx=clang++,base_compiledir={tmp_path}"}
    assert python("-c", program, env=environment).stdout == "2.0\n"


@pytest.mark.slow
def test_a_run_needs_no_home_folder(tiny_sample, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    environment = {"HOME": "/dev/null", "TMPDIR": str(temporary), "THEANO_FLAGS": ""}
    result = python("main.py", *flags(tiny_sample, tmp_path / "model", "--max_updates", 1), env=environment)
    assert (tmp_path / "model").exists() and not list(temporary.glob("cloze-reader-*"))
    assert "~/.theano cannot be written" in result.stdout + result.stderr


def test_a_chosen_compile_folder_that_cannot_be_made_is_named(tiny_sample, tmp_path):
    environment = {"THEANO_FLAGS": "base_compiledir=/dev/null/theano"}
    line = refusal("main.py", *flags(tiny_sample, tmp_path / "model"), env=environment)
    assert "/dev/null/theano" in line and "base_compiledir=FOLDER" in line
