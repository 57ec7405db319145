"""How many talk in one recording, and which window is whose.

The windows are cut into too many clusters. VBx moves their edges, the two most alike merge, and so
on until the given number is reached or the rest stand clearly apart. Merging cannot undo an early
mistake, so at the end spectral clustering may offer a better division.
"""

from functools import partial

import numpy as np

from sre.backends.plda import Plda
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.diarization.neighbours import Neighbours
from sre.diarization.starts import split
from sre.diarization.vbx import vbx
from sre.diarization.windows import SHORT_WINDOW, WINDOW, Windows, pauses_before

MOST_SHARED = 0.5  # the mean cosine between windows, as it is for one talker
START_SECONDS = 3.0  # of speech for each first cluster, at the least
FEW_CLUSTERS, MOST_CLUSTERS, SECONDS_A_CLUSTER = 12, 64, 120  # longer speech starts with more
STAY, STAY_AFTER_PAUSE = 0.95, 0.5
FA, FB, ROUNDS = 0.2, 1.0, 3
MOST_BY_NEIGHBOURS = 8  # talkers; with more, each has too few of the neighbours
LEAST_NOISE = 0.005  # of a window's variance, or hours of one talker would weigh without bound
DRIFT = 0.05  # of that variance too: how far one talker's mean moves, however long they talk
CROSSING = 0.3  # the power by which neighbours in common narrow a gap
APART = 1.5  # the gap above which two talkers are different people
PLAINLY_APART = 2.5


def find_talkers(
    rows: Array, windows: Windows, count: int | None = None, *, apart: float = APART
) -> Array:
    """(windows,) talkers, numbered as they first speak, for (windows, dimension) rows of length 1.

    There are fewer than `count` only if there are too few different windows.
    """
    rows, fewest = _less_shared(rows), count or 1
    talkers = split(rows, 1 if count == 1 else max(_first_count(windows), 2 * fewest))
    if not talkers.any():
        return talkers
    neighbours, refined = Neighbours(rows), partial(_refined, rows - rows.mean(axis=0), windows)
    while (talkers := refined(talkers, fewest)).max() >= fewest:
        costs, gaps = _differences(rows, windows, neighbours.weights, talkers)
        if not count:
            costs[gaps / neighbours.crossing(talkers) ** CROSSING > apart] = np.inf
        if costs.min() == np.inf:
            break
        kept, absorbed = divmod(int(costs.argmin()), len(costs))
        talkers = in_order_of_appearance(np.where(talkers == absorbed, kept, talkers))

    count = int(talkers.max()) + 1
    rival = neighbours.clusters(count) if 1 < count <= MOST_BY_NEIGHBOURS else None
    if rival is not None and rival.max() + 1 == count:
        rival = refined(refined(rival, count), count)
        talkers = min(talkers, rival, key=lambda it: _means_and_spread(rows, it)[1])
    return in_order_of_appearance(talkers)


def count_by_vbx(plda: Plda, vectors: Array, rows: Array, windows: Windows) -> Array:
    """`find_talkers` by VBx alone, as it is published, for a PLDA of another toolkit's windows."""
    clusters = split(rows, _first_count(windows))
    start = np.eye(clusters.max() + 1)[clusters]
    posteriors, _ = vbx(plda.chain.tests(vectors), plda.between, start)
    return in_order_of_appearance(posteriors.argmax(axis=1))


def in_order_of_appearance(groups: Array) -> Array:
    """The same groups, numbered from 0 as they first come."""
    _, firsts, index = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[index]


def _less_shared(rows: Array) -> Array:
    """A strong room or line, or vectors that were never centred, would make everyone alike."""
    mean = rows.mean(axis=0)
    shared = float(mean @ mean)
    if not MOST_SHARED < shared < 1 - 1e-5:
        return rows
    kept = np.sqrt((1 - shared) / shared * MOST_SHARED / (1 - MOST_SHARED))
    return unit_rows(rows - np.float32(1 - kept) * mean)


def _differences(
    rows: Array, windows: Windows, weights: Array, talkers: Array
) -> tuple[Array, Array]:
    """Two (talkers, talkers) matrices: what a merge would cost, and the gap between the means.

    Both set a distance against what chance would give. A gap also allows for drift.
    """
    means = _means_and_spread(rows, talkers)[0]
    distances = np.square(means[:, None] - means).sum(axis=2)
    angles = np.sqrt((1 - unit_rows(means) @ unit_rows(means).T).clip(1e-6))
    np.fill_diagonal(distances, np.inf)
    seconds = np.bincount(talkers, weights * np.diff(windows.steps).ravel()) + 1e-3
    noise = max(windows.width, WINDOW) / seconds + LEAST_NOISE
    chance = noise[:, None] + noise
    sureness = (windows.width / SHORT_WINDOW) ** 0.25  # longer windows have means further out
    return distances * angles / chance, distances / sureness / (chance + DRIFT)


def _first_count(windows: Windows) -> int:
    seconds = np.diff(windows.steps).sum()
    plenty = min(FEW_CLUSTERS + seconds / SECONDS_A_CLUSTER, MOST_CLUSTERS)
    return int(min(seconds / START_SECONDS, plenty))


def _refined(centred: Array, windows: Windows, talkers: Array, fewest: int) -> Array:
    """After a few rounds of VBx, unless those leave fewer than `fewest` talkers."""
    dimension = centred.shape[1]
    scaled = centred / np.float32(np.sqrt(_means_and_spread(centred, talkers)[1] / dimension))
    stay = np.where(pauses_before(windows.steps) > 0.01, STAY_AFTER_PAUSE, STAY)
    start, between = np.eye(talkers.max() + 1)[talkers], np.ones(dimension)
    posteriors, _ = vbx(scaled, between, start, stay=stay, fa=FA, fb=FB, iterations=ROUNDS)
    moved = in_order_of_appearance(posteriors.argmax(axis=1))
    return moved if moved.max() + 1 >= fewest else talkers


def _means_and_spread(rows: Array, talkers: Array) -> tuple[Array, float]:
    """Each talker's mean, and the mean squared distance of a window from its own."""
    sizes = np.bincount(talkers)
    means = np.eye(len(sizes), dtype=rows.dtype)[talkers].T @ rows / sizes[:, None]
    spread = np.vecdot(rows, rows).sum(dtype=float) - sizes @ np.vecdot(means, means)
    return means, max(float(spread) / len(rows), 1e-5)
