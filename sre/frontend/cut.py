"""A segment once it is loaded: what the speech finder and every embedder share."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Samples, Segment, StoredFeatures
from sre.frontend.frontend import Features, Frontend, require_speech
from sre.frontend.recording import Recording
from sre.frontend.sad.decisions import to_mask
from sre.frontend.timeline import Timeline
from sre.io.audio import Audio, describe, load_audio_at, resample
from sre.io.kaldi.archive import load_features
from sre.io.speech_labels import speech_spans

Degrade = Callable[[Segment, Audio], Audio]


class Cut:
    """The audio at each rate that is needed, or else stored features.

    Times are in seconds from the segment's start. `marked` holds the user's spans of speech, which
    take the place of every detector. `timeline` says which regions `voice` consists of.
    """

    def __init__(
        self,
        segment: Segment,
        rates: Collection[int],
        *,
        with_other: bool = False,
        degrade: Degrade | None = None,
    ) -> None:
        self.segment, self.marked = segment, speech_spans(segment)
        self.stored: Array | None = None
        self._recordings: dict[int, Recording] = {}
        self._speech: dict[str, Array] = {}
        self._spliced, self.seconds = False, 0.0
        if isinstance(segment.audio, StoredFeatures):
            self.stored = load_features(segment.audio)
        else:
            self._load(rates, with_other, degrade)
        self.timeline = self._first_timeline()

    def excerpt(self, start: float, end: float) -> Cut:
        """A copy of the audio between two times, as a cut of its own. For use before `keep`."""

        def between(whole: Recording) -> Recording:
            samples = whole.samples[round(start * whole.rate) : round(end * whole.rate)]
            return Recording(samples.copy(), whole.rate, whole.other and between(whole.other))

        cut = copy(self)
        cut._recordings = {rate: between(it) for rate, it in self._recordings.items()}
        cut._speech, cut.seconds = {}, min(end, self.seconds) - start
        cut.marked = None if self.marked is None else self.marked - start
        cut.timeline = cut._first_timeline()
        return cut

    def length(self, frontend: Frontend) -> float:
        """In seconds. Stored features are taken to have this front end's step."""
        return self.seconds if self.stored is None else len(self.stored) * frontend.step

    def keep(self, spans: Array) -> None:
        """Drops the audio outside the (count, 2) spans, so that it moves no level or mean.

        Recordings that were taken from the cut before are spoilt.
        """
        self.timeline = Timeline.of(spans, self.seconds)
        require_speech(self.timeline.seconds)
        self._spliced, self._speech = True, {}
        self._recordings = {rate: self._splice(it) for rate, it in self._recordings.items()}

    def drop_rates_above(self, rate: int) -> None:
        """Frees their audio, which is most of the memory that a long cut takes."""
        self._recordings = {own: it for own, it in self._recordings.items() if own <= rate}

    def recording(self, rate: int) -> Recording:
        """What `keep` has left."""
        if self.stored is not None:
            raise SreError(f"{self.segment.id} has stored features, and this model needs its audio")
        return self._recordings[rate]

    def voice(self, rate: int) -> Array:
        """The samples of the timeline's regions, end to end."""
        samples = self.recording(rate).samples
        if self.marked is None:
            return samples
        require_speech(self.timeline.seconds)
        return self.timeline.splice(samples, rate)

    def speech(self, frontend: Frontend) -> Array:
        """Which frames of the recording this front end takes for speech. Found once."""
        if frontend.key not in self._speech:
            given = self.recording(frontend.settings.rate), self.segment.labels, self.marked
            self._speech[frontend.key] = frontend.usable_speech(*given)
        return self._speech[frontend.key]

    def speech_times(self, frontend: Frontend) -> Array:
        """The times of `features`, without the work of making them."""
        if self.stored is not None:
            return self.features(frontend).times
        return self._in_cut(frontend.times(self.speech(frontend)))

    def features(self, frontend: Frontend) -> Features:
        """The normalised speech frames, with their times in the cut."""
        if self.stored is not None:
            return self._stored_features(self.stored, frontend.step)
        features = frontend.features_of(
            self.recording(frontend.settings.rate), self.speech(frontend)
        )
        return Features(features.frames, self._in_cut(features.times))

    def _in_cut(self, times: Array) -> Array:
        return self.timeline.cut_times(times) if self._spliced else times

    def _first_timeline(self) -> Timeline:
        if self.marked is None:
            return Timeline(np.array([[0, self.seconds]]))
        return Timeline.of(self.marked, self.seconds)

    def _load(self, rates: Collection[int], with_other: bool, degrade: Degrade | None) -> None:
        loaded, highest = load_audio_at(self.segment, rates, with_other=with_other), max(rates)
        audio = degrade(self.segment, loaded[highest]) if degrade else loaded[highest]
        if len(audio.samples) != len(loaded[highest].samples):
            self.marked = None  # its times are for the original
        if audio is not loaded[highest]:  # a copy is made once, to be the same at every rate
            loaded = {rate: _resampled(audio, rate) for rate in rates}
        for rate, own in loaded.items():
            other = None if own.other is None else Recording(own.other, rate)
            self._recordings[rate] = Recording(own.samples, rate, other)
        self.seconds = len(audio.samples) / highest

    def _splice(self, whole: Recording) -> Recording:
        other = whole.other and self._splice(whole.other)
        own = whole.samples.flags.writeable and not isinstance(self.segment.audio, Samples)
        samples = self.timeline.splice(whole.samples, whole.rate, in_place=own)
        return Recording(samples, whole.rate, other)

    def _stored_features(self, frames: Array, step: float) -> Features:
        times = (np.arange(len(frames)) + 0.5) * step
        if self.marked is not None:
            speech = to_mask(self.marked, len(frames), step)
            frames, times = frames[speech], times[speech]
        if frames.ndim != 2 or not frames.size or not np.isfinite(frames).all():
            path = getattr(self.segment.audio, "path", "")
            raise BadAudio(f"its entry in {path} is not a matrix of finite speech frames")
        return Features(frames, times)


@contextmanager
def naming(segment: Segment) -> Iterator[None]:
    """Puts the cut's name before a fault that is found after it is loaded."""
    try:
        yield
    except BadAudio as error:
        raise BadAudio(f"{describe(segment)}: {error}") from error


def _resampled(audio: Audio, rate: int) -> Audio:
    other = None if audio.other is None else resample(audio.other, audio.rate, rate)
    return Audio(resample(audio.samples, audio.rate, rate), rate, other)
