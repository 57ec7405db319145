"""A real scheduler and real worker processes, all on loopback."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sre
from sre import SreError
from sre.core.parallel import cluster_map
from sre.core.progress import reporter
from sre.io.model_file import digest
from sre.system import cluster
from sre.system.cluster import QUEUES, ClusterSettings, computing, job_options

distributed = pytest.importorskip("distributed")
on_interrupt = signal.getsignal(signal.SIGINT)
dask_jobqueue = pytest.importorskip("dask_jobqueue")
signal.signal(signal.SIGINT, on_interrupt)  # which that import replaces

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
SBATCH = """#!/bin/sh
sed '/dask_worker/s/^/exec /' "$1" >"$0.job$$"
sh "$0.job$$" >"$0.log$$" 2>&1 &
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/sh
echo "$1" >>"$0.log"
kill "$1"
"""
# It lists job 7, then fails, and then lists only another job.
SQUEUE = """#!/bin/sh
echo asked >>"$0.log"
case $(grep -c asked "$0.log") in 1) echo 7 ;; 2) exit 1 ;; *) echo 77 ;; esac
"""


@pytest.fixture(scope="module")
def client():
    """Its workers stand in another folder than the tests."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Stand-ins for Slurm's commands, which run each job's script on this machine."""
    (folder := tmp_path / "bin").mkdir()
    for name, script in ("sbatch", SBATCH), ("scancel", SCANCEL), ("squeue", "#!/bin/sh\nexit 1"):
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return folder


def settings(**more):
    table = {"kind": "slurm", "machines": 2, "cores": 1, "memory": "2GB", "interface": LOOPBACK}
    return {"cluster": table | more}


def queue_file(**more):
    table = settings(**more)["cluster"]
    Path("q.toml").write_text("".join(f"cluster.{key} = {it!r}\n" for key, it in table.items()))
    return "q.toml"


def test_a_cluster_gives_the_local_model_and_scores(
    client, cli, tiny, fused_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    train, enroll, test = (os.path.relpath(it) for it in (tiny.train, tiny.enroll, tiny.test))
    remote = "--scheduler", client.scheduler.address
    with distributed.get_task_stream(client) as stream:
        cli("train", train, "--config", tiny.fused, "--out", "m.sre", *remote)
    assert len({task["worker"] for task in stream.data}) == 2
    assert os.listdir() == ["m.sre"] and Path("m.sre").read_bytes() == fused_model.read_bytes()

    Path("bad.wav").write_bytes(b"RIFF")
    system = sre.load("m.sre")
    with pytest.raises(sre.BadCuts, match=r"bad\.wav") as caught:
        system.score(enroll, [test, "bad.wav"], scheduler=remote[1])
    local = system.score(enroll, [test, "bad.wav"], on_bad="skip")
    np.testing.assert_array_equal(caught.value.result.values, local.values)


def test_a_workers_error_arrives_as_itself(client):
    with pytest.raises(SreError, match="no such model"), computing(1, client.scheduler.address):
        list(cluster_map(sre.load, ["nowhere"] * 2))


def test_a_worker_killed_half_way_changes_nothing(client, tiny, plain_model, tmp_path):
    victims = [min(client.run(os.getpid).values())]

    def kill_during_statistics(items, title, _):
        for item in items:
            if title == "Statistics" and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield item

    token = reporter.set(kill_during_statistics)
    try:
        options = {"work": tmp_path, "scheduler": client.scheduler.address}
        system = sre.train(tiny.train, config=tiny.plain, **options)
    finally:
        reporter.reset(token)
    assert not victims and digest(system) == digest(sre.load(plain_model))


def test_a_wrong_address_is_one_line(cli, tiny, plain_model, tmp_path):
    arguments = "extract", tiny.test, "--model", plain_model, "--out", tmp_path / "v.npz"
    assert "cannot use the cluster" in cli(*arguments, "--scheduler", "x://y", status=2).err


def test_workers_with_another_version_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0")
    with pytest.raises(SreError, match="for the workers"), computing(1, client.scheduler.address):
        pass


def test_a_queue_starts_workers_and_cancels_them(queue, tiny, plain_model):
    system = sre.train(tiny.train, config=tiny.plain, settings=settings())
    assert digest(system) == digest(sre.load(plain_model))
    jobs = [path.read_text() for path in queue.glob("sbatch.job*")]
    assert len(jobs) == 2 and all("tls://127.0.0.1" in job for job in jobs)
    assert len((queue / "scancel.log").read_text().split()) == 2
    assert os.listdir() == ["bin"]


def test_a_queues_worker_serves_on_loopback_never_pauses_and_is_missed(queue, monkeypatch):
    monkeypatch.setattr(cluster, "WATCH_SECONDS", 0.1)
    with computing(1, queue_file(machines=1)):
        client = cluster.cluster.get().executor._client
        served = client.run(lambda dask_worker: dask_worker.http_server.address)
        assert list(served.values()) == ["127.0.0.1"]
        assert client.cluster.scheduler.http_server.address == "127.0.0.1"
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
        assert not any(limits.values())

        (queue / "squeue").write_text("#!/bin/sh\n")
        assert list(cluster_map(time.sleep, [0.2, 0])) == [None, None]
        client.run(lambda dask_worker: dask_worker.loop.add_callback(dask_worker.close))
        while client.nthreads():
            time.sleep(0.05)
        with pytest.raises(SreError, match="have all ended"):
            list(cluster_map(abs, [1, 2]))


def test_waiting_ends_once_the_queue_has_none_of_the_jobs(queue, monkeypatch):
    monkeypatch.setattr(cluster, "WATCH_SECONDS", 0)
    (queue / "sbatch").write_text("#!/bin/sh\necho Submitted batch job 7\n")
    (queue / "scancel").write_text("#!/bin/sh\n")
    (queue / "squeue").write_text(SQUEUE)
    with (
        pytest.raises(SreError, match=r"jobs \(7\) have all"),
        computing(1, queue_file(machines=1)),
    ):
        pass
    assert (queue / "squeue.log").read_text().split() == ["asked"] * 3


def test_a_settings_file_without_a_queue_is_refused(tiny):
    with pytest.raises(SreError, match=r"no \[cluster\] table"), computing(1, str(tiny.plain)):
        pass


def test_ctrl_c_cancels_the_jobs_that_wait(queue, tiny):
    (queue / "sbatch").write_text("#!/bin/sh\necho Submitted batch job 7\n")
    (queue / "scancel").write_text('#!/bin/sh\necho "$1" >>"$0.log"\n')
    table = [f"--set=cluster.{key}={value}" for key, value in settings()["cluster"].items()]
    run = subprocess.Popen(
        [sys.executable, "-m", "sre", "train", tiny.train, "--out", "m.sre", *table],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any("waiting for" in line for line in run.stderr)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=120)
    assert run.returncode == 130 and os.listdir() == ["bin"]
    assert (queue / "scancel.log").read_text().split() == ["7", "7"]


def test_a_refused_job_and_a_missing_queue_are_reported(queue, tiny):
    (queue / "sbatch").write_text("#!/bin/sh\necho no such partition >&2\nexit 1\n")
    with pytest.raises(SreError, match="no such partition"):
        sre.train(tiny.train, settings=settings())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SreError, match="needs qsub"):
        patch.setenv("PATH", str(queue))
        sre.train(tiny.train, settings=settings(kind="pbs"))


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH -p long", "#SBATCH -A lab", "--cpus-per-task=4", "-t 04:00:00"]),
        ("sge", ["#$ -q long", "#$ -P lab", "#$ -l h_rt=04:00:00"]),
        ("pbs", ["#PBS -q long", "#PBS -A lab", "ncpus=4", "walltime=04:00:00"]),
    ],
)
def test_job_scripts(kind, lines):
    asked = ClusterSettings(
        kind, cores=4, queue="long", account="lab", directives=("-X y",), prologue=("module add z",)
    )
    job = getattr(dask_jobqueue, QUEUES[kind]).job_cls("tls://head:1", "w", **job_options(asked))
    for line in *lines, " -X y\n", "\nmodule add z\n", "--nthreads 4":
        assert line in job.job_script()


def test_a_peer_that_vanishes_does_not_break_other_connections(tmp_path):
    keys = cluster._keys(tmp_path)
    serving = keys.get_listen_args("scheduler")["ssl_context"]
    calling = keys.get_connection_args("worker")["ssl_context"]

    def connected():
        here, there = socket.socketpair()
        with ThreadPoolExecutor(1) as thread:
            served = thread.submit(serving.wrap_socket, there, server_side=True)
            return calling.wrap_socket(here), served.result()

    (bereft, vanishing), (healthy, its_peer) = connected(), connected()
    with bereft, healthy, its_peer:
        vanishing.close()
        assert bereft.recv(1) == b""
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
