"""Holds BLAS to one thread while we work, and gives the host program its own number back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from sre.core import address_space

LIBRARY_BYTES = 250 * address_space.MEGABYTE  # SciPy's code, and OpenBLAS's buffers

# OpenBLAS's number of threads belongs to the process, so callers share one limit.
_lock = Lock()
_shared_limit = ExitStack()
_callers = 0


@cache
def load_blas() -> Any:
    """A controller of NumPy's BLAS and of SciPy's, which is another library."""
    address_space.how_many_fit(1, LIBRARY_BYTES)
    import scipy.linalg
    from threadpoolctl import ThreadpoolController

    if address_space.limit():
        scipy.linalg.lapack.spotrf([[1.0]])  # takes a buffer while there is room
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Any number of threads may enter and leave, in any order."""
    global _callers
    with _libraries(per_thread=True).limit(limits=1):
        with _lock:
            if not _callers:
                _shared_limit.enter_context(_libraries(per_thread=False).limit(limits=1))
                _let_any_thread_restore()
            _callers += 1
        try:
            yield
        finally:
            with _lock:
                _callers -= 1
                if not _callers:
                    _shared_limit.close()
                    _let_any_thread_restore()


def limit_own_thread() -> None:
    """For a thread of our own, which has nothing to give back."""
    _libraries(per_thread=True).limit(limits=1)


@cache
def _libraries(*, per_thread: bool) -> Any:
    """OpenMP and MKL keep a number for each calling thread, and the rest one for the process."""
    files = [
        it["filepath"]
        for it in load_blas().info()
        if per_thread == bool({it["internal_api"], it.get("threading_layer")} & {"openmp", "mkl"})
    ]
    return load_blas().select(filepath=files)


def _let_any_thread_restore() -> None:
    """threadpoolctl would ignore every thread but the one that set the limit."""
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread()
