"""I-vectors and supervectors: a front end, a UBM's statistics, and an extractor."""

import numpy as np

from sre.core.model import Array
from sre.core.parallel import blocks, cluster
from sre.core.stats import Stats
from sre.embedders.base import Batch, Embedder, Spans, untrained
from sre.embedders.ipdf import Ipdf
from sre.embedders.residual import Residual
from sre.embedders.total_variability import FEW_CUTS, TotalVariability
from sre.frontend.cut import Cut
from sre.frontend.frontend import Features, Frontend
from sre.gmm.batch import AnyUbm, StatsBatch, batch_statistics
from sre.io.model_file import digest

Extractor = TotalVariability | Ipdf | Residual

SPANS_AT_ONCE = 192


class GmmEmbedder(Embedder, frozen=True, tag="GmmEmbedder"):
    """Frames, then statistics, then a vector. Training fills in the stages one by one."""

    frontend: Frontend
    ubm: AnyUbm | None = None
    extractor: Extractor | None = None
    stored_features: bool = False  # it was trained on them, so its front end is not theirs

    @property
    def rate(self) -> int:
        return self.frontend.settings.rate

    @property
    def dimension(self) -> int:
        return self.stages[1].dimension

    @property
    def two_sided(self) -> bool:
        return self.frontend.two_sided

    @property
    def trained(self) -> bool:
        return self.extractor is not None

    @property
    def stages(self) -> tuple[AnyUbm, Extractor]:
        if self.ubm is None or self.extractor is None:
            raise untrained("extractor")
        return self.ubm, self.extractor

    def embed(self, cut: Cut, spans: Spans | None = None) -> Array:
        """Features are normalised over the whole cut, and each entry sums its own frames."""
        extractor, features = self.stages[1], cut.features(self.frontend)
        entries = [np.array([0, np.inf])] if spans is None else spans
        vectors = np.empty((len(entries), self.dimension), np.float32)
        for at in blocks(len(entries), SPANS_AT_ONCE):
            stats = self.statistics(features, entries[at])
            vectors[at] = extractor.extract(stats)
            vectors[at][~stats.counts.any(axis=1)] = np.nan
        return vectors

    def statistics(self, features: Features, spans: Spans) -> Stats:
        """A batch with an entry for each of `spans`, from the frames whose middles lie in it."""
        entries = (_frames_within(features, entry) for entry in spans)
        return batch_statistics(self.stages[0], entries, len(spans))

    def fingerprint(self) -> str:
        return digest(self.frontend, *self.stages)

    def prepare(self, cuts: int) -> None:
        extractor = self.extractor
        subspace = extractor.subspace if isinstance(extractor, Residual) else extractor
        if isinstance(subspace, TotalVariability) and cuts > FEW_CUTS and cluster.get() is None:
            subspace.table()

    def batch(self, most: int) -> Batch:
        return _StatisticsFirst(self, most)


class _StatisticsFirst(Batch):
    """Aligning frames and solving for i-vectors are much faster for many cuts together."""

    def __init__(self, embedder: GmmEmbedder, most: int) -> None:
        ubm, self._extractor = embedder.stages
        self._frontend, self._stats = embedder.frontend, StatsBatch(ubm, most)

    def add(self, cut: Cut) -> None:
        self._stats.add(cut.features(self._frontend).frames)

    def vectors(self) -> Array:
        return self._extractor.extract(self._stats.stats())


def _frames_within(features: Features, spans: Array) -> Array:
    """A frame that several of the spans cover counts once."""
    edges = features.times.searchsorted(np.reshape(spans, (-1, 2)))
    if len(edges) == 1:
        return features.frames[slice(*edges[0])]
    rows = np.concatenate([np.arange(0), *(np.arange(*it) for it in edges)])
    return features.frames[np.unique(rows)]
