"""Measure calibration on the benchmark corpus: Cllr and its excess over min Cllr, and the speed."""

import argparse
import logging
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace as changed

import sre
from sre.core.parallel import workers
from sre.core.segment import Samples
from sre.evaluation.metrics import measure
from sre.io.audio import load_audio
from sre.scoring.crossfit import train_calibrator
from sre.scoring.scorer import train_scorer
from sre.system.part import split_parts
from sre.training.data import TrainingSet
from sre.training.embedders import Materials, training_vectors
from sre.training.workspace import open_workspace

CONDITIONS = ("clean", "short", "noisy", "phone")


class Experiment:
    """A trained system with its training vectors, and its raw scores of the benchmark."""

    def __init__(self, options, segments, settings=None):
        self.benchmark, self.key = options.benchmark, sre.read_trials(options.benchmark / "trials")
        self.system = sre.train(
            segments, config=options.config, settings=settings, work=options.work, until="backend"
        )
        parts, chosen = self.system.parts, self.system.settings
        with workers(), open_workspace(options.work) as workspace:
            sources = {"backend": TrainingSet(segments, chosen, self.system.speech)}
            materials = Materials(sources, workspace, [it.frontend for it in parts if it.frontend])
            vectors = [
                training_vectors(it, chosen.parts[it.name], materials, "backend") for it in parts
            ]
        common = list(set.intersection(*(set(it.ids) for it in vectors)))
        self.vectors = [it.take(np.isin(it.ids, common)) for it in vectors]
        self.trainers = [
            partial(train_scorer, it.backend, it.normalisation) for it in chosen.parts.values()
        ]
        five = self.extract(self.benchmark / "enroll")
        first = np.unique(five[0].label("speaker"), return_index=True)[1]
        self.enrolments = {"5 cuts": five, "1 cut": [it.take(first) for it in five]}
        self.tests = [self.extract(self.benchmark / f"test-{name}") for name in CONDITIONS]

    def extract(self, data):
        vectors = self.system.extract(data, part="all", on_bad="skip")
        return list(split_parts(vectors, self.system.parts).values())

    def calibrate(self, *, trainers=None, development=None, **changes):
        settings = changed(self.system.settings.calibration, **{"method": "logistic", **changes})
        return train_calibrator(settings, self.vectors, trainers or self.trainers, development)

    def llrs(self, calibrator, enroll, test, key, *, bare=False):
        sides = zip(self.system.parts, enroll, test, strict=True)
        scores = [part.scorer.score(one, other, key) for part, one, other in sides]
        cuts = (replace(it[0], quality={}) if bare else it[0] for it in (enroll, test))
        return calibrator.apply(scores, *cuts, key)

    def print_rows(self, title, calibrator, *, bare=False):
        for size, enroll in self.enrolments.items():
            llrs = [self.llrs(calibrator, enroll, it, self.key, bare=bare) for it in self.tests]
            pooled = measure(np.concatenate(llrs), np.tile(self.key.targets, len(llrs)))
            each = [pooled, *(measure(it, self.key.targets) for it in llrs)]
            excess = " | ".join(f"{it.cllr - it.min_cllr:.3f}" for it in each)
            costs = f"{pooled.act_dcf:.2f} / {pooled.min_dcf:.2f}"
            print(f"| {title} | {size} | {pooled.cllr:.3f} | {excess} | {costs} |", flush=True)


def print_header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def with_halves(segments):
    """Labels the speakers who have several sessions `a` and `b` in turn, and the others `rest`."""
    sessions = Counter({it.labels["session"]: it.labels["speaker"] for it in segments}.values())
    several = [speaker for speaker, count in sessions.items() if count > 1]
    half = {speaker: "ab"[place % 2] for place, speaker in enumerate(several)}
    return [
        replace(it, labels={**it.labels, "half": half.get(it.labels["speaker"], "rest")})
        for it in segments
    ]


def print_variants(experiment, default):
    experiment.print_rows("default", default)
    experiment.print_rows("the same, on vectors without measures", default, bare=True)
    experiment.print_rows("no measures", experiment.calibrate(measures=()))
    experiment.print_rows("MLP", experiment.calibrate(method="mlp"))
    seen = [lambda _, part=part: part.scorer for part in experiment.system.parts]
    experiment.print_rows("not cross-fitted", experiment.calibrate(trainers=seen))


def print_unseen_halves(options, segments):
    """Trains the UBM and the extractor without each half in turn, and calibrates on either."""
    for unseen, seen in "ab", "ba":
        rows = {f"{stage}.where.half": [seen, "rest"] for stage in ("ubm", "ivector")}
        experiment = Experiment(options, segments, rows)
        for half, title in (seen, "seen"), (unseen, "not seen"):
            development = [it.where({"half": half}) for it in experiment.vectors]
            calibrator = experiment.calibrate(development=development)
            experiment.print_rows(f"half {half}, {title} by the extractor", calibrator)


def print_fragments(experiment, calibrator):
    print_header("Seconds of audio", "Cllr", "min Cllr", "Largest ratio, either way")
    cuts = sre.read_data(experiment.benchmark / "test-clean")
    audio = [load_audio(cut, 8000).samples for cut in cuts]
    for seconds in 0.3, 0.6, 1, 2:
        pieces = (Samples(it[len(it) // 3 :][: int(8000 * seconds)], 8000) for it in audio)
        test = experiment.extract([replace(c, audio=p) for c, p in zip(cuts, pieces, strict=True)])
        place = {name: row for row, name in enumerate(test[0].ids)}
        models, tests = experiment.key.indices()
        tests = np.array([place.get(name, -1) for name in experiment.key.tests], np.int32)[tests]
        key = replace(experiment.key, tests=test[0].ids, pairs=(models, tests)).take(tests >= 0)
        llrs = experiment.llrs(calibrator, experiment.enrolments["5 cuts"], test, key)
        metrics = measure(llrs, key.targets)
        print(
            f"| {seconds} | {metrics.cllr:.3f} | {metrics.min_cllr:.3f} | {abs(llrs).max():.1f} |"
        )


def print_speed(experiment, calibrator):
    rng, vectors = np.random.default_rng(0), experiment.vectors[0]
    enroll, test = (
        replace(
            vectors.take(rng.integers(len(vectors), size=count)),
            labels={},
            ids=list(map(str, range(count))),
        )
        for count in (1306, 9634)
    )
    trials = sre.Trials(enroll.ids, test.ids)
    scores = [rng.standard_normal(len(trials), np.float32)] * len(experiment.vectors)
    jobs = {
        f"cross-fit {len(vectors):,} vectors": experiment.calibrate,
        f"apply to {len(trials):,} trials": lambda: calibrator.apply(scores, enroll, test, trials),
    }
    print_header(f"Job, parts: {len(scores)}", "CPU seconds")
    for title, job in jobs.items():
        with workers(1):
            start = time.process_time()
            job()
            print(f"| {title} | {time.process_time() - start:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("work", type=Path, help="keeps the features and vectors between runs")
    parser.add_argument("--config", type=Path, help="default: what `sre train` does")
    parser.add_argument("--extractor", action="store_true", help="does its training set matter?")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    segments = with_halves(sre.read_data(options.benchmark / "train"))
    excesses = [f"Excess, {name}" for name in ("pooled", *CONDITIONS)]
    print_header("Calibration", "Enrolment", "Cllr", *excesses, "actDCF / minDCF")
    if options.extractor:
        print_unseen_halves(options, segments)
        return
    experiment = Experiment(options, segments)
    default = experiment.calibrate()
    print_variants(experiment, default)
    print_fragments(experiment, default)
    print_speed(experiment, default)


if __name__ == "__main__":
    main()
