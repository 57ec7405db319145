#!/usr/bin/env bash
# Rebuilds the bundled model and measures it. See README.md.
set -euo pipefail

stage=1
if [[ ${1-} == --stage && $# -gt 1 ]]; then
    stage=$2
    shift 2
fi
if [[ $# -ne 4 || $stage != [1-4] ]]; then
    echo "usage: $0 [--stage 1-4] BENCHMARK FIELD SOUNDS OUT" >&2
    exit 2
fi
corpus=$1 field=$2 sounds=$3 out=$4
here=$(dirname "$0")
root=$here/../..

if ((stage <= 1)); then  # the training parts alone
    mkdir -p "$out/train"
    for list in wav.scp utt2spk utt2session; do
        cat "$corpus/train/$list" "$field/train-extra/$list" > "$out/train/$list"
    done
    cp "$corpus/train/spk2gender" "$out/train/"
    cp "$here/bundled.toml" "$out/"
    ln -sfn "$(realpath "$sounds")" "$out/sounds"
fi

if ((stage <= 2)); then  # run again, this goes on where it stopped
    sre train "$out/train" --config "$out/bundled.toml" --from "$root/models/default.sre" \
        --work "$out/work" --out "$out/trained.sre"
fi

if ((stage <= 3)); then
    python "$here/publish.py" "$out/trained.sre" "$out/default.sre"
fi

python "$root/tools/accuracy/model.py" "$corpus" --model "$out/default.sre"
python "$root/tools/accuracy/field.py" "$field" --model "$out/default.sre"
