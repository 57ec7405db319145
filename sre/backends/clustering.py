"""Speakers found in unlabelled vectors, by average-linkage clustering of their cosines."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sre.backends.scatter import scatter
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

ROWS_PER_TASK = 256
DEVIATIONS = 3.5  # the default threshold, in those of the cosine between two random cuts
HIGHEST_DEFAULT = 0.45  # in few dimensions, even one speaker's cuts would not reach the above

# From the centroids and sizes of some clusters, and of others, to a (some, others) matrix.
Likeness = Callable[[Array, Array, Array, Array], Array]


def find_speakers(whitened: Vectors, threshold: float | None = None) -> Vectors:
    """The vectors, with clusters as their speakers. Copies stay with their original."""
    rows, owners = unit_rows(whitened.array), np.arange(len(whitened))
    sources = Groups.of(source_ids(whitened))
    if len(sources) < len(rows):
        rows, owners = unit_rows(sources.means(rows)), sources.index
    if threshold is None:
        chance = float(np.linalg.norm(scatter(rows))) / len(rows)
        threshold = min(DEVIATIONS * chance, HIGHEST_DEFAULT)
    clusters = average_linkage(rows, threshold)
    log.info("%d clusters in %d cuts, at cosine %.3f", clusters.max() + 1, len(rows), threshold)
    return replace(whitened, labels={**whitened.labels, "speaker": clusters[owners].astype(str)})


def source_ids(vectors: Vectors) -> Array:
    """What a cut has in common with its augmented copies, and with no other cut."""
    sources = vectors.label("source")
    return np.where(sources != "", sources, vectors.ids)


def average_linkage(rows: Array, threshold: float) -> Array:
    """Each row's cluster. Clusters merge while their mean dot product is above `threshold`."""
    return merge_tree(rows, _mean_product, threshold).clusters(1)


@dataclass(frozen=True, eq=False)
class Tree:
    """Each row but a root has joined another, at some likeness that no later merge exceeds."""

    parents: Array  # (rows,)
    likeness: Array  # (rows,) minus infinity for a root

    def clusters(self, count: int) -> Array:
        """Each row's cluster, with the last merges undone until there are `count` or more."""
        parents, roots = self.parents.copy(), np.argsort(self.likeness, kind="stable")[:count]
        parents[roots] = roots
        while (parents != parents[parents]).any():
            parents = parents[parents]
        return np.unique(parents, return_inverse=True)[1]


def merge_tree(rows: Array, likeness: Likeness, threshold: float = -np.inf) -> Tree:
    """Merges clusters while their `likeness` is above `threshold`.

    It depends on centroids and sizes alone, so no table of all pairs is kept. A merge must not
    bring a cluster closer to a third. Then all mutual nearest neighbours can merge at once, and a
    cluster with no neighbour above the threshold is finished.
    """
    first_equal: dict[bytes, int] = {}  # equal rows would otherwise merge one in each round
    parent = np.array([first_equal.setdefault(row.tobytes(), at) for at, row in enumerate(rows)])
    centroids, sizes = rows.copy(), np.bincount(parent)
    nearest, similarity = np.zeros(len(rows), int), np.zeros(len(rows))
    lowest = np.full(len(rows), np.inf)
    active = stale = np.unique(parent)
    while len(active) > 1:
        nearest[stale], similarity[stale] = _nearest(likeness, centroids, sizes, stale, active)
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
        lowest[kept] = lowest[absorbed] = np.min(
            [lowest[kept], lowest[absorbed], similarity[kept]], 0
        )
        active = np.setdiff1d(active, absorbed)
        stale = active[np.isin(nearest[active], np.concatenate([kept, absorbed, finished]))]
    return Tree(parent, np.where(parent == np.arange(len(rows)), -np.inf, lowest))


def _mean_product(some: Array, _: Array, others: Array, __: Array) -> Array:
    return some @ others.T


def _nearest(
    likeness: Likeness, centroids: Array, sizes: Array, some: Array, active: Array
) -> tuple[Array, Array]:
    candidates = centroids[active], sizes[active]
    nearest, similarity = np.empty(len(some), int), np.empty(len(some))

    def search(at: slice) -> None:
        scores = likeness(centroids[some[at]], sizes[some[at]], *candidates)
        each = np.arange(len(scores))
        scores[each, np.searchsorted(active, some[at])] = -np.inf
        best = scores.argmax(axis=1)
        nearest[at], similarity[at] = active[best], scores[each, best]

    parallel_each(search, blocks(len(some), ROWS_PER_TASK))
    return nearest, similarity
