"""How the program behaves as a process: its limits, its signals and its connections."""

import signal
import subprocess
import sys

import pytest

import sre

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and libc")


def started(prologue, *arguments):
    code = f"{prologue}\nfrom sre.cli import main\nmain()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        return process.communicate(timeout=240)
    finally:
        process.kill()


def test_version(cli):
    assert cli("--version").out == f"sre {sre.__version__}\n"


@on_linux
def test_too_little_address_space_is_one_line(tiny):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_AS, (500_000_000,) * 2)"
    process = started(limit, "verify", tiny.cut(0, 0), tiny.cut(0, 1))
    (line,) = finish(process)[1].splitlines()
    assert process.returncode == 2 and "limit of 500 MB" in line


STUCK = """
import ctypes, sre.cli
def run():
    lock, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
    libc.pthread_mutex_lock(lock)
    print("stuck", flush=True)
    libc.pthread_mutex_lock(lock)
sre.cli.run = run
"""


@on_linux
def test_a_signal_ends_a_call_that_never_returns_to_python():
    process = started(STUCK)
    process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    finish(process)
    assert process.returncode == 130


# The hook stops any attempt before it is made. Native code is out of its sight, so at the end
# the process's own descriptors are listed too, with the switch of ONNX Runtime's telemetry.
WATCHED = """
import atexit, glob, os, stat, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)

def watch(event, arguments):
    if event.startswith(("socket.", "urllib.")) and event != "socket.gethostname":
        print("ALARM", event, file=sys.stderr)
        raise RuntimeError(event)
    if event == "import" and arguments[0] == "onnxruntime":
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            print("ALARM telemetry", file=sys.stderr)
            raise RuntimeError("telemetry")

@atexit.register
def list_sockets():
    for path in filter(os.path.exists, glob.glob("/dev/fd/*")):
        if int(os.path.basename(path)) > 2 and stat.S_ISSOCK(os.stat(path).st_mode):
            print("ALARM", path, file=sys.stderr)

sys.addaudithook(watch)
"""


def test_verify_opens_no_connection(tiny):
    process = started(WATCHED, "verify", tiny.cut(0, 0), tiny.cut(0, 1))
    out, err = finish(process)
    assert "ALARM" not in err and process.returncode == 0 and "Decision" in out


def test_the_watch_on_connections_sees_a_socket():
    process = started(f"{WATCHED}\nimport socket\nsocket.socket()")
    assert "ALARM socket" in finish(process)[1]
