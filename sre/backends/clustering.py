"""Speakers found in unlabelled vectors, by average-linkage clustering of their cosines."""

import logging
from dataclasses import replace

import numpy as np

from sre.backends.scatter import scatter
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

ROWS_PER_TASK = 256
HIGHEST_THRESHOLD = 0.7  # in a few dimensions, chance alone gives cosines near 1


def find_speakers(whitened: Vectors, threshold: float, *, white: bool = False) -> Vectors:
    """The vectors, with clusters as their speakers. Copies stay with their original.

    The threshold is in deviations of the cosine between two cuts picked at random. With `white`
    that is taken from the dimension, as the cuts may be too few or too alike to show it.
    """
    rows = unit_rows(whitened.array)
    sources = Groups.of(source_ids(whitened))
    originals = unit_rows(sources.means(rows)) if len(sources) < len(rows) else rows
    chance = (
        whitened.dimension**-0.5 if white else np.linalg.norm(scatter(originals)) / len(originals)
    )
    cosine = min(threshold * chance, HIGHEST_THRESHOLD)
    clusters = average_linkage(originals, cosine)
    log.info("Found %d speakers in %d cuts, at cosine %.3f", clusters.max() + 1, len(rows), cosine)
    speakers = clusters[sources.index] if len(sources) < len(rows) else clusters
    return replace(whitened, labels={**whitened.labels, "speaker": speakers.astype(str)})


def source_ids(vectors: Vectors) -> Array:
    """What a cut has in common with its augmented copies, and with no other cut."""
    sources = vectors.label("source")
    return np.where(sources != "", sources, vectors.ids)


def average_linkage(rows: Array, threshold: float) -> Array:
    """Each row's cluster. Clusters merge while their mean dot product is above `threshold`.

    That mean is the dot product of their centroids, so no table of all pairs is kept. A merge never
    brings a cluster closer to a third, so all mutual nearest neighbours can merge at once, and a
    cluster with no neighbour above the threshold is finished.
    """
    first_equal: dict[bytes, int] = {}  # equal rows would otherwise merge one in each round
    parent = np.array([first_equal.setdefault(row.tobytes(), at) for at, row in enumerate(rows)])
    centroids, sizes = rows.copy(), np.bincount(parent)
    nearest, similarity = np.zeros(len(rows), int), np.zeros(len(rows))
    active = stale = np.unique(parent)
    while len(active) > 1:
        nearest[stale], similarity[stale] = _nearest(centroids, stale, active)
        finished = stale[similarity[stale] <= threshold]
        active = np.setdiff1d(active, finished)
        partners = nearest[active]
        mutual = (nearest[partners] == active) & (active < partners) & np.isin(partners, active)
        if not len(finished) and not mutual.any():  # ties and rounding can make a ring
            mutual[similarity[active].argmax()] = True
        kept, absorbed = active[mutual], partners[mutual]
        sizes[kept] += sizes[absorbed]
        shares = (sizes[absorbed] / sizes[kept])[:, None]
        centroids[kept] += shares * (centroids[absorbed] - centroids[kept])
        parent[absorbed] = kept
        active = np.setdiff1d(active, absorbed)
        stale = active[np.isin(nearest[active], np.concatenate([kept, absorbed, finished]))]
    while (parent != parent[parent]).any():
        parent = parent[parent]
    return np.unique(parent, return_inverse=True)[1]


def _nearest(centroids: Array, some: Array, active: Array) -> tuple[Array, Array]:
    candidates = centroids[active]
    nearest, similarity = np.empty(len(some), int), np.empty(len(some))

    def search(at: slice) -> None:
        scores = centroids[some[at]] @ candidates.T
        each = np.arange(len(scores))
        scores[each, np.searchsorted(active, some[at])] = -np.inf
        best = scores.argmax(axis=1)
        nearest[at], similarity[at] = active[best], scores[each, best]

    parallel_each(search, blocks(len(some), ROWS_PER_TASK))
    return nearest, similarity
