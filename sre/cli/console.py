"""The log and the progress bars, both on stderr."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sre.core.progress import reporter


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up for each line, since a live progress bar replaces sys.stderr.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def _bar(items: Iterable[Any], title: str, total: int) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import track

    token = reporter.set(None)  # one bar at a time
    try:
        yield from track(items, title, total, console=Console(stderr=True), transient=True)
    finally:
        reporter.reset(token)


@contextmanager
def show_log_and_progress() -> Iterator[None]:
    log, handler = logging.getLogger("sre"), _StderrHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = reporter.set(_bar if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        reporter.reset(token)
        log.removeHandler(handler)
