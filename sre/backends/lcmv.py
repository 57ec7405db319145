"""Beamforming back-ends (Khosravani and Homayounpour), which need no speaker labels.

All the work is done in the basis where the development set's covariance R is the identity and the
within-class matrix W is diagonal.
"""

import logging
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from sre.backends.base import Backend
from sre.backends.neighbours import distinct_rows, highest, nearest_rows, require_variety
from sre.backends.rivals import RivalCovariances
from sre.backends.scatter import covariance
from sre.core.groups import Groups
from sre.core.linalg import descending_eigh, product, unit_rows, whitener
from sre.core.model import Array, Settings
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

LEAST_SHRINKAGE = 1e-3  # when there are too few impostors for an invertible matrix
MODELS_AT_ONCE = 64

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class LcmvSettings(Settings, frozen=True):
    """The paper has ridge 0, shrinkage 0, within_weight 1, and no unit_length."""

    filter: Literal["baseline", "mvdr", "lcmv"] = "lcmv"  # the baseline takes no other setting
    unit_length: bool = True
    ridge: Weight = 10.0  # on CᵀR⁻¹C, relative to its diagonal
    impostor_share: Share = 6000 / 36572  # that make up a model's own R; 0 keeps the common one
    shrinkage: Share | None = None  # of a model's own R toward the common one
    within_weight: Weight = 12.0  # of W; 0 leaves it out
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10  # the most in a group of W
    group_size: Annotated[float, msgspec.Meta(ge=2)] = 5.0  # the mean, which sets the threshold
    znorm_share: Share | None = None  # of impostors whose mean score is subtracted; 0 for none
    most_impostors: Annotated[int, msgspec.Meta(ge=2)] = 50_000


class Lcmv(Backend, frozen=True, tag="Lcmv"):
    """A linear filter for each model, which passes its cuts and suppresses other speakers."""

    settings: LcmvSettings
    mean: Array
    basis: Array  # (dimension, rank)
    within: Array  # (rank,) the diagonal of W, times its weight
    impostors: Array  # (cuts, rank); no rows unless the settings need them

    @property
    def models_compete(self) -> bool:
        return False

    @property
    def slow_to_enrol(self) -> bool:
        return len(self.impostors) > 0

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        """Each model's filter, then its bias."""
        rows = self._place(cuts.array)
        if self.settings.filter == "baseline":
            filters = unit_rows(models.means(unit_rows(rows)))
            return np.column_stack([filters, np.zeros(len(models))]).astype(np.float32)
        if self.settings.filter == "mvdr":
            constraints = list(models.means(rows)[:, None])
        else:
            constraints = [self._place(distinct_rows(cuts.array[own])) for own in models.members]
        batches = [constraints[at] for at in blocks(len(models), MODELS_AT_ONCE)]
        return np.concatenate(list(parallel_map(self._enrol, batches, "LCMV")), dtype=np.float32)

    def test_rows(self, tests: Vectors) -> Array:
        rows = self._place(tests.array)
        if self.settings.filter == "baseline":
            rows = unit_rows(rows)
        return np.column_stack([rows, np.ones(len(rows))]).astype(np.float32)

    @cached_property
    def _exact_impostors(self) -> Array:
        """In float32, rounding would now and then change which impostors a model picks."""
        return self.impostors.astype(np.float64)

    def _place(self, vectors: Array) -> Array:
        rows = (vectors - self.mean) @ self.basis
        return _same_length(rows, self.within) if self.settings.unit_length else rows

    def _enrol(self, constraints: list[Array]) -> Array:
        settings = self.settings
        if settings.impostor_share:
            first = [lcmv_filter(cuts, cuts, ridge=settings.ridge) for cuts in constraints]
            rivalry = np.stack(first) @ self._exact_impostors.T
            solved = self._own_covariances(rivalry).solve(constraints)
        else:
            solved = [cuts / (1 + self.within) for cuts in constraints]
        filters = np.stack(
            [
                lcmv_filter(*pair, ridge=settings.ridge)
                for pair in zip(constraints, solved, strict=True)
            ]
        )
        bias = np.zeros(len(filters))
        if settings.znorm_share:
            scores = filters.astype(np.float32) @ self.impostors.T
            bias = -highest(scores, self._count(settings.znorm_share))[0].mean(axis=1)
        return np.column_stack([filters, bias])

    def _own_covariances(self, scores: Array) -> RivalCovariances:
        """R̂ + W for each model, from the impostors that score highest against it."""
        count, rank = self._count(self.settings.impostor_share), len(self.within)
        shrinkage = self.settings.shrinkage
        if shrinkage is None:
            shrinkage = 4 * rank / (4 * rank + count)  # cuts of one speaker count for less
        rivals = np.array([own >= np.partition(own, -count)[-count] for own in scores])
        floor = LEAST_SHRINKAGE if count < rank else 1e-6
        diagonal = self.within + max(shrinkage, floor)
        return RivalCovariances(self.impostors, rivals, 1 - shrinkage, diagonal)

    def _count(self, share: float) -> int:
        return max(1, round(share * len(self.impostors)))


def lcmv_filter(cuts: Array, solved: Array, *, ridge: float) -> Array:
    """R⁻¹C (CᵀR⁻¹C)⁻¹ 1 from the rows of C and of R⁻¹C, scaled so that the mean cut scores 1."""
    gram = cuts @ solved.T
    gram += ridge * np.diag(gram.diagonal())
    weights = np.linalg.lstsq(gram, np.ones(len(cuts)), rcond=1e-10)[0] @ solved
    response = cuts.mean(axis=0) @ weights
    return weights / response if response > 1e-9 else np.zeros_like(weights)


def unsupervised_within(rows: Array, *, neighbours: int, group_size: float) -> Array:
    """W of whitened rows. Each row heads a group: itself and those its MVDR filter passes best."""
    scores, places = nearest_rows(rows, min(neighbours, len(rows) - 1))
    scores /= np.maximum(np.square(rows).sum(axis=1, keepdims=True), 1e-12)
    passing = min(scores.size, round((group_size - 1) * len(rows)))
    threshold = np.partition(scores, -passing, axis=None)[-passing] - 1e-5  # ties pass
    log.info("Groups for W take neighbours that score %.3f or more", threshold)

    members = np.column_stack([np.arange(len(rows)), places])
    shares = np.column_stack([np.ones(len(rows), bool), scores >= threshold]).astype(np.float32)
    shares /= shares.sum(axis=1, keepdims=True)
    uses = np.bincount(members.ravel(), shares.ravel())

    def scatter(at: slice) -> Array:
        means = np.einsum("gm,gmd->gd", shares[at], rows[members[at]]).astype(np.float64)
        weighted = np.sqrt(uses[at, None]) * rows[at]
        return weighted.T @ weighted - means.T @ means

    return np.asarray(sum(parallel_map(scatter, blocks(len(rows), 512)))) / len(rows)


def train_lcmv(settings: LcmvSettings, vectors: Vectors) -> Lcmv:
    """The whitened space and the impostors from which filters are made. It needs no labels."""
    if settings.filter == "baseline":
        settings = _plain("baseline")
    require_variety(vectors)
    array = vectors.array
    if settings.znorm_share is None:  # the paper's 300, unless that is much of a small set
        share = min(300 / min(len(array), settings.most_impostors), 0.05)
        settings = msgspec.structs.replace(settings, znorm_share=share)
    mean, basis = array.mean(axis=0, dtype=np.float64), whitener(covariance(array))
    within = np.zeros(basis.shape[1])
    if not (settings.within_weight or settings.impostor_share or settings.znorm_share):
        return Lcmv(settings, mean, basis, within, np.zeros((0, len(within)), np.float32))
    if len(array) > settings.most_impostors:
        log.info("Keeping %d of %d cuts as impostors", settings.most_impostors, len(array))
        array = array[np.random.default_rng(0).permutation(len(array))[: settings.most_impostors]]

    def placed() -> Array:
        rows = product(array - mean, basis)
        return (_same_length(rows, within) if settings.unit_length else rows).astype(np.float32)

    if settings.within_weight:
        matrix = unsupervised_within(
            placed(), neighbours=settings.neighbours, group_size=settings.group_size
        )
        values, rotation = descending_eigh(matrix)
        within, basis = settings.within_weight * np.maximum(values, 0), basis @ rotation
    return Lcmv(settings, mean, basis, within, placed())


def train_mvdr(settings: LcmvSettings, vectors: Vectors) -> Lcmv:
    """The paper's plain MVDR, which has nothing to set. `filter = "mvdr"` takes the refinements."""
    return train_lcmv(_plain("mvdr"), vectors)


def _plain(name: Literal["baseline", "mvdr"]) -> LcmvSettings:
    return LcmvSettings(
        filter=name, unit_length=False, impostor_share=0, within_weight=0, znorm_share=0
    )


def _same_length(rows: Array, within: Array) -> Array:
    """Rows scaled so that xᵀ(R + W)⁻¹x is its expected value."""
    metric = 1 / (1 + within)
    lengths = np.sqrt(np.square(rows) @ metric / metric.sum())[:, None]
    return rows / np.where(lengths > 0, lengths, 1)
