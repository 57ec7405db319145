"""Ctrl-C ends the process at once, and leaves nothing half written."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import NoReturn

from sre.io.atomic import discard_unfinished

STOPS = {signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}
INTERRUPTED = 130
PATIENCE = 1.0  # seconds for the program to unwind by itself
CLUSTER_PATIENCE = 60.0  # it has jobs to cancel


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """A library may swallow the interrupt or never return to Python, so a thread backs it up."""
    interrupted = Event()

    def interrupt(*_: object) -> NoReturn:
        interrupted.set()
        raise KeyboardInterrupt

    for number in STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    Thread(target=_watch, args=[_signal_pipe()], daemon=True).start()
    try:
        yield
    finally:
        if interrupted.is_set():
            _leave()


def _signal_pipe() -> int:
    """A descriptor that gives each signal's number as it arrives, whatever Python is doing."""
    reader, writer = os.pipe()
    if sys.platform != "win32":
        os.set_blocking(writer, False)
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    signal.set_wakeup_fd(writer)
    return reader


def _watch(signals: int) -> NoReturn:
    while os.read(signals, 1)[0] not in STOPS:
        pass
    time.sleep(CLUSTER_PATIENCE if "distributed" in sys.modules else PATIENCE)
    _leave()


def _leave() -> NoReturn:
    """Without waiting for the threads that are still computing."""
    try:
        discard_unfinished()
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), b"\x1b[?25h")  # a progress bar hides the cursor
    finally:
        os._exit(INTERRUPTED)
