"""Covariances that stay sound on little data, and the projections made from them."""

import numpy as np

from sre.backends.transforms import Affine, affine
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.linalg import descending_eigh, whitener
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors

MAX_DIMENSION = 4096
ROWS_PER_TASK = 4096
PRIOR_CUTS = 3  # for each dimension: what the identity is worth to a within-speaker matrix
RANK_TOLERANCE = 1e-10  # of the largest variance; float32 rounding leaves about 1e-14


def scatter(rows: Array, centres: Array | None = None, owners: Array | None = None) -> Array:
    """RᵀR in float64, of the rows less one centre, or of each less its owner's."""
    if rows.shape[1] > MAX_DIMENSION:
        raise SreError(
            f"vectors of dimension {rows.shape[1]} are too long for a covariance matrix (at most "
            f"{MAX_DIMENSION}): use the svm or graph back-end"
        )

    def of_block(at: slice) -> Array:
        own = centres if owners is None or centres is None else centres[owners[at]]
        block = (rows[at] if own is None else rows[at] - own).astype(np.float64)
        return block.T @ block

    zero = np.zeros((rows.shape[1],) * 2)
    return sum(parallel_map(of_block, blocks(len(rows), ROWS_PER_TASK)), zero)


def covariance(rows: Array) -> Array:
    """(count, dimension) to (dimension, dimension), about the mean and divided by the count."""
    return scatter(rows, rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)) / len(rows)


def shrink(matrix: Array, share: float) -> Array:
    """Moves a covariance toward the multiple of the identity that has the same trace."""
    return (1 - share) * matrix + share * np.trace(matrix) / len(matrix) * np.eye(len(matrix))


def prior_share(prior: float, observed: float) -> float:
    """The weight of a prior that is worth so many observations, beside the `observed` ones."""
    return prior / (prior + observed)


def train_whitening(rows: Array, *, rescale: bool = True) -> Affine:
    """Centres, and whitens within the span of the rows. Without `rescale` it only rotates.

    The variances are shrunk by Ledoit and Wolf's rule: whitening a few rows exactly would put
    them all at the same distance from each other.
    """
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = rows - mean.astype(rows.dtype)
    variances, directions = descending_eigh(scatter(centred) / len(rows))
    kept = variances > RANK_TOLERANCE * max(variances[0], mean @ mean * 1e-3)
    if not kept.any():
        raise SreError("the training vectors are all the same: a back-end needs different ones")
    if not rescale:
        return affine(mean, directions[:, kept])
    fourth_moment = np.mean(np.einsum("nd,nd->n", centred, centred, dtype=np.float64) ** 2)
    noise = max(fourth_moment - np.sum(variances**2), 0) / len(rows)
    spread = np.sum((variances - variances.mean()) ** 2)
    share = noise / spread if noise < spread else 1.0
    variances = (1 - share) * variances + share * variances.mean()
    return affine(mean, directions[:, kept] / np.sqrt(variances[kept]))


def diagonalise(within: Array, between: Array) -> tuple[Array, Array]:
    """A matrix that takes `within` to I and `between` to a falling diagonal, and that diagonal."""
    whitening = whitener(within, RANK_TOLERANCE)
    variances, rotation = descending_eigh(whitening.T @ between @ whitening)
    return whitening @ rotation, np.maximum(variances, 0)


def labelled(vectors: Vectors) -> Vectors:
    """Those whose speaker is known."""
    known = vectors.label("speaker") != ""
    return vectors if known.all() else vectors.take(known)


def has_repeated_speakers(vectors: Vectors) -> bool:
    """Whether there are two speakers, and one of them has two cuts."""
    speakers = vectors.label("speaker")
    speakers = speakers[speakers != ""]
    return 1 < len(set(speakers.tolist())) < len(speakers)


def speaker_vectors(vectors: Vectors, method: str, remedy: str) -> Vectors:
    """The labelled rows, which must be enough to tell speakers from cuts."""
    if not has_repeated_speakers(vectors):
        raise SreError(
            f"{method} needs two or more labelled speakers, and speakers with two or more cuts: "
            f"add them (utt2spk), or {remedy}"
        )
    return labelled(vectors)


def within_speakers(vectors: Vectors, *, shrinkage: float | None = None) -> Array:
    """The covariance of cuts about their speaker's mean. Few cuts get more shrinkage."""
    rows, speakers = vectors.array, Groups.of(vectors.label("speaker"))
    freedom = len(rows) - len(speakers)
    within = scatter(rows, speakers.means(rows), speakers.index) / freedom
    if np.trace(within) <= RANK_TOLERANCE * np.mean(np.square(rows[:ROWS_PER_TASK])):
        raise SreError(
            "each speaker's vectors are all the same: speakers with two or more different cuts "
            "are needed"
        )
    if shrinkage is None:
        shrinkage = prior_share(PRIOR_CUTS * len(within), freedom)
    return shrink(within, shrinkage)


def between_speakers(vectors: Vectors) -> tuple[Array, Array]:
    """The mean and the covariance of the speakers' means."""
    means = Groups.of(vectors.label("speaker")).means(vectors.array)
    return means.mean(axis=0), covariance(means)


def between_sessions(vectors: Vectors) -> Array:
    """The covariance of sessions about their speaker's mean, from the speakers with several."""
    speaker = np.unique(vectors.label("speaker"), return_inverse=True)[1]
    sessions = Groups.of(speaker.astype(str) + " " + vectors.label("session"))
    owners = Groups.of([name.split()[0] for name in sessions.names])
    freedom = len(sessions) - len(owners)
    if not freedom:
        raise SreError(
            "backend.plda.session_weight needs speakers with several sessions: add utt2session, "
            "or set it to 0"
        )
    means = sessions.means(vectors.array)
    matrix = scatter(means, owners.means(means), owners.index) / freedom
    return shrink(matrix, prior_share(len(matrix), freedom))
