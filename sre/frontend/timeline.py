"""Some regions of a cut laid end to end, and the times on both sides of that splice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sre.core.model import Array
from sre.frontend.sad.decisions import to_mask, to_spans

GRID = 0.01  # seconds; with regions on it, frames hold the samples that they would in the whole


@dataclass(frozen=True, eq=False)
class Timeline:
    """Maps the times and samples of a cut to those of its regions alone."""

    regions: Array  # (count, 2) starts and ends in seconds, in order and apart

    @classmethod
    def of(cls, spans: Array, seconds: float) -> Timeline:
        """From any (count, 2) spans in a cut of this length. They may overlap."""
        kept = to_mask(spans, int(np.ceil(seconds / GRID)), GRID)
        return cls(np.minimum(to_spans(kept, GRID), seconds))

    @property
    def seconds(self) -> float:
        return float(np.diff(self.regions).sum())

    def splice(self, samples: Array, rate: int, *, in_place: bool = False) -> Array:
        """The regions' samples. `in_place` overwrites the input, so hours need no second copy."""
        pieces = [samples[start:end] for start, end in np.rint(self.regions * rate).astype(int)]
        if len(pieces) == 1:
            return pieces[0]
        spliced, end = samples if in_place else np.empty_like(samples), 0
        for piece in pieces:
            spliced[end : (end := end + len(piece))] = piece
        return spliced[:end]

    def spliced_times(self, times: Array) -> Array:
        """Where times of the cut fall in the splice. A time between two regions is their joint."""
        return np.interp(times, self.regions.ravel(), self._edges)

    def cut_times(self, times: Array) -> Array:
        """Where times of the splice lie in the cut."""
        return np.interp(times, self._edges, self.regions.ravel())

    @cached_property
    def _edges(self) -> Array:
        return np.repeat(np.append(0, np.diff(self.regions).cumsum()), 2)[1:-1]
