"""The universal background model: from frames to Baum-Welch statistics."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sre.core.model import Array, Model
from sre.core.parallel import blocks
from sre.core.stats import Stats
from sre.gmm.mixture import Gmm, expand

FRAMES_AT_ONCE = 2**15


class Shortlists(Model, frozen=True, tag="Shortlists"):
    """Gaussian selection. A frame's best cell says which components are worth scoring."""

    cells: Gmm
    listed: Array  # (cells, components) bool


class Ubm(Model, frozen=True, tag="Ubm"):
    """A mixture that aligns frames. Posteriors under `min_posterior` are dropped."""

    gmm: Gmm
    shortlists: Shortlists | None = None  # None scores every component for every frame
    min_posterior: float = 0.025

    def statistics(self, cuts: Sequence[Array]) -> Stats:
        """A batch with an entry for each (frames, features) array."""
        owners = np.repeat(np.arange(len(cuts)), [len(cut) for cut in cuts])
        frames = np.concatenate(cuts, dtype=np.float32)
        return self.accumulate(frames, owners, len(cuts), frames.shape[1])

    def accumulate(self, frames: Array, owners: Array, entries: int, width: int) -> Stats:
        """Sums of the first `width` columns of the expanded frames, each in its owner's entry."""
        from sre.gmm.kernels import accumulate

        counts = np.zeros((entries, len(self.gmm)), np.float32)
        sums = np.zeros((*counts.shape, width), np.float32)
        for chosen, components, coefficients in self._candidates(frames):
            rows = expand(frames[chosen])
            scores = rows @ coefficients.T
            accumulate(scores, components, rows, owners[chosen], self.min_posterior, counts, sums)
        return Stats(counts, sums)

    def _candidates(self, frames: Array) -> Iterator[tuple[Array | slice, Array, Array]]:
        """Sets of frames, each with the components to score it against and their coefficients."""
        if self.shortlists is None:
            for at in self.gmm.blocks(len(frames)):
                yield at, np.arange(len(self.gmm)), self.gmm.coefficients
            return
        for run in blocks(len(frames), FRAMES_AT_ONCE):
            cells = self.shortlists.cells.best_components(frames[run]).astype(np.int16)
            order = np.argsort(cells, kind="stable") + run.start
            for cell, members in enumerate(np.split(order, np.cumsum(np.bincount(cells))[:-1])):
                for at in blocks(len(members), 512):
                    yield members[at], *self._shortlisted[cell]

    @cached_property
    def _shortlisted(self) -> list[tuple[Array, Array]]:
        assert self.shortlists
        lists = [np.flatnonzero(listed) for listed in self.shortlists.listed]
        return [(components, self.gmm.coefficients[components]) for components in lists]
