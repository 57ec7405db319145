"""Where a cut's speech is and how good it is: found once, for all the parts of a system."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Protocol

import numpy as np
from msgspec import Meta

from sre.core.errors import BadAudio
from sre.core.model import Array, Model, Settings
from sre.core.segment import Segment
from sre.frontend.cut import Cut, Degrade, naming
from sre.frontend.frontend import LEAST_SPEECH, Frontend, require_speech
from sre.frontend.pauses import Pauses
from sre.frontend.sad.decisions import to_spans
from sre.frontend.sad.voice import VoiceDetector
from sre.frontend.segments import load_voice_detector, segment_speech
from sre.frontend.settings import FrontendSettings


class SpeechSettings(Settings, frozen=True):
    """The `[speech]` table, which holds for all the parts."""

    detector: Literal["none", "voice"] = "none"  # with none, embedders hear all the audio
    model: str | None = None  # from `sre train-sad`, in place of the bundled one; read only once
    channel: Annotated[int, Meta(ge=0)] | None = None  # of a cut whose data names no side

    def __post_init__(self) -> None:
        if self.model and self.detector == "none":
            raise ValueError('a model needs detector = "voice"')


class SpeechFinder(Model, frozen=True, tag="SpeechFinder"):
    """Keeps a cut's voice, if it has a `detector`, and measures its quality."""

    meter: Frontend  # quality is measured on its speech frames
    # The shares of voice between which a cut goes from counting as no speech to counting fully.
    speech_by_voice: tuple[float, float] = (0.05, 0.2)
    channel: int | None = None
    detector: VoiceDetector | None = None
    pauses: Pauses = Pauses()  # kept beside the detector's spans

    @property
    def rate(self) -> int:
        return self.meter.settings.rate

    @property
    def two_sided(self) -> bool:
        return self.detector is not None or self.meter.two_sided

    def with_side(self, segment: Segment) -> Segment:
        """With this finder's channel, unless it names its own."""
        if segment.channel is None and self.channel is not None:
            return replace(segment, channel=self.channel)
        return segment

    def find(self, cut: Cut) -> None:
        """Leaves only the voice in the cut, unless the user has marked its speech."""
        if self.detector and cut.marked is None and cut.stored is None:
            spans = self.detector.spans(cut.recording(self.rate))
            require_speech(float(np.diff(spans).sum()))
            cut.keep(self.pauses.around(spans, cut.recording(self.rate)))

    def quality(self, cut: Cut) -> dict[str, float]:
        """`duration` in seconds of speech and, of audio, `snr`, `reverberation`, maybe `voice`."""
        meter = self.meter
        if cut.stored is not None:
            return {"duration": len(cut.features(meter).frames) * meter.step}
        recording, speech = cut.recording(self.rate), cut.speech(meter)
        quality = {"duration": int(np.count_nonzero(speech)) * meter.step}
        if meter.settings.sad.measure_voice:
            voice = meter.voice_share(recording, speech)
            voiced = quality["duration"] * float(np.interp(voice, self.speech_by_voice, (0, 1)))
            quality = {"duration": max(voiced, LEAST_SPEECH), "voice": voice}
        return quality | meter.signal_quality(recording, speech)


def build_speech_finder(
    settings: SpeechSettings, frontends: Sequence[Frontend], detector: VoiceDetector | None = None
) -> SpeechFinder:
    """A `detector` is one that these settings have loaded before.

    Without any, quality is measured where the parts' own `frontends` find speech.
    """
    plain = Frontend(FrontendSettings())
    if settings.detector == "voice":
        detector = detector or load_voice_detector(settings.model)
        return SpeechFinder(plain, channel=settings.channel, detector=detector)
    measuring = [it for it in frontends if it.settings.sad.measure_voice]
    return SpeechFinder([*measuring, *frontends, plain][0], channel=settings.channel)


class Listener(Protocol):
    """An embedder, or the settings of one."""

    @property
    def rate(self) -> int: ...

    @property
    def two_sided(self) -> bool: ...


@dataclass(frozen=True)
class CutReader:
    """Decodes a segment once for several listeners, degrades it if asked, and finds its voice."""

    speech: SpeechFinder
    rates: frozenset[int]
    with_other: bool
    degrade: Degrade | None

    @classmethod
    def of(
        cls, speech: SpeechFinder, listeners: Sequence[Listener], degrade: Degrade | None = None
    ) -> CutReader:
        """The reader that gives each listener its rate."""
        everyone = [speech, *listeners]
        rates = frozenset(it.rate for it in everyone)
        return cls(speech, rates, any(it.two_sided for it in everyone), degrade)

    def __call__(self, segment: Segment) -> Cut:
        cut = self.load(segment)
        with naming(cut.segment):
            self.speech.find(cut)
        return cut

    def load(self, segment: Segment) -> Cut:
        """With all its audio, before the voice is found."""
        segment = self.speech.with_side(segment)
        return Cut(segment, sorted(self.rates), with_other=self.with_other, degrade=self.degrade)


def heard_frames(speech: SpeechFinder, frontend: Frontend, segment: Segment) -> Array:
    """The (frames, features) that a part with this front end gets of the segment."""
    cut = CutReader.of(speech, [frontend])(segment)
    with naming(segment):
        return cut.features(frontend).frames


def heard_spans(speech: SpeechFinder, frontend: Frontend, segment: Segment) -> Array:
    """Where those frames lie, as (count, 2) seconds. There are none where nobody speaks."""
    if speech.detector is None:
        return segment_speech(frontend, speech.with_side(segment))[1]
    cut = CutReader.of(speech, [frontend]).load(segment)
    cut.recording(frontend.rate)  # which refuses stored features
    try:
        speech.find(cut)
        frames = (cut.speech_times(frontend) / frontend.step).astype(int)
    except BadAudio:
        return np.empty((0, 2))
    return to_spans(np.bincount(frames) > 0, frontend.step)
