"""The statistics of many cuts, gathered as their frames come."""

from collections.abc import Iterable

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.stats import Stats
from sre.gmm.full import FullUbm
from sre.gmm.ubm import FRAMES_AT_ONCE, Ubm

AnyUbm = Ubm | FullUbm


class StatsBatch:
    """Collects the statistics of up to `most` cuts, holding only a few cuts' frames at a time."""

    def __init__(self, ubm: AnyUbm, most: int) -> None:
        shape = most, *ubm.gmm.means.shape
        self._ubm, self._done = ubm, 0
        self._stats = Stats(np.empty(shape[:2], np.float32), np.empty(shape, np.float32))
        self._waiting: list[Array] = []

    def add(self, frames: Array) -> None:
        """One more cut's (frames, features)."""
        if frames.shape[1] != (wanted := self._ubm.gmm.means.shape[1]):
            raise SreError(f"the model takes features of dimension {wanted}, not {frames.shape[1]}")
        self._waiting.append(frames)
        if sum(map(len, self._waiting)) >= FRAMES_AT_ONCE // 2:
            self.stats()

    def stats(self) -> Stats:
        """A batch with an entry for each cut so far."""
        if self._waiting:
            new = self._ubm.statistics(self._waiting)
            rows = slice(self._done, self._done + len(new))
            self._stats.counts[rows], self._stats.sums[rows] = new.counts, new.sums
            self._done, self._waiting = rows.stop, []
        return self._stats[: self._done]


def batch_statistics(ubm: AnyUbm, cuts: Iterable[Array], most: int) -> Stats:
    """A batch with an entry for each of up to `most` (frames, features) arrays."""
    batch = StatsBatch(ubm, most)
    for frames in cuts:
        batch.add(frames)
    return batch.stats()
