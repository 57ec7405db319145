"""What our network hears: log mel energies that neither the level nor a fixed filter changes."""

import numpy as np

from sre.core.model import Array, Settings
from sre.frontend.cepstra import mel_bank
from sre.frontend.spectrum import Framing, fft_size, filtered_power


class FloorBank(Settings, frozen=True, kw_only=True):
    """Each band gets a floor, so that faint noise and an empty band both look flat."""

    rate: int
    bands: int
    window_ms: float = 32.0
    hop_ms: float = 10.0
    pre_emphasis: float = 0.97
    low_hz: float = 20.0
    top: float = 0.475  # of the rate; resamplers differ above it
    own_floor: float = 1e-3  # of the band's mean energy
    shared_floor: float = 3e-5  # of the mean of all bands

    @property
    def hop(self) -> int:
        return round(self.rate * self.hop_ms / 1000)

    def features(self, samples: Array) -> Array:
        """(frames, bands) float32, less their mean over time."""
        framing = Framing(
            round(self.rate * self.window_ms / 1000), self.hop, "hann", self.pre_emphasis
        )
        size = fft_size(framing.width)
        bank = mel_bank(self.bands, size, self.rate, self.low_hz, self.top * self.rate)
        energies = filtered_power(samples, framing, bank)[0]
        means = energies.mean(axis=1, keepdims=True)
        energies += self.own_floor * means + (self.shared_floor * means.mean() + 1e-30)
        logs = np.log(energies, out=energies)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs.T
