"""The challenge's minDCF for LCMV's settings, on the benchmark and on held-out training speakers.

No back-end here sees a speaker label.
"""

import argparse
from pathlib import Path

import numpy as np
from table import print_head, print_row

import sre
from sre.core.groups import Groups
from sre.core.trials import Scores, Trials
from sre.core.vectors import Vectors
from sre.scoring.scorer import train_scorer
from sre.system.settings import read_settings

PAPER = {"unit_length": False, "ridge": 0, "shrinkage": 0, "within_weight": 1}
PAPER["znorm_share"] = 300 / 36572
NO_CMM, NO_W, NO_Z = {"impostor_share": 0}, {"within_weight": 0}, {"znorm_share": 0}
PLAIN = PAPER | NO_CMM | NO_W | NO_Z
ROWS = {  # the settings, and the share of the training cuts
    "Baseline": ({"filter": "baseline"}, 1),
    "MVDR": (PLAIN | {"filter": "mvdr"}, 1),
    "LCMV": (PLAIN, 1),
    "LCMV+Znorm": (PAPER | NO_CMM | NO_W, 1),
    "LCMV+CMM": (PAPER | NO_W | NO_Z, 1),
    "LCMV+CMM+Znorm": (PAPER | NO_W, 1),
    "LCMV+CMM+W+Znorm": (PAPER, 1),
    "MVDR, unit length": (PLAIN | {"filter": "mvdr", "unit_length": True}, 1),
    "LCMV, R from a random 16.4%": (PLAIN, 0.164),
    "LCMV+CMM, shrinkage": (PAPER | NO_W | NO_Z | {"shrinkage": "auto"}, 1),
    "Default": ({}, 1),
    "Default without CMM": (NO_CMM, 1),
    "Default without W": (NO_W, 1),
    "Default without Znorm": (NO_Z, 1),
    "Default with the paper's Znorm share": ({"znorm_share": PAPER["znorm_share"]}, 1),
    "Default with ridge 0": ({"ridge": 0}, 1),
}


def held_out_tasks(train):
    """Each half of the speakers with several sessions, tried across sessions within a gender."""
    speakers, sessions = train.label("speaker"), train.label("session")
    several = [it for it in np.unique(speakers) if len(set(sessions[speakers == it])) > 1]
    for half in (several[::2], several[1::2]):
        held = np.isin(speakers, half)
        test = train.take(held)
        groups = Groups.of(test.label("session"))
        rows = np.array([members[:5] for members in groups.members if len(members) >= 5])
        cuts = test.take(rows.ravel())
        enroll = Vectors(cuts.ids, cuts.array, {"speaker": cuts.label("session")})
        same = {name: it[rows[:, :1]] == it for name, it in test.labels.items()}
        models = enroll.label("speaker")[::5].tolist()
        key = Trials(models, test.ids, targets=same["speaker"].ravel())
        yield (
            train.take(~held),
            [(enroll, test, key.take((same["gender"] & ~same["session"]).ravel()))],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="has {train,enroll,test-clean,test-short}.npz")
    parser.add_argument("key", type=sre.read_trials)
    arguments = parser.parse_args()
    train, enroll, *tests = (
        sre.read_vectors(arguments.vectors / f"{name}.npz")
        for name in ("train", "enroll", "test-clean", "test-short")
    )
    tasks = [(train, [(enroll, test, arguments.key) for test in tests]), *held_out_tasks(train)]
    print_head("System", "clean", "short", "held out A", "held out B")
    for name, (settings, share) in ROWS.items():
        part = read_settings(None, {"backend": {"name": "lcmv", "lcmv": settings}}).first_part
        costs = []
        for development, trials in tasks:
            drawn = development.take(np.random.default_rng(0).random(len(development)) < share)
            scorer = train_scorer(part.backend, part.normalisation, Vectors(drawn.ids, drawn.array))
            for models, test, key in trials:
                scores = Scores(key, scorer.score(models, test, key))
                costs.append(sre.evaluate(scores, key, cost="ivector-challenge").min_dcf)
        print_row(name, *(f"{cost:.3f}" for cost in costs))


if __name__ == "__main__":
    main()
