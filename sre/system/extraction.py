"""From segments to vectors in one pass, a shard at a time, with nothing kept on disk."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import blocks, cluster_map
from sre.core.segment import Segment
from sre.core.vectors import Vectors, label_columns, quality_columns
from sre.embedders.base import Embedder, untrained
from sre.frontend.cut import naming
from sre.frontend.repeats import NO_AUDIO, Fingerprint, fingerprint
from sre.frontend.speech import CutReader, SpeechFinder
from sre.system.part import Part, require_suitable

SHARD_CUTS = 192
FEWEST_SHARDS = 8


def shard_rows(cuts: int) -> list[slice]:
    """Large enough for efficient products, and even enough for all workers to finish together."""
    shards = FEWEST_SHARDS * max(-(-cuts // (FEWEST_SHARDS * SHARD_CUTS)), 1)
    return blocks(cuts, max(-(-cuts // shards), 1))


@dataclass(frozen=True)
class Extracted:
    vectors: list[Vectors]  # for each part, without the bad cuts
    good: Array  # (segments,) bool
    faults: list[str]
    prints: list[Fingerprint] = field(default_factory=list)  # of the good cuts' voices, if asked


def extract_blocks(
    speech: SpeechFinder | None,
    parts: Sequence[Part],
    segments: Sequence[Segment],
    *,
    reader: CutReader | None = None,
    with_prints: bool = False,
) -> Iterator[Extracted]:
    """The vectors of consecutive runs of up to `SHARD_CUTS` segments. Read it inside `computing`.

    Only a few blocks are made ahead of the caller, so memory does not grow with the segments.
    A `reader` takes the place of the plain one, as for training's degraded copies.
    """
    embedders = distinct_embedders(parts)
    assert speech  # a system with embedders has one
    require_suitable(parts, segments)
    for embedder in embedders.values():
        embedder.prepare(len(segments))
    distinct = list(embedders.values())
    extract = partial(_extract, reader or CutReader.of(speech, distinct), distinct, with_prints)
    shards = [segments[at] for at in shard_rows(len(segments))]

    def block(shard: Sequence[Segment], outcome: _Outcome) -> Extracted:
        faults, quality, rows, prints = outcome
        good = np.array([fault is None for fault in faults], bool)
        arrays = dict(zip(embedders, rows, strict=True))
        vectors = _vectors(parts, list(compress(shard, good)), arrays, quality_columns(quality))
        return Extracted(vectors, good, list(filter(None, faults)), prints)

    return map(block, shards, cluster_map(extract, shards, "Extracting"), strict=True)


def extract_vectors(
    speech: SpeechFinder | None,
    parts: Sequence[Part],
    segments: Sequence[Segment],
    *,
    reader: CutReader | None = None,
) -> Extracted:
    """All the blocks of `extract_blocks` as one. A cut that is listed twice is extracted once."""
    cuts, places = each_once(segments)
    pieces = extract_blocks(speech, parts, cuts, reader=reader)
    arrays = {it.fingerprint: np.empty((len(cuts), it.dimension), np.float32) for it in parts}
    measured: list[Vectors] = []
    masks, faults, done = [np.empty(0, bool)], [], 0
    for block in pieces:
        rows = slice(done, done := done + len(block.vectors[0]))
        for own in block.vectors:
            arrays[own.fingerprint][rows] = own.array
        measured.append(Vectors(own.ids, np.empty((len(own), 0)), quality=own.quality))
        masks.append(block.good)
        faults += block.faults

    usable = np.concatenate(masks)
    good = usable[places]
    order = slice(done) if good.sum() == done else (usable.cumsum() - 1)[places[good]]
    quality = Vectors.concatenate(measured).take(order).quality if measured else {}
    arrays = {name: array[order] for name, array in arrays.items()}
    return Extracted(_vectors(parts, list(compress(segments, good)), arrays, quality), good, faults)


def distinct_embedders(parts: Sequence[Part]) -> dict[str | None, Embedder]:
    """The distinct ones, by fingerprint."""
    embedders: dict[str | None, Embedder] = {}
    for part in parts:
        if part.embedder is None and part.scorer:
            raise SreError("this model was trained on vectors, so give it vectors and not audio")
        if part.embedder is None or not part.embedder.trained:
            raise untrained("extractor")
        embedders[part.fingerprint] = part.embedder
    return embedders


def _vectors(
    parts: Sequence[Part],
    cuts: Sequence[Segment],
    arrays: dict[str | None, Array],
    quality: dict[str, Array],
) -> list[Vectors]:
    ids, labels = [cut.id for cut in cuts], label_columns([cut.labels for cut in cuts])
    return [Vectors(ids, arrays[it.fingerprint], labels, quality, it.fingerprint) for it in parts]


def each_once(segments: Sequence[Segment]) -> tuple[list[Segment], Array]:
    """A cut may enrol several models, or be on both sides. Also each segment's place among them."""
    uses = Counter(segment.id for segment in segments)
    first: dict[Hashable, int] = {}
    rows = [
        first.setdefault(_sound(it), row) if uses[it.id] > 1 else row
        for row, it in enumerate(segments)
    ]
    distinct, places = np.unique(np.array(rows, int), return_inverse=True)
    return [segments[row] for row in distinct], places


def _sound(segment: Segment) -> Hashable:
    """All that its vector depends on."""
    labels = frozenset(pair for pair in segment.labels.items() if pair[0] != "speaker")
    return segment.id, segment.audio, segment.channel, segment.start, segment.end, labels


# Each cut's fault, if any, and of the good cuts the measures, each embedder's vectors and prints.
_Outcome = tuple[list[str | None], list[dict[str, float]], list[Array], list[Fingerprint]]


def _extract(
    read: CutReader, embedders: Sequence[Embedder], with_prints: bool, segments: Sequence[Segment]
) -> _Outcome:
    batches = [embedder.batch(len(segments)) for embedder in embedders]
    added = np.zeros((len(batches), len(segments)), bool)
    widest_first = sorted(range(len(embedders)), key=lambda place: -embedders[place].rate)
    prints = []

    def add(at: int) -> dict[str, float]:
        cut = read.load(segments[at])
        with naming(cut.segment):
            # Of the whole, since the detector would not cut two copies at the very same places.
            printed = with_prints and cut.stored is None
            whole = fingerprint(cut.recording(read.speech.rate)) if printed else NO_AUDIO
            read.speech.find(cut)
            measures = read.speech.quality(cut)
            for place in widest_first:
                cut.drop_rates_above(embedders[place].rate)
                batches[place].add(cut)
                added[place, at] = True
        if with_prints:
            prints.append(whole.within(cut.timeline.regions))
        return measures

    faults: list[str | None] = [None] * len(segments)
    quality = []
    for at in range(len(segments)):
        try:
            quality.append(add(at))
        except BadAudio as error:
            faults[at] = str(error)
    good, rows = added.all(axis=0), []
    for own in added:
        vectors = batches.pop(0).vectors()  # which frees its statistics
        rows.append(vectors if good[own].all() else vectors[good[own]])
    return faults, quality, rows, prints
