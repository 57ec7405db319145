"""Beamforming back-ends (Khosravani and Homayounpour), which need no speaker labels.

Everything happens where the development set's covariance R is the identity.
"""

import logging
from typing import Annotated, Literal

import msgspec
import numpy as np

from sre.backends.base import Backend
from sre.core.groups import Groups
from sre.core.linalg import product, unit_rows, whitener
from sre.core.model import Array, Settings
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class LcmvSettings(Settings):
    filter: Literal["baseline", "mvdr", "lcmv"] = "lcmv"
    ridge: Weight = 0.1
    impostor_share: Share = 6000 / 36572
    shrinkage: Share | None = None
    within_weight: Weight = 1.0
    neighbours: Annotated[int, msgspec.Meta(ge=1)] = 10
    group_size: Annotated[float, msgspec.Meta(gt=1)] = 5.0
    znorm_share: Share = 300 / 36572


class Lcmv(Backend):
    settings: LcmvSettings
    mean: Array
    whitener: Array

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        return unit_rows(models.means(self.test_rows(cuts)))

    def test_rows(self, tests: Vectors) -> Array:
        return unit_rows(product(tests.array - self.mean, self.whitener))


def train_lcmv(settings: LcmvSettings, vectors: Vectors) -> Lcmv:
    mean = vectors.array.mean(axis=0)
    return Lcmv(settings, mean, whitener(np.cov(vectors.array.T)).astype(np.float32))


def train_mvdr(settings: LcmvSettings, vectors: Vectors) -> Lcmv:
    return train_lcmv(msgspec.structs.replace(settings, filter="mvdr"), vectors)
