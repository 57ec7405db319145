"""The log and the progress bars, both on stderr."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sre.core.progress import reporter

if TYPE_CHECKING:
    from rich.progress import Progress


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up for each line, since a live progress bar replaces sys.stderr.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


class _Bars:
    """One at a time: the outermost."""

    def __init__(self) -> None:
        self._live: Progress | None = None

    def track(self, items: Iterable[Any], title: str, total: int) -> Iterator[Any]:
        if self._live or total < 3:  # so that `verify` does not wait for rich
            yield from items
            return
        from rich.console import Console
        from rich.progress import Progress

        self._live = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        try:
            self._live.start()
            yield from self._live.track(items, total, description=title)
        finally:
            self.close()

    def close(self) -> None:
        live, self._live = self._live, None
        if live:
            live.stop()


@contextmanager
def show_log_and_progress() -> Iterator[None]:
    log, handler, bars = logging.getLogger("sre"), _StderrHandler(), _Bars()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = reporter.set(bars.track if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        bars.close()  # an error can leave one unfinished, with the cursor hidden
        reporter.reset(token)
        log.setLevel(level)
        log.removeHandler(handler)
