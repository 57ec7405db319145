"""Time and peak memory of the back-ends on synthetic data of a large task's size.

One check a process, since the peak memory is the whole process's, its data included.
"""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from sre.backends.plda import PldaSettings
from sre.backends.settings import BackendSettings
from sre.core.linalg import product
from sre.core.parallel import blocks, parallel_each, workers
from sre.core.stats import Stats
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.embedders.ipdf import IpdfSettings, train_ipdf
from sre.gmm.mixture import Gmm
from sre.io.model_file import save_model
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import train_scorer

MIXTURES, FEATURES = 512, 60
RANDOM = np.random.default_rng(0)


@contextmanager
def step(name, times=1):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = (time.perf_counter() - wall) * times, (time.process_time() - cpu) * times
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {name} | {wall:.4f} | {cpu:.4f} | {peak:.2f} |", flush=True)


def noise(seed, shape):
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


def embeddings(speakers, dimension, seed):
    """The same speaker number gives the same voice, whatever the seed."""
    voices = np.stack([noise(speaker, dimension) for speaker in speakers])
    return voices + 2 * noise([seed, 1], voices.shape)


def named(array, speakers=None):
    labels = {} if speakers is None else {"speaker": speakers.astype(str)}
    return Vectors([f"cut{row}" for row in range(len(array))], array, labels)


def train_and_score(backend, training, enroll, test):
    with step(f"{backend['name']}: train on {len(training):,}"):
        settings = msgspec.convert(backend, BackendSettings)
        scorer = train_scorer(settings, NormalisationSettings(), training)
    trials = Trials(sorted(set(enroll.label("speaker").tolist())), test.ids)
    with step(f"enrol {len(trials.models):,} models, score {len(trials):,} trials"):
        scores = scorer.score(enroll, test, trials).reshape(len(trials.models), -1)
    found = np.mean(np.array(trials.models)[scores.argmax(axis=0)] == test.label("speaker"))
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder, "model"), scorer)
        size = Path(folder, "model").stat().st_size / 1e6
    print(f"| model file {size:.0f} MB; {found:.0%} of tests identified | | | |")


def population(cuts, cuts_each, dimension=200):
    speakers = np.arange(cuts) // cuts_each
    rows = RANDOM.standard_normal((speakers[-1] + 1, dimension), np.float32)[speakers]
    rows += 1.3 * RANDOM.standard_normal(rows.shape, np.float32)
    return named(rows, speakers)


def score_list(title, scorer, models, cuts_each, tests, listed=None):
    enroll, test = population(models * cuts_each, cuts_each), population(tests, 1)
    pairs = listed and tuple(RANDOM.integers(n, size=listed, dtype="i4") for n in (models, tests))
    trials = Trials([str(model) for model in range(models)], test.ids, pairs)
    with step(f"{title}: {len(trials):,} of {models:,} x {tests:,}"):
        scorer.score(enroll, test, trials)


def plda():
    training = population(30_000, 30)
    with step("Train PLDA, 30,000 x 200"):
        scorer = train_scorer(BackendSettings(), NormalisationSettings(), training)
    score_list("One trial", scorer, 1, 1, 1)
    score_list("All pairs", scorer, 1306, 5, 9634)
    score_list("A list", scorer, 1306, 5, 9634, 1306 * 9634)
    score_list("A scattered list", scorer, 145_000, 1, 145_000, 580_000)
    score_list("A list", scorer, 6000, 3, 20_000, 60_000_000)
    score_list("A scattered list", scorer, 20_000, 1, 20_000, 60_000_000)


def plda_on_clusters(cuts):
    training = population(cuts, 7, 600)
    settings = BackendSettings(plda=PldaSettings(speakers="clusters"))
    with step(f"PLDA on clusters, {cuts:,} x 600"):
        train_scorer(settings, NormalisationSettings(), training)


def challenge(products):
    square = noise(0, (4096, 4096))
    with step(f"budget: 80 products of 4096-square matrices, from {products}", 80 / products):
        for _ in range(products):
            product(square, square)
    del square
    enrolled, tested = np.arange(6530) // 5, np.arange(9634) % 1306
    train_and_score(
        {"name": "lcmv"},
        named(embeddings(2000 + np.arange(36572) // 7, 600, 0)),
        named(embeddings(enrolled, 600, 1), enrolled),
        named(embeddings(tested, 600, 2), tested),
    )


def statistics(speakers, at):
    counts = 2.2 + 4 * noise([at.start, 2], (at.stop - at.start, MIXTURES))
    sums = embeddings(speakers[at], MIXTURES * FEATURES, at.start).reshape(*counts.shape, FEATURES)
    return Stats(counts, sums * counts[:, :, None])


def supervectors(name, cuts, background):
    shape = MIXTURES, FEATURES
    gmm = Gmm(np.full(MIXTURES, 1 / MIXTURES), np.zeros(shape), np.ones(shape))
    speakers = np.r_[100 + np.arange(cuts) // 10, np.arange(500) // 5, np.arange(500) % 100]
    with step(f"NAP on {cuts:,} cuts"):
        shards = [partial(statistics, speakers, at) for at in blocks(cuts, 256)]
        ipdf = train_ipdf(IpdfSettings(), gmm, shards, speakers[:cuts].astype(str))
    array = np.empty((len(speakers), ipdf.dimension), np.float32)
    with step("extract"):
        parallel_each(
            lambda at: np.copyto(array[at], ipdf.extract(statistics(speakers, at))),
            blocks(len(array), 256),
        )
    sets = list(
        map(named, *(np.split(it, [cuts, cuts + 500]) for it in (array, speakers)), strict=True)
    )
    for size in [None, *background]:
        print(f"| background = {size or 'default'} | | | |")
        train_and_score({"name": name, name: {"background": size}}, *sets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["plda", "clusters", "lcmv", "svm", "graph"])
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--products", type=int, default=80, help="how many to time, for lcmv")
    parser.add_argument("--cuts", type=int, default=20_000, help="for clusters, svm and graph")
    parser.add_argument(
        "--background", type=int, nargs="*", default=[20_000], help="sizes besides the default"
    )
    arguments = parser.parse_args()
    print("| Step | Wall (s) | CPU (s) | Peak so far (GB) |\n|---|---|---|---|")
    with workers(arguments.jobs):
        if arguments.check == "plda":
            plda()
        elif arguments.check == "clusters":
            plda_on_clusters(arguments.cuts)
        elif arguments.check == "lcmv":
            challenge(arguments.products)
        else:
            supervectors(arguments.check, arguments.cuts, arguments.background)


if __name__ == "__main__":
    main()
