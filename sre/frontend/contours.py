"""Smoothing and ranking one value for each frame.

The detectors do this many times for each cut. As kernels they can call each other without the GIL,
for which threads would otherwise queue after every small NumPy call.
"""

import numpy as np

from sre.core.jit import compiled_as, kernel, lanes, light_kernel
from sre.core.model import Array


def moving_average(values: Array, reach: int) -> Array:
    """The mean of (frames,) values over ±`reach` frames, or as many of them as exist."""
    return smooth(np.array(values, float), reach)


def quantiles(values: Array, *shares: float) -> list[float]:
    """Of (frames,) values, which stay in their order."""
    values = np.array(values, float)
    return [quantile(values, share) for share in shares]


@light_kernel
def smooth(values: Array, reach: int) -> Array:
    """(frames,) means over `reach` frames on each side, or as many as there are."""
    # A running sum would lose the quiet frames that follow loud ones to rounding.
    count, means = len(values), values.copy()
    for shift in range(1, min(reach + 1, count)):
        later, later_means = values[shift:], means[shift:]
        for t in lanes(count - shift):
            means[t] += later[t]
        for t in lanes(count - shift):
            later_means[t] += values[t]
    places = np.arange(count)
    for t in lanes(count):
        means[t] /= np.minimum(places[t], reach) + np.minimum(count - 1 - places[t], reach) + 1
    return means


@light_kernel
def quantile(values: Array, share: float) -> float:
    """By nearest rank, and 0 of no values."""
    rank = int(share * len(values))
    return _ranked(values, rank) if rank < len(values) else 0.0


@kernel
def _quickselect(values: Array, rank: int) -> float:
    """It has no branches to mispredict."""
    lower, higher = np.empty(len(values)), np.empty(len(values))
    count = len(values)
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


@compiled_as(_quickselect)
def _ranked(values: Array, rank: int) -> float:
    return float(np.partition(values, rank)[rank])
