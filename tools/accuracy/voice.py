"""What the voice detector keeps of the field benchmark, and what its cuts are taken to share.

FIELD is the unpacked benchmark. Speech is measured on the loud frames of the clean cut.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from sad import HOP, RATE, load, loud, table

from sre.augment import channels, noises
from sre.core.parallel import workers
from sre.frontend.recording import Recording
from sre.frontend.repeats import fingerprint, shared_spans
from sre.frontend.sad.decisions import to_mask
from sre.frontend.segments import load_voice_detector

PREAMBLES = {"ringing": 9, "on-hold": 15}  # seconds


def files(folder, count):
    paths = sorted(folder.glob("wav/*.wav"))
    return paths[:: max(len(paths) // count, 1)]


def kept(field, detector, count):
    rows = []
    for folder in [*sorted(field.glob("real/*")), *sorted(field.glob("simulated/*"))]:
        lead, speech, before = PREAMBLES.get(folder.name, 0) * RATE // HOP, [], [0.0]
        source = folder if folder.parent.name == "real" else field / "simulated/plain"
        for path in files(folder, count):
            clean = load(source / "wav" / path.name)
            wanted = loud(clean[: len(clean) // HOP * HOP])
            spans = detector.spans(Recording(load(path), RATE))
            found = to_mask(spans, lead + len(wanted), HOP / RATE)
            speech.append(found[lead:][wanted].mean())
            before += [found[:lead].mean()] if lead else []
        rows.append(
            (folder.name, np.mean(speech), min(speech), np.mean(before[1:] or 0), max(before))
        )
    columns = ["Set", "Speech kept %", "in the worst cut", "Preamble kept %", "in the worst cut"]
    table("The voice detector", columns, rows)


def seconds_shared(first, second):
    return np.diff(shared_spans(first, second)[0]).sum()


def false_repeats(field, count):
    print("\nPairs of different cuts that are taken to share audio\n")
    for name in [
        "real/digits",
        "real/arabic",
        "real/actors",
        "simulated/music",
        "simulated/noise",
        "simulated/buzz",
    ]:
        paths = sorted((field / name).glob("wav/*.wav"))[: 4 * count]
        prints = [fingerprint(Recording(load(path), RATE)) for path in paths]
        found = np.array([seconds_shared(*pair) for pair in itertools.combinations(prints, 2)])
        print(f"- {name}: {np.count_nonzero(found)} of {len(found)}, at most {found.max():.1f} s")


def true_repeats(field, count, rng):
    def noisy(snr):
        return lambda x: noises.add_noise(
            x, noises.synthetic_noise("coloured", len(x), RATE, rng), RATE, snr=snr
        )

    changes = {
        "none": lambda x: x,
        "GSM": lambda x: channels.transcode(x, RATE, "gsm"),
        "a room": lambda x: channels.convolve(
            x, channels.room_response(RATE, rng, rt60=0.4, direct=5)
        ),
        "noise at 10 dB": noisy(10),
        "noise at 5 dB": noisy(5),
    }
    cuts = [load(path) for path in files(field / "simulated/plain", count)]
    cuts = [cut / cut.std() for cut in cuts]

    def found(change, seconds, a, b, c, d, e):
        piece = a[RATE // 2 :][: int(seconds * RATE)]
        sides = np.r_[b, piece, c], change(np.r_[d[: rng.integers(RATE, 3 * RATE)], piece, e])
        spans, _ = shared_spans(*(fingerprint(Recording(side, RATE)) for side in sides))
        return np.diff((spans - len(b) / RATE).clip(0, seconds)).sum() / seconds

    groups = list(zip(*(cuts[start:] for start in range(5)), strict=False))
    rows = [
        (name, *(np.mean([found(change, seconds, *it) for it in groups]) for seconds in (1.2, 3)))
        for name, change in changes.items()
    ]
    table("Percent of a shared piece that is found", ["Change on one side", "1.2 s", "3 s"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path, metavar="FIELD")
    parser.add_argument("--cuts", type=int, default=48, help="of each set")
    parser.add_argument("--model", help="a file from sre train-sad")
    arguments = parser.parse_args()
    with workers(1):
        kept(arguments.field, load_voice_detector(arguments.model), arguments.cuts)
        false_repeats(arguments.field, arguments.cuts)
        true_repeats(arguments.field, arguments.cuts, np.random.default_rng(0))


if __name__ == "__main__":
    main()
