"""What each front-end and augmentation option does to one small system's errors, and its speed."""

import argparse
import time
from pathlib import Path

import numpy as np
from model import conditions, error_cells, scores_of
from table import print_head, print_row

import sre
from sre.augment.copies import build_augmenter, plan_copies
from sre.core.parallel import workers
from sre.frontend.segments import segment_features
from sre.io.audio import load_audio

CUT = {"effect": "cut", "seconds": {"low": 2, "high": 8}}
NOISE = {"effect": "one-of", "effects": [{"effect": "noise"}, {"effect": "babble"}]}
HANDSET = {"effect": "handset"}
CUTS_OF_A_SPEAKER = 12


def copies(*chains):
    named = [{"name": f"copy{at}", "effects": [CUT, *chain]} for at, chain in enumerate(chains)]
    return {"augment.copies": named}


BASELINE = {"ubm.components": 128, "ivector.rank": 150, "ivector.iterations": 0}
USUAL_CHAINS = [NOISE], [HANDSET, {"effect": "distortion"}]
FRONT_ENDS = [
    {"tones": True},
    {"wiener": True},
    {"features": "lpcc"},
    {"knee_hz": 1e6},
    {"root": 0.13},
    {"energy": "log"},
    {"deltas": 1},
    {"rasta": "all-frames"},
    {"rasta": "speech-frames"},
    *({"normalise": name} for name in ("c0", "mean", "warp")),
    {"normalise_window": 300},
    *({"sad.method": name} for name in ("none", "gmm", "mlp", "iterated-gmm")),
]
EFFECTS = {
    "a cut alone": [],
    "noise": [{"effect": "noise"}],
    "babble": [{"effect": "babble"}],
    "tones": [{"effect": "tones"}],
    "reverb": [{"effect": "reverb"}],
    "handset": [HANDSET],
    "handset, GSM": [HANDSET, {"effect": "codec", "kind": "gsm"}],
    "speed, as new speakers": [{"effect": "speed", "new_speaker": True}],
}


def options():
    usual = copies(*USUAL_CHAINS)
    yield "Baseline: a noisy and a distorted copy", usual
    for change in FRONT_ENDS:
        ((name, value),) = change.items()
        yield f"`{name} = {str(value).lower()}`", usual | {f"frontend.{name}": value}
    yield "No copies", {}
    for name, chain in EFFECTS.items():
        yield f"One copy: {name}", copies(chain)


def times_real_time(system, cuts, *, degraded):
    """Of the front end on one core, from the files on, and with any effects of the copies."""
    augment = system.settings.augment
    planned = [it for it in plan_copies(cuts, augment) if (it.id in ids(cuts)) != degraded]
    seconds = sum(len(load_audio(cut, 8000).samples) for cut in cuts) / 8000
    degrade, start = build_augmenter(augment, cuts), time.process_time()
    for cut in planned:
        try:
            segment_features([system.parts[0].frontend], cut, degrade)
        except sre.SreError:
            continue
    return seconds / (time.process_time() - start)


def ids(cuts):
    return {cut.id for cut in cuts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path)
    args = parser.parse_args()
    key, names = sre.read_trials(args.benchmark / "trials"), conditions(args.benchmark)
    by_speaker = {}
    for cut in np.random.default_rng(0).permutation(sre.read_data(args.benchmark / "train")):
        by_speaker.setdefault(cut.labels["speaker"], []).append(cut)
    training = [cut for own in by_speaker.values() for cut in own[:CUTS_OF_A_SPEAKER]]
    config = Path(__file__).parents[2] / "recipes" / "kaldi-shape.toml"

    print_head("Option", *names, "Mean", "minDCF", "Times real time")
    for title, settings in options():
        system = sre.train(training, config=config, settings=BASELINE | settings)
        enroll = system.extract(args.benchmark / "enroll", on_bad="skip")
        tests = [args.benchmark / f"test-{name}" for name in names]
        scores = [scores_of(system, enroll, test, key, [None])[0] for test in tests]
        speed = times_real_time(system, training[:300], degraded=title.startswith("One copy"))
        print_row(title, *error_cells(scores, key), f"{round(speed, -2):,.0f}")


if __name__ == "__main__":
    with workers(1):
        main()
