"""Every back-end on the benchmark's four conditions: EER in percent / minDCF at prior 0.01.

The folder of vectors holds what `sre extract` writes for the benchmark's data directories:
train.npz, enroll.npz, enroll-known.npz and test-{clean,short,noisy,phone}.npz.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from table import print_head, print_row

from sre.backends.adaptation import AdaptationSettings
from sre.backends.settings import BackendSettings
from sre.core.trials import Trials
from sre.evaluation.metrics import measure
from sre.io.tables.trials import read_trials
from sre.io.vectors import read_vectors
from sre.scoring.calibration import CalibrationSettings
from sre.scoring.crossfit import train_calibrator
from sre.scoring.known_speakers import bayes_rule
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import adapt_scorer, train_scorer

CONDITIONS = ("clean", "short", "noisy", "phone")
OUT_OF_SET = 0.5
UNSMOOTHED = {"within_shrinkage": 0, "between_shrinkage": 0, "session_share": 0}
CASCADE = {"lda": {}, "second_lda": {}, "s_norm": True}
TARGETS = {"t_cohort": "targets", "gender_dependent": True}


def system(name, normalisation=None, *, gender_dependent=False, **settings):
    backend = {"name": name, "gender_dependent": gender_dependent}
    return partial(
        train_scorer,
        msgspec.convert(backend | ({name: settings} if settings else {}), BackendSettings),
        msgspec.convert(normalisation or {}, NormalisationSettings),
    )


LABELLED = {
    "`plda`": system("plda"),
    "`plda`, exact enrolment": system("plda", redundancy=0),
    "`plda`, no smoothing, LDA to 150": system("plda", lda_dimension=150, **UNSMOOTHED),
    "`plda`, `session_weight=0.5`": system("plda", session_weight=0.5),
    "`plda`, two-class MMI": system("plda", mmi="two-class"),
    **{
        f"`plda`, {it.upper()}-norm": system("plda", {"method": it}) for it in ("z", "t", "zt", "s")
    },
    "`plda`, adaptive S-norm": system("plda", {"method": "as"}),
    "`cosine` (WCCN)": system("cosine"),
    "`cosine`, two LDAs, WCCN, s-norm": system("cosine", **CASCADE),
    "the same for each gender": system("cosine", gender_dependent=True, **CASCADE),
    "`svm`": system("svm"),
    "`graph`": system("graph"),
}
HIDDEN = {
    "Challenge baseline": system("lcmv", filter="baseline"),
    "`cosine`": system("cosine"),
    "`mvdr`": system("mvdr"),
    "`lcmv`": system("lcmv"),
    "`svm`": system("svm"),
    "`graph`": system("graph"),
    "`plda` on clusters": system("plda", speakers="clusters"),
    "`plda` on clusters, adaptive S-norm": system("plda", {"method": "as"}, speakers="clusters"),
}
KNOWN = {
    "`plda`": system("plda"),
    "`plda`, multiclass MMI": system("plda", mmi="multiclass"),
    "`plda`, T-norm over targets": system("plda", {"method": "t", "t_cohort": "targets"}),
    "`svm`": system("svm"),
    "`svm` against the enrolled too": system("svm", rest="background+enrolled"),
    "the same, ZT-norm over targets": system(
        "svm", {"method": "zt", **TARGETS}, rest="background+enrolled"
    ),
}


def calibrated(trainer, training):
    """Two scoring functions: calibrated ratios, and those after equation 4."""
    scorer = trainer(training)
    calibrator = train_calibrator(CalibrationSettings(), [training], [trainer])

    def llrs(enroll, test, trials):
        return calibrator.apply([scorer.score(enroll, test, trials)], enroll, test, trials)

    def over_known_speakers(enroll, test, trials):
        models = sorted(set(enroll.label("speaker").tolist()))
        everyone = llrs(enroll, test, Trials(models, trials.tests)).reshape(len(models), -1)
        rows = [models.index(name) for name in trials.models]
        return bayes_rule(everyone, OUT_OF_SET)[rows][trials.indices()]

    return {"`plda`, calibrated": llrs, "the same, then equation 4": over_known_speakers}


def adapted(training):
    """PLDA trained without LibriSpeech, then adapted with some of its training speakers."""
    speakers = training.label("speaker")
    in_domain = np.char.startswith(speakers, "ls")
    scorer = system("plda")(training.take(~in_domain))
    names, sizes = np.unique(speakers[in_domain], return_counts=True)
    candidates = np.random.default_rng(0).permutation(names[sizes >= 5])

    def row(count, method, labelled):
        data = training.take(np.isin(speakers, candidates[:count]))
        settings = BackendSettings(adaptation=AdaptationSettings(method=method))
        data = data if labelled else replace(data, labels={})
        name = f"`{method}`, {count} speakers, {'labelled' if labelled else 'unlabelled'}"
        return name, adapt_scorer(scorer, settings, scorer.normalisation, data).score

    rows = [row(count, "auto", labelled) for count in (2, 10, 50) for labelled in (False, True)]
    rows += [row(50, method, False) for method in ("mean", "coral", "unsupervised")]
    return dict([("Not adapted", scorer.score), *rows])


def print_table(title, scorers, enroll, tests, trials, *, against_first=False):
    heads = [title, *map(str.title, CONDITIONS), "Mean"]
    heads += ["minDCF change, clean and short"] * against_first
    print()
    print_head(*heads)
    first = None
    for name, score in scorers.items():
        results = [measure(score(enroll, test, trials), trials.targets) for test in tests]
        figures = np.array([(100 * it.eer, it.min_dcf) for it in results])
        first = figures if first is None else first
        cells = [f"{eer:.2f} / {dcf:.3f}" for eer, dcf in [*figures, figures.mean(axis=0)]]
        if against_first:
            cells.append(", ".join(f"{it:+.0%}" for it in figures[:2, 1] / first[:2, 1] - 1))
        print_row(name, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="the folder of vector files")
    parser.add_argument("benchmark", type=Path, help="the folder with trials and trials-known")
    parser.add_argument("--train", default="train.npz", help="the labelled tables' training file")
    arguments = parser.parse_args()

    def vectors(name):
        return read_vectors(arguments.vectors / name)

    def trained(systems, data):
        return {name: trainer(data).score for name, trainer in systems.items()}

    training, hidden = vectors(arguments.train), replace(vectors("train.npz"), labels={})
    tests = [vectors(f"test-{condition}.npz") for condition in CONDITIONS]
    usual = vectors("enroll.npz"), tests, read_trials(arguments.benchmark / "trials")
    known = vectors("enroll-known.npz"), tests, read_trials(arguments.benchmark / "trials-known")
    print_table("With labels", trained(LABELLED, training), *usual)
    print_table("Labels hidden", trained(HIDDEN, hidden), *usual, against_first=True)
    scorers = trained(KNOWN, training) | calibrated(system("plda"), training)
    print_table("Known speakers", scorers, *known)
    print_table("Adaptation", adapted(training), *usual)


if __name__ == "__main__":
    main()
