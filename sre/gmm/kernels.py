"""The loops between the matrix products: from component scores to sums over frames."""

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array

BEAM = 7.0  # a component this many nats below the best has under 0.1% of its posterior


@kernel
def expand_frames(frames: Array) -> Array:
    """(frames, features) to (frames, 2 * features + 1): x, x² and 1."""
    count, features = frames.shape
    rows = np.empty((count, 2 * features + 1), np.float32)
    for frame in range(count):
        for d in range(features):
            rows[frame, d] = frames[frame, d]
        for d in range(features):
            rows[frame, features + d] = frames[frame, d] * frames[frame, d]
        rows[frame, 2 * features] = 1
    return rows


@kernel
def _largest(values: Array) -> np.float32:
    """Compared as integers in the same order, since a maximum of floats does not vectorise."""
    bits, top = values.view(np.int32), np.int32(-(2**31))
    for k in range(len(bits)):
        top = max(top, _flip_negative(bits[k]))
    return np.int32(_flip_negative(top)).view(np.float32)


@kernel
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel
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
    candidates = scores.shape[1]
    words = (candidates + 7) // 8
    in_beam = np.zeros(8 * words, np.uint8)
    eight_at_once = in_beam.view(np.uint64)
    found = np.empty(8 * words + 1, np.uint32)
    busy = np.empty(words + 1, np.uint32)
    weights = np.empty(candidates, np.float32)
    for frame in range(len(scores)):
        score, row, owner = scores[frame], rows[frame], owners[frame]
        best = _largest(score)
        threshold = np.float32(best - max(BEAM, -np.log(min_posterior)))
        for k in range(candidates):
            in_beam[k] = score[k] >= threshold

        # Few candidates are in the beam. List them without branches, which would mispredict.
        busy_words = hits = 0
        for word in range(words):
            busy[busy_words] = word
            busy_words += eight_at_once[word] != 0
        for word in busy[:busy_words]:
            for bit in range(8):
                found[hits] = 8 * word + bit
                hits += in_beam[8 * word + bit]

        total = kept_total = np.float32(0)
        for hit in range(hits):
            weights[hit] = np.exp(score[found[hit]] - best)
            total += weights[hit]
        cutoff, kept = min(1.0, min_posterior * total), 0
        for hit in range(hits):
            weight = weights[hit]
            weights[kept], found[kept] = weight, found[hit]
            kept_total += weight * (weight >= cutoff)
            kept += weight >= cutoff

        for hit in range(kept):
            component, posterior = components[found[hit]], weights[hit] / kept_total
            counts[owner, component] += posterior
            target = sums[owner, component]
            for d in range(len(target)):
                target[d] += posterior * row[d]
