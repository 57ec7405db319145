"""Rows that are close to each other, or equal."""

from threading import Lock

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each
from sre.core.vectors import Vectors

TILE = 1536  # rows on each side of a product


def highest(scores: Array, count: int) -> tuple[Array, Array]:
    """The `count` highest scores of each row, from the top down, and their places."""
    places = np.empty((len(scores), count), int)
    for row, out in zip(scores, places, strict=True):  # by rows, to spare an index for every score
        top = np.argpartition(row, -count)[-count:]
        out[:] = top[np.argsort(-row[top], kind="stable")]
    return np.take_along_axis(scores, places, axis=1), places


def nearest_rows(rows: Array, count: int) -> tuple[Array, Array]:
    """`highest` of each row's products with the other rows. Each product is made once."""
    from sre.backends.kernels import keep_highest

    best = np.full((len(rows), count), -np.inf, rows.dtype)
    places = np.zeros(best.shape, int)
    runs = [(at, Lock()) for at in blocks(len(rows), TILE)]

    def search(first: int) -> None:
        own, own_lock = runs[first]
        for other, other_lock in runs[first:]:
            scores = rows[own] @ rows[other].T
            if other == own:
                np.fill_diagonal(scores, -np.inf)
            else:
                with other_lock:
                    keep_highest(scores, True, own.start, best[other], places[other])
            with own_lock:
                keep_highest(scores, False, other.start, best[own], places[own])

    parallel_each(search, range(len(runs)), "Neighbours")
    return best, places


def distinct_rows(rows: Array) -> Array:
    """Each row once, in an order that does not depend on the order given."""
    by_content = {row.tobytes(): row for row in rows}
    return np.stack([by_content[content] for content in sorted(by_content)])


def require_variety(vectors: Vectors) -> None:
    """Refuses vectors that are not finite, or are all the same."""
    vectors.require_finite()
    if all(np.array_equal(row, vectors.array[0]) for row in vectors.array):
        raise SreError("the back-end needs at least two different training vectors")
