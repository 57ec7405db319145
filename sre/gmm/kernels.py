"""The loops between the matrix products: from component scores to sums over frames."""

import math

import numpy as np

from sre.core.jit import compiled_as, kernel, lanes, light_kernel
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
    beam = np.float32(max(BEAM, -math.log(min_posterior)))
    ends, places, gaps = _within_beam(scores, beam)
    weights = np.exp(gaps, out=gaps)
    least = np.float32(min_posterior)
    _add_frames(rows, ends, components, places, weights, owners, least, counts, sums)


@light_kernel
def _add_frames(
    rows: Array,
    ends: Array,
    components: Array,
    places: Array,
    weights: Array,
    owners: Array,
    min_posterior: np.float32,
    counts: Array,
    sums: Array,
) -> None:
    start = np.uint64(0)
    for frame in range(len(rows)):
        total = kept_total = np.float32(0)
        for hit in range(start, ends[frame]):
            total += weights[hit]
        cutoff, kept = min(min_posterior * total, np.float32(1)), start
        for hit in range(start, ends[frame]):
            weight = weights[hit]
            weights[kept], places[kept] = weight, places[hit]
            kept_total += weight * np.float32(weight >= cutoff)
            kept += np.uint64(weight >= cutoff)
        owner = owners[frame]
        for hit in range(start, kept):
            component, posterior = components[places[hit]], weights[hit] / kept_total
            counts[owner, component] += posterior
            for d in lanes(sums.shape[2]):
                sums[owner, component, d] += posterior * rows[frame, d]
        start = ends[frame]


@kernel
def _search_rows(scores: Array, beam: np.float32) -> tuple[Array, Array, Array]:
    candidates, words = scores.shape[1], (scores.shape[1] + 7) // 8
    ends, hits = np.empty(len(scores), np.uint64), np.uint64(0)
    places, gaps = np.empty(scores.size + 8, np.uint32), np.empty(scores.size, np.float32)
    in_beam, busy = np.zeros(8 * words, np.uint8), np.empty(words + 1, np.uint32)
    bits, eight_at_once = scores.view(np.int32), in_beam.view(np.uint64)
    for frame in range(len(scores)):
        # Compared as integers in the same order, since a maximum of floats does not vectorise.
        top = np.int32(-(2**31))
        for k in range(candidates):
            ordered = _flip_negative(bits[frame, k])
            top = ordered if ordered > top else top
        best, start = np.int32(_flip_negative(top)).view(np.float32), hits
        for k in range(candidates):
            in_beam[k] = scores[frame, k] >= best - beam

        # Few candidates are in the beam. List them without branches, which would mispredict.
        busy_words = np.uint64(0)
        for word in range(words):
            busy[busy_words] = word
            busy_words += np.uint64(eight_at_once[word] != 0)
        for place in range(busy_words):
            for bit in range(8):
                places[hits] = k = 8 * busy[place] + bit
                hits += in_beam[k]
        for hit in range(start, hits):
            gaps[hit] = scores[frame, places[hit]] - best
        ends[frame] = hits
    return ends, places[:hits], gaps[:hits]


@compiled_as(_search_rows)
def _within_beam(scores: Array, beam: np.float32) -> tuple[Array, Array, Array]:
    """Where each row's hits end, and for each hit its column and its score less the row's best."""
    best = scores.max(axis=1)
    frames, places = np.nonzero(scores >= (best - beam)[:, None])
    ends = np.bincount(frames, minlength=len(scores)).cumsum(dtype=np.uint64)
    return ends, places.astype(np.uint32), scores[frames, places] - best[frames]


@kernel
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))
