"""Normalisation of (frames, columns) features.

A `window` counts frames, and 0 is all of them. It is centred on each frame, and near an end of the
cut it moves inward to keep its length.
"""

import numpy as np

from sre.core.jit import kernel, lanes, light_kernel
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


@light_kernel
def _standardise(
    features: Array, length: int, variance: bool, out: Array, sums: Array, affine: Array
) -> None:
    """Each place of the window serves one frame, and the first and the last serve all beyond."""
    count, columns = features.shape
    totals, squares, means, scales = sums[0], sums[1], affine[0], affine[1]
    done = 0
    for entering in range(count):
        for column in lanes(columns):
            value = np.float64(features[entering, column])
            totals[column] += value
            squares[column] += value * value
        if entering < length - 1:
            continue
        if entering >= length:
            for column in lanes(columns):
                value = np.float64(features[entering - length, column])
                totals[column] -= value
                squares[column] -= value * value
        for column in lanes(columns):
            means[column] = mean = totals[column] / length
            if variance:
                spread = np.maximum(squares[column] / length - mean * mean, VARIANCE_FLOOR)
                scales[column] = np.float32(1) / np.sqrt(np.float32(spread))
        end = count if entering == count - 1 else entering + 2 - length + length // 2
        given, wanted = features[done:], out[done:]
        for t in lanes(end - done):
            for column in lanes(columns):
                wanted[t, column] = (given[t, column] - means[column]) * scales[column]
        done = end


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
