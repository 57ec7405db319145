"""Other processes, for work that consists of many small NumPy calls.

Threads queue for the GIL after each such call, so two of them do little more than one. A process
takes a second to start, so a job begins on threads alone, and gets helpers if it lasts.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any

from sre.core.parallel import on_remote_worker, thread_count

PATIENCE = 5.0  # seconds of work before helpers are started
MOST_HELPERS = 15  # of about 0.25 GB each

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


@contextmanager
def helped[T, R](function: Callable[[T], R]) -> Iterator[Callable[[T], R]]:
    """The same function, for the threads of a map to call. It must change nothing, and log nothing.

    A call that fails in a helper is made again here, which raises its error as usual.
    """
    is_python = sys.executable and not getattr(sys, "frozen", False)
    team = _Team(function, min(thread_count() - 1, MOST_HELPERS) if is_python else 0)
    try:
        yield team
    finally:
        team.dismiss()


def serve() -> None:
    """A helper's life. It ends when its caller closes the pipe, or dies."""
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    function = pickle.load(requests)
    while True:
        pickle.dump(on_remote_worker(function, pickle.load(requests)), replies)
        replies.flush()


class _Team[T, R]:
    def __init__(self, function: Callable[[T], R], size: int) -> None:
        self._function, self._unhired = function, size
        self._deadline = time.monotonic() + PATIENCE
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._hiring, self._hired = Lock(), ExitStack()

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers get none."""
        return _Team, (self._function, 0)

    def __call__(self, item: T) -> R:
        if self._unhired and time.monotonic() > self._deadline:
            self._hire(item)
        with suppress(Empty, OSError, EOFError, pickle.PickleError):
            return self._ask(self._idle.get_nowait(), item)
        return self._function(item)

    def dismiss(self) -> None:
        with self._hiring, suppress(BrokenPipeError):
            self._unhired = 0
            self._hired.close()

    def _hire(self, example: T) -> None:
        with self._hiring, suppress(OSError):
            count, self._unhired = self._unhired, 0
            for _ in range(count):
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                )
                self._hired.enter_context(helper)
                self._hired.callback(helper.kill)
                Thread(target=self._brief, args=(helper, example), daemon=True).start()

    def _brief(self, helper: subprocess.Popen[bytes], example: T) -> None:
        """A first call loads its libraries and kernels, while nobody waits for it."""
        assert helper.stdin
        with suppress(Exception):  # it was dismissed, or cannot do the work, and is never asked
            pickle.dump(self._function, helper.stdin)
            self._ask(helper, example)

    def _ask(self, helper: subprocess.Popen[bytes], item: T) -> Any:
        assert helper.stdin and helper.stdout
        pickle.dump(item, helper.stdin)
        helper.stdin.flush()
        reply = pickle.load(helper.stdout)
        self._idle.put(helper)
        return reply
