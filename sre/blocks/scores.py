"""From vectors to scores, and from scores to likelihood ratios."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sre.backends.settings import BackendSettings
from sre.blocks.arguments import matrix, numbers, settings_of
from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.evaluation.arrays import key_from_labels
from sre.scoring.calibration import CalibrationSettings, Calibrator, fit_calibrator
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import Scorer, train_scorer


def train_backend(
    name: Literal["cosine", "plda", "mvdr", "lcmv", "svm", "graph"],
    vectors: ArrayLike,
    speakers: ArrayLike | None = None,
    **settings: Any,
) -> Scorer:
    """A back-end, from (cuts, dimension) vectors and keys of its table, such as `[backend.plda]`.

    `speakers` are (cuts,) names or numbers. Only PLDA cannot do without them.

    >>> speakers = np.arange(200) % 20
    >>> vectors = np.random.default_rng(0).normal(size=(200, 20)) + 8 * np.eye(20)[speakers]
    >>> train_backend("plda", vectors, speakers, lda_dimension=10).dimension
    20
    """
    table: str = "lcmv" if name == "mvdr" else name
    chosen = settings_of(BackendSettings, {"name": name, table: settings})
    return train_scorer(chosen, NormalisationSettings(), _vectors(vectors, "vectors", speakers))


def score(
    backend: Scorer, enroll: ArrayLike, test: ArrayLike, speakers: ArrayLike | None = None
) -> Array:
    """(cuts, dimension) and (tests, dimension) vectors to (models, tests) float32 scores.

    Each cut is a model. With (cuts,) `speakers`, each of `np.unique(speakers)` is one.

    >>> speakers = np.arange(200) % 20
    >>> vectors = np.random.default_rng(0).normal(size=(200, 20)) + 8 * np.eye(20)[speakers]
    >>> scores = score(train_backend("cosine", vectors), vectors[20:], vectors[:3], speakers[20:])
    >>> scores.shape, scores.argmax(axis=0).tolist()
    ((20, 3), [0, 1, 2])
    """
    cuts, tests = _vectors(enroll, "enroll", speakers), _vectors(test, "test", None)
    models = cuts.ids if speakers is None else np.unique(np.asarray(speakers)).astype(str).tolist()
    return backend.score(cuts, tests, Trials(models, tests.ids)).reshape(len(models), len(tests))


def train_calibration(scores: ArrayLike, targets: ArrayLike, *, prior: float = 0.1) -> Calibrator:
    """Logistic calibration, from scores and an array of their shape that is true for targets.

    With a leading axis for several systems' scores, it fuses them. `prior` weighs the targets.

    >>> targets = np.arange(4000) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(targets * 2.0)
    >>> len(train_calibration(scores, targets).curves)
    1
    """
    values, shape = numbers(scores, "scores"), np.shape(targets)
    if shape not in (values.shape, values.shape[1:]) or not values.size:
        raise SreError(f"scores of shape {values.shape} do not go with targets of shape {shape}")
    answers = key_from_labels(targets).targets
    systems = values.reshape(-1, np.size(targets))
    chosen = settings_of(CalibrationSettings, {"measures": (), "estimated": (), "prior": prior})
    return fit_calibrator(chosen, list(systems), _nameless(systems.shape[1], answers))


def calibrate(calibrator: Calibrator, scores: ArrayLike) -> Array:
    """Scores of any shape to natural log likelihood ratios of that shape.

    For a fusion, the leading axis is that of the systems, and falls away.

    >>> targets = np.arange(4000) % 2 == 0
    >>> scores = np.random.default_rng(0).normal(targets * 2.0)
    >>> calibrate(train_calibration(scores, targets), [0, 2]).round().tolist()
    [-2.0, 2.0]
    """
    values = numbers(scores, "scores")
    systems = np.atleast_1d(values) if len(calibrator.curves) > 1 else values[None]
    flat = [it.ravel() for it in systems]
    return calibrator.apply(flat, None, None, _nameless(systems[0].size)).reshape(systems.shape[1:])


def _vectors(array: ArrayLike, name: str, speakers: ArrayLike | None) -> Vectors:
    rows = matrix(array, name)
    labels = {} if speakers is None else {"speaker": np.asarray(speakers).astype(str)}
    if labels and labels["speaker"].shape != (len(rows),):
        raise SreError(f"speakers must have one name for each of the {len(rows)} rows of {name}")
    return Vectors([f"{name}[{row}]" for row in range(len(rows))], rows, labels)


def _nameless(count: int, targets: Array | None = None) -> Trials:
    places = np.zeros(count, np.int32)
    return Trials([""], [""], (places, places), targets)
