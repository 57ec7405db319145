"""A matrix that may be too large for the memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array

BYTES_IN_MEMORY = 1 << 25


class ScratchRows:
    """Rows of float32, which are appended and then read in any order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.shape = file, (0, 0)

    def append(self, rows: Array) -> None:
        """(rows, width), with one width for all."""
        try:
            self._file.write(np.ascontiguousarray(rows, np.float32).reshape(-1).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise SreError(
                f"cannot keep the job's vectors in {gettempdir()}: {error.strerror}; name a larger "
                "folder with TMPDIR"
            ) from error
        self.shape = self.shape[0] + len(rows), rows.shape[1]

    def __getitem__(self, rows: Array) -> Array:
        out = np.empty((len(rows), self.shape[1]), np.float32)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        for start, stop in pairwise([*starts.tolist(), len(rows)]):  # each run is one read
            self._file.seek(int(rows[start]) * out[0].nbytes)
            self._file.readinto(out[start:stop].data)  # type: ignore[attr-defined]
        return out


@contextmanager
def scratch_rows() -> Iterator[ScratchRows]:
    """In memory while they are few. Their file has no name, so nobody else can open it."""
    with SpooledTemporaryFile(BYTES_IN_MEMORY) as file:
        yield ScratchRows(file)
