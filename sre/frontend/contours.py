"""Smoothing and ranking one value for each frame.

The detectors do this many times for each cut. As kernels they can call each other without the GIL,
for which threads would otherwise queue after every small NumPy call.
"""

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array


def moving_average(values: Array, reach: int) -> Array:
    """The mean of (frames,) values over ±`reach` frames, or as many of them as exist."""
    return smooth(np.array(values, float), reach)


def quantiles(values: Array, *shares: float) -> list[float]:
    """Of (frames,) values, which stay in their order."""
    values = np.array(values, float)
    return [quantile(values, share) for share in shares]


@kernel
def smooth(values: Array, reach: int) -> Array:
    """(frames,) means over `reach` frames on each side, or as many as there are."""
    # A running sum would lose the quiet frames that follow loud ones to rounding.
    means = np.empty(len(values))
    for t in range(len(values)):
        start, stop = max(t - reach, 0), min(t + reach + 1, len(values))
        total = 0.0
        for neighbour in range(start, stop):
            total += values[np.uint64(neighbour)]
        means[t] = total / (stop - start)
    return means


@kernel
def quantile(values: Array, share: float) -> float:
    """By nearest rank, and 0 of no values. Quickselect, without branches to mispredict."""
    count, rank = len(values), int(share * len(values))
    lower, higher = np.empty(count), np.empty(count)
    while count:
        pivot, below, above = values[count * 5 // 13], 0, 0
        for at in range(count):
            value = values[at]
            lower[np.uint64(below)] = higher[np.uint64(above)] = value
            below += value < pivot
            above += value > pivot
        if rank < below:
            values, count = lower, below
        elif rank >= count - above:
            values, count, rank = higher, above, rank - (count - above)
        else:
            return pivot
    return 0.0
