"""The i-vector extractor. A cut's mixture means are μ + Tw, where w is standard normal."""

from collections.abc import Iterator
from functools import cached_property
from threading import Lock

import numpy as np

from sre.core.model import Array, Model
from sre.core.parallel import blocks, parallel_each
from sre.core.stats import Stats

COMPONENTS_AT_ONCE = 32
LARGE_TABLE = 2**26  # entries
PRECISIONS_AT_ONCE = 17_500_000  # entries: half a shard of cuts at rank 600
FEW_CUTS = 4  # are done sooner without a large table
_building_table = Lock()


class Whitening(Model, frozen=True, tag="Whitening"):
    """Centres each component's statistics and gives its frames unit covariance."""

    means: Array  # (components, features)
    whiteners: Array  # (components, features), or (components, features, features) to left-multiply

    def offsets(self, stats: Stats, at: slice) -> Array:
        """(cuts, components in `at`, features)."""
        from sre.embedders.kernels import centre

        means, whiteners = (np.asarray(it[at], np.float32) for it in (self.means, self.whiteners))
        if whiteners.ndim == 2:
            return centre(stats.counts, stats.sums, at.start, means, whiteners)
        centred = centre(stats.counts, stats.sums, at.start, means, np.ones_like(means))
        return np.ascontiguousarray((centred.swapaxes(0, 1) @ whiteners.mT).swapaxes(0, 1))


class TotalVariability(Model, frozen=True, tag="TotalVariability"):
    """Turns statistics into i-vectors: the posterior means of w, where a cut's means are m + Tw."""

    whitening: Whitening
    loadings: Array  # T, whitened: (components, features, rank), float32 or float16

    @property
    def dimension(self) -> int:
        return self.loadings.shape[2]

    def extract(self, stats: Stats) -> Array:
        """The i-vectors of a batch: (cuts, rank) posterior means of w."""
        return self.posteriors(stats)[0]

    def posteriors(self, stats: Stats, *, full: bool = False) -> tuple[Array, Array]:
        """The posterior means of w, and its covariances.

        These are packed triangles if `full`, and otherwise diagonals with the same determinant.
        """
        from sre.embedders.kernels import solve_posteriors

        means = self.projections(stats)
        width = packed_size(self.dimension) if full else self.dimension
        covariances = np.empty((len(means), width), np.float32)
        for cuts, precisions in self._precisions(stats.counts):
            solve_posteriors(precisions, means[cuts], covariances[cuts])
        return means, covariances

    def running(self, stats: Stats) -> Array:
        """(entries, rank) i-vectors of the first entry, the first two together, and so on.

        The sums run over projections and precisions, since a short step touches few components.
        """
        from sre.embedders.kernels import solve_posteriors

        means = self.projections(stats).cumsum(axis=0)
        unused, total = np.empty_like(means), np.zeros(1, np.float32)
        for entries, precisions in self._precisions(stats.counts):
            for precision in precisions:
                total = np.add(precision, total, out=precision)
            total = total.copy()  # the next block overwrites this one
            solve_posteriors(precisions, means[entries], unused[entries])
        return means

    def projections(self, stats: Stats) -> Array:
        """Tᵀ times each cut's whitened statistics."""
        from sre.embedders.kernels import add_projections

        total = np.zeros((len(stats), self.dimension), np.float32)
        for at in blocks(len(self.loadings), COMPONENTS_AT_ONCE):
            counts = np.array(stats.counts[:, at], np.float32)
            add_projections(counts, self.whitening.offsets(stats, at), self._loadings[at], total)
        return total

    def supervectors(self, ivectors: Array) -> Array:
        """Tw for each i-vector: (cuts, components, features), whitened."""
        flat = ivectors @ self._loadings.reshape(-1, self.dimension).T
        return flat.reshape(len(ivectors), *self.loadings.shape[:2])

    def table(self) -> Array:
        """TcᵀTc for each c, packed, for `sparse_product`. Built once, by all workers."""
        with _building_table:
            return self._table

    def _precisions(self, counts: Array) -> Iterator[tuple[slice, Array]]:
        """Σ nc TcᵀTc, packed, for as many cuts at a time as fit in about 70 MB."""
        from sre.core.sparse import STRIP, sparse_product
        from sre.embedders.kernels import weighted_gram

        packed = packed_size(self.dimension)
        large = len(self.loadings) * packed >= LARGE_TABLE
        if large and 0 < len(counts) <= FEW_CUTS and "_table" not in vars(self):
            yield slice(None), np.stack([weighted_gram(self._loadings, cut) for cut in counts])
            return
        table = self.table()
        most = min(len(counts), max(PRECISIONS_AT_ONCE // packed, 1))
        buffer = np.empty((most, len(table) * STRIP), np.float32)
        for cuts in blocks(len(counts), most or 1):
            sparse_product(counts[cuts], table, out := buffer[: len(counts[cuts])])
            yield cuts, out

    @cached_property
    def _loadings(self) -> Array:
        return np.ascontiguousarray(self.loadings, np.float32)

    @cached_property
    def _table(self) -> Array:
        from sre.core.sparse import empty_table
        from sre.embedders.kernels import packed_grams

        loadings = self._loadings
        table = empty_table(len(loadings), packed_size(self.dimension))
        runs = blocks(len(loadings), COMPONENTS_AT_ONCE)
        parallel_each(lambda at: packed_grams(loadings[at], table, at.start), runs)
        return table


def packed_size(rank: int) -> int:
    """Entries in the upper triangle of a matrix, which is packed row by row."""
    return rank * (rank + 1) // 2
