"""Linear algebra that several packages share."""

import math

import numpy as np

from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each

BLOCK = 1024


def aligned_zeros(*shape: int) -> Array:
    """float32 that starts on a cache line, which NumPy does not promise."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


def product(left: Array, right: Array) -> Array:
    """`left @ right` on all the workers, cut along the longer side of the result."""
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    if len(left) >= right.shape[1]:
        parallel_each(lambda at: np.matmul(left[at], right, out=out[at]), blocks(len(left), BLOCK))
    else:
        parallel_each(
            lambda at: np.matmul(left, right[:, at], out=out[:, at]), blocks(out.shape[1], BLOCK)
        )
    return out


def unit_rows(rows: Array) -> Array:
    """Length normalisation. A row of zeros stays one."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1)


def descending_eigh(symmetric: Array) -> tuple[Array, Array]:
    """Eigenvalues from the largest down, and their vectors as columns, in float64."""
    values, vectors = np.linalg.eigh(np.asarray(symmetric, np.float64))
    return values[::-1], vectors[:, ::-1]


def whitener(covariance: Array, tolerance: float = 1e-7) -> Array:
    """(dimension, rank) W with WᵀCW = I. Directions without variance are left out."""
    values, vectors = descending_eigh(covariance)
    kept = values > tolerance * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])
