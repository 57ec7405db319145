"""From segments to vectors in one pass, a shard at a time, with nothing kept on disk."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import blocks, cluster, cluster_map
from sre.core.segment import Segment
from sre.core.stats import Stats
from sre.core.vectors import Vectors, label_columns
from sre.embedders.residual import Residual
from sre.embedders.total_variability import FEW_CUTS, TotalVariability
from sre.frontend.segments import Degrade, segment_features
from sre.gmm.ubm import FRAMES_AT_ONCE
from sre.system.part import AnyUbm, Extractor, Part, untrained

SHARD_CUTS = 192
FEWEST_SHARDS = 8


def shard_rows(cuts: int) -> list[slice]:
    """Large enough for efficient products, and even enough for all workers to finish together."""
    shards = FEWEST_SHARDS * max(-(-cuts // (FEWEST_SHARDS * SHARD_CUTS)), 1)
    return blocks(cuts, max(-(-cuts // shards), 1))


class StatsBatch:
    """Collects the statistics of up to `most` cuts, holding only a few cuts' frames at a time."""

    def __init__(self, ubm: AnyUbm, most: int) -> None:
        shape = most, *ubm.gmm.means.shape
        self._ubm, self._done = ubm, 0
        self._stats = Stats(np.empty(shape[:2], np.float32), np.empty(shape, np.float32))
        self._waiting: list[Array] = []

    def add(self, frames: Array) -> None:
        if frames.shape[1] != (wanted := self._ubm.gmm.means.shape[1]):
            raise SreError(f"the model takes features of dimension {wanted}, not {frames.shape[1]}")
        self._waiting.append(frames)
        if sum(map(len, self._waiting)) >= FRAMES_AT_ONCE // 2:
            self.stats()

    def stats(self) -> Stats:
        if self._waiting:
            new = self._ubm.statistics(self._waiting)
            rows = slice(self._done, self._done + len(new))
            self._stats.counts[rows], self._stats.sums[rows] = new.counts, new.sums
            self._done, self._waiting = rows.stop, []
        return self._stats[: self._done]


@dataclass(frozen=True)
class Extracted:
    vectors: list[Vectors]  # for each part, without the bad cuts
    good: Array  # (segments,) bool
    faults: list[str]


def extract_vectors(
    parts: Sequence[Part], segments: Sequence[Segment], degrade: Degrade | None = None
) -> Extracted:
    for part in parts:
        if part.frontend is None:
            raise SreError("this model was trained on vectors, so give it vectors and not audio")
        if part.extractor is None:
            raise untrained("extractor")
    distinct = list({part.fingerprint: part for part in parts}.values())
    if len(segments) > FEW_CUTS:
        for part in distinct:
            prepare(part.extractor)

    cuts, places = _each_once(segments)
    _require_memory(len(cuts), sum(part.dimension for part in distinct))
    arrays = {p.fingerprint: np.empty((len(cuts), p.dimension), np.float32) for p in distinct}
    measured: list[Vectors] = []
    faults: list[str | None] = []
    shards, done = [cuts[at] for at in shard_rows(len(cuts))], 0
    extract = partial(_extract, distinct, degrade)
    for own_faults, bare, rows in cluster_map(extract, shards, "Extracting"):
        faults += own_faults
        measured.append(bare)
        for array, piece in zip(arrays.values(), rows, strict=True):
            array[done : done + len(bare)] = piece
        done += len(bare)

    usable = np.array([fault is None for fault in faults], bool)
    good = usable[places]
    order = slice(done) if good.sum() == done else (usable.cumsum() - 1)[places[good]]
    kept = list(compress(segments, good))
    ids, labels = [cut.id for cut in kept], label_columns([cut.labels for cut in kept])
    quality = Vectors.concatenate(measured).take(order).quality if measured else {}
    return Extracted(
        [Vectors(ids, arrays[p.fingerprint][order], labels, quality, p.fingerprint) for p in parts],
        good,
        list(filter(None, faults)),
    )


def _each_once(segments: Sequence[Segment]) -> tuple[list[Segment], Array]:
    """A cut may enrol several models, or be on both sides. Also each segment's place among them."""
    uses = Counter(segment.id for segment in segments)
    first: dict[Hashable, int] = {}
    rows = [
        first.setdefault(_sound(it), row) if uses[it.id] > 1 else row
        for row, it in enumerate(segments)
    ]
    distinct, places = np.unique(np.array(rows, int), return_inverse=True)
    return [segments[row] for row in distinct], places


def _require_memory(cuts: int, dimension: int) -> None:
    """Supervectors fill the memory long before i-vectors would."""
    if not hasattr(os, "sysconf"):
        return
    needed, memory = 4 * cuts * dimension, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > memory / 3:  # scoring makes copies
        raise SreError(
            f"the vectors of {cuts:,} cuts would take {needed / 1e9:.0f} GB, over a third of "
            "this machine's memory: split the data, or score the i-vectors of `sre extract`"
        )


def _sound(segment: Segment) -> Hashable:
    """All that its vector depends on."""
    labels = frozenset(pair for pair in segment.labels.items() if pair[0] != "speaker")
    return segment.id, segment.audio, segment.channel, segment.start, segment.end, labels


def prepare(extractor: Extractor | None) -> None:
    """Builds its table with all the threads, where otherwise the first task would do it alone."""
    if isinstance(extractor, Residual):
        extractor = extractor.subspace
    if isinstance(extractor, TotalVariability) and cluster.get() is None:
        extractor.table()


def described(segments: Sequence[Segment], quality: Sequence[dict[str, float]]) -> Vectors:
    """Their ids, labels and quality measures, with vectors of no length."""
    names = dict.fromkeys(name for row in quality for name in row)
    return Vectors(
        [segment.id for segment in segments],
        np.empty((len(segments), 0), np.float32),
        label_columns([segment.labels for segment in segments]),
        {name: np.array([row.get(name, np.nan) for row in quality], np.float32) for name in names},
    )


def _extract(
    parts: Sequence[Part], degrade: Degrade | None, segments: Sequence[Segment]
) -> tuple[list[str | None], Vectors, list[Array]]:
    """Each cut's fault, if any, and of the good cuts the measures and each part's vectors."""
    frontends = [part.frontend for part in parts if part.frontend]
    batches = [StatsBatch(part.ubm, len(segments)) for part in parts if part.ubm]
    faults: list[str | None] = [None] * len(segments)
    good, quality = [], []
    for at, segment in enumerate(segments):
        try:
            features = segment_features(frontends, segment, degrade)
        except BadAudio as error:
            faults[at] = str(error)
            continue
        good.append(replace(segment, labels={}))
        quality.append(features[0].quality)
        for batch, own in zip(batches, features, strict=True):
            batch.add(own.frames)
    extractors = [part.extractor for part in parts if part.extractor]
    rows = [it.extract(batch.stats()) for it, batch in zip(extractors, batches, strict=True)]
    return faults, described(good, quality), rows
