"""The costly stages of training: from stored features to a UBM, an extractor and vectors."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import Shard, cluster_map
from sre.core.stats import Stats
from sre.core.vectors import Vectors
from sre.embedding.ipdf import Ipdf, IpdfSettings, train_ipdf
from sre.embedding.total_variability import TotalVariability
from sre.embedding.total_variability_training import IvectorSettings, train_total_variability
from sre.gmm.training import SHARD_FRAMES, UbmSettings, train_ubm
from sre.gmm.ubm import Ubm
from sre.io.model_file import digest
from sre.pipeline.extraction import StatsBatch, prepare, quality_columns
from sre.pipeline.feature_store import FeatureSet, FeatureShard
from sre.pipeline.part import AnyUbm, Extractor, Part
from sre.pipeline.workspace import Workspace, map_array, save_array, timed

log = logging.getLogger(__name__)

FEWEST_FRAMES = 10  # for each component


def ubm_stage(settings: UbmSettings, features: FeatureSet, workspace: Workspace) -> Ubm:
    features = features.where(settings.where)
    path = workspace.path("ubm", features.key, settings)
    frames = int(features.lengths.sum())
    original_frames = int(features.lengths[_originals(features)].sum())
    components = settings.components or _components_for(original_frames)
    if frames < FEWEST_FRAMES * components:
        raise SreError(
            f"{frames} frames of speech are too few for {components} components: add audio or "
            "lower ubm.components"
        )
    log.info("UBM: %d components, for %s frames of speech", components, f"{frames:,}")

    def train() -> Ubm:
        sample = workspace.path("sample", features.key, settings) / "frames.npy"
        with timed("ubm"):
            count = _write_sample(sample, features, settings.frames_per_component * components)
            ubm = train_ubm(
                settings, [partial(map_array, sample, k) for k in range(count)], components
            )
        workspace.release(sample.parent)
        return ubm

    return workspace.model(path, Ubm, train)


def extractor_stage(
    settings: IvectorSettings | IpdfSettings,
    ubm: AnyUbm,
    features: FeatureSet,
    workspace: Workspace,
) -> Extractor:
    features = features.where(settings.where)
    path = workspace.path("extractor", features.key, ubm, type(settings).__name__, settings)

    def statistics() -> list[Shard[Stats]]:
        folder = statistics_folder(ubm, workspace)
        tasks = [(shard, _stats_path(folder, shard)) for shard in features.shards]
        with timed("statistics"):
            list(cluster_map(partial(_write_stats, ubm), tasks, "Statistics"))
        return [partial(_map_stats, path) for _, path in tasks]

    def ipdf(settings: IpdfSettings) -> Ipdf:
        shards, speakers = statistics(), features.labels.get("speaker", [""] * len(features.ids))
        with timed("extractor"):
            return train_ipdf(settings, ubm.gmm, shards, np.array(speakers))

    def total_variability(settings: IvectorSettings) -> TotalVariability:
        shards, cuts = statistics(), int(_originals(features).sum())
        rank = settings.rank or _rank_for(cuts, ubm.gmm.means.size)
        log.info("extractor: rank %d, for %s cuts", rank, f"{len(features.ids):,}")
        with timed("extractor"):
            model = train_total_variability(settings, ubm.gmm, shards, rank)
        if model.dimension < rank:
            log.warning("the data supports a rank of only %d, not %d", model.dimension, rank)
        return model

    if isinstance(settings, IpdfSettings):
        return workspace.model(path, Ipdf, partial(ipdf, settings))
    return workspace.model(path, TotalVariability, partial(total_variability, settings))


def vectors_stage(part: Part, features: FeatureSet, workspace: Workspace) -> Vectors:
    assert part.ubm and part.extractor
    folder = workspace.path("vectors", features.key, part.fingerprint)
    paths = [folder / f"{number}.npy" for number in range(len(features.shards))]
    stats = statistics_folder(part.ubm, workspace)
    tasks = [
        (shard, _stats_path(stats, shard), path)
        for shard, path in zip(features.shards, paths, strict=True)
        if not path.exists()
    ]
    if tasks:
        with timed("vectors"):
            prepare(extractor := replace(part.extractor))  # a copy, so that its table is freed
            list(cluster_map(partial(_write_vectors, part.ubm, extractor), tasks, "Vectors"))
    array, done = np.empty((len(features.ids), part.dimension), np.float32), 0
    for rows in map(map_array, paths):
        array[done : done + len(rows)] = rows
        done += len(rows)
    quality = quality_columns(features.quality)
    return Vectors(features.ids, array, features.labels, quality, part.fingerprint)


def statistics_folder(ubm: AnyUbm, workspace: Workspace) -> Path:
    return workspace.path("statistics", ubm)


def _originals(features: FeatureSet) -> Array:
    """A mask with one row for each source. Copies add variety, but no more speech to learn from."""
    mask = np.zeros(len(features.ids), bool)
    mask[np.unique(features.labels["source"], return_index=True)[1]] = True
    return mask


def _components_for(frames: int) -> int:
    """A power of two: 64 for ten minutes of speech, 512 for ten hours, 2048 from 100 hours up."""
    return int(np.clip(2 ** np.round(np.log2(np.sqrt(frames) / 4)), 1, 2048))


def _rank_for(cuts: int, supervector: int) -> int:
    """200 for 5,600 cuts, and 600 from 50,000 up."""
    return max(min(10 * round(np.sqrt(cuts) * 0.27), 600, cuts // 3, supervector), 2)


def _write_sample(path: Path, features: FeatureSet, wanted: int) -> int:
    """About so many random frames, dealt into shards that each draw on all of the data."""
    lengths = features.lengths
    share = min(wanted / lengths.sum(), 1)
    count = max(round(share * lengths.sum() / SHARD_FRAMES), 1)
    if path.exists():
        return count
    quotas = [int(share * shard.lengths.sum()) // count for shard in features.shards]
    sample = np.empty((count, sum(quotas), features.shards[0].dimension), np.float32)
    rng, done = np.random.default_rng(0), 0
    for shard, quota in zip(features.shards, quotas, strict=True):
        sample[:, done : done + quota] = shard.frames(rng, (count, quota))
        done += quota
    save_array(path, sample)
    return count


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


def _map_stats(path: Path) -> Stats:
    return Stats(map_array(path.with_suffix(".counts")), map_array(path.with_suffix(".sums")))


def _write_vectors(
    ubm: AnyUbm, extractor: Extractor, task: tuple[FeatureShard, Path, Path]
) -> None:
    shard, stored, path = task
    stats = _map_stats(stored) if _has_stats(stored) else _shard_stats(ubm, shard)
    save_array(path, extractor.extract(stats))
