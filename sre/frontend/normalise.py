"""Normalisation of (frames, columns) features.

A `window` counts frames, and 0 is all of them. It is centred on each frame, and near an end of the
cut it moves inward to keep its length.
"""

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array

VARIANCE_FLOOR = 1e-10


def standardise(features: Array, *, variance: bool = True, window: int = 0) -> Array:
    """Remove each column's mean and, with `variance`, divide by its deviation."""
    features = np.require(features, np.float32, ["C", "W"])
    out, columns = np.empty_like(features), features.shape[1]
    scratch = np.zeros((2, columns)), np.ones((2, columns), np.float32)
    _standardise(features, _length(window, features), variance, out, *scratch)
    return out


def warp(features: Array, *, window: int = 301) -> Array:
    """Feature warping: the normal quantile of each value's rank in its window; ties share one."""
    from scipy.special import ndtri

    length = _length(window, features)
    quantiles = ndtri(np.arange(2 * length) / (2 * length or 1)).astype(np.float32)
    out = np.empty(features.shape, np.float32)
    for column in range(features.shape[1]):
        values = np.array(features[:, column], np.float32)
        if length == len(values):
            ordered = np.sort(values)
            ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
        else:
            _sliding_ranks(values, length, ranks := np.empty(len(values), np.intp))
        out[:, column] = quantiles[ranks]
    return out


def _length(window: int, features: Array) -> int:
    return min(window or len(features), len(features))


@kernel
def _standardise(
    features: Array, length: int, variance: bool, out: Array, sums: Array, affine: Array
) -> None:
    count, columns = features.shape
    end = 0
    for t in range(count):
        wanted = min(max(t - length // 2, 0) + length, count)
        if end < wanted:
            for entering in range(end, wanted):
                for column in range(columns):
                    value = np.float64(features[entering, column])
                    sums[0, column] += value
                    sums[1, column] += value * value
            if end:
                for column in range(columns):
                    value = np.float64(features[end - length, column])
                    sums[0, column] -= value
                    sums[1, column] -= value * value
            end = wanted
            for column in range(columns):
                affine[0, column] = mean = sums[0, column] / length
                if variance:
                    spread = max(sums[1, column] / length - mean * mean, VARIANCE_FLOOR)
                    affine[1, column] = np.float32(1) / np.sqrt(np.float32(spread))
        for column in range(columns):
            out[t, column] = (features[t, column] - affine[0, column]) * affine[1, column]


@kernel
def _sliding_ranks(values: Array, length: int, ranks: Array) -> None:
    """Twice (mid-rank - 1/2): the values below, plus those not above."""
    for t in range(len(values)):
        start = min(max(t - length // 2, 0), len(values) - length)
        rank = np.int32(0)
        for i in range(length):
            other = values[np.uint64(start + i)]
            rank = np.int32(rank + np.int32(other < values[t]) + np.int32(other <= values[t]))
        ranks[t] = rank
