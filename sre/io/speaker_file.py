"""Where enrolled speakers are kept: in memory, or in a private file that processes can share.

A file of format 1 is an npz. It is read as it is, and becomes a database when it is first changed.
"""

import os
import sqlite3
import zipfile
from collections.abc import Hashable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock

import numpy as np

from sre.core.errors import SreError
from sre.core.job import is_forced
from sre.io.atomic import atomic_path
from sre.io.speaker_database import (
    SpeakerDatabase,
    file_access,
    is_speaker_database,
    open_database,
)
from sre.io.vectors import read_vectors

PRIVATE = 0o600
HEADER_BYTES = 100  # SQLite's, which counts the file's changes
MARK = "enrolled"  # a label that tells a file of format 1 from other vectors


class SpeakerMemory:
    """Speakers who last as long as this object."""

    def __init__(self) -> None:
        self._database, self._lock = SpeakerDatabase.in_memory(), RLock()

    def __str__(self) -> str:
        return "the gallery"

    def stamp(self) -> Hashable:
        """Differs after every change."""
        return self._database.connection.total_changes

    @contextmanager
    def reading(self) -> Iterator[SpeakerDatabase]:
        """The speakers, whom no other thread changes meanwhile."""
        with self._lock:
            yield self._database

    @contextmanager
    def changing(self) -> Iterator[SpeakerDatabase]:
        """All of the changes inside, or none."""
        with self._lock, self._database.changing():
            yield self._database


class SpeakerFile:
    """A file that is missing or empty holds nobody."""

    def __init__(self, path: str | Path) -> None:
        self._name, self.path = str(path), Path(path).absolute()

    def __str__(self) -> str:
        return self._name

    def stamp(self) -> Hashable:
        """Differs after every change, by any process."""
        head = _head(self.path)
        return head and (head, self.path.stat().st_mtime_ns)

    @contextmanager
    def reading(self) -> Iterator[SpeakerDatabase]:
        """The speakers, whom no other process changes meanwhile."""
        if not is_speaker_database(_head(self.path)):
            database = self._upgraded()
            with closing(database.connection):
                yield database
            return
        with open_database(self.path) as database:
            database.connection.execute("BEGIN")
            yield database

    @contextmanager
    def changing(self) -> Iterator[SpeakerDatabase]:
        """All of the changes inside, or none. Processes take turns."""
        from filelock import FileLock

        final = self.path.resolve()
        final.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(final.with_name(f".{final.name}.lock"), mode=PRIVATE):
            if is_speaker_database(_head(final)):
                with open_database(self.path) as database, database.changing():
                    yield database
                return
            database = self._upgraded()
            with closing(database.connection):
                with database.changing():
                    yield database
                self._write_whole(database)

    def _upgraded(self) -> SpeakerDatabase:
        """In memory, with every number that a file of format 1 holds."""
        database = SpeakerDatabase.in_memory()
        if not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size):
            return database
        count = _cuts_in_npz(self.path)
        if count is None and not is_speaker_file(self.path):  # or it has just been upgraded
            if is_forced():
                return database
            raise SreError(
                f"{self} is not a file of speakers, and is left alone: choose another name"
            )
        if count != 0:
            cuts = read_vectors(self.path)
            cuts = replace(cuts, labels={key: it for key, it in cuts.labels.items() if key != MARK})
            with database.changing():
                for row, speaker in enumerate(cuts.label("speaker").tolist()):
                    database.add(cuts, row, cuts.ids[row], speaker, widths=())
        return database

    def _write_whole(self, database: SpeakerDatabase) -> None:
        if self.path.exists():
            self.path.chmod(PRIVATE)  # which the new file takes over
        with atomic_path(self.path) as temporary:
            temporary.touch(PRIVATE)
            try:
                with closing(sqlite3.connect(temporary)) as copy:
                    database.connection.backup(copy)
            except sqlite3.Error as error:
                raise SreError(f"cannot write {self}: {error}") from error


SpeakerStore = SpeakerMemory | SpeakerFile


def is_speaker_file(path: object) -> bool:
    """Whether this is the path of one, in either format."""
    if not (isinstance(path, str | os.PathLike) and os.path.isfile(path)):
        return False
    head = _head(Path(path))
    is_npz = head.startswith(b"PK")
    return _cuts_in_npz(Path(path)) is not None if is_npz else is_speaker_database(head)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    try:
        with file_access, open(path, "rb") as stream:
            return stream.read(HEADER_BYTES)
    except OSError as error:
        raise SreError(f"cannot read {path}: {error.strerror}") from error


def _cuts_in_npz(path: Path) -> int | None:
    """None for any other kind of file."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"label.{MARK}.npy") as member:
            np.lib.format.read_magic(member)
            return np.lib.format.read_array_header_1_0(member)[0][0]
    except zipfile.BadZipFile, IsADirectoryError, LookupError, ValueError, RuntimeError:
        return None
