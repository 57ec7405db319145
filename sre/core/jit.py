"""How every Numba kernel is compiled. Importing this loads Numba, so import kernels lazily."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    compile_lazily = numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(F, compile_lazily(function))
