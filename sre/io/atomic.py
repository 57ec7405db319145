"""Whole files or none."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sre.core.errors import SreError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary name to write a file or folder under, renamed to `path` if all goes well.

    A folder that already holds files is never replaced. A device or a pipe is written directly.
    """
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        yield Path(path)
        return
    final = Path(path).resolve()
    temporary = final.with_name(f".partial-{uuid.uuid4().hex[:12]}{final.suffix}")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        os.replace(temporary, final)
    except OSError as error:
        raise SreError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        elif temporary.exists():
            temporary.unlink()


def require_writable(path: str | Path) -> None:
    """Fails before a long job, where writing the file would fail after it."""
    path = Path(path).absolute()
    if path.is_dir():
        raise SreError(f"cannot write {path}: it is a folder, so name a file")
    folder = next(parent for parent in path.parents if parent.exists())
    if not path.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SreError(f"cannot write {path}: {folder} is not a folder that can be written to")
