"""The default recipe's errors with one ingredient taken out or changed, as one table.

EXTRA is the output of `extra_conditions.py`. Each cell is the mean EER in percent / minDCF.
"""

import argparse
import tempfile
from pathlib import Path

from model import error_cells, folder_scores, weightings
from table import print_head, print_row

import sre
from sre.core.parallel import workers

IVECTOR_PARTS = "mfcc", "log", "brief", "lpcc"
CHANGES = {
    "No quality measures": {"calibration.measures": []},
    "With adaptive S-norm": {f"parts.{it}.normalisation.method": "as" for it in IVECTOR_PARTS},
    "With two-class MMI": {"backend.plda.mmi": "two-class"},
    "No augmented copies": {"augment.copies": []},
}


def cells(system, folder, weights):
    """One for each set of fusion weights."""
    scores, key = folder_scores(system, folder, weights)
    return [" / ".join(error_cells(own, key)[-2:]) for own in scores]


def columns(folders, scratch):
    """The cells by row, of systems that train on the first folder and are tested on all."""
    rows = {}
    with tempfile.TemporaryDirectory(dir=scratch) as work:
        for title, settings in {"": {}, **CHANGES}.items():
            system = sre.train(folders[0] / "train", settings=settings, work=work)
            weights = {title: None} if title else weightings(system)
            found = [cells(system, folder, weights.values()) for folder in folders]
            rows |= dict(zip(weights, zip(*found, strict=True), strict=True))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("extra", type=Path)
    parser.add_argument("--scratch", help="a folder with 25 GB free; default: TMPDIR")
    args = parser.parse_args()
    usual = columns([args.benchmark, args.extra / "unseen"], args.scratch)
    held_out = columns([args.extra / "held-out"], args.scratch)
    print_head("System", "Benchmark", "Unseen degradations", "Held-out speakers")
    for title, own in usual.items():
        print_row(title, *own, *held_out[title])


if __name__ == "__main__":
    with workers():
        main()
