#!/usr/bin/env bash
# Make .venv with Python 3.11 and every dependency. Does nothing if it is up to date.
# --gpu adds what a GPU needs, also inside .venv, and tries the card if there is one.
# --lm adds PyTorch and Transformers for --pretrained_lm, as an environment of their own in .venv/lm.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() { echo "error: $*" >&2; exit 2; }

# An older uv ignores the setting in pyproject.toml that builds KenLM for 8-grams.
OLDEST_UV=0.8.1
has_uv() { printf '%s\n' "$OLDEST_UV" "$(uv --version 2>/dev/null | cut -d ' ' -f 2)" | sort -V -C; }

find_uv() {
  has_uv && command -v uv && return
  if [ ! -x .tools/bin/uv ]; then
    local pip=(-m pip)
    if ! python3 -m pip --version >/dev/null 2>&1; then
      # Debian's python3 comes without pip, but pip runs straight from its wheel.
      mkdir -p .tools
      python3 - <<'PYTHON'
import re
from urllib.parse import urljoin
from urllib.request import urlopen, urlretrieve

index = "https://pypi.org/simple/pip/"
link = re.search(r'href="([^"]*pip-24\.0-py3-none-any\.whl)', urlopen(index).read().decode())
urlretrieve(urljoin(index, link.group(1)), ".tools/pip.whl")
PYTHON
      pip=(.tools/pip.whl/pip)
    fi
    python3 "${pip[@]}" install --quiet --upgrade --target .tools uv==0.13.15 >&2
  fi
  echo "$PWD/.tools/bin/uv"
}

install() {
  local remedy="Debian, Ubuntu: apt install g++ make; macOS: xcode-select --install"
  command -v g++ >/dev/null || command -v clang++ >/dev/null || fail "no C++ compiler found; install one ($remedy)"
  command -v make >/dev/null || fail "KenLM's build needs make; install it ($remedy)"
  has_uv || command -v python3 >/dev/null || fail "no python3 found; install it, or uv $OLDEST_UV or later"
  local uv
  uv=$(find_uv)
  [ -x "$uv" ] || fail "could not install uv; install it yourself (pip install --upgrade uv) and run this again"
  local no_python="could not fetch Python 3.11; install it with its headers (Debian 12: apt install python3-dev)"
  .venv/bin/python -c '' 2>/dev/null || "$uv" venv --clear --no-project --python 3.11 .venv || fail "$no_python"
  # Theano and KenLM compile against Python.h, which a system Python may lack; uv's own has it.
  .venv/bin/python -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    "$uv" venv --clear --no-project --managed-python --python 3.11 .venv || fail "$no_python"
  echo "Installing the dependencies; KenLM takes a minute or two to build." >&2
  "$uv" pip install --quiet --compile-bytecode --python .venv/bin/python -r requirements.txt --group scripts --group dev
  # Puts the checkout on Python's path, so that it can be imported from any folder.
  .venv/bin/python -c 'import os, site; open(site.getsitepackages()[0] + "/cloze_reader.pth", "w").write(os.getcwd())'
}

install_gpu() {
  local uv
  uv=$(find_uv)
  echo "Installing pygpu, NVRTC and cuBLAS (about 700 MB to fetch)." >&2
  "$uv" pip install --quiet --python .venv/bin/python -r requirements-gpu.txt
  .venv/bin/python -P theano_backend/gpu/_install.py
}

lm_requirements() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || driver=
  if [[ $driver =~ ^[0-9]+ ]] && [ "${BASH_REMATCH[0]}" -lt 580 ]; then
    # Later versions on PyPI come with CUDA 13, which needs driver 580.
    sed 's/^torch==.*/torch==2.10.0/' requirements-lm.txt
  else
    cat requirements-lm.txt
  fi
}

install_lm() {
  echo "Installing PyTorch and Transformers." >&2
  "$(find_uv)" venv --quiet --clear --seed --no-project --python .venv/bin/python .venv/lm
  # With pip and not uv, so that the user's pip settings choose PyTorch's build.
  lm_requirements >.venv/lm/requirements.txt
  .venv/lm/bin/python -m pip install --quiet -r .venv/lm/requirements.txt
}

# `install_once STAMP VERSION FUNCTION` calls FUNCTION, unless the file STAMP says that VERSION is installed.
install_once() {
  if [ ! -x .venv/bin/python ] || [ "$(cat "$1" 2>/dev/null)" != "$2" ]; then
    "$3"
    echo "$2" >"$1"
  fi
}

try_card() {
  if ! nvidia-smi -L >/dev/null 2>&1; then
    echo "Installed, but not tried: nvidia-smi finds no card here. Run this again where there is one." >&2
    return
  fi
  THEANO_FLAGS="${THEANO_FLAGS:-},device=cuda" .venv/bin/python - <<'PYTHON'
from cloze_reader.common.cli import as_command

with as_command():
    from theano_backend.gpu._trial import try_device

    print(f"A kernel and a matrix product gave the right result on {try_device()}.")
PYTHON
}

case "$*" in
  "") ;;
  # PyPI's last PyTorch for Intel Macs is 2.2, and Transformers needs 2.6.
  --lm) [ "$(uname -sm)" != "Darwin x86_64" ] || fail "PyPI has no recent PyTorch for Intel Macs; put conda-forge's pytorch and the transformers of requirements-lm.txt in an environment, and name its Python in CLOZE_READER_LM_PYTHON" ;;
  --gpu) [ "$(uname -sm)" = "Linux x86_64" ] || fail "--gpu needs Linux on x86-64, the only system with a libgpuarray that we test" ;;
  *) fail "usage: scripts/setup.sh [--gpu | --lm]" ;;
esac

install_once .venv/installed "$PWD $(cat requirements.txt pyproject.toml | cksum)" install
if [ "$*" = --gpu ]; then
  install_once .venv/installed-gpu "$(cat requirements-gpu.txt theano_backend/gpu/_install.py | cksum)" install_gpu
  try_card
elif [ "$*" = --lm ]; then
  install_once .venv/lm/installed "$PWD $(lm_requirements | cksum)" install_lm
fi
