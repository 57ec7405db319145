"""Detectors that look at energies alone."""

import math

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array
from sre.frontend.settings import KaldiVadSettings
from sre.frontend.temporal import moving_average

AUDIBLE_DB = 60  # below the loudest frame; a long, faint hush must not lower the speech level
REACH = 2  # frames on each side that smooth the energy
QUIET, LOUD = 0.1, 0.98  # the quantiles that stand for the noise and for loud speech

# Where speech stands clear of the noise, the margin grows to a share of that contrast, up to some
# multiple of itself. A run of speech must stay above one margin, and reach a higher one somewhere.
STAY, ENTER = (0.15, 2), (0.36, 5)


def energy_sad(
    bands: Array, decibels: Array, *, range_db: float = 35.0, margin_db: float = 2.5
) -> Array:
    """Frames within `range_db` of loud speech and `margin_db` above the noise, at any level.

    `bands` is (filters, frames), and `decibels` each frame's energy. Every band counts against its
    own noise, so that a rumble neither hides speech nor passes for it.
    """
    audible = decibels[decibels > decibels.max(initial=-np.inf) - AUDIBLE_DB]
    speech = decibels > quantiles(audible, LOUD)[0] - range_db
    if margin_db and len(decibels):
        ratios = moving_average(1 / noise_floors(bands) @ bands, REACH) + 1e-9
        noise, loud = quantiles(ratios, QUIET, LOUD)
        contrast_db = 10 * math.log10(loud / noise)
        low, high = (
            noise * 10 ** (min(max(share * contrast_db, margin_db), most * margin_db) / 10)
            for share, most in (STAY, ENTER)
        )
        _hysteresis(ratios, low, high, speech)
    return speech


@kernel
def _hysteresis(values: Array, low: float, high: float, keep: Array) -> None:
    """Unmarks all but the runs above `low` that rise above `high`."""
    start, risen = 0, False
    for t in range(len(values) + 1):
        if t < len(values) and values[t] > low:
            risen |= values[t] > high
            continue
        for dropped in range(t if risen else start, min(t + 1, len(values))):
            keep[dropped] = False
        start, risen = t + 1, False


def noise_floors(bands: Array) -> Array:
    """Each band's mean over the quietest fifth of the frames, and within 70 dB of the loud ones."""
    total = moving_average(bands.sum(axis=0), REACH)
    threshold, loud = quantiles(total, 2 * QUIET, LOUD)
    below = total <= threshold
    means = bands @ below / max(int(np.count_nonzero(below)), 1)
    return means + (1e-7 * loud / len(bands) + 1e-30)


def quantiles(values: Array, *shares: float) -> list[float]:
    """By nearest rank, which on a short cut takes a tenth of the time of `np.quantile`."""
    ordered = np.sort(values) if len(values) else np.zeros(1)
    return [float(ordered[int(share * len(ordered))]) for share in shares]


def kaldi_vad(log_energy: Array, settings: KaldiVadSettings) -> Array:
    """Kaldi's `compute-vad`, on natural logarithms of the 16-bit scale. It depends on the level."""
    mean = log_energy.sum(dtype=float) / max(len(log_energy), 1)
    loud = log_energy > settings.energy_threshold + settings.energy_mean_scale * mean
    return moving_average(loud, settings.frames_context) >= settings.proportion_threshold
