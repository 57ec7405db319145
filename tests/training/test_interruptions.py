"""Real processes, stopped at chosen steps. A tool of the same name stops them at random times."""

import os
import signal
import subprocess
import sys

import pytest

# Runs `sre` after some lines that arrange for it to be stopped.
SCRIPT = "import os, sys, signal, resource, itertools, sre.cli\n{}\nsre.cli.main()"
AT_RENAME = """
renames, rename = itertools.count(1), os.replace
def replace(old, new):
    if os.path.basename(old).startswith(".partial") and next(renames) == {number}:
        os.kill(os.getpid(), {signal})
        import time; time.sleep(600)  # like a long computation
    rename(old, new)
os.replace = replace
"""


@pytest.fixture
def start(tiny, tmp_path):
    (tmp_path / "tmp").mkdir()

    def call(prelude="", out="model.sre", work=("--work", "work")):
        train = "train", tiny.train, "--config", tiny.plain, "--jobs", "2", "--out", out, *work
        return subprocess.Popen(
            [sys.executable, "-c", SCRIPT.format(prelude), *train],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return call


@pytest.fixture
def resumes(cli, tiny, plain_model, tmp_path):
    def check():
        out = tmp_path / "model.sre"
        assert not out.exists()
        cli("train", tiny.train, "--config", tiny.plain, "--work", tmp_path / "work", "--out", out)
        return out.read_bytes() == plain_model.read_bytes()

    return check


def finish(run):
    errors = run.communicate(timeout=300)[1]
    assert "Traceback" not in errors
    return run.returncode, errors


def test_killed_again_and_again_it_resumes_to_the_same_model(start, resumes):
    for number in 6, 18, 18:  # in the features, the statistics and the vectors
        run = start(AT_RENAME.format(number=number, signal=int(signal.SIGKILL)))
        assert finish(run)[0] == -signal.SIGKILL
    assert resumes()


def test_a_full_disk_is_one_line_and_loses_nothing(start, resumes, tmp_path, plain_model):
    # The shards of features fit, and the UBM's sample does not.
    status, errors = finish(start("resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))"))
    assert status == 2 and errors.splitlines()[-1].startswith("sre: cannot write")
    assert not list(tmp_path.rglob(".partial*")) and list(tmp_path.glob("work/features*/*"))
    assert resumes()


def test_two_runs_share_a_work_directory(start, plain_model, tmp_path):
    assert [finish(run)[0] for run in [start(out="a.sre"), start(out="b.sre")]] == [0, 0]
    assert {it.read_bytes() for it in tmp_path.glob("*.sre")} == {plain_model.read_bytes()}


@pytest.mark.parametrize(
    ("stop", "work"), [(signal.SIGINT, ()), (signal.SIGTERM, ("--work", "work"))]
)
def test_an_interrupt_waits_for_no_task_and_leaves_no_temporary_file(start, tmp_path, stop, work):
    assert finish(start(AT_RENAME.format(number=5, signal=int(stop)), work=work))[0] == 130
    assert not list(tmp_path.rglob(".partial*")) and not list(tmp_path.glob("tmp/*"))
