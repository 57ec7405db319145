import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial
from operator import call, truediv

import pytest

import sre
from sre.core import helpers
from sre.core.helpers import helped
from sre.core.parallel import workers
from sre.datasets.synthetic import synthesise
from sre.io.audio import write_audio
from sre.io.model_file import digest


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr(helpers, "PATIENCE", 0)


def helper_of(run):
    """Its process id, once it is ready. `run` calls what it is given."""
    for _ in range(6000):
        if (process := run(os.getpid)) != os.getpid():
            return process
        time.sleep(0.01)
    pytest.fail("no helper started")


def test_a_helper_takes_calls_and_ends_with_the_job():
    with workers(2), helped(call) as run:
        process = helper_of(run)
        assert run(partial(truediv, 1, 4)) == 0.25
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_an_error_is_raised_here():
    with workers(2), helped(call) as run:
        helper_of(run)
        with pytest.raises(ZeroDivisionError):
            run(partial(truediv, 1, 0))


def test_the_job_goes_on_without_a_helper_that_dies():
    with workers(2), helped(call) as run:
        os.kill(helper_of(run), signal.SIGKILL)
        assert [run(os.getpid), run(os.getpid)] == [os.getpid()] * 2


def test_neither_one_thread_nor_a_clusters_worker_starts_any(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("one was started"))
    with workers(1), helped(abs) as run:
        assert run(-1) == 1
    with workers(2), helped(abs) as run:
        assert pickle.loads(pickle.dumps(run))(-1) == 1


KILLED = """
import operator, os, signal
from sre.core import helpers, parallel

helpers.PATIENCE = 0
with parallel.workers(2), helpers.helped(operator.call) as run:
    while (process := run(os.getpid)) == os.getpid():
        pass
    print(process, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="reads /proc")
def test_a_helper_does_not_outlive_a_caller_that_is_killed():
    process = int(subprocess.run([sys.executable, "-c", KILLED], capture_output=True).stdout)

    def is_running():
        try:
            return bool(os.readlink(f"/proc/{process}/cwd"))
        except OSError:
            return False

    for _ in range(3000):
        if is_running():
            time.sleep(0.01)
    assert not is_running()


def test_training_gives_the_same_model_with_helpers(tmp_path, monkeypatch):
    for number in range(8):
        write_audio(tmp_path / f"{number}.wav", synthesise(number, 0, 0, 3), 8000)
    ready, ask, hire = [], helpers._Team._ask, helpers._Team._hire

    def counted(team, helper, item):
        ready.append(reply := ask(team, helper, item))
        return reply

    def hire_and_wait(team, example):
        hire(team, example)
        team._idle.put(team._idle.get(timeout=100))

    monkeypatch.setattr(helpers._Team, "_ask", counted)
    monkeypatch.setattr(helpers._Team, "_hire", hire_and_wait)
    models = [sre.train(tmp_path, until="ubm", jobs=jobs) for jobs in (1, 2)]
    assert len(ready) > 1
    assert digest(models[0].parts) == digest(models[1].parts)
