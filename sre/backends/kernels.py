"""The loops of LCMV that no matrix product can do without waste."""

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array

IMPOSTORS_IN_CACHE = 128


@kernel
def keep_highest(scores: Array, by_column: bool, first: int, best: Array, places: Array) -> None:
    """Offers a tile of scores to the sorted list of each of its rows, or of each of its columns.

    Places count from `first`. Of equal scores the earlier wins, so tiles may come in any order.
    """
    last = best.shape[1] - 1
    floors = best[:, last].copy()
    for i in range(scores.shape[0]):
        for j in range(scores.shape[1]):
            score, own = scores[i, j], j if by_column else i
            if score < floors[own]:
                continue
            place, at = first + (i if by_column else j), last + 1
            while at and (score, -place) > (best[own, at - 1], -places[own, at - 1]):
                at -= 1
                if at < last:
                    best[own, at + 1], places[own, at + 1] = best[own, at], places[own, at]
                best[own, at], places[own, at] = score, place
            floors[own] = best[own, last]


@kernel
def add_rival_products(
    impostors: Array, rivals: Array, owners: Array, vectors: Array, out: Array
) -> None:
    """out += XᵀX v for each vector v, where X holds the impostors that its owner's `rivals` mark.

    All the vectors meet a block of impostors while that is in the cache, four rows at a time.
    """
    chosen, count = np.zeros(IMPOSTORS_IN_CACHE + 4, np.uint32), 0
    for first in range(0, len(impostors), IMPOSTORS_IN_CACHE):
        for v in range(len(vectors)):
            if v == 0 or owners[v] != owners[v - 1]:
                count = 0
                for row in range(first, min(first + IMPOSTORS_IN_CACHE, len(impostors))):
                    chosen[count] = row
                    count += rivals[owners[v], row]
            for at in range(0, count, 4):
                a, b, c, d = chosen[at], chosen[at + 1], chosen[at + 2], chosen[at + 3]
                by_a = by_b = by_c = by_d = np.float32(0)
                for k in range(impostors.shape[1]):
                    by_a += impostors[a, k] * vectors[v, k]
                    by_b += impostors[b, k] * vectors[v, k]
                    by_c += impostors[c, k] * vectors[v, k]
                    by_d += impostors[d, k] * vectors[v, k]
                by_b *= at + 1 < count  # the last four may hold rows that are left over
                by_c *= at + 2 < count
                by_d *= at + 3 < count
                for k in range(impostors.shape[1]):
                    pair = by_a * impostors[a, k] + by_b * impostors[b, k]
                    out[v, k] += pair + by_c * impostors[c, k] + by_d * impostors[d, k]
