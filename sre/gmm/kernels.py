"""The loops between the matrix products: from component scores to sums over frames."""

import math

import numpy as np

from sre.core.jit import kernel, lanes, light_kernel
from sre.core.model import Array

BEAM = 7.0  # a component this many nats below the best has under 0.1% of its posterior


@light_kernel
def expand_frames(frames: Array) -> Array:
    """(frames, features) to (frames, 2 * features + 1): x, x² and 1."""
    count, features = frames.shape
    rows = np.empty((count, 2 * features + 1), np.float32)
    squares = rows[:, features:]
    for frame in lanes(count):
        for d in lanes(features):
            rows[frame, d] = frames[frame, d]
        for d in lanes(features):
            squares[frame, d] = frames[frame, d] * frames[frame, d]
        rows[frame, 2 * features] = 1
    return rows


def accumulate(
    scores: Array,
    components: Array,
    rows: Array,
    owners: Array,
    min_posterior: float,
    counts: Array,
    sums: Array,
) -> None:
    """Add each frame's row, weighted by its posteriors, to the statistics of its owner.

    scores      (frames, candidates) log densities
    components  (candidates,) which component each column is
    rows        (frames, width or more)
    counts      (owners, all components), and `sums` (owners, all components, width)

    Posteriors below `min_posterior` are dropped, and the rest scaled to sum to one.
    """
    words = (scores.shape[1] + 7) // 8
    in_beam = np.zeros(8 * words, np.uint8)
    _accumulate(
        scores,
        scores.view(np.int32),
        components,
        rows,
        owners,
        float(min_posterior),
        max(BEAM, -math.log(min_posterior)),
        counts,
        sums,
        in_beam,
        in_beam.view(np.uint64),
        np.empty(8 * words + 1, np.uint32),
        np.empty(words + 1, np.uint32),
        np.empty(8 * words, np.float32),
    )


@kernel
def _accumulate(
    scores: Array,
    bits: Array,
    components: Array,
    rows: Array,
    owners: Array,
    min_posterior: float,
    beam: float,
    counts: Array,
    sums: Array,
    in_beam: Array,
    eight_at_once: Array,
    found: Array,
    busy: Array,
    weights: Array,
) -> None:
    """It makes no array and no view, each of which would be slow to compile."""
    candidates, words = scores.shape[1], len(eight_at_once)
    for frame in range(len(scores)):
        # Compared as integers in the same order, since a maximum of floats does not vectorise.
        top = np.int32(-(2**31))
        for k in range(candidates):
            ordered = _flip_negative(bits[frame, k])
            top = ordered if ordered > top else top
        best, owner = np.int32(_flip_negative(top)).view(np.float32), owners[frame]
        threshold = np.float32(best - beam)
        for k in range(candidates):
            in_beam[k] = scores[frame, k] >= threshold

        # Few candidates are in the beam. List them without branches, which would mispredict.
        busy_words = hits = 0
        for word in range(words):
            busy[busy_words] = word
            busy_words += eight_at_once[word] != 0
        for place in range(busy_words):
            word = busy[place]
            for bit in range(8):
                found[hits] = 8 * word + bit
                hits += in_beam[8 * word + bit]

        total = kept_total = np.float32(0)
        for hit in range(hits):
            weights[hit] = math.exp(scores[frame, found[hit]] - best)
            total += weights[hit]
        cutoff, kept = min_posterior * total if min_posterior * total < 1 else 1.0, 0
        for hit in range(hits):
            weight = weights[hit]
            weights[kept], found[kept] = weight, found[hit]
            kept_total += weight * (weight >= cutoff)
            kept += weight >= cutoff

        for hit in range(kept):
            component, posterior = components[found[hit]], weights[hit] / kept_total
            counts[owner, component] += posterior
            for d in range(sums.shape[2]):
                sums[owner, component, d] += posterior * rows[frame, d]


@kernel
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))
