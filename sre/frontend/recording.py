"""One cut's samples, and the analyses of them that front ends and detectors share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array
from sre.frontend.cepstra import lag_bank, mel_bank
from sre.frontend.spectrum import Framing, fft_size, filtered_power
from sre.frontend.temporal import moving_average

SILENCE = 1e-8  # of the loudest frame's energy
FAINTEST = 1e-20  # keeps logarithms finite where everything is silent


@dataclass(frozen=True, eq=False)
class Analysis:
    framing: Framing
    bands: Array  # (filters, frames)
    energy: Array  # (frames,)

    @cached_property
    def loudest(self) -> float:
        return max(float(self.energy.max()), FAINTEST)

    @cached_property
    def decibels(self) -> Array:
        """Each frame's energy against the loudest."""
        return 10 * np.log10(np.maximum(self.energy / self.loudest, SILENCE / 10))

    @cached_property
    def live(self) -> Array:
        """The frames that neither are digital silence nor overlap it."""
        silent = self.energy <= max(SILENCE * self.loudest, FAINTEST)
        if not silent.any():
            return ~silent
        return moving_average(silent, (self.framing.width - 1) // self.framing.hop) == 0


class Recording:
    """Mono samples in [-1, 1], with the other side of the call if a detector needs it."""

    def __init__(self, samples: Array, rate: int, other: "Recording | None" = None) -> None:
        if np.ndim(samples) != 1:
            raise BadAudio(f"samples must be one channel, not of shape {np.shape(samples)}")
        self.samples, self.rate, self.other = samples, rate, other
        self._analyses: dict[tuple, Analysis] = {}
        self._enhanced: dict[tuple, Recording] = {}

    def enhanced(self, *, tones: bool, wiener: bool) -> "Recording":
        if not (tones or wiener):
            return self
        if (tones, wiener) not in self._enhanced:
            if wiener:
                from sre.frontend.wiener import wiener_filter

                samples = wiener_filter(self.enhanced(tones=tones, wiener=False).samples, self.rate)
            else:
                from sre.frontend.tones import remove_tones

                samples = remove_tones(self.samples, self.rate)
            other = self.other and self.other.enhanced(tones=tones, wiener=wiener)
            self._enhanced[tones, wiener] = Recording(samples, self.rate, other)
        return self._enhanced[tones, wiener]

    def mel_bands(self, framing: Framing, filters: int, low_hz: float, high_hz: float) -> Analysis:
        bank = mel_bank(filters, fft_size(framing.width), self.rate, low_hz, high_hz)
        return self._analyse(framing, bank)

    def autocorrelation(self, framing: Framing, order: int) -> Analysis:
        return self._analyse(framing, lag_bank(order, fft_size(framing.width + order)))

    def _analyse(self, framing: Framing, bank: Array) -> Analysis:
        key = framing, id(bank)  # banks are cached for good
        if key not in self._analyses:
            bands, energy = filtered_power(self.samples, framing, bank)
            if not len(energy):
                raise BadAudio(f"too short: {len(self.samples)} samples do not fill one frame")
            analysis = Analysis(framing, bands, energy)
            if not analysis.loudest < 1e30:
                raise BadAudio("some samples are not numbers, or are absurdly large")
            self._analyses[key] = analysis
        return self._analyses[key]
