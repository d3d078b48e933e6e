#!/usr/bin/env bash
# On a machine with an NVIDIA card: check our results against the CPU's, time the two ways to launch a recurrent
# layer, then time us beside PyTorch with cuDNN.
# Arguments go to scripts/benchmark.py. CUDA_VISIBLE_DEVICES chooses the card.
set -euo pipefail
cd "$(dirname "$0")/.."

nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv 2>/dev/null || {
  echo "error: nvidia-smi finds no card; to test without one, see docs/gpu.md" >&2
  exit 2
}
scripts/setup.sh --gpu

# The tests compare with their own process, which must be on the CPU.
THEANO_FLAGS="${THEANO_FLAGS:-},device=cpu" CLOZE_READER_TEST_DEVICE=cuda \
  .venv/bin/python -m pytest -q tests/theano_backend/gpu/test_ops.py tests/theano_backend/gpu/test_readers.py

export THEANO_FLAGS="${THEANO_FLAGS:-},device=cuda"
.venv/bin/python -m theano_backend.gpu.time_launches
echo
exec .venv/bin/python scripts/benchmark.py --parts steps --backends fused --torch_device cuda "$@"
