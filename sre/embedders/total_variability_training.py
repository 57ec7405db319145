"""Training the i-vector extractor: PCA, then any number of EM iterations.

Both alternate two maps over statistics that stay on disk: one over shards of cuts, which gives a
short vector for each cut, and one over blocks of components, which gives their rows of T. No task
needs an accumulator for the whole model, so memory stays small and the tasks suit a cluster.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from sre.core.linalg import descending_eigh, product, whitener
from sre.core.model import Array, Settings
from sre.core.parallel import Shard, blocks, cluster_map, parallel_each, parallel_map
from sre.core.stats import Stats
from sre.embedders.total_variability import (
    COMPONENTS_AT_ONCE,
    TotalVariability,
    Whitening,
    packed_size,
)
from sre.gmm.mixture import Gmm

RELEVANCE = 4.0  # of the MAP offsets that PCA sees
LEAST_COUNT = 0.2  # frames; up to a third of a short cut's counts are smaller, and weigh little

type _Sparse = tuple[Array, Array]  # counts, and offsets that are zero wherever those are
type Supervectors = Callable[[Stats, slice], _Sparse]


class IvectorSettings(Settings, frozen=True):
    """The `[ivector]` table."""

    rank: Annotated[int, Meta(ge=1, le=4096)] | None = None
    scale: Annotated[float, Meta(gt=0)] = 1.0  # multiplies a rank chosen from the data
    most: Annotated[int, Meta(ge=1)] | None = None  # and this limits it
    cuts: Annotated[int, Meta(ge=100)] | None = None  # at most so many train it, drawn at random
    iterations: Annotated[int, Meta(ge=0)] = 2  # of EM; 0 is PCA alone
    exact_covariances: bool = False  # EM uses each cut's full posterior covariance
    spare_speakers: bool = False  # leave out those who will calibrate, if enough others remain
    half_precision: bool = False  # T is rounded to float16, which halves the model file
    where: dict[str, str | tuple[str, ...]] = field(default_factory=dict)


def train_total_variability(
    settings: IvectorSettings, gmm: Gmm, shards: Sequence[Shard[Stats]], rank: int
) -> TotalVariability:
    """From shards of statistics under `gmm`. The rank is lower if the data has no more."""
    model = principal_components(gmm, shards, rank, refinements=1 if settings.iterations else 2)
    for iteration in range(1, settings.iterations + 1):
        title = f"Extractor EM {iteration} of {settings.iterations}"
        model = em_step(model, shards, exact=settings.exact_covariances, title=title)
    if settings.half_precision:
        return TotalVariability(model.whitening, model.loadings.astype(np.float16))
    return model


def principal_components(
    gmm: Gmm, shards: Sequence[Shard[Stats]], rank: int, *, refinements: int
) -> TotalVariability:
    """Randomised PCA of the MAP mean offsets, scaled by sqrt(weight)/σ.

    The rank falls short of `rank` where the data has fewer directions.
    """
    whitening = Whitening(gmm.means.astype(np.float32), (gmm.variances**-0.5).astype(np.float32))
    supervectors = partial(_map_offsets, whitening, np.sqrt(gmm.weights).astype(np.float32))
    cuts, shrinkage = 0, np.zeros(len(gmm))
    for stats in (shard() for shard in shards):
        cuts += len(stats)
        shrinkage += (stats.counts / (stats.counts + RELEVANCE)).sum(axis=0)

    def directions_of(coordinates: Array) -> Array:
        basis = product(coordinates, whitener(_gram(coordinates), 1e-6).astype(np.float32))
        combine = partial(_combine_supervectors, supervectors, shards, basis)
        return _by_components(combine, len(gmm), "Extractor PCA")

    random = np.random.default_rng(0).standard_normal((cuts, rank + 10 + rank // 10), np.float32)
    directions = directions_of(random)
    for _ in range(refinements):
        project = partial(_project_supervectors, supervectors, directions)
        directions = directions_of(np.vstack(list(cluster_map(project, shards, "Extractor PCA"))))
    _, rotation = descending_eigh(_gram(directions))
    loadings = _rotated(directions, rotation[:, :rank] / np.sqrt(cuts))
    # Undo the weights, and the pull of MAP towards the UBM.
    loadings /= (np.sqrt(gmm.weights) * np.maximum(shrinkage / cuts, 0.02))[:, None, None]
    return TotalVariability(whitening, loadings)


@dataclass(frozen=True)
class Expectation:
    """Covariances are diagonals, or packed triangles where they are exact."""

    ivectors: Array  # (cuts, rank)
    uncertainty: Array  # for each component, Σ n·covariance
    mean_covariance: Array


def em_step(
    model: TotalVariability,
    shards: Sequence[Shard[Stats]],
    *,
    exact: bool,
    title: str | None = None,
) -> TotalVariability:
    """One iteration, with the minimum-divergence step.

    Unless `exact`, each posterior covariance is taken to be diagonal, which it nearly is on the
    axes that this step leaves, and which halves the work. A cut is then also taken not to touch a
    component to which it gives under `LEAST_COUNT` frames.
    """
    expected = _expect(model, shards, exact, title)
    regress = partial(_regress, model.whitening, shards, expected, exact)
    loadings = _by_components(regress, len(model.loadings), title, local=exact)

    scatter = _gram(expected.ivectors) / len(expected.ivectors)
    prior_root = np.linalg.cholesky(scatter + _square(expected.mean_covariance, model.dimension))
    occupancy = sum(shard().counts.sum(axis=0) for shard in shards)
    precision = _gram(loadings, np.repeat(occupancy, loadings.shape[1]))
    _, axes = descending_eigh(prior_root.T @ precision @ prior_root)
    return TotalVariability(model.whitening, _rotated(loadings, prior_root @ axes))


def _expect(
    model: TotalVariability, shards: Sequence[Shard[Stats]], exact: bool, title: str | None
) -> Expectation:
    from sre.core.blas import add_cross

    model = replace(model)  # a copy, whose large table goes when this returns
    model.table()
    width = packed_size(model.dimension) if exact else model.dimension
    uncertainty, total = np.zeros((len(model.loadings), width), np.float32), np.zeros(width)

    def add(counts: Array, covariances: Array, at: slice) -> None:
        add_cross(uncertainty[at], np.ascontiguousarray(counts[:, at]), covariances)

    ivectors = []
    posteriors = partial(_posteriors, model, exact)
    for counts, means, covariances in _mapper(local=exact)(posteriors, shards, title):
        ivectors.append(means)
        total += covariances.sum(axis=0)
        parallel_each(partial(add, counts, covariances), blocks(len(uncertainty), 2**25 // width))
    return Expectation(np.vstack(ivectors), uncertainty, total / sum(map(len, ivectors)))


def _posteriors(
    model: TotalVariability, exact: bool, shard: Shard[Stats]
) -> tuple[Array, Array, Array]:
    stats = shard()
    counts = _counted(stats.counts, exact)
    return counts, *model.posteriors(Stats(counts, stats.sums), full=exact)


def _regress(
    whitening: Whitening,
    shards: Sequence[Shard[Stats]],
    expected: Expectation,
    exact: bool,
    at: slice,
) -> Array:
    """The M step for some components: each is a least-squares fit of its offsets to i-vectors."""
    from sre.embedders.kernels import add_crosses, solve_regressions

    crosses = np.zeros((*whitening.means[at].shape, expected.ivectors.shape[1]), np.float32)
    counts = []
    for stats, ivectors in _with_rows(shards, expected.ivectors):
        counts.append(_counted(stats.counts[:, at], exact))
        add_crosses(counts[-1], whitening.offsets(stats, at), ivectors, crosses)
    solve_regressions(np.vstack(counts), expected.ivectors, expected.uncertainty[at], crosses)
    return crosses


def _counted(counts: Array, exact: bool) -> Array:
    return counts * (counts >= (0 if exact else LEAST_COUNT))


def _square(covariance: Array, rank: int) -> Array:
    """A diagonal or a packed triangle, as a symmetric matrix."""
    square = np.zeros((rank, rank))
    rows, columns = np.diag_indices(rank) if len(covariance) == rank else np.triu_indices(rank)
    square[rows, columns] = square[columns, rows] = covariance
    return square


def _map_offsets(whitening: Whitening, root_weights: Array, stats: Stats, at: slice) -> _Sparse:
    counts, offsets = np.array(stats.counts[:, at]), whitening.offsets(stats, at)
    offsets *= (root_weights[at] / (counts + np.float32(RELEVANCE)))[:, :, None]
    return counts, offsets


def _combine_supervectors(
    supervectors: Supervectors, shards: Sequence[Shard[Stats]], basis: Array, at: slice
) -> Array:
    from sre.embedders.kernels import add_crosses

    total = np.zeros((*shards[0]().sums[0, at].shape, basis.shape[1]), np.float32)
    for stats, rows in _with_rows(shards, basis):
        add_crosses(*supervectors(stats, at), rows, total)
    return total


def _project_supervectors(
    supervectors: Supervectors, directions: Array, shard: Shard[Stats]
) -> Array:
    from sre.embedders.kernels import add_projections

    stats = shard()
    total = np.zeros((len(stats), directions.shape[2]), np.float32)
    for at in blocks(len(directions), COMPONENTS_AT_ONCE):
        add_projections(*supervectors(stats, at), directions[at], total)
    return total


def _with_rows(shards: Sequence[Shard[Stats]], rows: Array) -> Iterator[tuple[Stats, Array]]:
    """Each shard, with its own part of an array that has a row for every cut."""
    start = 0
    for shard in shards:
        stats = shard()
        yield stats, rows[start : start + len(stats)]
        start += len(stats)


def _by_components(
    task: Callable[[slice], Array], components: int, title: str | None, *, local: bool = False
) -> Array:
    runs = blocks(components, COMPONENTS_AT_ONCE)
    return np.concatenate(list(_mapper(local=local)(task, runs, title)))


def _mapper(*, local: bool) -> Callable[..., Iterator[Any]]:
    """Exact covariances are too large to send between machines."""
    return parallel_map if local else cluster_map


def _flat(loadings: Array) -> Array:
    return loadings.reshape(-1, loadings.shape[-1])


def _rotated(loadings: Array, rotation: Array) -> Array:
    rows = product(_flat(loadings), rotation.astype(np.float32))
    return rows.reshape(*loadings.shape[:-1], -1)


def _gram(rows: Array, weights: Array | None = None) -> Array:
    """The weighted sum of the outer products of all rows, in float64."""
    rows = _flat(rows)

    def partial_sum(at: slice) -> Array:
        block = rows[at] if weights is None else rows[at] * np.sqrt(weights[at, None])
        return (block.T @ block).astype(float)

    return reduce(np.add, parallel_map(partial_sum, blocks(len(rows), 4096)))
