#!/usr/bin/env bash
# Make one of the tables of docs/results.md, whose rows differ in their seeds, sizes and word vectors.
# usage: scripts/table_published.sh news|recipes|NE|CN|paper_size|whole_words|ga|gpt2 DATA_DIR OUT_DIR [flags for the table's script]
set -euo pipefail
if [ $# -lt 3 ] || [[ ! $1 =~ ^(news|recipes|NE|CN|paper_size|whole_words|ga|gpt2)$ ]]; then
  echo "error: usage: $0 news|recipes|NE|CN|paper_size|whole_words|ga|gpt2 DATA_DIR OUT_DIR [flags for the table's script]" >&2
  exit 2
fi
name=$1 data=$2
glove=(--embedding_file "$data/glove.6B.50d.subset.txt.xz")
baselines=(frequency exclusive_frequency sliding_window word_distance)

if [ "$name" = news ]; then
  table=("$(dirname "$0")/table_cnn.sh" --data_dir "$data" --out_dir "$3" --threads 1 "${@:4}")
  aided=("${glove[@]}" --aids True --lr_decay 0.5 --num_epoches 3)
  "${table[@]}" --rows "${baselines[@]}"
  "${table[@]}" --max_train 40000 --rows classifier without_{in_passage,in_question,frequency,position,ngram,distance,cooccurrence}
  "${table[@]}" --seeds 1 --rows stanford "${glove[@]}" --num_epoches 9
  "${table[@]}" --seeds 1 2 3 4 --rows stanford_ensemble "${aided[@]}"
  "${table[@]}" --seeds 1 --rows stanford_plain "${aided[@]}"
  exec "${table[@]}" --seeds 1 --rows as cas_renormalised aoa_reranked --preset laptop --lr_decay 0.5 --num_epoches 2 --eval_iter 1000
fi

table=("$(dirname "$0")/table_cbt.sh" --data_dir "$data" --out_dir "$3" --threads 1)
if [ "$name" = recipes ]; then
  exec "${table[@]}" "${@:4}" --sets NE --seeds 1 --rows as cas_renormalised aoa_global aoa_local aoa_reranked
elif [ "$name" = whole_words ]; then
  exec "${table[@]}" "${@:4}" --sets NE --seeds 1 --rows aoa_global aoa_local aoa_reranked --word_dropout True
fi
table+=(--num_epoches 1 "${@:4}")
if [ "$name" = paper_size ]; then
  exec "${table[@]}" --sets NE --seeds 1 --rows aoa --aids True
elif [ "$name" = ga ]; then
  exec "${table[@]}" --preset laptop --seeds 1 --rows ga --in_query True
elif [ "$name" = gpt2 ]; then
  exec "${table[@]}" --preset laptop --seeds 1 2 3 4 --rows gpt2 aoa_ensemble_gpt2
fi
table+=(--sets "$name" --preset laptop)
"${table[@]}" --seeds 1 --rows stanford "${glove[@]}"
"${table[@]}" --seeds 1 --rows "${baselines[@]}" kneser_ney as cas_renormalised
"${table[@]}" --seeds 1 2 3 4 --rows aoa_global aoa_local aoa_reranked aoa_ensemble_reranked
