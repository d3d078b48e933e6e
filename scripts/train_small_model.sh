#!/usr/bin/env bash
# Train the small AoA Reader that ships in data/, on NE and CN questions together.
# usage: scripts/train_small_model.sh DATA_DIR WORK_DIR [flags for main.py]
# It leaves WORK_DIR/aoa-small.safetensors, and goes on where it stopped when run again.
set -euo pipefail
[ $# -ge 2 ] || { echo "error: usage: $0 DATA_DIR WORK_DIR [flags for main.py]" >&2; exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd) data=$1 work=$2
shift 2
"$root/scripts/setup.sh"
python=$root/.venv/bin/python

mkdir -p "$work"
for split in train valid; do
  cat "$data"/*{NE,CN}_"$split"*.txt.xz >"$work/$split.txt.xz" # xz streams may follow one another
done
# 32,000 words of 128 half-precision numbers keep the file under 10 MB.
"$python" "$root/main.py" --train_file "$work/train.txt.xz" --dev_file "$work/valid.txt.xz" --resume True \
  --reader aoa --preset laptop --max_words 32000 --lr_decay 0.4 --max_updates 14000 --eval_iter 1000 \
  --model_file "$work/model.safetensors" "$@"
rm -f "$work/aoa-small.safetensors" # our own, from an earlier call
"$python" "$root/scripts/halve_model.py" "$work/model.safetensors" "$work/aoa-small.safetensors"
