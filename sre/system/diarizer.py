"""One cut's talkers, from its audio: who speaks when, and a vector of each one's voice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array
from sre.core.parallel import cluster_map
from sre.core.segment import Samples, Segment
from sre.core.vectors import Vectors
from sre.diarization.space import LONGEST, voice_rows
from sre.diarization.talkers import APART, PLAINLY_APART, find_talkers
from sre.diarization.windows import SHORT_WINDOW, WINDOW, Windows, join_steps
from sre.embedders.base import untrained
from sre.frontend.cut import Cut
from sre.frontend.recording import Recording
from sre.frontend.sad.voice import VoiceDetector
from sre.frontend.segments import load_voice_detector
from sre.frontend.speech import SpeechFinder
from sre.frontend.timeline import Timeline
from sre.io.audio import Audio, describe, load_audio
from sre.io.speech_labels import LABEL, speech_spans
from sre.system.extraction import distinct_embedders, extract_vectors
from sre.system.part import Part, join_parts, require_suitable

if TYPE_CHECKING:
    from sre.system.system import System

PIECE = 900.0  # seconds of speech that are embedded at once
LEAST_PLAIN = 8.0  # seconds, below which several talkers are never plain
VOICE_SECONDS = 180.0  # of a talker, beyond which more adds nothing to their vector


@dataclass(frozen=True, eq=False)
class Talkers:
    """They are numbered from 0, in the order in which they first speak."""

    spans: Array  # (turns, 2) seconds from the recording's start, in order
    owners: Array  # (turns,) each one's talker
    voices: Vectors | None = None  # if asked for; an id is a talker's number, and some may lack one

    @property
    def count(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    @property
    def seconds(self) -> Array:
        """(talkers,)"""
        return np.bincount(self.owners, np.diff(self.spans).ravel())


NOBODY = Talkers(np.empty((0, 2)), np.empty(0, int))


def diarizing_part(parts: Sequence[Part]) -> Part:
    """The one that has been trained for windows, or else the first with short vectors."""
    return min(parts, key=lambda it: (it.windows is None, it.dimension > LONGEST))


def is_foreign(system: System, vectors: Vectors) -> bool:
    """Another toolkit's vectors mean nothing to the bundled model, even if their length fits."""
    return vectors.fingerprint is None and system.origin is None


@dataclass(frozen=True)
class Diarizer:
    """`part` tells the talkers apart, and `voice_parts` give each one's vectors."""

    speech: SpeechFinder
    detector: VoiceDetector
    part: Part
    voice_parts: Sequence[Part]
    count: int | None
    only_plain: bool = False  # whether to find nobody unless there are plainly several

    @classmethod
    def of(
        cls, system: System, voice_parts: Sequence[Part] = (), count: int | None = None
    ) -> Diarizer:
        part = diarizing_part(system.parts)
        distinct_embedders([part])
        assert system.speech  # a system with embedders has one
        if not (part.windows or part.scorer):
            raise untrained("back-end")
        detector = system.speech.detector or load_voice_detector()
        return cls(system.speech, detector, part, voice_parts, count)

    def each(self, cuts: Sequence[Segment], faults: list[str]) -> Iterator[tuple[Segment, Talkers]]:
        """Inside `computing`. Cuts that cannot be read are noted in `faults`."""
        assert self.part.embedder
        require_suitable([self.part], cuts)
        self.part.embedder.prepare(len(cuts) * 100)
        outcomes = cluster_map(partial(_attempt, self), cuts, "Diarizing")
        for cut, outcome in zip(cuts, outcomes, strict=True):
            if isinstance(outcome, str):
                faults.append(outcome)
            else:
                yield cut, outcome

    def talkers(self, cut: Segment) -> Talkers:
        """Nobody, where there is no voice."""
        if cut.channel is None:
            cut = replace(cut, channel=self.speech.channel)
        rate = max(it.embedder.rate for it in (self.part, *self.voice_parts) if it.embedder)
        audio, marked = load_audio(cut, rate, with_other=True), speech_spans(cut)
        if self.only_plain and len(audio.samples) < LEAST_PLAIN * rate:
            return NOBODY
        regions = self._regions(audio, marked)
        pieces = [it for piece in _pieces(regions) if (it := self._embedded(audio, piece))]
        if not pieces:
            return NOBODY
        windows = Windows.concatenate([piece for piece, _ in pieces])
        rows = np.concatenate([piece for _, piece in pieces])
        heard = np.isfinite(rows[:, 0])
        apart = PLAINLY_APART if self.only_plain else APART
        owners = find_talkers(rows[heard], windows.take(heard), self.count, apart=apart)
        if self.only_plain and not owners.any():
            return NOBODY
        owners = owners[(heard.cumsum() - 1).clip(0)]  # a step without a vector follows the last
        spans, turn_owners = join_steps(
            windows.steps, owners, bridge=marked is None and not self.only_plain
        )
        voices = self._voices(cut, audio, windows.steps, owners) if self.voice_parts else None
        return Talkers(spans + cut.start, turn_owners, voices)

    def _regions(self, audio: Audio, marked: Array | None) -> Array:
        if marked is not None:
            return Timeline.of(marked, len(audio.samples) / audio.rate).regions
        other = None if audio.other is None else Recording(audio.other, audio.rate)
        return self.detector.spans(Recording(audio.samples, audio.rate, other))

    def _embedded(self, audio: Audio, regions: Array) -> tuple[Windows, Array] | None:
        """The windows and their rows, which are NaN where the embedder hears no speech."""
        windows = Windows.over(regions, SHORT_WINDOW if self.part.windows else WINDOW)
        embedder, timeline = self.part.embedder, Timeline(regions)
        assert embedder
        speech = Samples(timeline.splice(audio.samples, audio.rate), audio.rate)
        try:
            spliced = Cut(Segment("", speech), [embedder.rate])
            array = embedder.embed(spliced, timeline.spliced_times(windows.spans))
        except BadAudio:  # too little of it
            return None
        heard = np.isfinite(array[:, 0])
        rows = window_rows(self.part, np.nan_to_num(array, copy=False))
        return (windows, np.where(heard[:, None], rows, np.nan)) if heard.any() else None

    def _voices(self, cut: Segment, audio: Audio, steps: Array, owners: Array) -> Vectors:
        """Each talker's speech is a cut of its own, as those that the calibration knows."""
        labels = {key: it for key, it in cut.labels.items() if key not in (LABEL, "speaker")}
        spans, owners = join_steps(steps, owners, bridge=False)

        def vectors_of(voice: Segment) -> Vectors:
            return join_parts(extract_vectors(self.speech, self.voice_parts, [voice]).vectors)

        if not owners.any() and len(audio.samples) < VOICE_SECONDS * audio.rate:
            return vectors_of(replace(cut, id="0"))  # which scores as it does in `sre score`
        voices = []
        for talker in range(owners.max() + 1):  # in turn, or they would be a second copy of it all
            own = Timeline(spans[owners == talker])
            some = Timeline(own.regions[:: 1 + int(own.seconds / VOICE_SECONDS)])
            speech = some.splice(audio.samples, audio.rate)[: int(VOICE_SECONDS * audio.rate)]
            voice = Segment(str(talker), Samples(speech, audio.rate), labels=labels)
            voices.append(vectors_of(voice))
        return Vectors.concatenate(voices)


def window_rows(part: Part, array: Array) -> Array:
    """`voice_rows` of this part's (windows, dimension) vectors."""
    return voice_rows(part.windows or part.scorer, Vectors([""] * len(array), array))


def _attempt(diarizer: Diarizer, cut: Segment) -> Talkers | str:
    try:
        return diarizer.talkers(cut)
    except BadAudio as error:
        return str(error) if describe(cut) in str(error) else f"{describe(cut)}: {error}"


def _pieces(regions: Array) -> list[Array]:
    """The regions in equal shares of at most `PIECE` seconds, so that memory has a bound."""
    if not len(regions):
        return []
    timeline = Timeline(regions)
    joints = np.linspace(0, timeline.seconds, 2 + int(timeline.seconds / PIECE))
    edges = [-np.inf, *timeline.cut_times(joints[1:-1]), np.inf]
    clipped = (regions.clip(start, end) for start, end in pairwise(edges))
    return [it[it[:, 1] > it[:, 0]] for it in clipped]
