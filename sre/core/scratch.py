"""A matrix that may be too large for the memory."""

import os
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
    """Rows of one type of number, which are appended, and read in any order."""

    def __init__(self, file: IO[bytes], dtype: type) -> None:
        self._file, self._dtype, self.shape = file, dtype, (0, 0)

    def append(self, rows: Array) -> None:
        """(rows, width), with one width for all."""
        try:
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(rows, self._dtype).ravel().view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise SreError(
                f"cannot keep the job's vectors in {gettempdir()}: {error.strerror}; name a larger "
                "folder with TMPDIR"
            ) from error
        self.shape = self.shape[0] + len(rows), rows.shape[1]

    def __getitem__(self, rows: Array | slice) -> Array:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.shape[0]))
        out: Array = np.empty((len(rows), self.shape[1]), self._dtype)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        for start, stop in pairwise([*starts.tolist(), len(rows)]):  # each run is one read
            self._file.seek(int(rows[start]) * out[0].nbytes)
            self._file.readinto(out[start:stop].data)  # type: ignore[attr-defined]
        return out


@contextmanager
def scratch_rows(dtype: type = np.float32) -> Iterator[ScratchRows]:
    """In memory while they are few. Their file has no name, so nobody else can open it."""
    with SpooledTemporaryFile(BYTES_IN_MEMORY) as file:
        yield ScratchRows(file, dtype)
