"""Which windows of a recording are most like which. One voice is connected by small steps, even
where it goes from calm to loud, and two voices have few links between them."""

import numpy as np

from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.diarization.starts import split

MOST_NODES = 1000  # so that time stays linear
CLOSE, NEAR = 0.04, 0.1  # the shares of all nodes that count as neighbours
REPEATED = 0.6  # of the distance to the sixth nearest node
FEWEST_NEIGHBOURS = 3
NODES_A_CLUSTER = 4
LEAST_CROSSING = 0.1  # two ends of one voice may have no neighbours in common either


class Neighbours:
    """A graph whose nodes are pairs of successive windows, spread evenly over the recording."""

    def __init__(self, rows: Array) -> None:
        """For two or more (windows, dimension) rows in order of time."""
        self._rows = unit_rows(rows - rows.mean(axis=0))
        self._places = np.arange(0, len(rows) - 1, max(2, -(-len(rows) // MOST_NODES)))
        nodes = unit_rows(self._rows[self._places] + self._rows[self._places + 1])
        likeness, apart = nodes @ nodes.T, abs(self._places[:, None] - self._places)
        likeness[apart <= 4] = -2  # they share samples
        # A node that is far nearer than the others is the same audio again, and no new evidence.
        distances, fifth = 1 - likeness, min(5, len(nodes) - 1)
        repeats = distances < REPEATED * np.partition(distances, fifth, axis=1)[:, fifth, None]
        self._ranked = np.argsort(np.where(repeats, 2, distances), axis=1)
        repeated = np.interp(np.arange(len(rows)), self._places, repeats.any(axis=1))
        self.weights = 1 - repeated / 2  # (windows,)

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


def _pointed_to(rows: Array, members: Array, clusters: Array) -> Array:
    """For each row, the cluster of `members` whose direction is nearest."""
    sums = np.eye(clusters.max() + 1, dtype=rows.dtype)[clusters].T @ members
    return np.unique((rows @ unit_rows(sums).T).argmax(axis=1), return_inverse=True)[1]
