"""Checks of what callers hand to the blocks, since compiled loops trust every shape."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sre.core.errors import SreError
from sre.core.model import Array, Settings


def settings_of[S: Settings](kind: type[S], keys: Mapping[str, Any]) -> S:
    """Keyword arguments, checked as a settings file's keys are."""
    try:
        plain = msgspec.to_builtins(keys, enc_hook=lambda it: it.tolist())  # NumPy's numbers
        return msgspec.convert(plain, kind)
    except (msgspec.ValidationError, AttributeError) as error:
        raise SreError(f"these are not valid {kind.__name__}: {error}") from error


def numbers(values: ArrayLike, name: str) -> Array:
    """Finite float32, of any shape."""
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise SreError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise SreError(f"{name} has NaN or infinite values: remove them")
    return array


def matrix(values: ArrayLike, name: str) -> Array:
    """Finite float32, with two axes."""
    if (array := numbers(values, name)).ndim != 2:
        raise SreError(f"{name} must be a matrix, not of shape {array.shape}")
    return array


def frame_matrices(cuts: Iterable[ArrayLike]) -> list[Array]:
    """One or more, all equally wide."""
    matrices = [matrix(it, f"cuts[{at}]") for at, it in enumerate(cuts)]
    if len(widths := {it.shape[1] for it in matrices}) != 1:
        raise SreError(f"cuts must be (frames, features) of one width, not of {sorted(widths)}")
    return matrices
