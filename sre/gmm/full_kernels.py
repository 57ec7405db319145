"""The loops of `FullUbm`. A frame has a few places, each holding a component and its score."""

import numpy as np

from sre.core.blas import multiply
from sre.core.jit import kernel
from sre.core.model import Array

PLACES_AT_ONCE = 128


@kernel
def select_best(scores: Array, floors: Array, chosen: Array, kept: Array) -> None:
    """Insert each frame's scores that reach its floor into `kept`, best first."""
    for frame in range(len(scores)):
        row, floor, best, components = scores[frame], floors[frame], kept[frame], chosen[frame]
        for component in range(len(row)):
            score = row[component]
            if score >= floor:
                place = len(best) - 1
                while place > 0 and best[place - 1] < score:
                    best[place], components[place] = best[place - 1], components[place - 1]
                    place -= 1
                best[place], components[place] = score, component
                floor = max(floor, best[-1])


@kernel
def rescore(
    frames: Array,
    places: Array,
    ends: Array,
    means: Array,
    whiteners: Array,
    peaks: Array,
    scores: Array,
) -> None:
    """`places` index the flattened `scores`. Those of component c stop at `ends[c]`."""
    selected, features = scores.shape[1], frames.shape[1]
    flat = scores.reshape(-1)
    centred = np.empty((PLACES_AT_ONCE, features), np.float32)
    white = np.empty_like(centred)
    start = 0
    for component, end in enumerate(ends):
        mean = means[component]
        while start < end:
            count = min(PLACES_AT_ONCE, end - start)
            for row in range(count):
                frame = frames[places[start + row] // selected]
                for d in range(features):
                    centred[row, d] = frame[d] - mean[d]
            multiply(white[:count], centred[:count], whiteners[component])
            for row in range(count):
                distance = np.float32(0)
                for d in range(features):
                    distance += white[row, d] * white[row, d]
                flat[places[start + row]] = peaks[component] - distance / 2
            start += count


@kernel
def add_posteriors(
    chosen: Array, posteriors: Array, frames: Array, owners: Array, counts: Array, sums: Array
) -> None:
    """Adds each frame to its owner's statistics, by its (frames, selected) posteriors."""
    for frame in range(len(frames)):
        row, owner = frames[frame], owners[frame]
        for place in range(chosen.shape[1]):
            component, posterior = chosen[frame, place], posteriors[frame, place]
            if posterior > 0:
                counts[owner, component] += posterior
                target = sums[owner, component]
                for d in range(len(row)):
                    target[d] += posterior * row[d]
