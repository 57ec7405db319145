"""A first guess at which windows belong together, for VBx to improve."""

import numpy as np

from sre.core.linalg import unit_rows
from sre.core.model import Array


def split(rows: Array, count: int) -> Array:
    """(rows,) up to `count` clusters, by halving whichever gains most. That takes linear time."""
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
    kept, moved = np.split(members[order], [gains.argmax() + 1])
    return float(gains.max()), kept, moved
