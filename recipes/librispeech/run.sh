#!/usr/bin/env bash
# From LibriSpeech, as OpenSLR publishes it, to scores and error rates. See README.md.
set -euo pipefail

stage=1 corpus= train=train-clean-100 test=test-clean settings=()
while [[ $# -gt 2 ]]; do
    case $1 in
        --stage) stage=$2 ;;
        --corpus) corpus=$2 ;;
        --train) train=$2 ;;
        --test) test=$2 ;;
        --config | --set) settings+=("$1" "$2") ;;
        *) break ;;
    esac
    shift 2
done
if [[ $# -ne 1 || $1 == -* || $stage != [1-5] ]]; then
    echo "usage: $0 [--stage 1-5] [--corpus FOLDER] [--train PART] [--test PART]" \
        "[--config F.toml] [--set KEY=VALUE]... OUT" >&2
    exit 2
fi
out=$1

if ((stage <= 1)) && [[ -z $corpus ]]; then  # download; an interrupted one goes on
    mkdir -p "$out/download"
    for part in "$train" "$test"; do
        archive=$out/download/$part.tar.gz
        [[ -e $archive.unpacked ]] && continue
        curl --fail --location --continue-at - --output "$archive" \
            "${LIBRISPEECH_URL:-https://www.openslr.org/resources/12}/$part.tar.gz"
        tar -xzf "$archive" -C "$out/download"
        touch "$archive.unpacked"
        rm "$archive"
    done
fi

if ((stage <= 2)); then  # data directories, and trials that cross chapters
    sre prepare librispeech "${corpus:-$out/download}" --out "$out/data"
    sre trials "$out/data/$test" --out "$out/$test"
fi

if ((stage <= 3)); then
    sre train "$out/data/$train" --out "$out/model.sre" --work "$out/work" \
        ${settings[@]+"${settings[@]}"}
fi

if ((stage <= 4)); then
    sre score "$out/$test/enroll" "$out/$test/test" --trials "$out/$test/trials" \
        --model "$out/model.sre" --out "$out/$test/scores"
fi

sre eval "$out/$test/scores" "$out/$test/trials" --report "$out/$test/report.html"
