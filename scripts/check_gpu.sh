#!/usr/bin/env bash
# On a machine with an NVIDIA card: check its results against the CPU's, time the two ways to launch a recurrent
# layer, then time the readers beside PyTorch with cuDNN.
# Arguments go to scripts/benchmark.py. CUDA_VISIBLE_DEVICES chooses the card.
set -euo pipefail
cd "$(dirname "$0")/.."

nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv 2>/dev/null || {
  echo "error: nvidia-smi finds no card; to test without one, see docs/gpu.md" >&2
  exit 2
}
scripts/setup.sh --gpu

# The test process computes the expected results, so it runs on the CPU and starts others on the card.
THEANO_FLAGS="${THEANO_FLAGS:-},device=cpu" CLOZE_READER_TEST_DEVICE=cuda \
  .venv/bin/python -m pytest -q tests/theano_backend/gpu/test_{ops,readers,moving}.py

export THEANO_FLAGS="${THEANO_FLAGS:-},device=cuda"
.venv/bin/python -m theano_backend.gpu.time_launches
echo
exec .venv/bin/python scripts/benchmark.py --parts steps --backends fused --torch_device cuda "$@"
