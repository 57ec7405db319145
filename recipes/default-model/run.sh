#!/usr/bin/env bash
# Rebuilds the bundled model and measures it. See README.md.
set -euo pipefail

stage=1
if [[ ${1-} == --stage && $# -gt 1 ]]; then
    stage=$2
    shift 2
fi
if [[ $# -ne 2 || $stage != [1-3] ]]; then
    echo "usage: $0 [--stage 1-3] BENCHMARK OUT" >&2
    exit 2
fi
corpus=$1 out=$2
conditions=(clean short noisy phone)

if ((stage <= 1)); then  # the training part alone, and no settings
    sre train "$corpus/train" --out "$out/default.sre"
fi

if ((stage <= 2)); then
    for name in "${conditions[@]}"; do
        sre score "$corpus/enroll" "$corpus/test-$name" --trials "$corpus/trials" \
            --model "$out/default.sre" --out "$out/$name.scores"
    done
fi

for name in "${conditions[@]}"; do
    echo "$name"
    sre eval "$out/$name.scores" "$corpus/trials"
done
