"""One vector from many cuts or many pieces of one, whose statistics are added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import cluster_map
from sre.core.segment import Segment
from sre.core.vectors import Vectors, label_columns, quality_columns
from sre.embedders.pooling import pooling_of
from sre.frontend.cut import Cut, naming
from sre.frontend.frontend import require_speech
from sre.frontend.segments import load_voice_detector
from sre.frontend.speech import SpeechFinder
from sre.io.folders import require_speaker_folders
from sre.io.speech_labels import LABEL
from sre.system.extraction import each_once, shard_rows
from sre.system.listeners import Listeners

_bundled_detector = cache(load_voice_detector)


@dataclass(frozen=True, eq=False)
class Pooled:
    """Some speech. Adding two gives that of both."""

    totals: dict[str | None, Array]  # by the embedder's fingerprint
    quality: dict[str, float]
    labels: dict[str, str]

    @classmethod
    def of(cls, listeners: Listeners, cut: Cut) -> Pooled:
        """Of a cut whose voice has been found. Raises BadAudio if it has none."""
        quality = listeners.read.speech.quality(cut)
        embedders = listeners.embedders.items()
        totals = {name: pooling_of(it).totals(cut)[0] for name, it in embedders}
        return cls(totals, quality, {k: v for k, v in cut.segment.labels.items() if k != LABEL})

    def __add__(self, other: Pooled) -> Pooled:
        """Measures are weighted by seconds of speech, and only the labels that agree stay."""
        seconds = self.quality["duration"] + other.quality["duration"]
        share = other.quality["duration"] / seconds
        shared = [name for name in self.quality if name in other.quality]
        means = {it: (1 - share) * self.quality[it] + share * other.quality[it] for it in shared}
        return Pooled(
            {name: np.add(self.totals[name], it, dtype=float) for name, it in other.totals.items()},
            means | {"duration": seconds},
            {name: it for name, it in self.labels.items() if other.labels.get(name) == it},
        )


def pooled_vectors(listeners: Listeners, named: dict[str, Pooled]) -> Vectors:
    """A vector for each name."""
    pools = named.values()
    arrays = [
        pooling_of(embedder).vectors(np.stack([it.totals[name] for it in pools]))
        for name, embedder in listeners.embedders.items()
    ]
    labels, quality = [it.labels for it in pools], [it.quality for it in pools]
    return listeners.vectors(list(named), arrays, label_columns(labels), quality_columns(quality))


def find_in_piece(speech: SpeechFinder, piece: Cut, *, alone: bool) -> None:
    """`SpeechFinder.find` for one piece of a call, which may hold nothing but its background.

    Raises BadAudio then. Energy has no louder speech to go by, so a voice must be heard first.
    """
    if not (alone or speech.detector or piece.marked is not None):
        spans = _bundled_detector().spans(piece.recording(speech.rate))
        require_speech(float(np.diff(spans).sum()))
    speech.find(piece)
    piece.speech(speech.meter)  # a network would embed silence too


def speaker_blocks(
    listeners: Listeners, segments: Sequence[Segment], faults: list[str]
) -> Iterator[Vectors]:
    """A vector for each speaker with a usable cut, in the order of their first cuts."""
    if unlabelled := [it.id for it in segments if not it.labels.get("speaker")]:
        raise SreError(
            f"{unlabelled[0]} has no speaker to be pooled under: give an utt2spk, or a folder for "
            "each speaker"
        )
    require_speaker_folders(segments)
    speakers: dict[str, list[Segment]] = {}
    for segment in segments:
        speakers.setdefault(segment.labels["speaker"], []).append(segment)
    cuts = list(chain.from_iterable(each_once(own)[0] for own in speakers.values()))
    listeners.prepare(len(speakers))
    shards = [cuts[at] for at in shard_rows(len(cuts))]
    held: dict[str, Pooled] = {}
    for pools, own_faults in cluster_map(partial(_pool, listeners), shards, "Pooling"):
        faults += own_faults
        for speaker, pooled in pools.items():
            _add(held, speaker, pooled)
        if len(held) > 1:  # the last speaker may go on in the next shard
            last = held.popitem()
            yield pooled_vectors(listeners, held)
            held = dict([last])
    if held:
        yield pooled_vectors(listeners, held)


def _pool(listeners: Listeners, shard: Sequence[Segment]) -> tuple[dict[str, Pooled], list[str]]:
    pools: dict[str, Pooled] = {}
    faults = []
    for segment in shard:
        try:
            cut = listeners.read(segment)
            with naming(segment):
                _add(pools, segment.labels["speaker"], Pooled.of(listeners, cut))
        except BadAudio as error:
            faults.append(str(error))
    return pools, faults


def _add(pools: dict[str, Pooled], name: str, pooled: Pooled) -> None:
    pools[name] = pools[name] + pooled if name in pools else pooled
