#!/usr/bin/env bash
# Make one of the tables of docs/results.md, whose rows differ in their seeds and word vectors.
# usage: scripts/table_published.sh NE|CN|paper_size|ga|gpt2 DATA_DIR OUT_DIR [flags for table_cbt.sh]
set -euo pipefail
if [ $# -lt 3 ] || [[ ! $1 =~ ^(NE|CN|paper_size|ga|gpt2)$ ]]; then
  echo "error: usage: $0 NE|CN|paper_size|ga|gpt2 DATA_DIR OUT_DIR [flags for table_cbt.sh]" >&2
  exit 2
fi
name=$1 data=$2
table=("$(dirname "$0")/table_cbt.sh" --data_dir "$data" --out_dir "$3" --num_epoches 1 --threads 1 "${@:4}")

if [ "$name" = paper_size ]; then
  exec "${table[@]}" --sets NE --seeds 1 --rows aoa --aids True
elif [ "$name" = ga ]; then
  exec "${table[@]}" --preset laptop --seeds 1 --rows ga --in_query True
elif [ "$name" = gpt2 ]; then
  exec "${table[@]}" --preset laptop --seeds 1 2 3 4 --rows gpt2 aoa_ensemble_gpt2
fi
table+=(--sets "$name" --preset laptop)
once=(frequency exclusive_frequency sliding_window word_distance kneser_ney as cas_renormalised)
[ "$name" = CN ] || once+=(aoa_unaided)
"${table[@]}" --seeds 1 --rows stanford --embedding_size 100 --embedding_file "$data/glove.6B.100d.head.txt" --optimizer adam
"${table[@]}" --seeds 1 --rows "${once[@]}"
"${table[@]}" --seeds 1 2 3 4 --rows aoa_global aoa_local aoa_reranked aoa_ensemble_reranked
