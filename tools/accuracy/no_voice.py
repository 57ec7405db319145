"""The largest log likelihood ratios that a model gives sounds without one clear voice."""

import argparse
from pathlib import Path

import numpy as np
from sad import RATE, load, other_sounds
from table import print_head, print_row

import sre


def vectors_of(system, sources):
    """None if every sound is refused."""
    try:
        return system.extract(sources, part="all")
    except sre.BadCuts as error:
        return None if error.nothing_left else error.result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="holds noise/train and noise/test")
    parser.add_argument("speech", help="cuts of speakers that the model has not heard")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--count", type=int, default=50, help="of each kind of sound")
    args = parser.parse_args()
    system, rng = sre.load(args.model), np.random.default_rng(0)
    speech = system.extract(args.speech, part="all")
    boiler, babble = (load(args.corpus / f"noise/test/{it}.opus") for it in ("boiler", "babble"))
    makers = other_sounds(boiler, babble, rng)
    del makers["babble"]  # its excerpts overlap
    makers["near silence"] = lambda _: rng.integers(-1, 2, 8 * RATE) / 2**15
    sounds = {name: [make(None) for _ in range(args.count)] for name, make in makers.items()}
    for seconds in 5, 10, 20:
        sounds[f"babble, {seconds} s"] = np.array_split(babble, len(babble) // (seconds * RATE))
    sounds["recorded noises"] = [load(it) for it in sorted(args.corpus.glob("noise/train/*"))]

    print_head("Sound", "Refused", "Against speech", "Against its own kind")
    for name, made in sounds.items():
        found = vectors_of(system, [(it.astype(np.float32), RATE) for it in made])
        if found is None:
            print_row(name, "100%", "", "")
            continue
        against_speech = system.score(speech, found).values.max()
        scores = system.score(found, found)
        models, tests = scores.trials.indices()
        different = np.array(scores.trials.models)[models] != np.array(scores.trials.tests)[tests]
        ratios = against_speech, scores.values[different].max(initial=0)
        print_row(name, f"{1 - len(found) / len(made):.0%}", *(f"{it:.1f}" for it in ratios))


if __name__ == "__main__":
    main()
