"""A model's errors on benchmark folders, each with `enroll`, `trials` and some `test-NAME`."""

import argparse
from pathlib import Path

import numpy as np
from msgspec import structs
from table import print_head, print_row

import sre
from sre.core.parallel import workers
from sre.evaluation.metrics import measure
from sre.scoring.logistic import Fusion

USUAL_ORDER = ["clean", "short", "noisy", "phone"]


def conditions(folder):
    names = [path.name.removeprefix("test-") for path in sorted(folder.glob("test-*"))]
    return sorted(names, key=lambda name: [*USUAL_ORDER, name].index(name))


def error_cells(scores, key):
    """EER in percent for each condition's scores, their mean, and the mean minDCF."""
    metrics = [measure(values, key.targets) for values in scores]
    eers = [100 * it.eer for it in metrics]
    mean_dcf = np.mean([it.min_dcf for it in metrics])
    return [*(f"{eer:.2f}" for eer in [*eers, np.mean(eers)]), f"{mean_dcf:.3f}"]


def weightings(system):
    """Fusion weights for the whole system, for each part alone, and for each left out."""
    weights = system.calibrator.fusion.weights
    masks = dict(zip(system.settings.parts, np.eye(len(weights), dtype="f"), strict=True))
    alone = {f"`{name}` alone": mask for name, mask in masks.items()}
    without = {f"Without `{name}`": weights * (1 - mask) for name, mask in masks.items()}
    return {"Whole system": None} | alone | without


def scores_of(system, enroll, test, key, weight_sets):
    """The scores under each set of fusion weights. An unusable cut scores 0."""
    tests = system.extract(test, part="all", on_bad="skip")
    usable, kept = key.among({*enroll.ids, *enroll.label("speaker")}, set(tests.ids))
    results = np.zeros((len(weight_sets), len(key)), np.float32)
    for row, weights in zip(results, weight_sets, strict=True):
        calibrator = system.calibrator
        if weights is not None:
            fusion = Fusion(weights, calibrator.fusion.offset)
            calibrator = structs.replace(calibrator, fusion=fusion)
        row[kept] = (
            structs.replace(system, calibrator=calibrator).score(enroll, tests, usable).values
        )
    return results


def folder_scores(system, folder, weight_sets):
    """(weight sets, conditions, trials), and the folder's key."""
    key, enroll = sre.read_trials(folder / "trials"), system.extract(folder / "enroll", part="all")
    tests = [folder / f"test-{name}" for name in conditions(folder)]
    return np.stack([scores_of(system, enroll, it, key, weight_sets) for it in tests], 1), key


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--parts", action="store_true", help="also each part alone, and left out")
    args = parser.parse_args()
    system = sre.load(args.model)

    rows = weightings(system) if args.parts else {"Whole system": None}
    for folder in args.folders:
        names = conditions(folder)
        scores, key = folder_scores(system, folder, rows.values())
        print_head(folder.name, *names, "Mean", "minDCF")
        for title, own in zip(rows, scores, strict=True):
            print_row(title, *error_cells(own, key))
        if system.calibrator:
            metrics = [measure(values, key.targets) for values in scores[0]]
            metrics.append(measure(scores[0].ravel(), np.tile(key.targets, len(names))))
            cells = [f"{it.cllr:.3f} / {it.min_cllr:.3f}" for it in metrics]
            print_row("Cllr / min Cllr (last: pooled)", *cells, "")
        print()


if __name__ == "__main__":
    with workers():
        main()
