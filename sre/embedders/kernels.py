"""The loops over cuts and components that surround the extractor's BLAS calls."""

from functools import cache

import numpy as np

from sre.core.blas import add_cross, add_gram, cholesky, cholesky_invert, cholesky_solve, multiply
from sre.core.jit import compiled_as, kernel, lanes, light_kernel
from sre.core.model import Array
from sre.core.sparse import STRIP, set_row

ROWS_AT_ONCE = 128


@light_kernel
def centre(counts: Array, sums: Array, first: int, means: Array, scales: Array) -> Array:
    """(sums - counts·means)·scales, for as many components from `first` on as `means` has."""
    components, features = means.shape
    out = np.empty((len(counts), components, features), np.float32)
    for cut in range(len(counts)):
        for c in range(components):
            count, total, offset = counts[cut, first + c], sums[cut, first + c], out[cut, c]
            for d in lanes(features):
                offset[d] = (total[d] - count * means[c, d]) * scales[c, d]
    return out


@light_kernel
def _scale(target: Array, source: Array, factor: float) -> None:
    # Numba's own slice assignment is several times slower than this loop.
    for i in lanes(len(target)):
        target[i] = source[i] * np.float32(factor)


@kernel
def _pack_rows(matrix: Array, packed: Array) -> None:
    start = 0
    for row in range(len(matrix)):
        for i in range(len(matrix) - row):
            packed[np.uint64(start + i)] = matrix[row, np.uint64(row + i)]
        start += len(matrix) - row


@compiled_as(_pack_rows)
def pack(matrix: Array, packed: Array) -> None:
    """Copies a square matrix's upper triangle into `packed`, row by row."""
    triangle = matrix[_upper(len(matrix))]
    packed[: len(triangle)] = triangle


@cache
def _upper(size: int) -> Array:
    return np.tri(size, dtype=bool).T.copy()


@light_kernel
def unpack(packed: Array, matrix: Array) -> None:
    """The reverse of `pack`. It leaves the lower triangle as it was."""
    start = 0
    for row in range(len(matrix)):
        _scale(matrix[row, row:], packed[start : start + len(matrix) - row], 1.0)
        start += len(matrix) - row


@light_kernel
def packed_grams(loadings: Array, table: Array, first: int) -> None:
    """Writes each component's TcᵀTc, packed, into the table's rows from `first` on."""
    gram = np.empty((loadings.shape[2], loadings.shape[2]), np.float32)
    packed = np.zeros(len(table) * STRIP, np.float32)
    for c in range(len(loadings)):
        gram.fill(0)
        add_gram(gram, loadings[c])
        pack(gram, packed)
        set_row(packed, table, first + c)


@light_kernel
def add_projections(counts: Array, offsets: Array, loadings: Array, total: Array) -> None:
    """total += Σ fc Tc, over the components that each cut touches."""
    cuts, components, features = offsets.shape
    left, right = np.empty((cuts, features), np.float32), np.empty(total.shape, np.float32)
    owners = np.empty(cuts, np.intp)
    for c in range(components):
        used = 0
        for cut in range(cuts):
            if counts[cut, c] != 0:
                _scale(left[used], offsets[cut, c], 1.0)
                owners[used] = cut
                used += 1
        multiply(right[:used], left[:used], loadings[c])
        for row in range(used):
            cut = owners[row]
            for i in lanes(total.shape[1]):
                total[cut, i] += right[row, i]


@kernel
def weighted_gram(loadings: Array, counts: Array) -> Array:
    """Σ nc TcᵀTc for one cut, packed, from the components that it touches."""
    _, features, rank = loadings.shape
    gram, rows = np.zeros((rank, rank), np.float32), np.empty((features, rank), np.float32)
    for c in range(len(counts)):
        if counts[c] > 0:
            _scale(rows.reshape(-1), loadings[c].reshape(-1), np.sqrt(float(counts[c])))
            add_gram(gram, rows)
    packed = np.empty(rank * (rank + 1) // 2, np.float32)
    pack(gram, packed)
    return packed


@light_kernel
def solve_posteriors(precisions: Array, means: Array, covariances: Array) -> None:
    """Add the prior to each packed precision, and turn each row of projections into its mean.

    The width of `covariances` says whether it takes diagonals or packed triangles.
    """
    rank = means.shape[1]
    factor = np.empty((rank, rank), np.float32)
    for cut in range(len(means)):
        unpack(precisions[cut], factor)
        for i in range(rank):
            factor[i, i] += 1
        if not cholesky(factor):
            factor.fill(np.nan)  # only statistics that are not finite get here
        cholesky_solve(factor, means[cut : cut + 1])
        if covariances.shape[1] == rank:
            for i in range(rank):
                covariances[cut, i] = 1 / (factor[i, i] * factor[i, i])
        else:
            cholesky_invert(factor)
            pack(factor, covariances[cut])


@kernel
def add_crosses(counts: Array, offsets: Array, ivectors: Array, crosses: Array) -> None:
    """For each component, crosses += Σ f wᵀ over the cuts that touch it."""
    cuts, components, features = offsets.shape
    left, right = np.empty((cuts, features), np.float32), np.empty(ivectors.shape, np.float32)
    for c in range(components):
        used = 0
        for cut in range(cuts):
            if counts[cut, c] > 0:
                _scale(left[used], offsets[cut, c], 1.0)
                _scale(right[used], ivectors[cut], 1.0)
                used += 1
        add_cross(crosses[c], left[:used], right[:used])


@kernel
def solve_regressions(counts: Array, ivectors: Array, uncertainty: Array, crosses: Array) -> None:
    """Divide each component's cross product by its uncertainty + Σ n wwᵀ, giving its loadings.

    A row of `uncertainty` is a diagonal or a packed triangle.
    """
    cuts, rank = ivectors.shape
    gram, rows = np.empty((rank, rank), np.float32), np.empty((ROWS_AT_ONCE, rank), np.float32)
    for c in range(len(crosses)):
        if uncertainty.shape[1] == rank:
            gram.fill(0)
            for i in range(rank):
                gram[i, i] = uncertainty[c, i]
        else:
            unpack(uncertainty[c], gram)
        used = 0
        for cut in range(cuts):
            if counts[cut, c] > 0:
                _scale(rows[used], ivectors[cut], np.sqrt(float(counts[cut, c])))
                used += 1
            if used == len(rows) or cut == cuts - 1:
                add_gram(gram, rows[:used])
                used = 0
        if cholesky(gram):
            cholesky_solve(gram, crosses[c])
        else:
            crosses[c].fill(0)  # no cut touches this component
