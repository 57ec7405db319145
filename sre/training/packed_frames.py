"""A cut's features in one byte for each value, as they wait on disk between training's stages.

Each column is rounded to 256 levels between its own extremes in the cut. The error is about a
hundredth of the column's deviation, far below the width of any Gaussian.
"""

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array

HEADER_ROWS = 8  # two float32 for each column: its lowest value, and the step between levels


def pack_frames(frames: Array) -> Array:
    """(frames, features) to (HEADER_ROWS + frames, features) uint8."""
    packed = np.zeros((HEADER_ROWS + len(frames), frames.shape[1]), np.uint8)
    if frames.size:
        frames = np.require(frames, np.float32, ["C", "W"])
        lowest, step = _levels(packed[:HEADER_ROWS])[0]
        _round_to_levels(frames, lowest, step, packed[HEADER_ROWS:])
    return packed


def unpack_frames(packed: Array) -> Array:
    """The frames of one cut."""
    lowest, step = _levels(packed[:HEADER_ROWS])[0]
    return packed[HEADER_ROWS:] * step + lowest


def pick_frames(packed: Array, starts: Array, cuts: Array, frames: Array) -> Array:
    """Single `frames` of some `cuts`, where all the cuts lie packed from their `starts` on."""
    levels = _levels(packed[starts[:, None] + np.arange(HEADER_ROWS)])
    return packed[starts[cuts] + HEADER_ROWS + frames] * levels[cuts, 1] + levels[cuts, 0]


def _levels(headers: Array) -> Array:
    """A view as (cuts, 2, features)."""
    return headers.reshape(-1).view(np.float32).reshape(-1, 2, headers.shape[-1])


@kernel
def _round_to_levels(frames: Array, lowest: Array, step: Array, codes: Array) -> None:
    count, columns = frames.shape
    for column in range(columns):
        lowest[column] = step[column] = frames[0, column]
    for t in range(count):
        for column in range(columns):
            lowest[column] = min(lowest[column], frames[t, column])
            step[column] = max(step[column], frames[t, column])
    for column in range(columns):
        step[column] = max(step[column] / 255 - lowest[column] / 255, 1e-30)
    for t in range(count):
        for column in range(columns):
            level = (frames[t, column] - lowest[column]) / step[column]
            codes[t, column] = np.int32(level + np.float32(0.5))
