"""Training mixtures by EM, growing them from one Gaussian by splitting."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import count
from operator import add
from typing import Annotated

import numpy as np
from msgspec import Meta, field

from sre.core.model import Array, Settings
from sre.core.parallel import Shard, blocks, cluster_map
from sre.core.progress import track
from sre.core.stats import Stats
from sre.gmm.mixture import Gmm
from sre.gmm.ubm import Shortlists, Ubm

SHARD_FRAMES = 2**14
VARIANCE_FLOOR = 0.005  # of each feature's overall variance
STARVED = 0.01  # of the mean count
EM_MIN_POSTERIOR = 0.005

# Frames for each component in successive iterations. Early steps are large and need few.
GROWING: tuple[int, ...] = (100,) * 8
REFINING = ((200,) * 8, (400, 400, 400, 400, 800, 800, 1600))  # each on new shortlists
GROWN_ON_SHORTLISTS = 1024  # components
SHORTLIST_FRAMES = 200
SHORTLIST_COVERAGE = 0.98  # of a cell's posterior mass


class UbmSettings(Settings, frozen=True):
    """The `[ubm]` table."""

    components: Annotated[int, Meta(ge=1, le=2**16)] | None = None
    scale: Annotated[float, Meta(gt=0)] = 1.0  # multiplies a size chosen from the data
    most: Annotated[int, Meta(ge=1)] = 2048  # and this limits it
    frames_per_component: Annotated[int, Meta(ge=10)] = 1200  # the size of the training sample
    selection: bool = True  # score each frame against a shortlist of the components
    min_posterior: Annotated[float, Meta(ge=1e-10, le=1)] = 0.025
    where: dict[str, str | tuple[str, ...]] = field(default_factory=dict)


def fit_gmm(
    frames: Array, components: int, *, iterations: int = 4, start: Gmm | None = None
) -> Gmm:
    """A small mixture, from frames in memory, with `iterations` of EM at each size."""
    pieces = [frames[at] for at in blocks(len(frames), SHARD_FRAMES)]
    overall = _single_gaussian(frames)
    gmm = start or overall
    for size in _sizes(len(gmm), components):
        for _ in range(iterations):
            expect = partial(_moments, Ubm(split(gmm, size, overall), None, EM_MIN_POSTERIOR))
            gmm = maximise(_total(map(expect, pieces)), overall)
    return split(gmm, components, overall)


def train_ubm(settings: UbmSettings, shards: Sequence[Shard[Array]], components: int) -> Ubm:
    """Each shard is a random sample of about SHARD_FRAMES frames; each iteration draws new ones."""
    turns = count()

    def draw(frames: int) -> list[Shard[Array]]:
        wanted = min(len(shards), -(-frames // SHARD_FRAMES))
        return [shards[next(turns) % len(shards)] for _ in range(wanted)]

    def improve(gmm: Gmm, frames_each: int, shortlists: Shortlists | None = None) -> Gmm:
        expect = partial(_shard_moments, Ubm(gmm, shortlists, EM_MIN_POSTERIOR))
        return maximise(_total(cluster_map(expect, draw(frames_each * len(gmm)))), overall)

    def shortlist(gmm: Gmm) -> Shortlists | None:
        if not settings.selection or components < 256:  # smaller mixtures gain nothing
            return None
        return learn_shortlists(gmm, cells, draw(SHORTLIST_FRAMES * len(gmm)))

    gmm = cells = overall = _single_gaussian(shards[0]())
    sizes = _sizes(1, components)
    # Shortlists hold back a mixture that is growing, so only the largest get them.
    small = [size for size in sizes if size < GROWN_ON_SHORTLISTS]
    for size in track(small, "Growing the UBM", len(small)):
        for frames_each in GROWING:
            gmm = improve(split(gmm, size, overall), frames_each)
        if size**2 <= 2 * components:  # balances scoring the cells against scoring a shortlist
            cells = gmm

    steps = [(size, GROWING) for size in sizes[len(small) :]]
    steps += [(components, schedule) for schedule in REFINING]
    for size, schedule in track(steps, "Refining the UBM", len(steps)):
        gmm = split(gmm, size, overall)
        shortlists = shortlist(gmm)
        for frames_each in schedule:
            gmm = improve(gmm, frames_each, shortlists)
            if len(gmm) < size:
                gmm = split(gmm, size, overall)
                shortlists = shortlist(gmm)
    return Ubm(gmm, shortlists, settings.min_posterior)


def maximise(moments: Stats, overall: Gmm) -> Gmm:
    """The M step. It leaves out starved components, for `split` to seed again."""
    counts = moments.counts
    fed = moments[counts >= min(max(STARVED * counts.mean(), 1), counts.max())]
    means, squares = np.hsplit(fed.sums / fed.counts[:, None], 2)
    variances = np.maximum(squares - means**2, VARIANCE_FLOOR * overall.variances)
    return Gmm(fed.counts / fed.counts.sum(), means, variances)


def split(gmm: Gmm, components: int, overall: Gmm) -> Gmm:
    """Cut the heaviest components in two, each across its widest feature."""
    while len(gmm) < components:
        heaviest = np.argsort(-gmm.weights, kind="stable")[: components - len(gmm)]
        widest = (gmm.variances[heaviest] / overall.variances).argmax(axis=1)
        weights, variances = gmm.weights.copy(), gmm.variances.copy()
        shift = np.zeros_like(gmm.means)
        # The mean and variance of half a Gaussian.
        shift[heaviest, widest] = np.sqrt(2 / np.pi * variances[heaviest, widest])
        variances[heaviest, widest] *= 1 - 2 / np.pi
        weights[heaviest] /= 2
        gmm = Gmm(
            np.concatenate([weights, weights[heaviest]]),
            np.concatenate([gmm.means - shift, (gmm.means + shift)[heaviest]]),
            np.concatenate([variances, variances[heaviest]]),
        )
    return gmm


def learn_shortlists(gmm: Gmm, cells: Gmm, shards: Sequence[Shard[Array]]) -> Shortlists:
    """For each cell, the fewest components that hold nearly all of its frames' posteriors."""
    mass = reduce(add, cluster_map(partial(_mass_by_cell, gmm, cells), shards))
    order = np.argsort(-mass, axis=1, kind="stable")
    ranked = np.take_along_axis(mass, order, axis=1)
    before = ranked.cumsum(axis=1) - ranked
    listed = np.empty(mass.shape, bool)
    np.put_along_axis(listed, order, before <= SHORTLIST_COVERAGE * mass.sum(axis=1)[:, None], 1)
    listed[mass.argmax(axis=0), np.arange(len(gmm))] = True  # no component may be out of reach
    return Shortlists(cells, listed)


def _mass_by_cell(gmm: Gmm, cells: Gmm, shard: Shard[Array]) -> Array:
    frames = shard()
    ubm = Ubm(gmm, None, EM_MIN_POSTERIOR)
    return ubm.accumulate(frames, cells.best_components(frames), len(cells), width=0).counts


def _moments(ubm: Ubm, frames: Array) -> Stats:
    """Counts, and sums of x and x² side by side."""
    return ubm.accumulate(frames, np.zeros(len(frames), int), 1, width=2 * frames.shape[1])[0]


def _shard_moments(ubm: Ubm, shard: Shard[Array]) -> Stats:
    return _moments(ubm, shard())


def _total(moments: Iterable[Stats]) -> Stats:
    return reduce(add, (Stats(it.counts.astype(float), it.sums.astype(float)) for it in moments))


def _single_gaussian(frames: Array) -> Gmm:
    variances = frames.var(axis=0, dtype=float, keepdims=True)
    variances[variances < 1e-10] = 1  # a constant feature has no scale of its own
    return Gmm(np.ones(1), frames.mean(axis=0, dtype=float, keepdims=True), variances)


def _sizes(start: int, end: int) -> list[int]:
    """Up to `end`, at most doubling each time."""
    return [*_sizes(start, (end + 1) // 2), end] if end > 2 * start else [end]
