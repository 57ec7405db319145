"""What an i-vector leaves unexplained, as a supervector.

A subspace learnt from a few hundred speakers misses most of what marks a new one. The rest is
spread thinly over the whole supervector, where a plain cosine can gather it once the subspace, with
its channels and noises, is taken out.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, field

from sre.core.model import Array, Model, Settings
from sre.core.stats import Stats
from sre.embedders.total_variability import TotalVariability


class ResidualSettings(Settings, frozen=True):
    """The `[residual]` table."""

    rank: Annotated[int, Meta(ge=1, le=4096)] | None = None  # of the subspace that is taken out
    scale: Annotated[float, Meta(gt=0)] = 1.0  # multiplies a rank chosen from the data
    cuts: Annotated[int, Meta(ge=100)] = 5000  # train the subspace; as many others, the back-end
    where: dict[str, str | tuple[str, ...]] = field(default_factory=dict)


class Residual(Model, frozen=True, tag="Residual"):
    """Statistics to a supervector, less all that `subspace` explains."""

    subspace: TotalVariability
    relevance: float = 0.1  # frames; quietens the components that a cut barely touches

    @property
    def dimension(self) -> int:
        return self.subspace.whitening.means.size

    def extract(self, stats: Stats) -> Array:
        """(cuts, components * features): (f - n·Tw)/√n, so that all entries are equally noisy."""
        counts = stats.counts[:, :, None]
        explained = self.subspace.supervectors(self.subspace.extract(stats))
        explained *= counts
        residuals = self.subspace.whitening.offsets(stats, slice(0, None))
        residuals -= explained
        residuals *= 1 / np.sqrt(counts + np.float32(self.relevance))
        return residuals.reshape(len(stats), self.dimension)
