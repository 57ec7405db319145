"""Times real time of each front-end option on one core, and of MFCC beside librosa.

SPEECH is any data; its cuts are joined to make 8 s, 5 min and 1 h of audio in memory. With --kaldi,
the folder of Kaldi's programs, both front ends also run from 8 s wav files.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import librosa
import msgspec
import numpy as np

from sre.core.parallel import workers
from sre.frontend.cepstra import mel_bank, mel_cepstra
from sre.frontend.kaldi import kaldi_settings
from sre.frontend.recording import Recording
from sre.frontend.segments import build_frontend, segment_features
from sre.frontend.settings import FrontendSettings
from sre.frontend.spectrum import Framing, filtered_power
from sre.io.audio import load_audio, resample, write_audio
from sre.io.data import read_segments

RATE = 8000
KALDI_MFCC = {"sample-frequency": "8000", "high-freq": "3700", "num-ceps": "20"}
KALDI_MFCC["snip-edges"] = "false"
KALDI_VAD = {"vad-energy-threshold": "5.5"}
OPTIONS = [
    {},
    {"rate": 16000},
    {"features": "lpcc"},
    {"rasta": "all-frames"},
    {"rasta": "speech-frames"},
    {"normalise_window": 300},
    {"normalise": "warp"},
    {"tones": True},
    {"wiener": True},
    {"sad": {"min_voice": 0.1}},
    {"sad": {"method": "voice"}},
    *({"sad": {"method": m}} for m in ("gmm", "mlp", "iterated-gmm", "two-channel", "multi-band")),
]


def seconds(work, clock):
    """The best of up to five runs, within about a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.5:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def our_mfcc(samples):
    bands, _ = filtered_power(samples, Framing(160, 80), mel_bank(24, 256, RATE, 0, 4000))
    return mel_cepstra(bands, 20, floor=1e-10)


def librosa_mfcc(samples):
    sizes = {"n_mfcc": 20, "n_mels": 24, "n_fft": 256, "win_length": 160, "hop_length": 80}
    return librosa.feature.mfcc(y=samples, sr=RATE, window="hamming", htk=True, **sizes)


def whole(frontend, samples):
    rate = frontend.settings.rate
    return frontend.features(Recording(samples, rate, Recording(samples[::-1], rate)))


def each(function, cuts):
    for cut in cuts:
        function(cut)


def setting(table, prefix=""):
    ((key, value),) = table.items()
    return setting(value, f"{key}.") if isinstance(value, dict) else f"`{prefix}{key} = {value}`"


def from_files(cuts, programs, clock):
    """Kaldi's processes are timed by the processor time of all of them together."""
    with tempfile.TemporaryDirectory() as folder:
        for number, cut in enumerate(cuts):
            write_audio(f"{folder}/{number:04}.wav", cut, RATE)
        lines = [f"{path.stem} {path.name}\n" for path in sorted(Path(folder).glob("*.wav"))]
        segments = read_segments(folder)
        Path(folder, "list").write_text("".join(lines))
        mfcc, vad = (" ".join(f"--{k}={v}" for k, v in o.items()) for o in (KALDI_MFCC, KALDI_VAD))
        script = f"""set -e -o pipefail
            compute-mfcc-feats --dither=0 {mfcc} scp:list ark:mfcc
            compute-vad {vad} ark:mfcc ark:vad
            add-deltas --delta-window=3 ark:mfcc ark:- |
            apply-cmvn-sliding --center --cmn-window=300 ark:- ark:- |
            select-voiced-frames ark:- ark,s,cs:vad ark:/dev/null"""
        before = os.times()
        search = {"PATH": str(programs.resolve()), "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(
            ["/bin/bash", "-c", script], cwd=folder, env=search, check=True, capture_output=True
        )
        times = {"Kaldi, dither off": sum(os.times()[2:4]) - sum(before[2:4])}
        ours = {"sre, defaults": FrontendSettings()}
        ours["sre, Kaldi's features"] = kaldi_settings(KALDI_MFCC, KALDI_VAD)
        for name, settings in ours.items():
            features = partial(segment_features, [build_frontend(settings)])
            times[name] = seconds(partial(each, features, segments), clock)
    print("\n| From 8 s wav files | Times real time | Times Kaldi |\n|---|---|---|")
    for name, taken in times.items():
        print(
            f"| {name} | {8 * len(cuts) / taken:,.0f} | {times['Kaldi, dither off'] / taken:.1f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", metavar="SPEECH")
    parser.add_argument("--kaldi", type=Path, metavar="BIN")
    parser.add_argument("--wall", action="store_true", help="wall time, not processor time")
    arguments = parser.parse_args()
    clock = time.perf_counter if arguments.wall else time.process_time

    pieces = [load_audio(cut, RATE).samples for cut in read_segments(arguments.speech)[:500]]
    hour = np.resize(np.concatenate(pieces), 3600 * RATE)
    del pieces
    rows = [("MFCC alone", our_mfcc, RATE), ("MFCC alone, librosa", librosa_mfcc, RATE)]
    for table in OPTIONS:
        frontend = build_frontend(msgspec.convert(table, FrontendSettings))
        name = setting(table).replace("True", "true") if table else "Whole front end, defaults"
        rows.append((name, partial(whole, frontend), frontend.settings.rate))

    print("| | 8 s | 5 min | 1 h | Peak MB at 1 h |\n|---|---|---|---|---|")
    with workers(1):
        for name, function, rate in rows:
            samples = resample(hour, RATE, rate)
            function(samples[: 8 * rate])
            speeds = []
            for length, count in (8, 30), (300, 1), (3600, 1):
                cuts = samples[: count * length * rate].reshape(count, -1)
                speeds.append(count * length / seconds(partial(each, function, cuts), clock))
            tracemalloc.start()
            function(samples)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| {name} | {' | '.join(f'{it:,.0f}' for it in [*speeds, peak])} |", flush=True)
        if arguments.kaldi:
            from_files(hour.reshape(-1, 8 * RATE), arguments.kaldi, clock)


if __name__ == "__main__":
    main()
