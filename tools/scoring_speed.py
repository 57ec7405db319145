"""Seconds to train PLDA and to score lists of each shape, on synthetic vectors in memory."""

import argparse
import resource
import time

import numpy as np

from sre.backends.plda import PldaSettings
from sre.backends.settings import BackendSettings
from sre.core.parallel import workers
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import train_scorer

RANDOM = np.random.default_rng(0)


def population(cuts, cuts_each, dimension=200):
    speakers = np.arange(cuts) // cuts_each
    rows = RANDOM.standard_normal((speakers[-1] + 1, dimension), np.float32)[speakers]
    rows += 1.3 * RANDOM.standard_normal(rows.shape, np.float32)
    return Vectors([f"cut{row}" for row in range(cuts)], rows, {"speaker": speakers.astype(str)})


def timed(title, function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {title} | {wall:.4f} | {cpu:.4f} | {peak:.2f} |", flush=True)
    return result


def score(title, scorer, models, cuts_each, tests, listed=None):
    enroll, test = population(models * cuts_each, cuts_each), population(tests, 1)
    pairs = listed and tuple(RANDOM.integers(n, size=listed, dtype="i4") for n in (models, tests))
    trials = Trials([str(model) for model in range(models)], test.ids, pairs)
    timed(f"{title}: {len(trials):,} of {models:,} x {tests:,}", scorer.score, enroll, test, trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--clusters", type=int, metavar="CUTS", help="time only PLDA on clusters")
    arguments = parser.parse_args()
    plain = NormalisationSettings()
    print("| Task | Seconds | CPU seconds | Peak GB so far |\n|---|---|---|---|")
    with workers(arguments.jobs):
        if arguments.clusters:
            settings = BackendSettings(plda=PldaSettings(speakers="clusters"))
            title = f"PLDA on clusters, {arguments.clusters:,} x 600"
            timed(title, train_scorer, settings, plain, population(arguments.clusters, 7, 600))
            return
        training = population(30_000, 30)
        scorer = timed("Train PLDA, 30,000 x 200", train_scorer, BackendSettings(), plain, training)
        score("One trial", scorer, 1, 1, 1)
        score("All pairs", scorer, 1306, 5, 9634)
        score("A list", scorer, 1306, 5, 9634, 1306 * 9634)
        score("A scattered list", scorer, 145_000, 1, 145_000, 580_000)
        score("A list", scorer, 6000, 3, 20_000, 60_000_000)
        score("A scattered list", scorer, 20_000, 1, 20_000, 60_000_000)


if __name__ == "__main__":
    main()
