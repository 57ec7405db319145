"""Measure the speed of each augmentation effect, and the quality estimates on degraded speech."""

import argparse
import time
from typing import get_args

import numpy as np

from sre.augment import settings as augment
from sre.augment.copies import build_augmenter, plan_copies
from sre.augment.noises import activity
from sre.core.parallel import workers
from sre.frontend.quality import signal_quality
from sre.io.audio import load_audio
from sre.io.data import read_segments

RATE = 8000
EFFECTS = {
    **{f"noise, {kind}": augment.Noise(kind=kind) for kind in get_args(augment.NoiseKind)},
    "babble": augment.Babble(),
    "tones": augment.Tones(),
    "reverb": augment.Reverb(),
    "handset": augment.Handset(),
    "distortion": augment.Distortion(),
    "speed": augment.Speed(),
    "cut": augment.Cut(seconds=2.0),
    **{f"codec, {kind}": augment.Codec(kind=kind) for kind in get_args(augment.CodecName)},
}


def copier(effect, segments):
    """A function that makes a copy of every segment."""
    settings = augment.AugmentSettings((augment.Copy("copy", (effect,)),))
    augmenter, copies = build_augmenter(settings, segments), plan_copies(segments, settings)[1::2]
    originals = [load_audio(segment, RATE) for segment in segments]
    return lambda: [audio.samples for audio in map(augmenter, copies, originals, strict=True)]


def report_speed(segments):
    seconds = sum(len(load_audio(segment, RATE).samples) for segment in segments) / RATE
    print("| Effect | Times real time, one core |\n|---|---|")
    for name, effect in EFFECTS.items():
        make = copier(effect, segments)
        if isinstance(effect, augment.Noise | augment.Babble):
            make()  # fills the banks
        start = time.process_time()
        make()
        print(f"| {name} | {seconds / (time.process_time() - start):,.0f} |")


def report_quality(segments):
    cases = [("snr", snr, augment.Noise(kind="white", snr=snr)) for snr in (0, 6, 15, 25)]
    cases += [("reverberation", t, augment.Reverb(rt60=t, direct=0)) for t in (0.1, 0.3, 0.6, 1.0)]
    print("\n| Measure | Simulated | Median estimate | Quartiles |\n|---|---|---|---|")
    for measure, truth, effect in cases:
        frames = [activity(samples, RATE) for samples in copier(effect, segments)()]
        found = [signal_quality(10 * np.log10(p + 1e-20), speech)[measure] for p, speech in frames]
        figures = np.percentile(found, [50, 25, 75])
        print("| `{}` | {} | {:.2f} | {:.2f} to {:.2f} |".format(measure, truth, *figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="clean speech, such as the benchmark's train folder")
    parser.add_argument("--cuts", type=int, default=60)
    arguments = parser.parse_args()
    found = read_segments(arguments.data)
    chosen = found[:: max(len(found) // arguments.cuts, 1)][: arguments.cuts]
    with workers(1):
        report_speed(chosen)
        report_quality(chosen)
