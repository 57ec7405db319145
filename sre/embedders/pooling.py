"""What an embedder knows of some speech, as totals that add up across cuts and over time."""

import numpy as np
from msgspec.structs import replace

from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.stats import Stats
from sre.embedders.base import Embedder
from sre.embedders.gmm_embedder import SPANS_AT_ONCE, GmmEmbedder
from sre.embedders.network.embedder import Network
from sre.embedders.total_variability import TotalVariability
from sre.frontend.cut import Cut

WHOLE_CUT = np.array([[0, np.inf]])


class Pooling:
    """For any embedder: the mean of its vectors, each weighted by its seconds of voice."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder, self.width = embedder, embedder.dimension + 1

    def totals(self, cut: Cut, spans: Array | None = None) -> Array:
        """(spans, width) for (count, 2) spans, or one row for the cut. No speech gives zeros."""
        edges = cut.timeline.spliced_times(WHOLE_CUT if spans is None else spans)
        vectors = self._embedder.embed(cut, spans)
        return np.nan_to_num(
            np.diff(edges) * np.column_stack([vectors, np.isfinite(vectors[:, 0])])
        )

    def vectors(self, totals: Array) -> Array:
        """(count, width) totals to (count, dimension) float32. Zeros give zeros."""
        vectors = np.zeros((len(totals), self._embedder.dimension), np.float32)
        if (heard := totals.any(axis=1)).any():
            vectors[heard] = self._finish(totals[heard])
        return vectors

    def running(self, cut: Cut, ends: Array, before: Array) -> Array:
        """(ends, dimension): the totals `before`, with the cut up to each of some rising times."""
        return self.vectors(before + self.totals(cut, np.column_stack([0 * ends, ends])))

    def _finish(self, totals: Array) -> Array:
        return totals[:, :-1] / totals[:, -1:]


class _Moments(Pooling):
    """The sums that a network's head takes: of its frames' weights, values and squares."""

    def __init__(self, network: Network) -> None:
        self._embedder, self._head = network, network.head
        self.width = sum(it.shape[1] for it in network.head.session.get_inputs())
        self._headless = replace(network, head=lambda *sums: [np.hstack(sums)], outputs=self.width)

    def totals(self, cut: Cut, spans: Array | None = None) -> Array:
        return np.nan_to_num(self._headless.embed(cut, spans))

    def _finish(self, totals: Array) -> Array:
        return self._head(*(it.astype(np.float32) for it in np.hsplit(totals, 3)))[0]


class _Statistics(Pooling):
    """Baum-Welch statistics: the counts, and then the sums."""

    _embedder: GmmEmbedder

    def __init__(self, embedder: GmmEmbedder) -> None:
        self._embedder, (ubm, self._extractor) = embedder, embedder.stages
        self._shape, self.width = ubm.gmm.means.shape, len(ubm.gmm) + ubm.gmm.means.size

    def totals(self, cut: Cut, spans: Array | None = None) -> Array:
        features = cut.features(self._embedder.frontend)
        return self._flat(
            self._embedder.statistics(features, WHOLE_CUT if spans is None else spans)
        )

    def running(self, cut: Cut, ends: Array, before: Array) -> Array:
        features, rows = cut.features(self._embedder.frontend), []
        steps = np.column_stack([np.append(0, ends[:-1]), ends])
        for at in blocks(len(steps), SPANS_AT_ONCE):
            totals = self._flat(self._embedder.statistics(features, steps[at]))
            totals[0] += before
            before = totals.sum(axis=0, dtype=float)
            if isinstance(self._extractor, TotalVariability):
                rows.append(self._extractor.running(self._stats(totals)))
            else:
                rows.append(self.vectors(totals.cumsum(axis=0)))
        return np.concatenate(rows)

    def _finish(self, totals: Array) -> Array:
        return self._extractor.extract(self._stats(totals))

    def _flat(self, stats: Stats) -> Array:
        return np.hstack([stats.counts, stats.sums.reshape(len(stats), -1)])

    def _stats(self, totals: Array) -> Stats:
        counts, sums = (it.astype(np.float32) for it in np.hsplit(totals, [self._shape[0]]))
        return Stats(counts, sums.reshape(-1, *self._shape))


def pooling_of(embedder: Embedder) -> Pooling:
    """The way of pooling that loses least for this kind of embedder."""
    if isinstance(embedder, GmmEmbedder):
        return _Statistics(embedder)
    return _Moments(embedder) if isinstance(embedder, Network) else Pooling(embedder)
