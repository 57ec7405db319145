"""A job is one command, or one block of Python. It keeps a record of the files that it reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

from sre.core.errors import SreError

Identity = tuple[int, int]  # the same for every spelling of a file's name, and every link to it


@dataclass
class _Files:
    """Inputs are looked up on the disk only once an output turns out to exist."""

    unexamined: set[str | Path] = field(default_factory=set)
    inputs: dict[Identity, str | Path] = field(default_factory=dict)
    outputs: dict[Identity, str | Path] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)

    def add(self, inputs: Iterable[str | Path], outputs: Iterable[str | Path]) -> None:
        with self.lock:
            self.unexamined.update(inputs)
            new_outputs = _identities(outputs)
            if not (new_outputs or self.outputs):
                return
            new_inputs = _identities(self.unexamined)
            self.unexamined.clear()
            self.inputs |= new_inputs
            for identity in new_outputs.keys() & self.inputs.keys():
                _require_different(self.inputs[identity], new_outputs[identity])
            for identity in new_inputs.keys() & self.outputs.keys():
                _require_different(new_inputs[identity], self.outputs[identity])
            self.outputs |= new_outputs


@dataclass(frozen=True)
class Job:
    force: bool = False
    files: _Files = field(default_factory=_Files)


current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)


@contextmanager
def job(*, force: bool = False) -> Iterator[None]:
    """Makes the calls inside one job, as a command is: no output replaces a file that they read.

    `force=True` is the command line's `--force`. It lets an output replace audio, or a file of
    another kind. A job inside another is a part of it.

        with sre.job(force=True):
            sre.write_scores("notes.txt", system.score("enroll", "test"))
    """
    outer = current_job.get() or Job()
    token = current_job.set(replace(outer, force=force or outer.force))
    try:
        yield
    finally:
        current_job.reset(token)


def is_forced() -> bool:
    return (current_job.get() or Job()).force


def note_inputs(paths: Iterable[str | Path]) -> None:
    """Every reader names its files here. Raises SreError if one is an output of the job."""
    if running := current_job.get():
        running.files.add(paths, [])


def note_output(path: str | Path) -> None:
    """Raises SreError if the job has read this file, and makes it do so if it reads it later."""
    if running := current_job.get():
        running.files.add([], [path])


def _identities(paths: Iterable[str | Path]) -> dict[Identity, str | Path]:
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError, ValueError:
            continue
        found[status.st_dev, status.st_ino] = path
    return found


def _require_different(read: str | Path, written: str | Path) -> None:
    # Looked up afresh, since a deleted file's number goes to a new one.
    if os.path.isfile(read) and os.path.isfile(written) and os.path.samefile(read, written):
        name = "" if os.path.abspath(read) == os.path.abspath(written) else f" ({read})"
        raise SreError(
            f"{written} is an input too{name}, and would be lost: give the output another name"
        )
