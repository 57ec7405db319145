"""Vectors sampled from a two-covariance model, and short ways to train and score on them."""

from dataclasses import replace

import msgspec
import numpy as np

from sre.backends.settings import BackendSettings
from sre.core.vectors import Vectors
from sre.evaluation.metrics import measure
from sre.scoring.driver import resolve_trials
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import train_scorer


def loadings(dimension):
    """The square roots of the between- and within-speaker covariances, and the mean."""
    random = np.random.default_rng(dimension)
    between, within = (np.linalg.qr(random.normal(size=(dimension,) * 2))[0] for _ in range(2))
    scales = np.geomspace(1.5, 0.4, dimension)[:, None]
    return scales * between, scales * within, random.normal(size=dimension)


def sample(speakers, cuts, *, dimension=12, seed=0, noise=0.7, session_noise=0.0):
    """Each speaker has two sessions, a telephone and a microphone one."""
    between, within, mean = loadings(dimension)
    random = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), cuts)
    session = 2 * speaker + np.tile(np.arange(cuts) % 2, speakers)
    rows = mean + random.normal(size=(speakers, dimension))[speaker] @ between
    rows += noise * random.normal(size=rows.shape) @ within
    rows[:, :2] += session_noise * random.normal(size=(2 * speakers, 2))[session]
    labels = {
        "speaker": np.array([f"s{seed}-{it:04d}" for it in speaker]),
        "session": session.astype(str),
        "gender": np.array(["f", "m"])[speaker % 2],
        "channel": np.array(["tel", "mic"])[session % 2],
    }
    return Vectors([f"c{seed}-{row}" for row in range(len(rows))], rows.astype(np.float32), labels)


def enroll_and_test(speakers=40, *, enrolled=3, seed=1, **options):
    vectors = sample(speakers, enrolled + 3, seed=seed, **options)
    first = np.tile(np.arange(enrolled + 3) < enrolled, speakers)
    return vectors.take(first), vectors.take(~first)


def without(vectors, *names):
    return replace(vectors, labels={k: v for k, v in vectors.labels.items() if k not in names})


def train(vectors, name="plda", *, normalisation=None, cohort=None, **tables):
    backend = msgspec.convert({"name": name, **tables}, BackendSettings)
    normalisation = msgspec.convert(normalisation or {}, NormalisationSettings)
    return train_scorer(backend, normalisation, vectors, cohort)


def all_pairs(enroll, test):
    return resolve_trials(None, enroll.ids, enroll.label("speaker"), test.ids)


def matrix(scorer, enroll, test):
    return scorer.score(enroll, test, all_pairs(enroll, test)).reshape(-1, len(test))


def metrics(scorer, enroll, test):
    targets = np.unique(enroll.label("speaker"))[:, None] == test.label("speaker")
    return measure(matrix(scorer, enroll, test).ravel(), targets.ravel())


def speaker_rows(vectors, rows=None):
    rows = np.float64(vectors.array if rows is None else rows)
    speakers = vectors.label("speaker")
    return [rows[speakers == name] for name in np.unique(speakers)]


def sample_covariances(groups):
    """The mean of the speakers' means, and the within- and between-speaker matrices."""
    means = np.array([rows.mean(axis=0) for rows in groups])
    within = sum(
        np.outer(row - mean, row - mean)
        for rows, mean in zip(groups, means, strict=True)
        for row in rows
    )
    freedom = sum(len(rows) - 1 for rows in groups)
    return means.mean(axis=0), within / freedom, np.cov(means.T, bias=True)
