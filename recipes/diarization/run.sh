#!/usr/bin/env bash
# Who speaks when in some recordings, measured against their reference turns.
set -euo pipefail

if [[ $# -lt 3 ]]; then
    echo "usage: $0 AUDIO REFERENCE.rttm OUT [options of sre diarize]" >&2
    exit 2
fi
audio=$1 reference=$2 out=$3
shift 3

sre diarize "$audio" --out "$out/found.rttm" --plot "$out/turns.pdf" "$@"

# With the reference's speech regions, what is left is the confusion of talkers.
sre diarize "$audio" --out "$out/given-speech.rttm" --labels "$reference" "$@"

sre eval "$out/found.rttm" "$out/given-speech.rttm" "$reference" --report "$out/report.html"
