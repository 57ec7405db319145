"""Cosine scoring after a cascade of LDAs and WCCN (MITLL section 4.2)."""

import logging
from typing import Annotated

import msgspec
import numpy as np

from sre.backends.base import Backend, Share, Where
from sre.backends.scatter import (
    between_speakers,
    covariance,
    diagonalise,
    has_repeated_speakers,
    speaker_vectors,
    train_whitening,
    within_speakers,
)
from sre.backends.transforms import Affine, Chain, LengthNorm, Step, affine, apply_steps
from sre.core.groups import Groups
from sre.core.linalg import whitener
from sre.core.model import Array, Model, Settings
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)


class LdaSettings(Settings, frozen=True):
    """One LDA, whose two scatter matrices may come from different cuts."""

    dimension: Annotated[int, msgspec.Meta(ge=1)] | None = None
    between_where: Where = msgspec.field(default_factory=dict)
    within_where: Where = msgspec.field(default_factory=dict)


class CosineSettings(Settings, frozen=True):
    """The `[backend.cosine]` table."""

    whiten: bool = True
    lda: LdaSettings | None = None
    second_lda: LdaSettings | None = None
    wccn: bool | None = None  # None: if the labels allow
    wccn_where: Where = msgspec.field(default_factory=dict)
    shrinkage: Share = 0.3  # of within-speaker scatter
    s_norm: bool = False
    s_norm_where: Where = msgspec.field(default_factory=dict)


class Impostors(Model, frozen=True, tag="Impostors"):
    """All that S-norm needs to know of a cohort, when scores are dot products."""

    mean: Array
    covariance: Array

    def standardise(self, rows: Array) -> Array:
        """(count, dimension) rows, each divided by the deviation of its impostors' scores."""
        variances = np.sum(rows @ self.covariance * rows, axis=1, keepdims=True)
        return rows / np.sqrt(np.maximum(variances, 1e-12))


class Cosine(Backend, frozen=True, tag="Cosine"):
    """Dot products of unit vectors after `chain`, with S-norm if there are `impostors`."""

    chain: Chain
    impostors: Impostors | None = None

    @property
    def models_compete(self) -> bool:
        return False

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        rows = self.chain.models(cuts.array, models)
        if self.impostors is None:
            return rows
        return np.hstack([self.impostors.standardise(rows), rows - self.impostors.mean]) / 2

    def test_rows(self, tests: Vectors) -> Array:
        rows = self.chain.tests(tests.array)
        if self.impostors is None:
            return rows
        return np.hstack([rows - self.impostors.mean, self.impostors.standardise(rows)])


# It needs no training. A model is the mean of its cuts' unit vectors.
PLAIN_COSINE = Cosine(Chain((LengthNorm(),), (LengthNorm(),)))


def train_cosine(
    settings: CosineSettings, vectors: Vectors, cohort: Vectors | None = None
) -> Cosine:
    """S-norm takes its statistics from `cohort`, or else from the training vectors."""
    steps: list[Step] = [
        train_whitening(vectors.array) if settings.whiten else affine(vectors.array.mean(axis=0))
    ]

    def projected(rows: Vectors) -> Vectors:
        return rows.with_array(apply_steps(steps, rows.array))

    for lda in filter(None, [settings.lda, settings.second_lda]):
        steps.append(train_lda(lda, projected(vectors), shrinkage=settings.shrinkage))
    wccn = settings.wccn
    if wccn is None:
        wccn = bool(settings.wccn_where) or has_repeated_speakers(vectors)
        log.info("Cosine: %s", "with WCCN" if wccn else "no WCCN, as no speaker has two cuts")
    if wccn:
        chosen = projected(vectors.where(settings.wccn_where))
        steps.append(train_wccn(chosen, shrinkage=settings.shrinkage))
    chain = Chain((*steps, LengthNorm()), (LengthNorm(),))
    if not settings.s_norm:
        return Cosine(chain)
    rows = apply_steps(chain.before, (cohort or vectors).where(settings.s_norm_where).array)
    return Cosine(chain, Impostors(rows.mean(axis=0), covariance(rows).astype(np.float32)))


def train_lda(settings: LdaSettings, vectors: Vectors, *, shrinkage: float) -> Affine:
    """The directions have unit length, which leaves their scaling to WCCN."""
    for_within, for_between = (
        speaker_vectors(vectors.where(where), "LDA", "leave out backend.cosine.lda")
        for where in (settings.within_where, settings.between_where)
    )
    within = within_speakers(for_within, shrinkage=shrinkage)
    matrix, _ = diagonalise(within, between_speakers(for_between)[1])
    most = min(matrix.shape[1], len(set(for_between.label("speaker").tolist())) - 1)
    matrix = matrix[:, : min(settings.dimension or max(1, 3 * most // 4), most)]
    log.info("LDA: from %d dimensions to %d, of %d that the data allow", *matrix.shape, most)
    return affine(np.zeros(len(matrix)), matrix / np.linalg.norm(matrix, axis=0))


def train_wccn(vectors: Vectors, *, shrinkage: float) -> Affine:
    """The step that makes the within-speaker covariance of labelled vectors the identity."""
    vectors = speaker_vectors(vectors, "WCCN", "set backend.cosine.wccn=false")
    within = within_speakers(vectors, shrinkage=shrinkage)
    return affine(np.zeros(len(within)), whitener(within))
