"""The one parallel seam: an ordered map over an executor.

Work is cut into pieces that depend on the data alone, and BLAS is held to one thread, so results
are the same to the last bit for any number of workers.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial

from sre.core.address_space import MEGABYTE, how_many_fit
from sre.core.blas_threads import limit_own_thread, load_blas, one_blas_thread
from sre.core.errors import SreError
from sre.core.job import Job, current_job
from sre.core.progress import track

THREAD_BYTES = 140 * MEGABYTE  # of address space: a stack, a heap and BLAS's buffers

type Shard[T] = Callable[[], T]  # loads a piece of data on whichever worker needs it


@dataclass(frozen=True)
class Pool:
    executor: Executor | None  # None runs tasks in the calling thread
    width: int


_threads: ContextVar[Pool | None] = ContextVar("threads", default=None)
cluster: ContextVar[Pool | None] = ContextVar("cluster", default=None)


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def thread_count() -> int:
    """Of the maps that are started here."""
    pool = _threads.get()
    return pool.width if pool else available_cores()


@contextmanager
def workers(jobs: int | None = None) -> Iterator[None]:
    """Run the maps inside on `jobs` threads: by default the enclosing choice, or every core."""
    if jobs is None and _threads.get():
        yield
        return
    if jobs is not None and jobs < 1:
        raise SreError(f"jobs must be 1 or more, not {jobs}")
    load_blas()
    width = how_many_fit(jobs or available_cores(), THREAD_BYTES)
    _keep_freed_memory()
    executor = ThreadPoolExecutor(width, initializer=limit_own_thread) if width > 1 else None
    token = _threads.set(Pool(executor, width))
    try:
        with one_blas_thread():
            yield
    finally:
        _threads.reset(token)
        if executor:
            executor.shutdown(wait=False, cancel_futures=True)


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], title: str | None = None
) -> Iterator[R]:
    """Results in order, from this machine's threads. A title gives it a progress bar.

    Inside another map's task it runs serially. Outside `workers` it has every core.
    """
    pool = _threads.get()
    if pool is None:
        with workers():
            return iter(list(parallel_map(function, items, title)))
    if pool.executor is None or len(items) == 1:
        return iter(track(map(function, items), title, len(items)))
    task = partial(_serially, function, job=current_job.get())
    return iter(track(_in_order(pool, task, items), title, len(items)))


def parallel_each[T](
    function: Callable[[T], object], items: Sequence[T], title: str | None = None
) -> None:
    """`parallel_map` for tasks that fill their own part of a shared array."""
    deque(parallel_map(function, items, title), maxlen=0)


def cluster_map[T, R](
    function: Callable[[T], R], items: Sequence[T], title: str | None = None
) -> Iterator[R]:
    """`parallel_map` for tasks that share no memory, which go to the cluster if there is one."""
    pool = cluster.get()
    if pool is None or len(items) == 1:  # one task is not worth its journey
        return parallel_map(function, items, title)
    return iter(track(_in_order(pool, function, items), title, len(items)))


def blocks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def on_remote_worker[T, R](function: Callable[[T], R], item: T) -> R:
    """How another process runs a task, to get the result that a thread here would."""
    load_blas().limit(limits=1)
    _keep_freed_memory()
    return _serially(function, item)


@cache
def _keep_freed_memory() -> None:
    """Once glibc has seen a block this large freed, it keeps twice as much for later use.

    Otherwise it returns each cut's arrays to the system, and every page of the next cut's faults.
    """
    bytes(16 * MEGABYTE)


def _serially[T, R](function: Callable[[T], R], item: T, job: Job | None = None) -> R:
    current_job.set(job)
    _threads.set(Pool(None, 1))
    return function(item)


def _in_order[T, R](pool: Pool, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Only a few tasks run ahead of the reader, so that their results never pile up."""
    assert pool.executor
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.executor.submit(function, item))
            if len(pending) > 2 * pool.width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
