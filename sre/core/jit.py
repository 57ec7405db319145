"""How every Numba kernel is compiled. Importing this loads Numba, so import kernels lazily.

Compiling takes a few tenths of a second for each kernel, which would be most of a small job's time.
So a `light_kernel` starts as ordinary Python, and gives the same bits either way.
"""

import hashlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any, cast

import numba
import numba.extending
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from sre.core import address_space
from sre.core.blas_threads import load_blas

if address_space.limit():
    load_blas()  # or else Numba would, with no check that it fits


# For all light kernels together. A server may prefer one long start to a later pause.
INTERPRETED_SECONDS = 0.0 if os.environ.get("SRE_COMPILE") == "1" else 3.0
LARGEST_INTERPRETED = 2**19  # entries of a first argument

# Sums may be reordered, which lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_interpreting = ContextVar("interpreting", default=False)
_one_at_a_time = Lock()  # two threads would hand each other the GIL after every NumPy call
_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    return cast(F, _dispatcher(function, _FAST_MATH))


def light_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel that is interpreted until there has been enough work to repay compiling.

    Its source must mean the same to NumPy as to Numba: no Python float beside a float32, no NumPy
    sum, and `math` for logarithms. Its first argument's size must stand for the work of a call.
    """
    return cast(F, _LightKernel(function))


def lanes(count: int) -> Iterable[Any]:
    """`range`, for steps that are independent. Uncompiled, one slice takes them all at once.

    Only a light kernel can call it, and only by this name.
    """
    return [slice(count)]


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM code, for kernels to call without its first argument."""
    return numba.extending.intrinsic(definition)


def compiled_as[F: Callable[..., Any]](native: Callable[..., Any]) -> Callable[[F], F]:
    """A light kernel that is one library call until it is compiled, and `native` from then on.

    It is for searches and copies, in which nothing is rounded.
    """

    def join(function: F) -> F:
        light = _LightKernel(function)
        light._compiled = native
        return cast(F, light)

    return join


class _LightKernel:
    seconds = 0.0  # that this process has spent interpreting

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function

    def __call__(self, first: Any, *others: Any) -> Any:
        if _interpreting.get():  # the caller has decided, and keeps the time
            return self._function(first, *others)
        is_worth_it = _LightKernel.seconds >= INTERPRETED_SECONDS
        if self._is_cached or is_worth_it or getattr(first, "size", 0) > LARGEST_INTERPRETED:
            self._is_cached = True  # as this call makes it
            return self._compiled(first, *others)
        start, token = time.thread_time(), _interpreting.set(True)
        try:
            with _one_at_a_time, np.errstate(all="ignore"):
                return self._function(first, *others)
        finally:
            _interpreting.reset(token)
            _LightKernel.seconds += time.thread_time() - start

    @property
    def _numba_type_(self) -> Any:
        """What other kernels see of it."""
        return numba.typeof(self._compiled)

    @cached_property
    def _compiled(self) -> Any:
        # A true `range` in the place of `lanes`: behind any call, LLVM does not vectorise a loop.
        names = self._function.__globals__ | {"lanes": range}
        return _dispatcher(FunctionType(self._function.__code__, names), fast_math=False)

    @cached_property
    def _is_cached(self) -> bool:
        index = getattr(self._compiled._cache, "_cache_file", None)
        return bool(index and index._load_index())


def _dispatcher(function: Callable[..., Any], fast_math: set[str] | bool) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(fastmath=fast_math, **options)(function)
    with suppress(RuntimeError):  # nowhere to keep a cache: every process compiles
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba looks only at the kernel's own file, but compiles in other files' code and numbers.
        index: Any = self._cache_file
        index._source_stamp = index._source_stamp, _sources_hash(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports all that it can compile. Compiled code needs only a runtime."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _sources_hash(module: str) -> str:
    """Of the module, and of all that it imports from its own package, directly or not."""
    found, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found and name.partition(".")[0] == module.partition(".")[0]:
            found[name], imported = _source_and_imports(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()


@cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    """A hash, and the names that may be modules. From the files, whatever has been imported yet."""
    package, *inside = module.split(".")
    top = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    stem = top.parent.joinpath(*inside)
    files = [stem.with_suffix(".py"), stem / "__init__.py"] if inside else [top]
    source = b"".join(file.read_bytes() for file in files if file.is_file())
    imported: list[str] = []
    for parent, names in _IMPORT.findall(source.decode()):
        words = re.findall(r"[\w.]+", names)
        imported += [parent, *(f"{parent}.{it}" for it in words)] if parent else words
    return hashlib.sha256(source).digest(), imported
