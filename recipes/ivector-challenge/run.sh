#!/usr/bin/env bash
# Table 1 of Khosravani and Homayounpour, and a submission to the NIST 2013-2014 i-vector challenge.
set -euo pipefail

stage=1
if [[ ${1-} == --stage ]]; then stage=${2-}; shift 2 || shift; fi
if [[ $# -lt 2 || $# -gt 3 || $stage != [1-4] ]]; then
    echo "usage: $0 [--stage 1-4] CSV_FOLDER OUT [KEY]" >&2
    exit 2
fi
data=$1 out=$2 key=${3-}
here=$(dirname "$0")
rows=(Baseline MVDR LCMV LCMV+Znorm LCMV+CMM LCMV+CMM+Znorm LCMV+CMM+W+Znorm)
sets=("$data/target_speaker_models.csv" "$data/test_ivectors.csv")

if ((stage <= 1)); then  # each row, with the paper's settings and with the defaults
    for row in "${rows[@]}"; do
        options=()
        [[ $row == Baseline ]] && options+=(--set backend.lcmv.filter=baseline)
        [[ $row == MVDR ]] && options+=(--set backend.lcmv.filter=mvdr)
        [[ $row == *+CMM* ]] || options+=(--set backend.lcmv.impostor_share=0)
        [[ $row == *+W* ]] || options+=(--set backend.lcmv.within_weight=0)
        [[ $row == *+Znorm ]] || options+=(--set backend.lcmv.znorm_share=0)
        for settings in paper default; do
            sre train "$data/dev_ivectors.csv" --out "$out/$settings/$row.sre" \
                --config "$here/$settings.toml" ${options[@]+"${options[@]}"}
        done
    done
fi

if ((stage <= 2)); then  # the submission: one number a line, sorted by model and test id
    sre score "${sets[@]}" --model "$out/default/LCMV+CMM+W+Znorm.sre" \
        --format ivector-challenge --out "$out/submission.txt"
fi

[[ $key ]] || { echo "No KEY was given, so there is no table." >&2; exit 0; }

for settings in paper default; do
    scores=() names=()
    for row in "${rows[@]}"; do
        scores+=("$out/$settings/$row.scores") names+=(--name "$row")
        if ((stage <= 3)); then  # the key's trials
            sre score "${sets[@]}" --model "$out/$settings/$row.sre" --trials "$key" \
                --out "$out/$settings/$row.scores"
        fi
    done
    printf '\nWith %s.toml\n' "$settings"  # stage 4: the table
    sre eval "${scores[@]}" "$key" "${names[@]}" --cost ivector-challenge
done
