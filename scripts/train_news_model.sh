#!/usr/bin/env bash
# Train the Stanford reader that ships in data/. It is the news table's best seed on validation.
# usage: scripts/train_news_model.sh DATA_DIR WORK_DIR [flags for main.py]
# It leaves WORK_DIR/stanford-news.safetensors, and goes on where it stopped when run again.
set -euo pipefail
[ $# -ge 2 ] || { echo "error: usage: $0 DATA_DIR WORK_DIR [flags for main.py]" >&2; exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd) data=$1 work=$2
shift 2
"$root/scripts/setup.sh"
python=$root/.venv/bin/python

"$python" "$root/main.py" --train_file "$data/train.txt.xz" --dev_file "$data/valid.txt.xz" --resume True \
  --reader stanford --preset cnn --aids True --embedding_file "$data/glove.6B.50d.subset.txt.xz" \
  --lr_decay 0.5 --num_epoches 3 --random_seed 1 --model_file "$work/model.safetensors" "$@"
rm -f "$work/stanford-news.safetensors" # our own, from an earlier call
"$python" "$root/scripts/halve_model.py" "$work/model.safetensors" "$work/stanford-news.safetensors"
