#!/usr/bin/env bash
# Run the tests. --slow runs the slow checks instead; other arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh

selection="not slow"
if [ "${1:-}" = --slow ]; then
  selection=slow
  shift
fi
exec .venv/bin/python -m pytest -q --numprocesses 2 --dist loadfile -m "$selection" "$@"
