"""How every Numba kernel is compiled. Importing this loads Numba, so import kernels lazily."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.extending

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to keep a cache: every process compiles
        compiled.enable_caching()
    return cast(F, compiled)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM code, for kernels to call without its first argument."""
    return numba.extending.intrinsic(definition)
