"""Bayesian PLDA (MITLL section 4.1), stored in the space where both covariances are diagonal."""

import logging
from typing import Annotated, Literal

import msgspec
import numpy as np

from sre.backends.base import Backend, Share
from sre.backends.clustering import find_speakers
from sre.backends.mmi import (
    MulticlassSettings,
    TwoClassProblem,
    TwoClassSettings,
    discriminative_means,
)
from sre.backends.scatter import (
    ROWS_PER_TASK,
    between_sessions,
    between_speakers,
    diagonalise,
    has_repeated_speakers,
    prior_share,
    shrink,
    speaker_vectors,
    train_whitening,
    within_speakers,
)
from sre.backends.transforms import Chain, LengthNorm, affine
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.model import Array, Settings
from sre.core.parallel import blocks
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

SESSION_SHARE = 0.15  # when every speaker has one session
PRIOR_SPEAKERS = 2  # for each dimension: what the identity is worth to the between matrix
NEGLIGIBLE = 1e-3  # a between-speaker variance, where the within-speaker one is 1
HOLD_OUT_EVERY = 4


class PldaSettings(Settings, frozen=True):
    """The paper has redundancy 1, LDA to 200, both kinds of MMI, and the four shares at 0."""

    speakers: Literal["labels", "clusters"] = "labels"
    cluster_threshold: Share | None = None  # the lowest mean cosine at which clusters merge
    whiten: bool = True
    length_norm: bool = True
    lda_dimension: Annotated[int, msgspec.Meta(ge=1)] | None = None
    redundancy: Share = 0.7  # r: 0 scores N cuts exactly, and 1 scores their mean as one cut
    within_shrinkage: Share | None = None
    between_shrinkage: Share | None = None
    session_share: Share | None = None  # of the between-speaker matrix, added to the within
    session_weight: Annotated[float, msgspec.Meta(ge=0, le=100)] = 0.0
    mmi: Literal["none", "two-class", "multiclass", "both"] = "none"
    two_class: TwoClassSettings = TwoClassSettings()
    multiclass: MulticlassSettings = MulticlassSettings()


class Plda(Backend, frozen=True, tag="Plda"):
    """After `chain`, speakers are N(0, diag(between)) and cuts N(speaker, I)."""

    chain: Chain
    between: Array
    redundancy: float = 0.0  # 0 scores N cuts exactly, and 1 scores their mean as one cut
    multiclass: MulticlassSettings | None = None

    @property
    def models_compete(self) -> bool:
        return self.multiclass is not None

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        r, between = self.redundancy, self.between
        sizes, size = np.unique(models.sizes, return_inverse=True)  # most terms need only these
        counts = (sizes[:, None] * (1 - r) + 2 * r) / (1 + r)
        uncertainty = between / (counts * between + 1)
        variances = 1 + uncertainty

        def of_models(table: Array) -> Array:
            return table.astype(np.float32)[size]

        means = of_models(counts * uncertainty) * self.chain.models(cuts.array, models)
        if self.multiclass:
            rows, owners = self.chain.tests(cuts.array), models.index
            means = discriminative_means(means, uncertainty[size], rows, owners, self.multiclass)
        linear = means / of_models(variances)
        quadratic = of_models((1 / (1 + between) - 1 / variances) / 2)
        constant = np.log((1 + between) / variances).sum(axis=1)[size] - np.vecdot(means, linear)
        return np.hstack([linear, quadratic, constant[:, None] / 2], dtype=np.float32)

    def test_rows(self, tests: Vectors) -> Array:
        rows = self.chain.tests(tests.array)
        return np.column_stack([rows, rows**2, np.ones(len(rows), rows.dtype)])

    def with_covariances(self, within: Array, between: Array) -> Plda:
        """The model that has these two matrices in the space where this one scores."""
        matrix, variances = diagonalise(within, between)
        chain = self.chain.then(affine(np.zeros(len(matrix)), matrix))
        return msgspec.structs.replace(self, chain=chain, between=variances)


def train_plda(settings: PldaSettings, vectors: Vectors) -> Plda:
    """From vectors with speaker labels, or with speakers that clustering finds."""
    whitening = train_whitening(vectors.array, rescale=settings.whiten)
    chain = Chain((whitening, LengthNorm()) if settings.length_norm else (whitening,))
    rows = np.empty((len(vectors), chain.tests(vectors.array[:1]).shape[1]), vectors.array.dtype)
    for at in blocks(len(rows), 4 * ROWS_PER_TASK):  # each step would copy them all
        rows[at] = chain.tests(vectors.array[at])
    vectors = vectors.with_array(rows)
    if settings.speakers == "clusters":
        vectors = find_speakers(vectors, settings.cluster_threshold)
        if not has_repeated_speakers(vectors):
            raise SreError(
                "clustering found one speaker, or none with two cuts: change "
                "backend.plda.cluster_threshold, or use --backend lcmv"
            )
    vectors = speaker_vectors(
        vectors, "PLDA", "use --backend lcmv or --set backend.plda.speakers=clusters"
    )
    plda = _estimate(settings, vectors)
    log.info("PLDA: %d of %d dimensions kept", len(plda.between), vectors.dimension)
    if settings.mmi in ("two-class", "both"):
        plda = _refine(plda, settings, vectors)
    multiclass = settings.multiclass if settings.mmi in ("multiclass", "both") else None
    return Plda(
        Chain(chain.before, plda.chain.after), plda.between, settings.redundancy, multiclass
    )


def covariances(settings: PldaSettings, vectors: Vectors) -> tuple[Array, Array, Array]:
    """The speakers' mean, and the within- and between-speaker matrices, smoothed for little data.

    A speaker with one recording passes its channel off as voice. Two settings give it back to the
    within-speaker matrix: as a share of the between, or as speakers with several sessions show it.
    """
    mean, between = between_speakers(vectors)
    within = within_speakers(vectors, shrinkage=settings.within_shrinkage)
    speakers = len(set(vectors.label("speaker").tolist()))
    share, shrinkage = settings.session_share, settings.between_shrinkage
    if share is None:
        share = SESSION_SHARE * (1 if settings.speakers == "clusters" else _one_session(vectors))
    if shrinkage is None:
        shrinkage = prior_share(PRIOR_SPEAKERS * len(between), speakers)
    log.info("%d speakers: between shrinkage %.2f, session share %.2f", speakers, shrinkage, share)
    within += share * between
    if settings.session_weight:
        within += settings.session_weight * between_sessions(vectors)
    return mean, within, shrink(between, shrinkage)


def _one_session(vectors: Vectors) -> float:
    """The fraction of speakers who are known to have just one session."""
    pairs = set(zip(*(vectors.label(it).tolist() for it in ("speaker", "session")), strict=True))
    speakers = Groups.of([speaker for speaker, _ in pairs])
    named = np.bincount(speakers.index, [bool(session) for _, session in pairs])
    return float(np.mean(named == 1))


def _estimate(settings: PldaSettings, vectors: Vectors) -> Plda:
    """LDA and PLDA share one diagonalisation: LDA is the choice of its leading dimensions."""
    mean, within, between = covariances(settings, vectors)
    matrix, variances = diagonalise(within, between)
    kept = slice(settings.lda_dimension or max(1, np.sum(variances > NEGLIGIBLE)))
    return Plda(Chain(after=(affine(mean, matrix[:, kept]),)), variances[kept])


def _refine(plda: Plda, settings: PldaSettings, vectors: Vectors) -> Plda:
    """Two-class MMI, for as many steps as helped in a rehearsal with speakers held out."""

    def problem(model: Plda, rows: Vectors) -> TwoClassProblem:
        projected = rows.with_array(model.chain.tests(rows.array))
        return TwoClassProblem.of(projected, model.between, settings.two_class)

    speakers = Groups.of(vectors.label("speaker"))
    by_size = np.argsort(np.argsort(-speakers.sizes, kind="stable"))
    held = by_size[speakers.index] % HOLD_OUT_EVERY == 1
    sides = vectors.take(~held), vectors.take(held)
    problems = []
    if all(map(has_repeated_speakers, sides)):
        rehearsal = _estimate(settings, sides[0])
        problems = [problem(rehearsal, side) for side in sides]
    if not problems or not all(it.has_both_classes for it in problems):
        raise SreError(
            "two-class MMI needs six or more speakers with two or more different cuts: add "
            "speakers, or set backend.plda.mmi=none"
        )
    training, held_out = problems
    path = training.path(settings.two_class.iterations)
    losses = [held_out.cross_entropy(point)[0] for point in path]
    steps = int(np.argmin(losses))
    log.info("MMI: %d steps, held-out loss from %.3f to %.3f", steps, losses[0], losses[steps])
    whole = problem(plda, vectors)
    between, within = whole.variances(whole.path(steps)[-1])
    return plda.with_covariances(np.diag(within), np.diag(between))
