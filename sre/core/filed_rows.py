"""Long vectors that stay on disk until somebody computes with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each

ROWS_PER_TASK = 64


@dataclass(frozen=True, eq=False)
class FiledRows:
    """Stands in for the float32 array of `Vectors`, whose rows lie in bare files.

    Picking rows and joining sets of them read nothing. `np.asarray` reads the rows picked.
    """

    paths: tuple[Path, ...]
    places: Array  # (rows, 2): the number of each row's file, and its row there
    width: int
    ndim = 2

    @classmethod
    def of(cls, paths: Sequence[Path], counts: Sequence[int], width: int) -> FiledRows:
        """All the rows of files that hold so many each."""
        files = np.repeat(np.arange(len(paths)), counts)
        rows = np.concatenate([np.arange(count) for count in counts])
        return cls(tuple(paths), np.column_stack([files, rows]), width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.places)

    def followed_by(self, other: FiledRows) -> FiledRows:
        later = other.places + np.array([len(self.paths), 0])
        return FiledRows(self.paths + other.paths, np.vstack([self.places, later]), self.width)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, tuple):
            return replace(self, places=self.places[index])
        picked, columns = self[index[0]], np.arange(self.width)[index[1]]
        return np.asarray(picked)[:, columns] if columns.size else np.empty((len(picked), 0), "f4")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        out = np.empty(self.shape, np.float32)

        def read(rows: Array) -> None:
            path = self.paths[self.places[rows[0], 0]]
            try:
                with path.open("rb", buffering=0) as file:
                    for row in rows.tolist():
                        file.seek(4 * self.width * int(self.places[row, 1]))
                        if file.readinto(out[row].data) < 4 * self.width:
                            raise OSError("it is too short")
            except OSError as error:
                raise SreError(
                    f"cannot read {path} ({error}): delete its folder and run again"
                ) from error

        order = np.argsort(self.places[:, 0], kind="stable")
        by_file = np.split(order, np.flatnonzero(np.diff(self.places[order, 0])) + 1)
        parallel_each(read, [it[at] for it in by_file for at in blocks(len(it), ROWS_PER_TASK)])
        return out
