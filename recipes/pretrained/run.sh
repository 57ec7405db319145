#!/usr/bin/env bash
# A pretrained network in three systems: bare, calibrated, and fused with i-vectors.
set -euo pipefail

if [[ $# -lt 6 ]]; then
    echo "usage: $0 NETWORK TRAIN ENROLL TEST KEY OUT [options of sre train]" >&2
    exit 2
fi
network=$1 train=$2 enroll=$3 test=$4 key=$5 out=$6
shift 6
mkdir -p "$out"

sre adapt "$train" --model "$network" --out "$out/calibrated.sre"
sre train "$train" --config "$(dirname "$0")/fusion.toml" --work "$out/work" \
    --set "parts.network.pretrained.model=$network" --out "$out/fused.sre" "$@"

measure() {  # NAME MODEL
    sre score "$enroll" "$test" --trials "$key" --model "$2" --out "$out/$1.scores"
    sre eval "$out/$1.scores" "$key"
}
measure bare "$network"
measure calibrated "$out/calibrated.sre"
measure fused "$out/fused.sre"
