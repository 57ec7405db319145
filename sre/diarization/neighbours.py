"""Which windows of a recording are most like which. One voice is connected by small steps, even
where it goes from calm to loud, and two voices have few links between them."""

import numpy as np

from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.diarization.starts import split

MOST_NODES = 1000  # so that time stays linear
CLOSE, NEAR = 0.04, 0.1  # the shares of all nodes that count as neighbours
REPEATED = 0.6  # of the distance to a close neighbour
OVERLAPPING = 4  # steps within which windows share samples
FARTHEST = 3
FEWEST_NEIGHBOURS = 3
NODES_A_CLUSTER = 4
LEAST_CROSSING = 0.1  # two ends of one voice may have no neighbours in common either


class Neighbours:
    """A graph whose nodes are pairs of successive windows, spread evenly over the recording."""

    def __init__(self, rows: Array) -> None:
        """For two or more (windows, dimension) rows in order of time."""
        self._rows = unit_rows(rows - rows.mean(axis=0))
        self._places = np.arange(0, len(rows) - 1, max(2, -(-len(rows) // MOST_NODES)))
        pairs = unit_rows(self._rows[:-1] + self._rows[1:])
        distances = 1 - pairs[self._places] @ pairs[self._places].T
        distances[abs(self._places[:, None] - self._places) <= OVERLAPPING] = FARTHEST
        limits = _repeat_limits(pairs, distances)
        self._ranked = np.argsort(
            np.where(distances < limits[:, None], FARTHEST, distances), axis=1
        )
        weights = 1 / _times_heard(pairs, self._places, limits)
        # (windows,) Audio that comes again, such as an announcement, is no new evidence.
        self.weights = np.interp(np.arange(len(rows)), self._places, weights)

    def crossing(self, talkers: Array) -> Array:
        """(talkers, talkers) the mean share of each one's neighbours that are the other's."""
        count, own, nearest = talkers.max() + 1, talkers[self._places], self._nearest(CLOSE)
        pairs = (own[:, None] * count + own[nearest]).ravel()
        links = np.bincount(pairs, minlength=count**2).reshape(count, count) / nearest.shape[1]
        # A little is added, so that a talker with few nodes cannot look cut off.
        inverse = 1 / np.maximum(np.bincount(own, minlength=count), 0.5)
        shares = (links + links.T + 0.25) * (inverse[:, None] + inverse) / 2
        return np.maximum(shares, LEAST_CROSSING)

    def clusters(self, count: int) -> Array | None:
        """(windows,) up to `count` clusters by spectral clustering, if there are nodes enough."""
        size = len(self._places)
        if size < NODES_A_CLUSTER * count:
            return None
        from scipy.linalg import eigh

        edges = np.eye(size, k=1, dtype=np.float32) * 2
        edges[np.arange(size)[:, None], self._nearest(NEAR)] += 1
        edges = edges + edges.T
        scale = edges.sum(axis=1) ** -0.5
        axes = eigh(edges * scale * scale[:, None], subset_by_index=(size - count, size - 1))[1]
        clusters = split(points := unit_rows(axes), count)
        for _ in range(3):
            clusters = _pointed_to(points, points, clusters)
        if self._places[1] > 2:  # most windows are in no node
            return _pointed_to(self._rows, self._rows[self._places], clusters)
        return clusters.take(np.arange(len(self._rows)) // 2, mode="clip")

    def _nearest(self, share: float) -> Array:
        return self._ranked[:, : max(FEWEST_NEIGHBOURS, int(share * len(self._places)))]


def _repeat_limits(pairs: Array, distances: Array) -> Array:
    """For each node, the distance within which a pair must be the same audio.

    That is far nearer than its neighbours, and nearer than windows that overlap by half.
    """
    rank = min(max(5, int(CLOSE * len(distances))), len(distances) - 1)
    shifted = np.median(1 - np.vecdot(pairs[:-2], pairs[2:])) if len(pairs) > 2 else 0
    return np.minimum(REPEATED * np.partition(distances, rank, axis=1)[:, rank], shifted)


def _times_heard(pairs: Array, places: Array, limits: Array) -> Array:
    """For each node, all the pairs within its limit over those that merely overlap it."""
    times = np.empty(len(places))
    for at in blocks(len(places), 64):
        same = pairs[places[at]] @ pairs.T > 1 - limits[at, None]
        own = abs(places[at, None] - np.arange(len(pairs))) <= OVERLAPPING
        times[at] = 1 + (same & ~own).sum(axis=1) / np.maximum((same & own).sum(axis=1), 1)
    return times


def _pointed_to(rows: Array, members: Array, clusters: Array) -> Array:
    """For each row, the cluster of `members` whose direction is nearest."""
    sums = np.eye(clusters.max() + 1, dtype=rows.dtype)[clusters].T @ members
    return np.unique((rows @ unit_rows(sums).T).argmax(axis=1), return_inverse=True)[1]
