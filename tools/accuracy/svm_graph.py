"""The SVM and the graph on IPDF supervectors of the benchmark corpus: EER in % and minDCF."""

import argparse
from pathlib import Path

import numpy as np
from table import print_head, print_row

import sre
from sre.core.trials import Scores
from sre.scoring.scorer import train_scorer
from sre.system.settings import read_settings

CONFIG = Path(__file__).parents[2] / "recipes" / "kaldi-shape.toml"
TESTS = ["test-clean", "test-short", "test-noisy", "test-phone"]
COLUMNS = {test[5:]: ("enroll", test, "trials") for test in TESTS}
COLUMNS["known"] = ("enroll-known", "test-clean", "trials-known")
RIVALS = ["backend=svm", "backend.svm.rest=background+enrolled"]
PAPER = [*RIVALS, "normalisation.method=zt", "normalisation.t_cohort=targets"]
PAPER += ["normalisation.gender_dependent=true"]
SYSTEMS = {  # the settings, and the columns that they suit
    "SVM": (["backend=svm"], COLUMNS),
    "SVM, enrolled rivals": (RIVALS, ["known"]),
    "SVM, enrolled rivals, ZT-norm": (PAPER, ["known"]),
    "Graph": (["backend=graph"], COLUMNS),
}


def supervectors(corpus, work, features):
    """Of every set, kept in `work` for the next run."""
    names = ["train", "enroll", "enroll-known", *TESTS]
    paths = {name: work / features / f"{name}.npz" for name in names}
    if not all(path.exists() for path in paths.values()):
        settings = {"extractor": "ipdf", "ubm.components": 512, "frontend.features": features}
        system = sre.train(corpus / "train", config=CONFIG, settings=settings, backend="svm")
        for name, path in paths.items():
            sre.write_vectors(path, system.extract(corpus / name))
    return {name: sre.read_vectors(path) for name, path in paths.items()}


def print_errors(name, values, keys):
    cells = []
    for column, key in keys.items():
        found = sre.evaluate(Scores(key, values[column]), key) if column in values else None
        cells.append(f"{100 * found.eer:.2f} / {found.min_dcf:.3f}" if found else "")
    print_row(name, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path, help="takes 1.3 GB for each kind of feature")
    arguments = parser.parse_args()
    keys = {name: sre.read_trials(arguments.corpus / it[2]) for name, it in COLUMNS.items()}
    print_head("System", *COLUMNS)
    scores = {name: [] for name in SYSTEMS}
    for features in ("mfcc", "lpcc"):
        sets = supervectors(arguments.corpus, arguments.work, features)
        for name, (overrides, columns) in SYSTEMS.items():
            part = read_settings(None, overrides).first_part
            scorer = train_scorer(part.backend, part.normalisation, sets["train"])
            values = {
                it: scorer.score(sets[COLUMNS[it][0]], sets[COLUMNS[it][1]], keys[it])
                for it in columns
            }
            scores[name].append(values)
            print_errors(f"{name}, {features.upper()}", values, keys)
    for name, both in scores.items():
        average = {it: np.mean([values[it] for values in both], axis=0) for it in both[0]}
        print_errors(f"{name}, average", average, keys)


if __name__ == "__main__":
    main()
