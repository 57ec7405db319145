"""How many talk in one recording, and which window is whose.

The windows are cut into too many clusters. VBx moves their edges, the two most alike merge, and so
on until the given number is reached or the rest stand clearly apart. Every scale is measured on the
recording itself, since its talkers share a room and a line that training never saw.
"""

from collections.abc import Iterator

import numpy as np

from sre.backends.plda import Plda
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.diarization.vbx import vbx
from sre.diarization.windows import Windows, pauses_before

MOST_SHARED = 0.5  # the mean cosine between windows, as it is for one talker
START_SECONDS = 3.0  # of speech for each first cluster, at the least
FEW_CLUSTERS, MOST_CLUSTERS, SECONDS_A_CLUSTER = 12, 64, 120  # longer speech starts with more
STAY, STAY_AFTER_PAUSE = 0.95, 0.5
FA, FB, ROUNDS = 0.2, 1.0, 3
DRIFT = 0.05  # of a window's variance: what stays in a talker's mean however long they talk
APART = 0.9  # the gap above which two talkers are different people
PLAINLY_APART = 1.6


def find_talkers(
    rows: Array, windows: Windows, count: int | None = None, *, apart: float = APART
) -> Array:
    """(windows,) talkers, numbered as they first speak, for (windows, dimension) rows of length 1.

    There are fewer than `count` only if there are too few different windows.
    """
    for talkers, gap in _levels(_less_shared(rows), windows, count or 1):
        if talkers.max() < count if count else gap > apart:
            break
    return in_order_of_appearance(talkers)


def count_by_vbx(plda: Plda, vectors: Array, rows: Array, windows: Windows) -> Array:
    """`find_talkers` by VBx alone, as it is published, for a PLDA of another toolkit's windows."""
    clusters = _split(rows, _first_count(windows))
    posteriors, _ = vbx(
        plda.chain.tests(vectors), plda.between, np.eye(clusters.max() + 1)[clusters]
    )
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


def _levels(rows: Array, windows: Windows, fewest: int) -> Iterator[tuple[Array, float]]:
    """Ever fewer talkers, each time with the gap between the two who are most alike."""
    seconds = np.diff(windows.steps).ravel()
    shares = np.maximum(seconds / np.diff(windows.spans).ravel(), 1e-3)  # of an independent window
    stay = np.where(pauses_before(windows.steps) > 0.01, STAY_AFTER_PAUSE, STAY)
    centred = rows - rows.mean(axis=0)
    talkers = _split(rows, max(_first_count(windows), 2 * fewest))
    while talkers.any():
        refined = _refined(centred, talkers, stay)
        talkers = refined if refined.max() + 1 >= fewest else talkers
        if talkers.any():
            kept, absorbed, gap = _closest(rows, talkers, shares)
            yield talkers, gap
            talkers = in_order_of_appearance(np.where(talkers == absorbed, kept, talkers))
    yield talkers, np.inf


def _closest(rows: Array, talkers: Array, shares: Array) -> tuple[int, int, float]:
    """Two talkers, and their gap: how far their means differ, against what chance would give."""
    means = _means_and_spread(rows, talkers)[0]
    distances = np.square(means[:, None] - means).sum(axis=2)
    angles = np.sqrt((1 - unit_rows(means) @ unit_rows(means).T).clip(0))
    noise = 1 / np.bincount(talkers, shares)
    gaps = distances * angles / (noise[:, None] + noise + DRIFT)
    np.fill_diagonal(gaps, np.inf)
    return *divmod(int(gaps.argmin()), len(gaps)), float(gaps.min())


def _first_count(windows: Windows) -> int:
    seconds = np.diff(windows.steps).sum()
    plenty = min(FEW_CLUSTERS + seconds / SECONDS_A_CLUSTER, MOST_CLUSTERS)
    return int(min(seconds / START_SECONDS, plenty))


def _split(rows: Array, count: int) -> Array:
    """Up to `count` clusters, by halving whichever gains most by it. That takes linear time."""
    clusters, halvings = np.zeros(len(rows), int), [_halved(rows, np.arange(len(rows)))]
    for new in range(1, count):
        best = int(np.argmax([gain for gain, *_ in halvings]))
        gain, kept, moved = halvings[best]
        if gain < 1e-6:
            break
        clusters[moved] = new
        halvings[best] = _halved(rows, kept)
        halvings.append(_halved(rows, moved))
    return clusters


def _halved(rows: Array, members: Array) -> tuple[float, Array, Array]:
    """The scatter that the best cut across these rows' main axis removes, and its two sides."""
    if len(members) < 2:
        return 0.0, members, members[:0]
    own = rows[members] - rows[members].mean(axis=0)
    axis = own[np.vecdot(own, own).argmax()]
    for _ in range(8):
        axis = unit_rows(own @ axis @ own)
    along = own @ axis
    order, sizes = np.argsort(along), np.arange(1, len(own))
    gains = along[order].cumsum()[:-1] ** 2 * len(own) / sizes / sizes[::-1]
    return float(gains.max()), *np.split(members[order], [gains.argmax() + 1])


def _refined(centred: Array, talkers: Array, stay: Array) -> Array:
    """After a few rounds of VBx, at the scale where a talker's windows have a variance of 1."""
    dimension = centred.shape[1]
    scaled = centred / np.float32(np.sqrt(_means_and_spread(centred, talkers)[1] / dimension))
    start, between = np.eye(talkers.max() + 1)[talkers], np.ones(dimension)
    posteriors, _ = vbx(scaled, between, start, stay=stay, fa=FA, fb=FB, iterations=ROUNDS)
    return in_order_of_appearance(posteriors.argmax(axis=1))


def _means_and_spread(rows: Array, talkers: Array) -> tuple[Array, float]:
    """Each talker's mean, and the mean squared distance of a window from its own."""
    sizes = np.bincount(talkers)
    means = np.eye(len(sizes), dtype=rows.dtype)[talkers].T @ rows / sizes[:, None]
    spread = np.vecdot(rows, rows).sum(dtype=float) - sizes @ np.vecdot(means, means)
    return means, max(float(spread) / len(rows), 1e-5)
