"""IPDF supervectors: their dot product is an approximate KL kernel between adapted mixtures."""

import logging
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from sre.core.groups import Groups
from sre.core.linalg import descending_eigh, product
from sre.core.model import Array, Model, Settings
from sre.core.parallel import Shard, parallel_map
from sre.core.stats import Stats
from sre.gmm.mixture import Gmm

log = logging.getLogger(__name__)

POWER_ITERATIONS = 4
SPARE_DIRECTIONS = 32


class IpdfSettings(Settings, frozen=True):
    """The `[ipdf]` table."""

    relevance: Annotated[float, msgspec.Meta(gt=0)] = 0.01  # of MAP adaptation
    corank: Annotated[int, msgspec.Meta(ge=0)] = 64  # nuisance directions that NAP removes
    where: dict[str, str | tuple[str, ...]] = msgspec.field(default_factory=dict)  # NAP's cuts


class Ipdf(Model, frozen=True, tag="Ipdf"):
    """Statistics to the offsets of MAP-adapted means, less their nuisance directions."""

    gmm: Gmm
    relevance: float
    nuisance: Array  # (corank, components * features) orthonormal rows

    @property
    def dimension(self) -> int:
        return self.gmm.means.size

    def extract(self, stats: Stats) -> Array:
        """(cuts, components * features). NAP acts under the UBM's weights, the kernel the cut's."""
        offsets = mean_offsets(stats, self.gmm, relevance=self.relevance)
        offsets -= (offsets @ self.nuisance.T) @ self.nuisance
        frames = np.maximum(stats.counts.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        by_component = offsets.reshape(stats.sums.shape)
        by_component *= np.sqrt(stats.counts / frames / self.gmm.weights)[:, :, None]
        return offsets


def mean_offsets(stats: Stats, gmm: Gmm, *, relevance: float) -> Array:
    """(cuts, components * features) MAP means less the UBM's, in the metric of the UBM."""
    counts = stats.counts.astype(np.float32)[:, :, None]
    offsets = stats.sums.astype(np.float32)
    offsets -= counts * gmm.means.astype(np.float32)
    offsets /= counts + np.float32(relevance)
    offsets *= np.sqrt(gmm.weights[:, None] / gmm.variances).astype(np.float32)
    return offsets.reshape(len(stats), gmm.means.size)


def train_ipdf(
    settings: IpdfSettings, gmm: Gmm, shards: Sequence[Shard[Stats]], speakers: Array
) -> Ipdf:
    """Weighted NAP. `speakers` has a name for each cut of the shards, or "" where it is unknown."""
    groups = Groups.of(speakers)
    repeated = [
        cuts
        for name, cuts in zip(groups.names, groups.members, strict=True)
        if name and len(cuts) > 1
    ]
    # Removing every direction that was seen would leave each speaker's cuts identical.
    freedom = min(sum(len(cuts) - 1 for cuts in repeated), gmm.means.size)
    corank = min(settings.corank, freedom // 2)
    if corank < settings.corank:
        log.warning(
            "NAP removes %d directions, not %d: too few cuts share a speaker, or too small a UBM",
            corank,
            settings.corank,
        )
    if corank == 0:
        return Ipdf(gmm, settings.relevance, np.zeros((0, gmm.means.size), np.float32))

    def load(shard: Shard[Stats]) -> tuple[Array, Array]:
        stats = shard()
        return mean_offsets(stats, gmm, relevance=settings.relevance), stats.counts.sum(axis=1)

    offsets = np.empty((len(speakers), gmm.means.size), np.float32)
    frames = np.empty(len(speakers), np.float32)
    done = 0
    for rows, counts in parallel_map(load, shards, "NAP"):
        offsets[done : done + len(rows)], frames[done : done + len(rows)] = rows, counts
        done += len(rows)
    weights = np.zeros_like(frames)
    for cuts in repeated:
        offsets[cuts] -= frames[cuts] @ offsets[cuts] / frames[cuts].sum()
        weights[cuts] = frames[cuts]
    offsets *= np.sqrt(weights / weights.sum())[:, None]
    return Ipdf(gmm, settings.relevance, _leading_directions(offsets, corank))


def _leading_directions(rows: Array, count: int) -> Array:
    """The top eigenvectors of rowsᵀ·rows as rows, by subspace iteration on all the workers."""
    width = min(count + SPARE_DIRECTIONS, *rows.shape)
    mixing = np.random.default_rng(0).standard_normal((len(rows), width), np.float32)
    for _ in range(POWER_ITERATIONS):
        mixing = np.linalg.qr(product(rows, product(mixing.T, rows).T)).Q
    basis = np.linalg.qr(product(mixing.T, rows).T).Q
    projected = product(rows, basis)
    rotation = descending_eigh(projected.T @ projected)[1][:, :count]
    return (basis @ rotation).T.astype(np.float32, order="C")
