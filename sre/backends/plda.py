"""Bayesian PLDA (MITLL section 4.1), stored in the space where both covariances are diagonal."""

import logging
from typing import Annotated

import msgspec
import numpy as np

from sre.backends.base import Backend
from sre.backends.scatter import (
    between_speakers,
    diagonalise,
    shrink,
    speaker_vectors,
    train_whitening,
    within_speakers,
)
from sre.backends.transforms import Chain, LengthNorm, affine
from sre.core.groups import Groups
from sre.core.model import Array, Settings
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class PldaSettings(Settings):
    lda_dimension: Annotated[int, msgspec.Meta(ge=1)] | None = None
    redundancy: Share = 0.5


class Plda(Backend):
    """After `chain`, speakers are N(0, diag(between)) and cuts N(speaker, I)."""

    chain: Chain
    between: Array
    redundancy: float = 0.0  # 0 scores N cuts exactly; 1 scores their mean as one cut

    @property
    def models_compete(self) -> bool:
        return False

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        r, between = self.redundancy, self.between
        counts = (models.sizes[:, None] * (1 - r) + 2 * r) / (1 + r)
        uncertainty = between / (counts * between + 1)
        means = counts * uncertainty * self.chain.models(cuts.array, models)
        variances = 1 + uncertainty
        constant = np.sum(np.log((1 + between) / variances) - means**2 / variances, axis=1) / 2
        quadratic = (1 / (1 + between) - 1 / variances) / 2
        return np.column_stack([means / variances, quadratic, constant]).astype(np.float32)

    def test_rows(self, tests: Vectors) -> Array:
        rows = self.chain.tests(tests.array)
        return np.column_stack([rows, rows**2, np.ones(len(rows), rows.dtype)])


def train_plda(settings: PldaSettings, vectors: Vectors) -> Plda:
    chain = Chain((train_whitening(vectors.array), LengthNorm()))
    vectors = speaker_vectors(vectors.with_array(chain.tests(vectors.array)), "PLDA", "use lcmv")
    mean, between = between_speakers(vectors)
    matrix, variances = diagonalise(within_speakers(vectors), shrink(between, 0.3))
    kept = slice(settings.lda_dimension)
    return Plda(chain.then(affine(mean, matrix[:, kept])), variances[kept], settings.redundancy)
