"""The log mel energies that other toolkits' networks take, each exactly as its toolkit has them."""

from functools import cache
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from sre.core.model import Array, Settings
from sre.frontend.cepstra import mel_bank
from sre.frontend.spectrum import Framing, fft_size, filtered_power

Rate = Annotated[int, Meta(ge=8000, le=48000)]
Milliseconds = Annotated[float, Meta(ge=5, le=100)]

FLOAT_EPSILON = 2.0**-23
PRE_EMPHASIS = 0.97
DEVIATION_GUARD = 1e-5


class LogMels(Settings, frozen=True, kw_only=True):
    """The defaults are Kaldi's. A stored model holds every field."""

    rate: Rate
    bands: Annotated[int, Meta(ge=8, le=256)]
    gain: float = 1.0  # on samples that lie between -1 and 1
    window_ms: Milliseconds = 25.0
    hop_ms: Milliseconds = 10.0
    window: Literal["povey", "hamming", "hann", "periodic-hann"] = "povey"
    edges: Literal["snip", "mirror", "zeros"] = "snip"
    remove_dc: bool = True
    mel_scale: Literal["kaldi", "slaney"] = "kaldi"
    low_hz: float = 20.0
    margin_hz: float = 0.0  # left out below half the rate
    added: float = 0.0  # to each energy
    floor: float = FLOAT_EPSILON
    normalise: Literal["none", "mean", "mean-deviation"] = "mean"  # over time

    def features(self, samples: Array) -> Array:
        """(bands, frames) float32."""
        width, hop = (int(self.rate * it / 1000) for it in (self.window_ms, self.hop_ms))
        bank_of = mel_bank if self.mel_scale == "kaldi" else slaney_bank
        top = self.rate / 2 - self.margin_hz
        bank = bank_of(self.bands, fft_size(width), self.rate, self.low_hz, top)
        if self.edges == "zeros":
            samples = np.pad(samples, width // 2)
        window = self.window
        if window == "periodic-hann":  # the symmetric one, with a last sample that weighs nothing
            window, width, samples = "hann", width + 1, np.append(samples, np.float32(0))
        framing = Framing(width, hop, window, PRE_EMPHASIS, self.remove_dc, self.edges != "mirror")
        energies = filtered_power(samples, framing, bank)[0]
        energies *= np.float32(self.gain**2)
        energies += np.float32(self.added)
        logs = np.log(np.maximum(energies, np.float32(self.floor), out=energies), out=energies)
        if self.normalise != "none":
            logs -= logs.mean(axis=1, keepdims=True)
        if self.normalise == "mean-deviation":
            variances = np.maximum(np.square(logs).mean(axis=1, keepdims=True), DEVIATION_GUARD)
            logs /= np.sqrt(variances) + DEVIATION_GUARD
        return logs


@cache
def slaney_bank(filters: int, size: int, rate: int, low_hz: float, high_hz: float) -> Array:
    """(filters, size/2 + 1) triangles of equal area, straight in hertz, as librosa has them.

    Their scale is linear up to 1 kHz, which is 15 mels, and then gains 27 in a factor of 6.4.
    """
    step, ends = np.log(6.4) / 27, np.array([low_hz, high_hz]) / 1000
    low, high = np.where(ends < 1, 15 * ends, 15 + np.log(np.maximum(ends, 1)) / step)
    mels = np.linspace(low, high, filters + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp(step * (mels - 15)))
    bins = np.fft.rfftfreq(size, 1 / rate)
    triangles = [np.interp(bins, edges[at : at + 3], (0, 1, 0)) for at in range(filters)]
    return (np.array(triangles) * 2 / (edges[2:] - edges[:-2])[:, None]).astype(np.float32)
