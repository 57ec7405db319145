"""Dask behind the parallel seam. Workers must see the audio and the work directory."""

import logging
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from sre import __version__
from sre.core.errors import SreError, examples
from sre.core.model import Settings
from sre.core.parallel import Pool, cluster, on_remote_worker, workers
from sre.io.atomic import scratch_folder

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
WATCH_SECONDS = 10.0  # between questions to the queue, which is asked only while no worker runs
LOOPBACK = "127.0.0.1:0"  # and any free port
QUEUES = {"slurm": "SLURMCluster", "sge": "SGECluster", "pbs": "PBSCluster"}
SLURM_JOBS = ("squeue", "--me", "--all", "--noheader", "--format=%i")


class ClusterSettings(Settings, frozen=True):
    """Jobs for dask-jobqueue to submit: one process each, so that its threads share a model."""

    kind: Literal["slurm", "sge", "pbs"]
    machines: Annotated[int, Meta(ge=1)] = 1
    cores: Annotated[int, Meta(ge=1)] = 8
    memory: str = "16GB"
    queue: str | None = None
    account: str | None = None
    walltime: str = "04:00:00"
    interface: str | None = None
    directives: tuple[str, ...] = ()  # more options for the queue
    prologue: tuple[str, ...] = ()  # shell lines to run before the worker, such as `module load`


@contextmanager
def computing(
    jobs: int | None = None, scheduler: str | None = None, queue: ClusterSettings | None = None
) -> Iterator[None]:
    """Threads here and, given a scheduler or a queue, a cluster for the long maps.

    `scheduler` is an address, or a settings file whose `[cluster]` table describes a queue.
    """
    if scheduler and str(scheduler).lower().endswith(".toml"):
        queue, scheduler = _read_queue(scheduler), None
    with ExitStack() as stack:
        stack.enter_context(workers(jobs))
        if scheduler or queue:
            try:
                _connect(stack, scheduler, queue)
            except ImportError as error:
                raise SreError(f"{error}: install sre with its [cluster] extra") from error
            except (OSError, ValueError, RuntimeError) as error:
                name = scheduler or (queue and queue.kind)
                raise SreError(f"cannot use the cluster {name}: {_one_line(error)}") from error
        yield


def job_options(queue: ClusterSettings) -> dict[str, Any]:
    """What each job asks of the queue, as dask-jobqueue's arguments."""
    options = {
        "processes": 1,
        "cores": queue.cores,
        "memory": queue.memory,
        "queue": queue.queue,
        "project" if queue.kind == "sge" else "account": queue.account,
        "walltime": queue.walltime,
        "interface": queue.interface,
        "job_name": "sre",
        "worker_command": "sre.system.queue_worker",
        "job_extra_directives": list(queue.directives),
        "job_script_prologue": list(queue.prologue),
        "worker_extra_args": [
            # Even with no dashboard, a worker serves HTTP to anyone, by default on every interface.
            *("--no-dashboard", "--dashboard-address", LOOPBACK),
            # The queue limits memory. Dask would pause a worker at 80% of it, to wait for
            # memory that a model never gives back.
            *("--memory-limit", "0"),
        ],
    }
    return {name: value for name, value in options.items() if value}


def _read_queue(path: str) -> ClusterSettings:
    from sre.system.settings import read_settings  # which imports this module

    if (queue := read_settings(path).cluster) is None:
        raise SreError(f"{path} has no [cluster] table: add one, or give a scheduler's address")
    return queue


def _connect(stack: ExitStack, scheduler: str | None, queue: ClusterSettings | None) -> None:
    from distributed import Client

    target: Any = scheduler
    promised, slurm_jobs = 0, []
    if queue and not scheduler:
        target, promised = _submit_jobs(stack, queue), queue.machines * queue.cores
        slurm_jobs = [job.job_id for job in target.workers.values() if queue.kind == "slurm"]
    client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
    watch = _Watch(client, slurm_jobs)
    stack.enter_context(_explaining_losses())
    if not client.nthreads():
        log.info("waiting for the cluster's first worker")
        while not client.nthreads():
            time.sleep(0.2)
            watch.require_jobs()
    _require_same_version(client)
    width = max(promised, sum(client.nthreads().values()))
    log.info("working on a cluster with %d threads", width)
    stack.callback(cluster.reset, cluster.set(Pool(_DaskExecutor(client, watch), width)))


def _submit_jobs(stack: ExitStack, queue: ClusterSettings) -> Any:
    on_interrupt = signal.getsignal(signal.SIGINT)
    import dask_jobqueue

    if signal.getsignal(signal.SIGINT) is not on_interrupt:  # its own would exit with status 0
        signal.signal(signal.SIGINT, on_interrupt)
    kind = getattr(dask_jobqueue, QUEUES[queue.kind])
    if not shutil.which(command := kind.job_cls.submit_command):
        raise SreError(f"[cluster] needs {command}: run this on a machine that can submit jobs")
    jobs = kind(
        **job_options(queue),
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK},
        security=_keys(stack.enter_context(scratch_folder(Path.cwd()))),
    )

    @stack.callback
    def cancel() -> None:
        with suppress(AssertionError):  # Dask's, for a job that the queue refused
            jobs.close()

    async def submit() -> None:  # `scale` alone would only log a refusal, and we would wait
        jobs.scale(jobs=queue.machines)
        await jobs

    jobs.sync(submit)
    return jobs


def _keys(folder: Path) -> Any:
    """TLS for this run alone, since a scheduler runs whatever it is sent. The folder is private."""
    from sre.system.queue_worker import SteadySecurity

    made = SteadySecurity.temporary().get_tls_config_for_role("worker")
    paths = {name: str(folder / f"{name}.pem") for name in ("key", "cert")}
    for name, path in paths.items():
        Path(path).write_text(made[name])
    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_{name}": path for role in roles for name, path in paths.items()}
    return SteadySecurity(require_encryption=True, tls_ca_file=paths["cert"], **files)


def _require_same_version(client: Any) -> None:
    # A lambda is sent whole, so that it also runs where sre is missing.
    try:
        found = set(client.run(lambda: __import__("sre").__version__).values())
    except ImportError:
        found = {"none"}
    if others := found - {__version__}:
        raise SreError(f"install sre {__version__} for the workers, which have {examples(others)}")


@contextmanager
def _explaining_losses() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise SreError("one task killed several workers: give them more memory") from error
    except (CancelledError, CommClosedError) as error:
        raise SreError("the cluster's scheduler is gone: with --work, a new run resumes") from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


class _Watch:
    """Dask would wait for ever for the workers of jobs that have failed or run out of time."""

    def __init__(self, client: Any, slurm_jobs: Iterable[str]) -> None:
        self._client, self._jobs = client, sorted(slurm_jobs)
        self._asked = time.monotonic()

    def require_jobs(self) -> None:
        if not self._jobs or time.monotonic() - self._asked < WATCH_SECONDS:
            return
        self._asked = time.monotonic()
        if not self._client.nthreads() and self._all_ended():
            raise SreError(
                f"the cluster's jobs ({examples(self._jobs)}) have all ended: their output, by "
                "default slurm-JOB.out, says why. If they ran out of time, raise cluster.walltime"
            )

    def _all_ended(self) -> bool:
        try:
            listed = subprocess.check_output(SLURM_JOBS, stderr=subprocess.DEVNULL, text=True)
        except OSError, subprocess.CalledProcessError:
            return False  # a queue that does not answer may still hold them
        return set(self._jobs).isdisjoint(listed.split())


@dataclass(frozen=True)
class _WatchedFuture:
    future: Any
    watch: _Watch

    def result(self) -> Any:
        while not self.future.done():
            try:
                self.future.exception(WATCH_SECONDS)  # waits, and raises no error of the task's
            except TimeoutError:
                self.watch.require_jobs()
        return self.future.result()

    def cancel(self) -> None:
        self.future.cancel()


class _DaskExecutor(Executor):
    """Sends a map's function, and the models in it, once for all of its tasks."""

    def __init__(self, client: Any, watch: _Watch) -> None:
        self._client, self._watch = client, watch
        self._function: Callable[..., Any] | None = None
        self._sent = None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Any:
        if function is not self._function:
            # As a task, not scattered data, it survives the death of the worker that holds it.
            self._function, self._sent = function, self._task(_Parcel(function).open)
        return _WatchedFuture(self._task(_Parcel(*arguments).hand_to, self._sent), self._watch)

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
