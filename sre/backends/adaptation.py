"""Moving a trained back-end to a new domain, by as much as the new data can support."""

import logging
from typing import Literal

import msgspec
import numpy as np

from sre.backends.base import Share
from sre.backends.clustering import HIGHEST_DEFAULT, find_speakers
from sre.backends.plda import Plda, PldaSettings, covariances
from sre.backends.scatter import covariance, has_repeated_speakers, labelled, prior_share
from sre.backends.transforms import Affine, affine
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.linalg import descending_eigh
from sre.core.model import Array, Model, Settings
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

MOST_FOR_COVARIANCE = 1024  # dimensions; a domain of longer vectors keeps one variance
SAMPLE = 4096  # cuts that suffice to count speakers, or to measure a single variance
SESSIONS_A_SPEAKER, CUTS_A_SPEAKER = 5, 200  # the most assumed, where there are no labels
LOOSE_CLUSTERS = 2.0  # deviations of a chance cosine: rather too few speakers than too many
PRIOR_SPEAKERS = 0.75  # for each dimension: what the trained model is worth
RIDGE = 1e-6


class AdaptationSettings(Settings, frozen=True):
    """The `[backend.adaptation]` table."""

    method: Literal["auto", "mean", "coral", "unsupervised", "supervised", "clusters"] = "auto"
    weight: Share | None = None  # of the new data's covariances; None: by its number of speakers
    within_share: Share = 0.5  # of unsupervised new variance


class Domain(Model, frozen=True, tag="Domain"):
    """Where the training vectors lay."""

    mean: Array
    covariance: Array  # a matrix, or one variance for all dimensions

    @classmethod
    def of(cls, rows: Array) -> Domain:
        """From (cuts, dimension) vectors. Very long ones get a single variance."""
        mean = rows.mean(axis=0, dtype=np.float64)
        if rows.shape[1] <= MOST_FOR_COVARIANCE:
            spread = covariance(rows)
        else:
            sample, centre = rows[:: 1 + len(rows) // SAMPLE], mean.astype(rows.dtype)
            spread = np.mean([(offset := row - centre) @ offset for row in sample]) / len(mean)
        return cls(mean.astype(np.float32), np.asarray(spread, np.float32))

    def whiten(self, rows: Array) -> Array:
        """(cuts, dimension) vectors, centred and given unit covariance in this domain."""
        if self.covariance.ndim == 0:
            return (rows - self.mean) / np.sqrt(self.covariance)
        return affine(self.mean, _power(self.covariance, -0.5))(rows)

    def count_speakers(self, vectors: Vectors) -> float:
        """How many equally large speakers the vectors are worth. Clusters stand in for labels."""
        speakers = labelled(vectors).label("speaker")
        if has_repeated_speakers(vectors) or len(set(speakers.tolist())) == 1 < len(speakers):
            return _equivalent_count(Groups.of(speakers).sizes)
        sample = vectors.take(slice(None, None, 1 + len(vectors) // SAMPLE))
        rows, threshold = self.whiten(sample.array), LOOSE_CLUSTERS / np.sqrt(sample.dimension)
        threshold = min(threshold, HIGHEST_DEFAULT)

        def cluster_sizes(centred: Array) -> Array:
            found = find_speakers(sample.with_array(centred), threshold)
            return Groups.of(found.label("speaker")).sizes

        # A shifted domain looks like one speaker, until it is centred. So does one speaker, who
        # then falls apart into single cuts and a few sessions.
        sessions = np.sum(cluster_sizes(rows - rows.mean(axis=0)) > 2)
        return max(
            _equivalent_count(cluster_sizes(rows)),
            sessions / SESSIONS_A_SPEAKER,
            len(vectors) / CUTS_A_SPEAKER,
        )


def align(
    settings: AdaptationSettings, domain: Domain, vectors: Vectors, *, for_plda: bool
) -> tuple[Affine, ...]:
    """Steps that take the new domain's vectors to the old: a shift, and for CORAL a recolouring."""
    mean = vectors.array.mean(axis=0)
    distance = np.sum(domain.whiten(mean[None]) ** 2)
    chance = vectors.dimension / max(domain.count_speakers(vectors) - 1, 0.25)
    trusted = 1 - chance / distance if distance > chance else 0.0  # James and Stein's rule
    log.info("Adaptation: following %.0f%% of the shift in the mean", 100 * trusted)
    shift = affine(trusted * (mean - domain.mean))
    too_long = domain.covariance.ndim == 0
    # CORAL mutes the very speakers that it is shown, so PLDA is better served by `adapt_plda`.
    by_default = settings.method == "auto" and trusted and not (for_plda or too_long)
    if settings.method != "coral" and not by_default:
        return (shift,)
    if too_long:
        raise SreError(
            f"CORAL takes at most {MOST_FOR_COVARIANCE} dimensions, not {vectors.dimension}: set "
            "backend.adaptation.method=mean"
        )
    weight = _weight(settings, domain, vectors.with_array(shift(vectors.array)))
    if settings.method == "auto":
        weight *= trusted  # recolouring only adds noise where the domain has not changed
    new = (1 - weight) * domain.covariance + weight * covariance(vectors.array)
    recolouring = _power(new, -0.5) @ _power(domain.covariance, 0.5)
    return affine(domain.mean + shift.mean, recolouring), affine(-domain.mean)


def align_plda(settings: AdaptationSettings, plda: Plda, vectors: Vectors) -> Plda:
    """`align` at the end of the chain, for a model whose training vectors were never seen."""
    projected = vectors.with_array(plda.chain.tests(vectors.array))
    steps = align(settings, _expected(plda), projected, for_plda=True)
    return msgspec.structs.replace(plda, chain=plda.chain.then(*steps))


def adapt_plda(
    settings: AdaptationSettings, training: PldaSettings, plda: Plda, vectors: Vectors
) -> Plda:
    """Raises both covariances toward those of vectors that `align` has already shifted.

    No variance is lowered: what the new data lack, such as noise, the tests may still have.
    """
    method = settings.method
    if method in ("mean", "coral"):
        return plda
    vectors = vectors.with_array(plda.chain.tests(vectors.array))
    domain = _expected(plda)
    weight = _weight(settings, domain, vectors)
    log.info("Adaptation: the new covariances have weight %.2f", weight)
    if method == "clusters" or (method == "auto" and not has_repeated_speakers(vectors)):
        whitened = vectors.with_array(domain.whiten(vectors.array))
        vectors = find_speakers(whitened, training.cluster_threshold).with_array(vectors.array)
        training = msgspec.structs.replace(training, speakers="clusters")
    ones = np.ones_like(plda.between)
    if method != "unsupervised" and has_repeated_speakers(vectors):
        unshrunk = msgspec.structs.replace(
            training, within_shrinkage=0.0, between_shrinkage=0.0, session_weight=0.0
        )
        _, within, between = covariances(unshrunk, labelled(vectors))
        to_within = excess_variance(within, ones)
        to_between = excess_variance(between, np.maximum(plda.between, RIDGE))
    elif method in ("unsupervised", "auto"):
        excess = excess_variance(covariance(vectors.array), 1 + plda.between)
        to_within, to_between = settings.within_share * excess, (1 - settings.within_share) * excess
    else:
        raise SreError(
            f"{method} adaptation needs two or more speakers, and speakers with two or more cuts: "
            "add them, or set backend.adaptation.method=unsupervised"
        )
    return plda.with_covariances(
        np.diag(ones) + weight * to_within, np.diag(plda.between) + weight * to_between
    )


def _expected(plda: Plda) -> Domain:
    """Where a PLDA expects vectors to lie after its chain."""
    return Domain(np.zeros(len(plda.between), np.float32), np.diag(1 + plda.between))


def excess_variance(observed: Array, expected: Array) -> Array:
    """The part of a covariance that lies beyond the diagonal one expected."""
    deviations = np.sqrt(expected)
    ratios, directions = descending_eigh(observed / np.outer(deviations, deviations))
    directions = deviations[:, None] * directions
    return directions * np.maximum(ratios - 1, 0) @ directions.T


def _weight(settings: AdaptationSettings, domain: Domain, vectors: Vectors) -> float:
    if settings.weight is not None:
        return settings.weight
    return 1 - prior_share(PRIOR_SPEAKERS * vectors.dimension, domain.count_speakers(vectors) - 1)


def _equivalent_count(sizes: Array) -> float:
    return sizes.sum() ** 2 / np.sum(sizes**2)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = descending_eigh(matrix)
    return vectors * np.maximum(values, RIDGE * values[0]) ** exponent @ vectors.T
