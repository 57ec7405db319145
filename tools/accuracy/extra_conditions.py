"""Two checks on accuracy that the benchmark's own tests cannot give.

OUT/unseen    the benchmark's test cuts under degradations that training never simulates
OUT/held-out  a benchmark of its own: speakers taken out of the training set, which the rest train
"""

import argparse
import io
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from sre.core.parallel import parallel_map
from sre.io.audio import load_audio, write_audio
from sre.io.data import read_segments
from sre.io.kaldi.data_dir import write_data_dir

RATE = 8000
HELD_OUT_SPEAKERS = 26
CUTS_OF_A_SESSION = 12  # three enrol, and all are tests


def mix(speech, noise, decibels):
    return speech + noise * speech.std() / (noise.std() + 1e-9) * 10 ** (-decibels / 20)


def music(samples, rng):
    """Chords of plucked harmonic notes."""
    beat = round(RATE * rng.uniform(0.2, 0.6))
    time, harmonics = np.arange(beat) / RATE, np.arange(1, 7)
    bars = []
    for _ in range(samples // beat + 1):
        notes = 110 * 2 ** ((rng.integers(18) + np.array([0, rng.integers(3, 5), 7, 12])) / 12)
        waves = np.sin(2 * np.pi * np.multiply.outer(time, np.outer(notes, harmonics)))
        bars.append((waves / harmonics).sum(axis=(1, 2)) * np.exp(-3 * time))
    return np.concatenate(bars)[:samples]


def degradations(noise_folder):
    noises = [load_audio(cut, RATE).samples for cut in read_segments(noise_folder)]

    def short(x, rng):
        start = rng.integers(max(len(x) - 3 * RATE, 0) + 1)
        return x[start : start + 3 * RATE]

    def outdoor(x, rng):
        return mix(x, np.resize(noises[rng.integers(len(noises))], len(x)), rng.uniform(3, 12))

    def loudspeaker(x, rng):
        """A small speaker driven too hard, and one echo."""
        x = signal.sosfilt(
            signal.butter(2, rng.uniform(300, 600), "high", fs=RATE, output="sos"), x
        )
        x = np.clip(x, -1.5 * x.std(), 1.5 * x.std())
        return x + 0.4 * np.roll(x, rng.integers(RATE // 50, RATE // 8))

    def internet(x, rng):
        """MP3 at 8 kbit/s, and one packet of 20 ms in twelve lost."""
        coded = io.BytesIO()
        options = {"compression_level": 0.99, "bitrate_mode": "CONSTANT"}
        soundfile.write(coded, x / abs(x).max() / 2, RATE, format="MP3", **options)
        coded.seek(0)
        x = soundfile.read(coded)[0]
        return x * np.repeat(rng.random(len(x) // 160 + 1) > 1 / 12, 160)[: len(x)]

    return {
        "short": short,
        "outdoor": outdoor,
        "music": lambda x, rng: mix(x, music(len(x), rng), rng.uniform(5, 15)),
        "loudspeaker": loudspeaker,
        "internet": internet,
    }


def write_degraded(folder, cuts, degrade):
    def write(cut):
        x = degrade(
            load_audio(cut, RATE).samples, np.random.default_rng(zlib.crc32(cut.id.encode()))
        )
        path = (folder / "wav" / f"{cut.id}.wav").absolute()
        write_audio(path, x / max(1, abs(x).max() / 0.99), RATE)
        return replace(cut, audio=path)

    write_data_dir(folder, list(parallel_map(write, cuts)))


def write_held_out(folder, cuts):
    """Models are sessions, as in the benchmark. Returns the test cuts."""
    sessions = defaultdict(lambda: defaultdict(list))
    for cut in cuts:
        sessions[cut.labels["speaker"]][cut.labels["session"]].append(cut)
    several = [speaker for speaker, own in sessions.items() if len(own) > 1]
    held = sorted(several, key=lambda name: zlib.crc32(name.encode()))[:HELD_OUT_SPEAKERS]
    models = {name: own for speaker in held for name, own in sessions[speaker].items()}
    tests = [cut for own in models.values() for cut in own[:CUTS_OF_A_SESSION]]
    enroll = [
        replace(cut, labels={**cut.labels, "speaker": name})
        for name, own in models.items()
        for cut in own[:3]
    ]
    write_data_dir(folder / "train", [cut for cut in cuts if cut.labels["speaker"] not in held])
    write_data_dir(folder / "enroll", enroll)
    write_data_dir(folder / "test-clean", tests)
    with open(folder / "trials", "w") as key:
        for name, (first, *_) in models.items():
            for test in tests:
                if (
                    test.labels["session"] != name
                    and test.labels["gender"] == first.labels["gender"]
                ):
                    same = test.labels["speaker"] == first.labels["speaker"]
                    print(name, test.id, "target" if same else "nontarget", file=key)
    return tests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("noises", type=Path, help="recordings that the system did not train on")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    degrade = degradations(args.noises)

    tests = write_held_out(args.out / "held-out", read_segments(args.benchmark / "train"))
    for name in ("short", "outdoor", "loudspeaker"):
        write_degraded(args.out / "held-out" / f"test-{name}", tests, degrade[name])

    unseen, tests = args.out / "unseen", read_segments(args.benchmark / "test-clean")
    for name in ("outdoor", "music", "loudspeaker", "internet"):
        write_degraded(unseen / f"test-{name}", tests, degrade[name])
    write_data_dir(unseen / "enroll", read_segments(args.benchmark / "enroll"))
    (unseen / "trials").write_bytes((args.benchmark / "trials").read_bytes())


if __name__ == "__main__":
    main()
