"""Measure tone removal and the Wiener filter on real speech: what they remove, and how fast."""

import argparse
import time

import numpy as np

from sre.core.parallel import workers
from sre.frontend.tones import remove_tones
from sre.frontend.wiener import wiener_filter
from sre.io.audio import load_audio
from sre.io.data import read_segments

RATE = 8000


def decibels(signal, reference):
    return 10 * np.log10(max(np.mean(signal**2) / np.mean(reference**2), 1e-12))


def scaled(noise, speech, snr):
    return (noise * speech.std() / noise.std() / 10 ** (snr / 20)).astype(np.float32)


def tone_fall(speech, rng, hertz, drift=0.0):
    """All that differs from the clean speech counts as tone left over."""
    times = np.arange(len(speech)) / RATE
    times += drift * np.sin(2 * np.pi * times / 20 + rng.uniform(0, 7)) * 20 / (2 * np.pi)
    tones = scaled(sum(np.sin(2 * np.pi * f * times + rng.uniform(0, 7)) for f in hertz), speech, 0)
    return -decibels(remove_tones(speech + tones, RATE) - speech, tones)


def change(function, speech):
    return decibels(function(speech, RATE) - speech, speech)


def wiener_gain(speech, rng, snr):
    noise = scaled(rng.standard_normal(len(speech)), speech, snr)
    return -decibels(wiener_filter(speech + noise, RATE) - speech, noise)


def times_real_time(function, cuts):
    start = time.process_time()
    for cut in cuts:
        function(cut, RATE)
    return sum(map(len, cuts)) / RATE / (time.process_time() - start)


def report(cuts):
    rng = np.random.default_rng(0)
    hum = 50 * np.arange(1, 9)
    measures = {
        "Fall of one tone": lambda x: tone_fall(x, rng, rng.uniform(100, 3500, 1)),
        "Fall of three tones": lambda x: tone_fall(x, rng, rng.uniform(100, 3500, 3)),
        "The same, first 3 s": lambda x: tone_fall(x[: 3 * RATE], rng, rng.uniform(100, 3500, 3)),
        "The same, first 1 s": lambda x: tone_fall(x[:RATE], rng, rng.uniform(100, 3500, 3)),
        "Fall of hum, 8 harmonics drifting 0.04%": lambda x: tone_fall(x, rng, hum, 4e-4),
        "Change to tone-free speech": lambda x: change(remove_tones, x),
        "Change to its first 3 s": lambda x: change(remove_tones, x[: 3 * RATE]),
        "Wiener gain, white noise at 6 dB": lambda x: wiener_gain(x, rng, 6),
        "Wiener gain, white noise at 15 dB": lambda x: wiener_gain(x, rng, 15),
        "Wiener change to clean speech": lambda x: change(wiener_filter, x),
    }
    print("| dB | Median | 5th percentile | 95th percentile |\n|---|---|---|---|")
    for name, measure in measures.items():
        figures = np.percentile([measure(cut) for cut in cuts], [50, 5, 95])
        print("| {} | {:.1f} | {:.1f} | {:.1f} |".format(name, *figures))

    hour = np.resize(np.concatenate(cuts), 3600 * RATE)
    print("\n| Times real time, one core | The cuts | One hour |\n|---|---|---|")
    for function in remove_tones, wiener_filter:
        speeds = times_real_time(function, cuts), times_real_time(function, [hour])
        print("| `{}` | {:,.0f} | {:,.0f} |".format(function.__name__, *speeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="clean speech, such as the benchmark's train folder")
    parser.add_argument("--cuts", type=int, default=100)
    arguments = parser.parse_args()
    segments = read_segments(arguments.data)
    chosen = segments[:: max(len(segments) // arguments.cuts, 1)][: arguments.cuts]
    with workers(1):
        report([load_audio(segment, RATE).samples for segment in chosen])
