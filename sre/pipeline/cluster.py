"""Dask behind the parallel seam. Workers must see the audio and the work directory."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from sre.core.errors import SreError
from sre.core.model import Settings
from sre.core.parallel import Pool, cluster, on_remote_worker, workers

log = logging.getLogger(__name__)

QUEUES = {"slurm": "SLURMCluster", "sge": "SGECluster", "pbs": "PBSCluster"}


class ClusterSettings(Settings):
    """Jobs for dask-jobqueue to submit: one process each, so that its threads share a model."""

    kind: Literal["slurm", "sge", "pbs"]
    machines: Annotated[int, Meta(ge=1)] = 1
    cores: Annotated[int, Meta(ge=1)] = 8
    memory: str = "16GB"
    queue: str | None = None
    account: str | None = None
    walltime: str = "04:00:00"
    interface: str | None = None
    directives: tuple[str, ...] = field(default_factory=tuple)  # more options for the queue


@contextmanager
def computing(
    jobs: int | None = None, scheduler: str | None = None, queue: ClusterSettings | None = None
) -> Iterator[None]:
    """Threads here and, given a scheduler's address or a queue, a cluster for the long maps."""
    with ExitStack() as stack:
        stack.enter_context(workers(jobs))
        if scheduler or queue:
            stack.callback(cluster.reset, cluster.set(_connect(stack, scheduler, queue)))
        yield


def _connect(stack: ExitStack, scheduler: str | None, queue: ClusterSettings | None) -> Pool:
    try:
        import dask_jobqueue
        from distributed import Client
    except ImportError as error:
        raise SreError("a cluster needs Dask: install sre with its [cluster] extra") from error

    target, promised = scheduler, 0
    try:
        if queue and not scheduler:
            jobs = getattr(dask_jobqueue, QUEUES[queue.kind])(
                processes=1,
                cores=queue.cores,
                memory=queue.memory,
                queue=queue.queue,
                account=queue.account,
                walltime=queue.walltime,
                interface=queue.interface,
                job_extra_directives=list(queue.directives),
                scheduler_options={"dashboard_address": None},
                security=True,  # TLS with keys for this run: a scheduler runs what it is sent
            )
            target, promised = stack.enter_context(jobs), queue.machines * queue.cores
            jobs.scale(jobs=queue.machines)
        client = stack.enter_context(Client(target, timeout=10, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise SreError(f"cannot use the cluster {scheduler or ''}: {error}") from error
    if not client.nthreads():
        log.info("waiting for the cluster's first worker")
        client.wait_for_workers(1)
    width = max(promised, sum(client.nthreads().values()))
    log.info("working on a cluster with %d threads", width)
    return Pool(_DaskExecutor(client), width)


class _DaskExecutor(Executor):
    """Sends a map's function, and the models in it, once for all of its tasks."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._function: Callable[..., Any] | None = None
        self._sent = None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        if function is not self._function:
            # As a task, not scattered data, it survives the death of the worker that holds it.
            self._function, self._sent = function, self._task(_Parcel(function).open)
        return self._task(_Parcel(*arguments).hand_to, self._sent)

    def _task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)


class _Parcel:
    """Hides a value from Dask, which would search it for tasks and rebuild its containers."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content

    def hand_to(self, function: Callable[[Any], Any]) -> Any:
        return on_remote_worker(function, self.content)
