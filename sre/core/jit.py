"""How every Numba kernel is compiled. Importing this loads Numba, so import kernels lazily."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

from sre.core import address_space
from sre.core.blas_threads import load_blas

if address_space.limit():
    load_blas()  # or else Numba would, with no check that it fits

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compiled on first use, cached on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere to keep a cache: every process compiles
        compiled.enable_caching()
        # Numba looks only at the kernel's own file, but compiles in other files' code and numbers.
        index = cast(Any, compiled)._cache._cache_file
        index._source_stamp = index._source_stamp, _sources_hash(function.__module__)
    return cast(F, compiled)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM code, for kernels to call without its first argument."""
    return numba.extending.intrinsic(definition)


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
