#!/usr/bin/env bash
# An i-vector system on VoxCeleb, scored on a trial list such as veri_test2.txt.
set -euo pipefail

stage=1
if [[ ${1-} == --stage ]]; then stage=${2-}; shift 2 || shift; fi
if [[ $# -lt 3 || $stage != [1-4] ]]; then
    echo "usage: $0 [--stage 1-4] VOXCELEB TRIALS OUT [options of sre train]" >&2
    exit 2
fi
corpus=$1 trials=$2 out=$3
shift 3

if ((stage <= 1)); then  # a video is a session, and the test speakers stay out of training
    sre prepare voxceleb "$corpus" --out "$out/data"
fi

if ((stage <= 2)); then
    sre train "$out/data/train" --config "$(dirname "$0")/voxceleb.toml" --work "$out/work" \
        --out "$out/voxceleb.sre" "$@"
fi

if ((stage <= 3)); then  # both sides of a trial are cuts of the test set
    sre extract "$out/data/test" --model "$out/voxceleb.sre" --out "$out/test.npz"
    sre score "$out/test.npz" "$out/test.npz" --trials "$trials" --model "$out/voxceleb.sre" \
        --format voxceleb --out "$out/scores.txt"
fi

sre eval "$out/scores.txt" "$trials" --cost voxceleb --report "$out/report.html"
