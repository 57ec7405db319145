"""Whole files or none, and no temporary file left behind."""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

from sre.core.errors import SreError

_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}

_starting = RLock()  # held while a write makes its folder
_scratch: set[Path] = set()
_unfinished: set[Path] = set()


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary name to write a file or folder under, renamed to `path` if all goes well.

    A folder that already holds files is never replaced. A device or a pipe is written directly.
    """
    if str(path) in _STREAMS:  # opening it by name would empty a file that it is appended to
        with scratch_folder() as folder, open(_STREAMS[str(path)], "wb", closefd=False) as stream:
            yield folder / "whole"
            with open(folder / "whole", "rb") as whole:
                shutil.copyfileobj(whole, stream)
        return
    if _is_device(path):
        yield Path(path)
        return
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{final.suffix[:16]}")
    try:
        with _starting:
            _unfinished.add(temporary)
            final.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if final.is_file():
            with suppress(OSError):  # not every file system has modes
                shutil.copymode(final, temporary)
        os.replace(temporary, final)
    except OSError as error:
        in_scratch = not _scratch.isdisjoint(final.parents)
        remedy = ": put the work elsewhere with --work or TMPDIR" if in_scratch else ""
        raise SreError(f"cannot write {path}: {error.strerror or error}{remedy}") from error
    finally:
        _remove(temporary)
        _unfinished.discard(temporary)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. It is removed again at exit, since an interrupted task may write on."""
    folder = Path(tempfile.mkdtemp(prefix="sre-", dir=parent)).resolve()
    _scratch.add(folder)
    try:
        yield folder
    finally:
        _remove(folder)


@atexit.register
def discard_unfinished() -> None:
    """For a process that is ending: no other thread can start a write after this."""
    _starting.acquire(timeout=0.5)
    for path in [*_unfinished, *_scratch] * 2:  # twice, for a file that was just being opened
        _remove(path)


def require_writable(path: str | Path, *inputs: str | Path | None) -> None:
    """Fails before a long job, where writing the file would fail after it or destroy an input."""
    if os.path.isfile(path) and any(
        it and os.path.isfile(it) and os.path.samefile(it, path) for it in inputs
    ):
        raise SreError(f"{path} is an input too, and would be lost: give the output another name")
    path = Path(path).absolute()
    if path.is_dir():
        raise SreError(f"cannot write {path}: it is a folder, so name a file")
    if _is_device(path) or str(path) in _STREAMS:
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SreError(f"cannot write {path}: {folder} is not a folder that can be written to")


def _is_device(path: str | Path) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
