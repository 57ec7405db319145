"""Samples to speech frames: the order of the steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from types import MappingProxyType

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array, Model
from sre.frontend.cepstra import lifter_weights, lp_cepstra, mel_cepstra, root_cepstra
from sre.frontend.normalise import standardise, warp
from sre.frontend.quality import signal_quality
from sre.frontend.recording import Analysis, Recording
from sre.frontend.sad.cascade import TWO_SIDED, detect, require, standard_analysis
from sre.frontend.sad.decisions import to_mask, widen
from sre.frontend.sad.energy import kaldi_vad
from sre.frontend.sad.trained import SadModel
from sre.frontend.settings import FrontendSettings
from sre.frontend.spectrum import Framing
from sre.frontend.temporal import add_deltas, rasta
from sre.io.model_file import digest

Labels = Mapping[str, str]

NO_LABELS: Labels = MappingProxyType({})
LEAST_SPEECH = 0.1  # seconds
BAND_FLOOR = 1e-9  # of the loudest frame's energy
POWER_16_BIT = 32768.0**2


@dataclass(frozen=True, eq=False)
class Features:
    """A cut's speech frames, with the place of each."""

    frames: Array  # (speech frames, dimension), float32
    times: Array  # (speech frames,) of their middles, in seconds


class Frontend(Model, frozen=True, tag="Frontend"):
    """The steps that `settings` name, with any trained detector that they need."""

    settings: FrontendSettings
    sad_model: SadModel | None = None

    @cached_property
    def framing(self) -> Framing:
        s = self.settings
        return Framing(s.width, s.hop, s.window, s.pre_emphasis, s.remove_dc, s.snip_edges)

    @property
    def rate(self) -> int:
        return self.settings.rate

    @property
    def step(self) -> float:
        """Seconds from one frame to the next."""
        return self.settings.hop / self.settings.rate

    @property
    def two_sided(self) -> bool:
        """Whether a detector listens to the other side of a call."""
        return bool(TWO_SIDED & self.settings.sad.detectors)

    @cached_property
    def key(self) -> str:
        """Equal front ends have equal keys."""
        return digest(self)

    def features(
        self, recording: Recording, labels: Labels = NO_LABELS, spans: Array | None = None
    ) -> Features:
        """The normalised speech frames. The arguments are those of `speech`."""
        return self.features_of(recording, self.usable_speech(recording, labels, spans))

    def features_of(self, recording: Recording, speech: Array) -> Features:
        """The frames in a mask from `usable_speech`, normalised."""
        analysis = self._analyse(recording)
        times = self.times(speech)
        cepstra, speech = self._live(analysis, self._cepstra(analysis, speech), speech)
        if self.settings.level == "relative":
            cepstra[:, 0] -= cepstra[:, 0] @ speech / len(times)
        return Features(self._speech_frames(cepstra, speech), times)

    def times(self, speech: Array) -> Array:
        """The middles of the frames in a mask, in seconds."""
        return (np.flatnonzero(speech) + 0.5) * self.step

    def signal_quality(self, recording: Recording, speech: Array) -> dict[str, float]:
        """`snr` and `reverberation`, for a mask from `usable_speech`."""
        analysis = self._analyse(recording)
        return signal_quality(*self._live(analysis, analysis.decibels, speech))

    def usable_speech(
        self, recording: Recording, labels: Labels = NO_LABELS, spans: Array | None = None
    ) -> Array:
        """`speech`, which raises BadAudio if there is too little."""
        analysis = self._analyse(recording)
        if not (analysis.unbroken or analysis.live.any()):
            raise BadAudio("silent")
        speech = self.speech(recording, labels, spans)
        require_speech(np.count_nonzero(speech) * self.step)
        return speech

    def speech(
        self, recording: Recording, labels: Labels = NO_LABELS, spans: Array | None = None
    ) -> Array:
        """Which frames are speech. The cut's `labels` choose the cascade, unless the user gives
        (count, 2) `spans` of speech in seconds."""
        s = self.settings
        analysis = self._analyse(recording)
        if spans is not None:
            speech = to_mask(spans, len(analysis.energy), self.step)
        else:
            masks = (self._detect(name, recording) for name in s.sad.cascade(labels))
            speech = reduce(np.logical_and, masks)
            if s.sad.min_voice and self.voice_share(recording, speech) < s.sad.min_voice:
                speech = np.zeros_like(speech)
            speech = widen(speech, round(s.sad.pad_ms / 1000 / self.step))
        return speech if analysis.unbroken or s.level != "relative" else speech & analysis.live

    def voice_share(self, recording: Recording, speech: Array) -> float:
        """How much of the `speech` frames the trained network takes for a voice, from 0 to 1."""
        heard = standard_analysis(self._enhanced(recording))
        speech = _regrid(speech, self._analyse(recording), heard)
        return require(self.sad_model).voice_share(heard.bands[:, heard.live], speech[heard.live])

    def _live(self, analysis: Analysis, values: Array, speech: Array) -> tuple[Array, Array]:
        """Without digital silence, since the steps into it would ring in the filters."""
        if analysis.unbroken or self.settings.level != "relative":
            return values, speech
        return values[analysis.live], speech[analysis.live]

    def _detect(self, name: str, recording: Recording) -> Array:
        s = self.settings
        analysis, recording = self._analyse(recording), self._enhanced(recording)
        if name == "kaldi":
            return kaldi_vad(self._cepstra(analysis, analysis.live)[:, 0], s.sad.kaldi)
        any_bands_serve = name in ("energy", "none") and s.features == "mfcc"
        heard = analysis if any_bands_serve else standard_analysis(recording)
        return _regrid(detect(name, recording, heard, s.sad, self.sad_model), heard, analysis)

    def _enhanced(self, recording: Recording) -> Recording:
        if recording.rate != self.settings.rate:
            raise SreError(f"this front end takes {self.settings.rate} Hz, not {recording.rate}")
        return recording.enhanced(tones=self.settings.tones, wiener=self.settings.wiener)

    def _analyse(self, recording: Recording) -> Analysis:
        s, recording = self.settings, self._enhanced(recording)
        if s.features == "lpcc":
            return recording.autocorrelation(self.framing, s.cepstrum_count - 1, s.low_hz, s.top_hz)
        return recording.mel_bands(self.framing, s.filter_count, s.low_hz, s.top_hz, s.knee_hz)

    def _cepstra(self, analysis: Analysis, speech: Array) -> Array:
        """(frames, cepstra) of every frame, with C0 or the log energy first."""
        s = self.settings
        bands, energy, floor = analysis.bands, analysis.energy, BAND_FLOOR * analysis.loudest
        if s.level == "16-bit":
            bands, energy = bands * POWER_16_BIT, np.maximum(energy * POWER_16_BIT, s.energy_floor)
            floor = float(np.finfo(np.float32).eps)
        if s.features == "lpcc":
            cepstra = lp_cepstra(bands, floor=floor)
        elif s.root:
            level = max(float(bands.mean(axis=0) @ speech) / max(int(speech.sum()), 1), floor)
            cepstra = root_cepstra(bands, s.cepstrum_count, root=s.root, floor=floor, level=level)
        else:
            cepstra = mel_cepstra(bands, s.cepstrum_count, floor=floor)
        if s.lifter:
            cepstra *= lifter_weights(s.cepstrum_count, s.lifter)
        if s.first_column == "log":
            cepstra[:, 0] = np.log(np.maximum(energy, floor))
        return cepstra

    def _speech_frames(self, cepstra: Array, speech: Array) -> Array:
        s = self.settings
        if s.first_column == "none":
            cepstra = cepstra[:, 1:]
        if s.rasta == "all-frames":
            cepstra = rasta(cepstra)
        keep = None if s.normalise_over == "all-frames" else speech
        frames = add_deltas(cepstra, order=s.deltas, window=s.delta_window, keep=keep)
        if s.rasta == "speech-frames":
            frames = rasta(frames, from_mean=True)  # or all would hang on the first frame kept
        if s.normalise == "warp":
            frames = warp(frames, window=s.sliding_frames)
        elif s.normalise == "c0":
            frames[:, :1] = standardise(frames[:, :1], variance=False, window=s.sliding_frames)
        elif s.normalise != "none":
            frames = standardise(frames, variance=s.normalise != "mean", window=s.sliding_frames)
        return frames[speech] if keep is None else frames


def require_speech(seconds: float) -> None:
    """Raises BadAudio if this is too little to make a vector of."""
    if seconds < LEAST_SPEECH:
        raise BadAudio(f"no speech: found {seconds:.2f} s, and {LEAST_SPEECH} s is the least")


def _regrid(speech: Array, old: Analysis, new: Analysis) -> Array:
    """Decisions on the frames of one analysis, for those of another."""
    if old is new:
        return speech
    middles = np.arange(len(new.energy)) * new.framing.hop + new.framing.hop // 2
    return speech.take(middles // old.framing.hop, mode="clip")
