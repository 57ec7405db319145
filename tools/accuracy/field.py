"""A model's errors where both sides share a domain: `real/NAME` and `simulated/NAME` of FIELD.

Each is a data directory with `trials` of one cut against one. An unusable cut scores 0.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from table import print_head, print_row
from voice import PREAMBLES

import sre
from sre.core.parallel import workers
from sre.evaluation.metrics import measure

IDENTIFIED = "actors", "arabic", "digits", "plain"
ENROLLED, DRAWS = 5, 20


def trial_figures(system, data, folder):
    """EER, Cllr, min Cllr, strangers over 1 and over 100 to 1, and true speakers under 1."""
    key = sre.read_trials(folder / "trials")
    if isinstance(data, sre.Vectors):
        usable, kept = key.among(set(data.ids), set(data.ids))
        llrs = np.zeros(len(key), np.float32)
        llrs[kept] = system.score(data, data, usable).values
    else:
        llrs = system.score(data, data, key, on_bad="neutral").values
    metrics, strangers = measure(llrs, key.targets), llrs[~key.targets]
    shares = strangers > 0, strangers > np.log(100), llrs[key.targets] <= 0
    return [100 * metrics.eer, metrics.cllr, metrics.min_cllr, *(100 * it.mean() for it in shares)]


def identify_figures(system, vectors, cuts):
    """In percent: the enrolled speakers' other sessions named rightly, and strangers named."""
    rng, speakers, sessions = np.random.default_rng(0), *map(vectors.label, ("speaker", "session"))
    right, named = [], []
    for _ in range(DRAWS):
        chosen, rows = rng.choice(np.unique(speakers), ENROLLED, replace=False), []
        for name in chosen:
            own = rng.permutation(np.flatnonzero(speakers == name))
            rows += own[sessions[own] != sessions[own[-1]]][:cuts].tolist()
        tests = vectors.take(~np.isin(sessions, sessions[rows]))
        answers = system.identify(vectors.take(np.array(rows)), tests)
        for answer, speaker in zip(answers, tests.label("speaker"), strict=True):
            if speaker in chosen:
                right.append(answer.speaker == speaker)
            else:
                named.append(answer.speaker is not None)
    return 100 * np.mean(right), 100 * np.mean(named)


def cells(figures):
    return [f"{it:.{digits}f}" for it, digits in zip(figures, (1, 2, 2, 1, 2, 1), strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--parts", type=int, help="score vectors of only the first so many parts")
    args = parser.parse_args()
    system = sre.load(args.model)
    folders = [*sorted(args.field.glob("real/*")), *sorted(args.field.glob("simulated/*"))]

    def vectors(folder):
        whole, parts = system.extract(folder, part="all", on_bad="skip"), system.parts[: args.parts]
        if not args.parts:
            return whole
        array = whole.array[:, : sum(part.dimension for part in parts)]
        fingerprint = "+".join(part.fingerprint for part in parts)
        return sre.Vectors(whole.ids, array, whole.labels, whole.quality, fingerprint)

    print_head("Set", "EER", "Cllr", "min Cllr", "Strangers > 1", "Strangers > 100", "Missed")
    rows = []
    for folder in folders:
        rows.append(trial_figures(system, vectors(folder) if args.parts else folder, folder))
        print_row(folder.name, *cells(rows[-1]))
    print_row("Mean", *cells(np.mean(rows, axis=0)))
    for folder in (it for it in folders if it.name in PREAMBLES and not args.parts):
        cuts = [replace(cut, start=PREAMBLES[folder.name]) for cut in sre.read_data(folder)]
        print_row(f"{folder.name}, without it", *cells(trial_figures(system, cuts, folder)))

    print()
    print_head("Right / strangers named", "One cut enrolled", "Three cuts")
    rows = []
    for folder in (it for it in folders if it.name in IDENTIFIED):
        own = vectors(folder)
        rows.append([identify_figures(system, own, cuts) for cuts in (1, 3)])
        print_row(folder.name, *(f"{right:.0f} / {named:.1f}" for right, named in rows[-1]))
    print_row("Mean", *(f"{right:.0f} / {named:.1f}" for right, named in np.mean(rows, axis=0)))


if __name__ == "__main__":
    with workers():
        main()
