#!/usr/bin/env bash
# Train an AoA Reader on synthetic stories, re-rank its answers, and question the two models that ship.
# usage: scripts/demo.sh [OUT_DIR]   (default: runs/demo)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/runs/demo}
"$root/scripts/setup.sh"
python() { PYTHONPATH=$root "$root/.venv/bin/python" -P "$@"; }
step() { printf '\n== %s\n' "$*"; }

step "Writing the synthetic sample"
python "$root/data/stories.py" --out_dir "$out" --made_up 0.3

step "Training an AoA Reader"
python "$root/main.py" --reader aoa --gap_guide 2000 --word_dropout True --embedding_size 64 --hidden_size 64 \
  -lr 0.005 --max_updates 1250 --eval_iter 250 --train_file "$out/train.txt" --dev_file "$out/valid.txt" \
  --test_file "$out/test.txt" --model_file "$out/model.safetensors" --cache_dir "$out/cache" \
  --predictions_file "$out/valid.jsonl" --test_predictions_file "$out/aoa.jsonl"

step "Re-ranking its five best answers"
python -m rerank train --train_file "$out/train.txt" --dev_file "$out/valid.txt" \
  --predictions_file "$out/valid.jsonl" --reranker "$out/reranker" --classes 10
python -m rerank apply --reranker "$out/reranker" --dev_file "$out/test.txt" \
  --predictions_file "$out/aoa.jsonl" --output_file "$out/reranked.jsonl"

step "Held-out synthetic stories: the reader beside counting words"
python -m cloze_reader.baselines --method frequency --dev_file "$out/test.txt" \
  --predictions_file "$out/frequency.jsonl" >/dev/null
python -m cloze_reader.report compare --dev_file "$out/test.txt" \
  --predictions_file "$out/frequency.jsonl" "$out/aoa.jsonl"

question='"Thank you, XXXXX," said Martha, as she stepped out of the boat.'
step "Asking the small model that ships, about data/story.txt: $question"
python "$root/ask.py" --document "$root/data/story.txt" --question "$question" --html "$out/attention.html"
echo "See what it read: $out/attention.html"

question='XXXXX promises free travel for children.'
step "Asking the news model, about data/article.txt: $question"
python "$root/ask.py" --pre_trained news --document "$root/data/article.txt" --question "$question"
