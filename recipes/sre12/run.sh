#!/usr/bin/env bash
# The five MITLL submissions to NIST SRE12, and the content graph. README.md lists what CORPUS holds.
set -euo pipefail

usage() { echo "usage: $0 [--stage 1-5] [--scale 1-16] CORPUS OUT" >&2; exit 2; }
stage=1 scale=1
while [[ ${1-} == --* && $# -gt 1 ]]; do
    case $1 in --stage) stage=$2 ;; --scale) scale=$2 ;; *) usage ;; esac
    shift 2
done
[[ $# == 2 && $stage == [1-5] && $scale =~ ^([1-9]|1[0-6])$ ]] || usage
corpus=$1 out=$2 here=$(dirname "$0")
systems=(fusion svm mitll csail hltcoe graph)  # MITLL_01 to MITLL_05, and the graph
training=("$out/data/train" --data "cohort=$out/data/cohort" --work "$out/work")

sizes=()  # the mixtures shrink by the square of the scale, and the dimensions by the scale
((scale == 1)) || sizes=(
    --set ubm.components=$((2048 / scale ** 2)) --set ipdf.corank=$((64 / scale))
    --set parts.svm-mfcc.ubm.components=$((512 / scale ** 2))
    --set parts.svm-lpcc.ubm.components=$((512 / scale ** 2))
    --set ivector.rank=$((600 / scale)) --set backend.plda.lda_dimension=$((200 / scale))
    --set parts.csail.ivector.rank=$((800 / scale))
    --set parts.csail.backend.cosine.lda.dimension=$((400 / scale))
    --set parts.csail.backend.cosine.second_lda.dimension=$((250 / scale))
)

if ((stage <= 1)); then  # NIST's lists to data directories, with the labels that they lack
    for list in train.trn cohort.trn enroll.trn test.ndx; do
        name=${list%.*}
        sre prepare nist "$corpus/$list" --audio "$corpus/data" --out "$out/lists/$name"
        mkdir -p "$out/data/$name"
        cp "$out/lists/$name"/* "$out/data/$name"
        cp "$corpus"/utt2* "$out/data/$name"
    done
fi

if ((stage <= 2)); then  # every part, the development set, calibration and fusion
    sre train "${training[@]}" --config "$here/fusion.toml" ${sizes[@]+"${sizes[@]}"} \
        --out "$out/fusion.sre"
fi

if ((stage <= 3)); then  # the single systems, which reuse its vectors
    for system in "${systems[@]:1}"; do
        sre train "${training[@]}" --from "$out/fusion.sre" --config "$here/$system.toml" \
            --out "$out/$system.sre"
    done
fi

if ((stage <= 4)); then  # each vector once, and from those the submissions
    for system in mitll csail svm; do
        for side in enroll test; do
            sre extract "$out/data/$side" --model "$out/$system.sre" --part all --on-bad skip \
                --out "$out/vectors/$system-$side.npy"
        done
    done
    for system in "${systems[@]}"; do
        python "$here/submit.py" "$out" "$system" "$corpus/test.ndx"
    done
fi

[[ -f $corpus/key.csv ]] || { echo "There is no key.csv, so there are no results." >&2; exit 0; }
scores=("${systems[@]/%/.csv}")
sre eval "${scores[@]/#/"$out"/}" "$corpus/key.csv" --cost sre12 --report "$out/report.html"
