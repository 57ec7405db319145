"""Filters along time. Features are (frames, columns), and their edges are repeated."""

from functools import cache

import numpy as np

from sre.core.jit import kernel, lanes, light_kernel
from sre.core.model import Array

RASTA_POLE = 0.98


def add_deltas(
    features: Array, *, order: int = 2, window: int = 2, keep: Array | None = None
) -> Array:
    """The features beside their regression slopes over ±`window` frames, up to `order`.

    `keep` marks the frames to return. Their slopes still see the frames that are left out.
    """
    features = np.require(features, np.float32, ["C", "W"])
    frames = np.arange(len(features)) if keep is None else np.flatnonzero(keep)
    out = np.empty((len(frames), order + 1, features.shape[1]), np.float32)
    taps = _delta_taps(order, window)
    _filter_frames(features, taps, frames, out, np.empty(64 * features.shape[1], np.float32))
    return out.reshape(len(frames), (order + 1) * features.shape[1])


def rasta(features: Array, *, from_mean: bool = False) -> Array:
    """The RASTA band-pass, without its delay. Its numerator is the delta over ±2 frames.

    It starts as if the first frame had always been there or, with `from_mean`, the mean frame.
    """
    filtered = add_deltas(features, order=1, window=2)[:, features.shape[1] :].copy()
    if from_mean and len(features):
        filtered[0] += features[0] - features.mean(axis=0)
    _integrate(filtered, np.float32(RASTA_POLE))
    return filtered


@cache
def _delta_taps(order: int, window: int) -> Array:
    slope = np.arange(-window, window + 1.0)
    taps = [np.ones(1)]
    for _ in range(order):
        taps.append(np.convolve(taps[-1], slope / (slope @ slope)))
    return np.array([np.pad(row, (len(taps[-1]) - len(row)) // 2) for row in taps], np.float32)


@light_kernel
def _filter_frames(features: Array, taps: Array, frames: Array, out: Array, sums: Array) -> None:
    """Neighbouring frames are filtered as one long row, since a single frame is too short for
    vector instructions to pay."""
    count, columns = features.shape
    flat, reach = features.reshape(-1), taps.shape[1] // 2
    rows, done = sums.reshape(-1, columns), 0
    while done < len(frames):
        first, run = frames[done], 1
        longest = min(len(frames) - done, len(sums) // columns, count - reach - first)
        while first >= reach and run < longest and frames[done + run] == first + run:
            run += 1
        for order in range(len(taps)):
            for i in lanes(run * columns):
                sums[i] = 0
            for tap in range(taps.shape[1]):
                weight = taps[order, tap]
                if weight != 0:
                    source = flat[min(max(first + tap - reach, 0), count - 1) * columns :]
                    for i in lanes(run * columns):
                        sums[i] += weight * source[i]
            wanted = out[done:]
            for t in lanes(run):
                for column in lanes(columns):
                    wanted[t, order, column] = rows[t, column]
        done += run


@kernel
def _integrate(values: Array, pole: np.float32) -> None:
    for t in range(1, len(values)):
        for column in range(values.shape[1]):
            values[t, column] += pole * values[t - 1, column]
