"""One vector for each cut: i-vectors, supervectors or any other toolkit's embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.filed_rows import FiledRows
from sre.core.model import Array

Selection = Mapping[str, str | tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each cut. An id repeats only where one cut enrols several models."""

    ids: list[str]
    array: Array  # (cuts, dimension) float32; in training, `FiledRows` if they are large
    labels: dict[str, Array] = field(default_factory=dict)  # strings as on Segment, "" if unknown
    quality: dict[str, Array] = field(default_factory=dict)  # floats: duration, snr, reverberation
    fingerprint: str | None = None  # of the extractor; None for other toolkits' vectors

    def __post_init__(self) -> None:
        if self.array.ndim != 2 or len(self.array) != len(self.ids):
            raise SreError(
                f"{len(self.ids)} ids need an array with a row for each, not one of shape "
                f"{self.array.shape}"
            )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def dimension(self) -> int:
        return self.array.shape[1]

    def label(self, name: str) -> Array:
        return self.labels.get(name, np.full(len(self), ""))

    def with_array(self, array: Array) -> Vectors:
        return replace(self, array=array)

    def take(self, rows: Array | slice) -> Vectors:
        """The rows picked by numbers, a mask or a slice."""
        return Vectors(
            [self.ids[row] for row in np.arange(len(self))[rows]],
            self.array[rows],
            {name: column[rows] for name, column in self.labels.items()},
            {name: column[rows] for name, column in self.quality.items()},
            self.fingerprint,
        )

    def where(self, selection: Selection) -> Vectors:
        """The rows whose labels match, such as `{"channel": ("tel", "mic")}`."""
        return self.take(matching(self.labels, selection)) if selection else self

    def require_finite(self) -> None:
        with np.errstate(all="ignore"):  # a sum needs no copy, and is finite only if its terms are
            doubtful = np.flatnonzero(~np.isfinite(np.einsum("ij->i", self.array)))
        broken = doubtful[~np.isfinite(self.array[doubtful]).all(axis=1)]
        if len(broken):
            names = examples(self.ids[row] for row in broken)
            raise SreError(f"NaN or infinity in the vectors of {names}: remove or re-extract them")

    @staticmethod
    def concatenate(pieces: Sequence[Vectors]) -> Vectors:
        """A label that a piece lacks is "" there, and a quality measure NaN."""

        def measure(piece: Vectors, name: str) -> Array:
            return piece.quality.get(name, np.full(len(piece), np.nan, np.float32))

        labels = dict.fromkeys(name for piece in pieces for name in piece.labels)
        measures = dict.fromkeys(name for piece in pieces for name in piece.quality)
        return Vectors(
            [name for piece in pieces for name in piece.ids],
            _stack([piece.array for piece in pieces]),
            {name: np.concatenate([piece.label(name) for piece in pieces]) for name in labels},
            {name: np.concatenate([measure(piece, name) for piece in pieces]) for name in measures},
            pieces[0].fingerprint,
        )


def _stack(arrays: Sequence[Any]) -> Any:
    if all(isinstance(it, FiledRows) for it in arrays):
        return reduce(FiledRows.followed_by, arrays)
    return np.concatenate(arrays)


def label_columns(rows: Sequence[Mapping[str, str]]) -> dict[str, Array]:
    """The labels of segments, as the columns that `Vectors` holds."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, "") for row in rows]) for name in names}


def quality_columns(rows: Sequence[Mapping[str, float]]) -> dict[str, Array]:
    """The quality measures of cuts, as the columns that `Vectors` holds."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows], np.float32) for name in names}


def matching(labels: Mapping[str, Array], selection: Selection) -> Array:
    """A mask of the rows that have one of the wanted values in every selected label."""
    for name in selection:
        if name not in labels:
            raise SreError(f"the settings select cuts by {name}, but the data has no utt2{name}")
    mask = np.all([np.isin(labels[name], wanted) for name, wanted in selection.items()], axis=0)
    if not mask.any():
        raise SreError(f"no cut has the labels {dict(selection)}: check the settings' selection")
    return mask
