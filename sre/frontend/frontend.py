"""Samples to speech frames: the order of the steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array, Model
from sre.frontend.cepstra import lifter_weights, lp_cepstra, mel_cepstra
from sre.frontend.normalise import standardise, warp
from sre.frontend.quality import signal_quality
from sre.frontend.recording import Analysis, Recording
from sre.frontend.sad.energy import energy_sad, kaldi_vad
from sre.frontend.settings import FrontendSettings
from sre.frontend.spectrum import Framing
from sre.frontend.temporal import add_deltas, rasta

LEAST_SPEECH = 0.1  # seconds
BAND_FLOOR = 1e-9  # of the loudest frame's energy
POWER_16_BIT = 32768.0**2


@dataclass(frozen=True, eq=False)
class Features:
    frames: Array  # (speech frames, dimension), float32
    quality: dict[str, float]  # `duration` is the seconds of speech


class Frontend(Model):
    settings: FrontendSettings

    @cached_property
    def framing(self) -> Framing:
        s = self.settings
        return Framing(s.width, s.hop, s.window, s.pre_emphasis, s.remove_dc, s.snip_edges)

    def features(self, recording: Recording, labels: Mapping[str, str] | None = None) -> Features:
        """The normalised speech frames of a recording at `settings.rate`."""
        s = self.settings
        analysis = self._analyse(recording)
        if not analysis.live.any():
            raise BadAudio("silent")
        cepstra = self._cepstra(analysis)
        if s.sad.method == "kaldi":
            speech = kaldi_vad(cepstra[:, 0], s.sad.kaldi)
        else:
            speech = analysis.live.copy()
            speech[analysis.live] = energy_sad(analysis.decibels[analysis.live])
        duration = np.count_nonzero(speech) * s.hop / s.rate
        if duration < LEAST_SPEECH:
            raise BadAudio(f"no speech: found {duration:.2f} s, and {LEAST_SPEECH} s is the least")

        decibels = analysis.decibels
        if s.level == "relative":
            if not analysis.live.all():  # steps into digital silence would ring in the filters
                cepstra, speech, decibels = (x[analysis.live] for x in (cepstra, speech, decibels))
            cepstra[:, 0] -= cepstra[:, 0] @ speech / np.count_nonzero(speech)
        quality = {"duration": duration, **signal_quality(decibels, speech)}
        return Features(self._speech_frames(cepstra, speech), quality)

    def _analyse(self, recording: Recording) -> Analysis:
        s = self.settings
        recording = recording.enhanced(tones=s.tones, wiener=s.wiener)
        if s.features == "lpcc":
            return recording.autocorrelation(self.framing, s.cepstrum_count - 1)
        return recording.mel_bands(self.framing, s.filter_count, s.low_hz, s.top_hz)

    def _cepstra(self, analysis: Analysis) -> Array:
        """(frames, cepstra) of every frame, with C0 or the log energy first."""
        s = self.settings
        bands, energy, floor = analysis.bands, analysis.energy, BAND_FLOOR * analysis.loudest
        if s.level == "16-bit":
            bands, energy = bands * POWER_16_BIT, np.maximum(energy * POWER_16_BIT, s.energy_floor)
            floor = float(np.finfo(np.float32).eps)
        if s.features == "lpcc":
            cepstra = lp_cepstra(bands, floor=floor)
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
            frames = rasta(frames)
        if s.normalise == "warp":
            frames = warp(frames, window=s.sliding_frames)
        elif s.normalise == "c0":
            frames[:, :1] = standardise(frames[:, :1], variance=False, window=s.sliding_frames)
        elif s.normalise != "none":
            frames = standardise(frames, variance=s.normalise != "mean", window=s.sliding_frames)
        return frames[speech] if keep is None else frames
