"""The costly stages of training: from stored features to a UBM, an extractor and vectors."""

import logging
import math
import sys
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from msgspec.structs import replace

from sre.core.errors import SreError
from sre.core.filed_rows import FiledRows
from sre.core.model import Array
from sre.core.parallel import Shard, cluster_map, parallel_each
from sre.core.stats import Stats
from sre.core.vectors import Vectors
from sre.embedders.gmm_embedder import Extractor, GmmEmbedder
from sre.embedders.ipdf import Ipdf, IpdfSettings, train_ipdf
from sre.embedders.residual import Residual, ResidualSettings
from sre.embedders.total_variability import TotalVariability
from sre.embedders.total_variability_training import IvectorSettings, train_total_variability
from sre.gmm.batch import AnyUbm, StatsBatch
from sre.gmm.training import SHARD_FRAMES, UbmSettings, train_ubm
from sre.gmm.ubm import Ubm
from sre.io.model_file import digest
from sre.scoring.sample import trial_speaker_names
from sre.system.settings import ExtractorSettings
from sre.training.feature_store import FeatureSet, FeatureShard
from sre.training.workspace import Workspace, map_array, save_array, timed

log = logging.getLogger(__name__)

FEWEST_FRAMES = 10  # for each component
RESIDUAL_RANK = 100
LONGEST_IN_MEMORY = 4096  # dimensions; longer vectors have no covariance, and are read as needed
MOST_IN_MEMORY = 2**24  # numbers in a part's vectors; more are read as needed too
SPARE_SPEAKERS = 200  # must remain to train an extractor, for those who calibrate to be spared


def ubm_stage(settings: UbmSettings, features: FeatureSet, workspace: Workspace) -> Ubm:
    features = features.where(settings.where)
    path = workspace.path("ubm", features.key, settings)
    frames = int(features.lengths.sum())
    original_frames = int(features.lengths[_originals(features)].sum())
    components = settings.components or _components_for(original_frames, settings)
    if frames < FEWEST_FRAMES * components:
        raise SreError(
            f"{frames} frames of speech are too few for {components} components: add audio or "
            "lower ubm.components"
        )
    log.info("UBM: %d components, for %s frames of speech", components, f"{frames:,}")

    def train() -> Ubm:
        sample = workspace.scratch_path("sample", features.key, settings) / "frames"
        with timed("ubm"):
            shards = _write_sample(sample, features, settings.frames_per_component * components)
            ubm = train_ubm(settings, shards, components)
        workspace.release(sample.parent)
        return ubm

    return workspace.model(path, Ubm, train)


def extractor_stage(
    settings: ExtractorSettings, ubm: AnyUbm, features: FeatureSet, workspace: Workspace
) -> Extractor:
    assert isinstance(settings, IvectorSettings | IpdfSettings | ResidualSettings)
    features = features.where(settings.where)
    path = workspace.path("extractor", features.key, ubm, type(settings).__name__, settings)
    usual_rank = _rank_for(int(_originals(features).sum()), ubm.gmm.means.size)

    def statistics(cuts: FeatureSet) -> list[Shard[Stats]]:
        folder = statistics_folder(ubm, workspace)
        tasks = [(shard, _stats_path(folder, shard)) for shard in cuts.shards]
        with timed("statistics"):
            list(cluster_map(partial(_write_stats, ubm), tasks, "Statistics"))
        return [partial(_map_stats, ubm, path) for _, path in tasks]

    def ipdf(settings: IpdfSettings) -> Ipdf:
        shards = statistics(features)
        with timed("extractor"):
            return train_ipdf(settings, ubm.gmm, shards, features.cuts.label("speaker"))

    def total_variability(settings: IvectorSettings, cuts: FeatureSet) -> TotalVariability:
        suitable = min(round(settings.scale * usual_rank) or 1, settings.most or sys.maxsize)
        cuts = _at_most(settings.cuts or sys.maxsize, cuts)
        shards, rank = statistics(cuts), settings.rank or suitable
        log.info("extractor: rank %d, for %s cuts", rank, f"{len(cuts.lengths):,}")
        with timed("extractor"):
            model = train_total_variability(settings, ubm.gmm, shards, rank)
        if model.dimension < rank:
            log.warning("the data supports a rank of only %d, not %d", model.dimension, rank)
        return model

    def residual(settings: ResidualSettings) -> Residual:
        rank = settings.rank or math.ceil(settings.scale * min(usual_rank / 2, RESIDUAL_RANK))
        subspace = IvectorSettings(rank=rank, cuts=settings.cuts, iterations=0, half_precision=True)
        return Residual(total_variability(subspace, features.take(_not_calibrating(features))))

    if isinstance(settings, IpdfSettings):
        return workspace.model(path, Ipdf, partial(ipdf, settings))
    if isinstance(settings, ResidualSettings):
        return workspace.model(path, Residual, partial(residual, settings))
    if settings.spare_speakers:
        features = features.take(_not_calibrating(features))
    return workspace.model(path, TotalVariability, partial(total_variability, settings, features))


def vectors_stage(
    embedder: GmmEmbedder,
    fingerprint: str | None,
    features: FeatureSet,
    workspace: Workspace,
    *,
    spare_speakers: bool,
) -> Vectors:
    """Spared speakers get shards of their own, so that the others' stored statistics serve."""
    ubm, extractor = embedder.stages
    heard = _not_calibrating(features) if spare_speakers else np.ones(len(features.cuts), bool)
    shards = [it for own in (heard, ~heard) if own.any() for it in features.take(own).shards]
    folder = workspace.path("vectors", features.key, fingerprint, heard)
    paths = [folder / f"{number}.vectors" for number in range(len(shards))]
    stats = statistics_folder(ubm, workspace)
    tasks = [
        (shard, _stats_path(stats, shard), path)
        for shard, path in zip(shards, paths, strict=True)
        if not path.exists()
    ]
    if tasks:
        with timed("vectors"):
            extractor = replace(extractor)  # a copy, so that its table is freed
            replace(embedder, extractor=extractor).prepare(len(features.cuts))
            list(cluster_map(partial(_write_vectors, ubm, extractor), tasks, "Vectors"))
    filed = FiledRows.of(paths, [len(it.lengths) for it in shards], extractor.dimension)
    rows = filed[np.argsort(np.argsort(~heard, kind="stable"))]
    is_large = extractor.dimension > LONGEST_IN_MEMORY or math.prod(rows.shape) > MOST_IN_MEMORY
    array = rows if is_large else np.asarray(rows)
    return Vectors(features.cuts.ids, array, features.cuts.labels, fingerprint=fingerprint)


def off_memory(vectors: Vectors, workspace: Workspace) -> Vectors:
    """Long vectors go to the disk, as those of `vectors_stage` stay there."""
    if vectors.dimension <= LONGEST_IN_MEMORY or not len(vectors):
        return vectors
    path = workspace.scratch_path("rows", vectors.ids, vectors.fingerprint)
    save_array(path, vectors.array)
    return vectors.with_array(cast(Array, FiledRows.of([path], [len(vectors)], vectors.dimension)))


def statistics_folder(ubm: AnyUbm, workspace: Workspace) -> Path:
    return workspace.scratch_path("statistics", ubm)


def _not_calibrating(features: FeatureSet) -> Array:
    """A subspace fits its speakers too well: their i-vectors score high, and residuals low."""
    speakers = features.cuts.label("speaker")
    others = ~np.isin(speakers, trial_speaker_names(features.cuts))
    return others | (len(set(speakers[others].tolist())) < SPARE_SPEAKERS)


def _at_most(most: int, features: FeatureSet) -> FeatureSet:
    return features.take(np.random.default_rng(0).permutation(len(features.cuts)) < most)


def _originals(features: FeatureSet) -> Array:
    """A mask with one row for each source. Copies add variety, but no more speech to learn from."""
    mask = np.zeros(len(features.cuts), bool)
    mask[np.unique(features.cuts.label("source"), return_index=True)[1]] = True
    return mask


def _components_for(frames: int, settings: UbmSettings) -> int:
    """A power of two: 64 for ten minutes of speech, 512 for ten hours, 2048 from 100 hours up."""
    size = 2 ** np.round(np.log2(settings.scale * np.sqrt(frames) / 4))
    return int(np.clip(size, 1, min(settings.most, max(frames // FEWEST_FRAMES, 1))))


def _rank_for(cuts: int, supervector: int) -> int:
    """200 for 5,600 cuts, and 600 from 50,000 up."""
    return max(min(10 * round(np.sqrt(cuts) * 0.27), 600, cuts // 3, supervector), 2)


def _write_sample(path: Path, features: FeatureSet, wanted: int) -> list[Shard[Array]]:
    """About so many random frames, dealt into shards that each draw on all of the data."""
    lengths = features.lengths
    share = min(wanted / lengths.sum(), 1)
    count = max(round(share * lengths.sum() / SHARD_FRAMES), 1)
    quotas = [int(share * shard.lengths.sum()) // count for shard in features.shards]
    shape = count, sum(quotas), features.shards[0].dimension
    sample, starts = np.empty(shape, np.float32), np.cumsum([0, *quotas])

    def draw(at: int) -> None:
        frames = features.shards[at].frames(np.random.default_rng(at), (count, quotas[at]))
        sample[:, starts[at] : starts[at + 1]] = frames

    parallel_each(draw, range(len(quotas)))
    save_array(path, sample)
    return [partial(map_array, path, shape, number) for number in range(count)]


def _stats_path(folder: Path, shard: FeatureShard) -> Path:
    return folder / digest(shard.path.parts[-2:], shard.starts)


def _shard_stats(ubm: AnyUbm, shard: FeatureShard) -> Stats:
    batch = StatsBatch(ubm, len(shard.lengths))
    for frames in shard.cuts():
        batch.add(frames)
    return batch.stats()


def _has_stats(path: Path) -> bool:
    return path.with_suffix(".counts").exists()


def _write_stats(ubm: AnyUbm, task: tuple[FeatureShard, Path]) -> None:
    shard, path = task
    if not _has_stats(path):
        stats = _shard_stats(ubm, shard)
        save_array(path.with_suffix(".sums"), stats.sums)
        save_array(path.with_suffix(".counts"), stats.counts)


def _map_stats(ubm: AnyUbm, path: Path) -> Stats:
    shape = -1, *ubm.gmm.means.shape
    counts = map_array(path.with_suffix(".counts"), shape[:2])
    return Stats(counts, map_array(path.with_suffix(".sums"), (len(counts), *shape[1:])))


def _write_vectors(
    ubm: AnyUbm, extractor: Extractor, task: tuple[FeatureShard, Path, Path]
) -> None:
    shard, stored, path = task
    stats = _map_stats(ubm, stored) if _has_stats(stored) else _shard_stats(ubm, shard)
    save_array(path, extractor.extract(stats))
