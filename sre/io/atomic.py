"""The one place that writes: whole files or none, and nothing of value replaced.

No output replaces a read-only file, or one that the job reads (see `sre.core.job`). Unless the job
is forced, none replaces audio or a file of another kind than its own (see `sre.io.kinds`).

A writer has only to write through `atomic_path`. One that changes a file in place, or that has
long work to do first, calls `require_writable`.
"""

import atexit
import filecmp
import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

from sre.core.errors import SreError
from sre.core.job import is_forced, note_output
from sre.io.kinds import Kind, kind_of, side_files

_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}

_starting = RLock()  # held while a write makes its folder
_scratch: set[Path] = set()
_unfinished: set[Path] = set()


@contextmanager
def atomic_path(path: str | Path, kind: Kind | None = None) -> Iterator[Path]:
    """A temporary name to write a file or folder under, renamed to `path` if all goes well.

    The new file's content tells its kind. Give `kind` only where it cannot, as for an empty file.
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
    _require_replaceable(Path(path), [])
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{final.suffix[:16]}")
    try:
        with _starting:
            _unfinished.add(temporary)
            final.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if final.is_file():
            if not filecmp.cmp(final, temporary, shallow=False):
                _require_replaceable(Path(path), [kind or kind_of(temporary, Path(path))])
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
    folder = Path(parent or tempfile.gettempdir()).resolve() / f"sre-{uuid.uuid4().hex[:12]}"
    _scratch.add(folder)  # before it is made, since Ctrl-C may come at any moment
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        _remove(folder)


@atexit.register
def discard_unfinished() -> None:
    """For a process that is ending: no other thread can start a write after this."""
    _starting.acquire(timeout=0.5)
    for path in [*_unfinished, *_scratch] * 2:  # twice, for a file that was just being opened
        _remove(path)


def require_writable(path: str | Path, *, kinds: Collection[Kind] = ()) -> None:
    """Fails before a long job, where writing a file of one of these kinds would fail after it."""
    if str(path) not in _STREAMS:
        _require_replaceable(Path(path), kinds)
    path = Path(path).absolute()
    if path.is_dir():
        raise SreError(f"cannot write {path}: it is a folder, so name a file")
    if _is_device(path) or str(path) in _STREAMS:
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SreError(f"cannot write {path}: {folder} is not a folder that can be written to")


def _require_replaceable(path: Path, kinds: Collection[Kind]) -> None:
    """The rule, for an output and the files beside it. With no `kinds`, any may be the output's."""
    for file, own in {path: kinds, **side_files(path)}.items():
        if os.path.isfile(file):
            _require_dispensable(file, own)


def _require_dispensable(path: Path, kinds: Collection[Kind]) -> None:
    old = kind_of(path)
    if old != Kind.SPEAKERS or (kinds and old not in kinds):  # speakers are read to be added to
        note_output(path)
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):  # root has access to all
        raise SreError(f"{path} is read-only: give the output another name, or make it writable")
    if not kinds or old == Kind.NOTHING or is_forced():
        return
    if old in (Kind.AUDIO, Kind.TEXT) or old not in kinds:
        raise SreError(
            f"{path} holds {old}, and would be lost: give the output another name, or pass --force"
        )


def _is_device(path: str | Path) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
