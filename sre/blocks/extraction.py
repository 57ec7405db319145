"""From features to i-vectors."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sre.blocks.arguments import frame_matrices, numbers, settings_of
from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import parallel_map, workers
from sre.core.stats import Stats
from sre.embedders import total_variability_training as extractor_training
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.embedders.total_variability import TotalVariability
from sre.frontend.frontend import Frontend
from sre.frontend.speech import SpeechSettings, build_speech_finder
from sre.gmm import training as ubm_training
from sre.gmm.batch import AnyUbm, batch_statistics
from sre.gmm.ubm import Ubm
from sre.scoring.scorer import Scorer
from sre.system.extraction import shard_rows
from sre.system.part import Part
from sre.system.settings import ONLY_PART, PartSettings, SystemSettings
from sre.system.system import System
from sre.training.stages import FEWEST_FRAMES


def train_ubm(cuts: Iterable[ArrayLike], components: int, **settings: Any) -> Ubm:
    """A diagonal mixture, from a (frames, features) matrix for each cut and keys of `[ubm]`.

    >>> cuts = np.random.default_rng(0).normal(size=(20, 100, 6))
    >>> train_ubm(cuts, 4).gmm.means.shape
    (4, 6)
    """
    chosen = settings_of(ubm_training.UbmSettings, {**settings, "components": components})
    frames = np.concatenate(frame_matrices(cuts))
    if len(frames) < FEWEST_FRAMES * components:
        raise SreError(f"{len(frames)} frames are too few for {components} components")
    wanted = min(chosen.frames_per_component * components, len(frames))
    sample = frames[np.random.default_rng(0).choice(len(frames), wanted, replace=False)]
    pieces = np.array_split(sample, max(round(wanted / ubm_training.SHARD_FRAMES), 1))
    with workers():
        return ubm_training.train_ubm(
            chosen, [partial(np.asarray, it) for it in pieces], components
        )


def statistics(ubm: AnyUbm, cuts: Iterable[ArrayLike]) -> Stats:
    """Baum-Welch statistics of a (frames, features) matrix for each cut. They are not centred.

    `counts` are (cuts, components), and `sums` (cuts, components, features).

    >>> cuts = np.random.default_rng(0).normal(size=(20, 100, 6))
    >>> stats = statistics(train_ubm(cuts, 4), cuts)
    >>> stats.counts.shape, stats.sums.shape, round(stats.counts[0].sum())
    ((20, 4), (20, 4, 6), 100)
    """
    matrices = frame_matrices(cuts)
    shards = [matrices[at] for at in shard_rows(len(matrices))]
    pieces = list(parallel_map(lambda it: batch_statistics(ubm, it, len(it)), shards))
    return Stats(np.vstack([it.counts for it in pieces]), np.vstack([it.sums for it in pieces]))


def train_total_variability(
    ubm: AnyUbm, stats: Stats, rank: int, **settings: Any
) -> TotalVariability:
    """An i-vector extractor, from many cuts' `statistics` and keys of `[ivector]`.

    Its `loadings` are (components, features, rank), with a lower rank if the data has no more.

    >>> cuts = np.random.default_rng(0).normal(size=(20, 100, 6))
    >>> ubm = train_ubm(cuts, 4)
    >>> train_total_variability(ubm, statistics(ubm, cuts), 3, iterations=1).loadings.shape
    (4, 6, 3)
    """
    chosen = settings_of(extractor_training.IvectorSettings, {**settings, "rank": rank})
    stats = _checked(stats, ubm.gmm.means)
    shards = [partial(stats.__getitem__, at) for at in shard_rows(len(stats))]
    with workers():
        return extractor_training.train_total_variability(chosen, ubm.gmm, shards, rank)


def ivectors(extractor: TotalVariability, stats: Stats) -> Array:
    """(cuts, rank) float32 posterior means, from `statistics`.

    >>> cuts = np.random.default_rng(0).normal(size=(20, 100, 6))
    >>> stats = statistics(ubm := train_ubm(cuts, 4), cuts)
    >>> ivectors(train_total_variability(ubm, stats, 3), stats).shape
    (20, 3)
    """
    stats = _checked(stats, extractor.whitening.means)
    shards = [stats[at] for at in shard_rows(len(stats))]
    return np.vstack(list(parallel_map(extractor.extract, shards)))


def ivector_system(
    frontend: Frontend, ubm: AnyUbm, extractor: TotalVariability, backend: Scorer | None = None
) -> System:
    """The blocks as an uncalibrated `System`, which can be saved and given to every command.

    Without a `backend` it extracts, and `sre.train(data, start=system)` finishes it.

    >>> from sre.blocks import frontend
    >>> cuts = np.random.default_rng(0).normal(size=(20, 100, 6))
    >>> ubm = train_ubm(cuts, 4)
    >>> extractor = train_total_variability(ubm, statistics(ubm, cuts), 3)
    >>> ivector_system(frontend(cepstra=2), ubm, extractor).parts[0].dimension
    3
    """
    (components, width), rank = ubm.gmm.means.shape, extractor.dimension
    if frontend.settings.dimension != width or extractor.loadings.shape[:2] != (components, width):
        raise SreError("the front end, the UBM and the extractor differ in their sizes")
    if backend and backend.dimension != rank:
        raise SreError(f"the back-end takes {backend.dimension} dimensions, not the rank of {rank}")
    embedder = GmmEmbedder(frontend, ubm, extractor)
    settings = PartSettings(
        frontend=frontend.settings,
        ubm=ubm_training.UbmSettings(components=components),
        ivector=extractor_training.IvectorSettings(rank=rank),
    )
    part = Part(ONLY_PART, embedder, backend, embedder.fingerprint())
    speech = build_speech_finder(SpeechSettings(), [frontend])
    return System([part], None, SystemSettings(parts={ONLY_PART: settings}), speech)


def _checked(stats: Stats, means: Array) -> Stats:
    counts, sums = numbers(stats.counts, "stats.counts"), numbers(stats.sums, "stats.sums")
    if sums.shape[1:] != means.shape or counts.shape != sums.shape[:2] or not len(counts):
        raise SreError(
            f"stats must have counts of (cuts, {len(means)}) and sums of (cuts, {len(means)}, "
            f"{means.shape[1]}), not {counts.shape} and {sums.shape}"
        )
    return Stats(np.ascontiguousarray(counts), np.ascontiguousarray(sums))
