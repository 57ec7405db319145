"""The building blocks of a system, which take and give arrays.

Each is a thin door to the code that `sre train` and `sre extract` run. Training returns a frozen
model, and the models' own types are here too.
"""

from sre.blocks.audio import features, find_speech, frontend
from sre.blocks.extraction import (
    ivector_system,
    ivectors,
    statistics,
    train_total_variability,
    train_ubm,
)
from sre.blocks.scores import calibrate, score, train_backend, train_calibration
from sre.core.stats import Stats
from sre.embedders.total_variability import TotalVariability
from sre.frontend.frontend import Frontend
from sre.gmm.mixture import Gmm
from sre.gmm.ubm import Ubm
from sre.scoring.calibration import Calibrator
from sre.scoring.scorer import Scorer

__all__ = [
    "Calibrator",
    "Frontend",
    "Gmm",
    "Scorer",
    "Stats",
    "TotalVariability",
    "Ubm",
    "calibrate",
    "features",
    "find_speech",
    "frontend",
    "ivector_system",
    "ivectors",
    "score",
    "statistics",
    "train_backend",
    "train_calibration",
    "train_total_variability",
    "train_ubm",
]
