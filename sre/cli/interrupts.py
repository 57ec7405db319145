"""Ctrl-C ends the process at once, and leaves nothing half written."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Timer
from typing import NoReturn

from sre.core.parallel import cluster
from sre.io.atomic import discard_unfinished

INTERRUPTED = 130
PATIENCE = 1.0  # seconds for the program to unwind by itself
CLUSTER_PATIENCE = 60.0  # it has jobs to cancel


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """A library may swallow the interrupt or turn it into another error, so a timer backs it up."""
    interrupted = Event()

    def interrupt(*_: object) -> NoReturn:
        interrupted.set()
        Timer(CLUSTER_PATIENCE if cluster.get() else PATIENCE, _leave).start()
        raise KeyboardInterrupt

    for number in signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        if interrupted.is_set():
            _leave()


def _leave() -> NoReturn:
    """Without waiting for the threads that are still computing."""
    try:
        discard_unfinished()
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), b"\x1b[?25h")  # a progress bar hides the cursor
    finally:
        os._exit(INTERRUPTED)
