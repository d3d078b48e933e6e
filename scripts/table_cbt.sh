#!/usr/bin/env bash
# The Children's Book Test table, for names (NE) and common nouns (CN). See --help and docs/tables.md.
# A row is NAME | LABEL | COMMAND. The table adds the files, the preset and the seed to each command;
# @NAME stands for the models or the predictions of a row above.
set -euo pipefail
source "$(dirname "$0")/_table.sh"

table cbt "$@" <<'ROWS'
frequency             | Frequency                                 | cloze_reader.baselines --method frequency
exclusive_frequency   | Exclusive frequency                       | cloze_reader.baselines --method exclusive_frequency
sliding_window        | Sliding window                            | cloze_reader.baselines --method sliding_window
word_distance         | Word distance                             | cloze_reader.baselines --method word_distance
kneser_ney            | Kneser-Ney 5-gram                         | rerank baseline --order 5

stanford_plain        | Stanford (our adaptation), no relabelling | main.py --reader stanford --relabeling False
stanford              | Stanford (our adaptation)                 | main.py --reader stanford --relabeling True
stanford_adam         | Stanford (our adaptation), with Adam      | main.py --reader stanford --relabeling True --optimizer adam --learning_rate 0.001

as                    | AS Reader                                 | main.py --reader as
as_top                | AS ensemble, top 70 %                     | main.py --pre_trained @as --ensemble top
as_greedy             | AS ensemble, greedy                       | main.py --pre_trained @as --ensemble greedy

cas_sum               | CAS sum, as printed                       | main.py --reader cas --cas_mode sum --cas_softmax True
cas_avg               | CAS avg, as printed                       | main.py --reader cas --cas_mode avg --cas_softmax True
cas_max               | CAS max, as printed                       | main.py --reader cas --cas_mode max --cas_softmax True
cas_renormalised      | CAS avg, renormalised                     | main.py --reader cas --cas_mode avg --cas_softmax False

aoa                   | AoA Reader                                | main.py --reader aoa
aoa_global            | AoA + global LM                           | rerank train --predictions_file @aoa --features reader global
aoa_local             | AoA + global and local LMs                | rerank train --predictions_file @aoa --features reader global local
aoa_reranked          | AoA re-ranked (+ word-class LM)           | rerank train --predictions_file @aoa
aoa_ensemble          | AoA ensemble                              | main.py --pre_trained @aoa
aoa_ensemble_reranked | AoA ensemble, re-ranked                   | rerank train --predictions_file @aoa_ensemble
ROWS
