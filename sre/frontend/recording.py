"""One cut's samples, and the analyses of them that front ends and detectors share."""

from dataclasses import dataclass

import numpy as np

from sre.core.errors import BadAudio
from sre.core.jit import lanes, light_kernel
from sre.core.model import Array
from sre.frontend.cepstra import MEL_KNEE, lag_bank, mel_bank
from sre.frontend.contours import moving_average
from sre.frontend.spectrum import Framing, fft_size, filtered_power

SILENCE = 1e-8  # of the loudest frame's energy
FAINTEST = 1e-20  # keeps logarithms finite where everything is silent
LONG_SECONDS = 300  # a longer recording keeps only its last two analyses


@dataclass(frozen=True, eq=False)
class Analysis:
    """A recording's frames, through one filter bank."""

    framing: Framing
    bands: Array  # (filters, frames)
    energy: Array  # (frames,)
    loudest: float  # of those energies
    decibels: Array  # each frame's energy against the loudest
    live: Array  # the frames that neither are digital silence nor overlap it
    unbroken: bool  # whether that is all of them


def analyse(samples: Array, framing: Framing, bank: Array) -> Analysis:
    """(samples,) through a filter bank. Raises BadAudio if they fill no frame."""
    bands, energy = filtered_power(samples, framing, bank)
    if not len(energy):
        raise BadAudio(f"too short: {len(samples)} samples do not fill one frame")
    ratios, live = np.empty_like(energy), np.empty(len(energy), bool)
    loudest, unbroken = _levels(energy, ratios, live)
    if not loudest < 1e20:
        raise BadAudio("some samples are not numbers, or are absurdly large")
    if not unbroken:
        live = moving_average(~live, (framing.width - 1) // framing.hop) == 0
    return Analysis(framing, bands, energy, loudest, 10 * np.log10(ratios), live, unbroken)


@light_kernel
def _levels(energy: Array, ratios: Array, audible: Array) -> tuple[float, bool]:
    """Each frame's energy against the loudest. That is NaN if any is."""
    loudest = np.maximum(np.float64(energy.max()), FAINTEST)
    least = np.maximum(SILENCE * loudest, FAINTEST)
    for t in lanes(len(energy)):
        ratios[t] = np.maximum(energy[t] / loudest, SILENCE / 10)
        audible[t] = energy[t] > least
    return float(loudest), bool(audible.all())


class Recording:
    """Mono samples in [-1, 1], with the other side of the call if a detector needs it."""

    def __init__(self, samples: Array, rate: int, other: Recording | None = None) -> None:
        if np.ndim(samples) != 1:
            raise BadAudio(f"samples must be one channel, not of shape {np.shape(samples)}")
        self.samples, self.rate, self.other = samples, rate, other
        self._analyses: dict[tuple, Analysis] = {}
        self._enhanced: dict[tuple, Recording] = {}

    def enhanced(self, *, tones: bool, wiener: bool) -> Recording:
        """With steady tones removed, or noise reduced, or both. Each is made once."""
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

    def mel_bands(
        self,
        framing: Framing,
        filters: int,
        low_hz: float,
        high_hz: float,
        knee_hz: float = MEL_KNEE,
    ) -> Analysis:
        """The analysis whose bands are (filters, frames) mel energies. It is made once."""
        bank = mel_bank(filters, fft_size(framing.width), self.rate, low_hz, high_hz, knee_hz)
        return self._analyse(framing, bank)

    def autocorrelation(
        self, framing: Framing, order: int, low_hz: float, high_hz: float
    ) -> Analysis:
        """The analysis whose bands are each frame's lags 0 to `order`, within a band."""
        size = fft_size(framing.width + order)
        return self._analyse(
            framing, lag_bank(order, size, low_hz / self.rate, high_hz / self.rate)
        )

    def _analyse(self, framing: Framing, bank: Array) -> Analysis:
        key = framing, id(bank)  # banks are cached for good
        if key not in self._analyses:
            if len(self._analyses) > 1 and len(self.samples) > LONG_SECONDS * self.rate:
                del self._analyses[next(iter(self._analyses))]
            self._analyses[key] = analyse(self.samples, framing, bank)
        return self._analyses[key]
