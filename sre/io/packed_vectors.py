"""The bytes that a speaker file keeps of a vector."""

from collections.abc import Sequence

import numpy as np

from sre.core.model import Array

PROBE_NUMBERS = 16
LARGEST_INT16 = 32767


def probe(vector: Array) -> Array:
    """A few of its numbers, evenly spaced."""
    return vector[np.arange(PROBE_NUMBERS) * len(vector) // PROBE_NUMBERS].astype("<f4")


def packed(vector: Array, widths: Sequence[int]) -> bytes:
    """Plain float32, or a float32 step for each part and then whole numbers of steps in int16."""
    if not widths:
        return vector.astype("<f4").tobytes()
    peaks = np.maximum.reduceat(np.abs(vector), np.cumsum([0, *widths[:-1]]))
    steps = (np.maximum(peaks, 1e-30) / LARGEST_INT16).astype("<f4")
    return steps.tobytes() + np.rint(vector / steps.repeat(widths)).astype("<i2").tobytes()


def unpacked(widths: str, data: bytes) -> Array:
    """The vector that `packed` gave these bytes for. `widths` are separated by spaces."""
    if not widths:
        return np.frombuffer(data, "<f4")
    sizes = [int(width) for width in widths.split()]
    numbers = np.frombuffer(data, "<i2", offset=4 * len(sizes))
    if sum(sizes) != len(numbers):
        raise ValueError("a vector does not have the size that it claims")
    return numbers * np.frombuffer(data, "<f4", len(sizes)).repeat(sizes)
