"""Working under a limit on address space, as `ulimit -v` and some queues set.

SciPy's OpenBLAS tries for ever to map a buffer that is refused, so the room is checked first.
"""

import mmap
from contextlib import suppress

from sre.core.errors import SreError

MEGABYTE = 10**6


def limit() -> int | None:
    """In bytes: the lower of the limits on address space and on data, if there is one."""
    try:
        import resource
    except ImportError:  # Windows
        return None
    limits = (resource.getrlimit(it)[0] for it in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((it for it in limits if it != resource.RLIM_INFINITY), default=None)


def how_many_fit(wanted: int, size: int) -> int:
    """Up to `wanted` pieces of `size` bytes. Raises SreError if there is no room for one."""
    if limit() is None:
        return wanted
    for count in range(wanted, 0, -1):
        with suppress(OSError), mmap.mmap(-1, count * size, access=mmap.ACCESS_COPY):
            return count
    raise SreError(out_of_memory())


def out_of_memory(cause: object = "") -> str:
    """A message with the likeliest remedy."""
    problem = f"out of memory ({cause})" if str(cause) else "out of memory"
    if size := limit():
        remedy = f"raise the limit of {size // MEGABYTE:,} MB on address space (ulimit -v or -d)"
        return f"{problem}: {remedy}"
    return f"{problem}: lower --jobs or the sizes"
