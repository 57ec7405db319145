"""Detectors that look at energies alone."""

import math

import numpy as np

from sre.core.jit import lanes, light_kernel
from sre.core.model import Array
from sre.frontend.contours import moving_average, quantile, smooth
from sre.frontend.settings import KaldiVadSettings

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
    levels = np.array(decibels, float)
    speech = np.empty(len(levels), bool)
    _energy_sad(_rows(bands), levels, float(range_db), float(margin_db), speech)
    return speech


def noise_floors(bands: Array) -> Array:
    """Each band's mean over the quietest fifth of the frames, and within 70 dB of the loud ones."""
    return _noise_floors(_rows(bands))


def kaldi_vad(log_energy: Array, settings: KaldiVadSettings) -> Array:
    """Kaldi's `compute-vad`, on natural logarithms of the 16-bit scale. It depends on the level."""
    mean = log_energy.sum(dtype=float) / max(len(log_energy), 1)
    loud = log_energy > settings.energy_threshold + settings.energy_mean_scale * mean
    return moving_average(loud, settings.frames_context) >= settings.proportion_threshold


def _rows(bands: Array) -> Array:
    return np.require(bands, np.float32, ["C", "W"])


@light_kernel
def _energy_sad(
    bands: Array, decibels: Array, range_db: float, margin_db: float, speech: Array
) -> None:
    audible = decibels[decibels > decibels.max() - AUDIBLE_DB] if len(decibels) else decibels
    least = quantile(audible, LOUD) - range_db
    for t in lanes(len(speech)):
        speech[t] = decibels[t] > least
    if margin_db and len(speech):
        ratios = _smoothed_sum(bands, _noise_floors(bands))
        noise = quantile(ratios, QUIET) + 1e-9
        contrast_db = 10 * math.log10((quantile(ratios, LOUD) + 1e-9) / noise)
        stay = min(max(STAY[0] * contrast_db, margin_db), STAY[1] * margin_db)
        enter = min(max(ENTER[0] * contrast_db, margin_db), ENTER[1] * margin_db)
        _hysteresis(ratios, noise * 10.0 ** (stay / 10), noise * 10.0 ** (enter / 10), speech)


@light_kernel
def _noise_floors(bands: Array) -> Array:
    floors, sums, count = np.ones(len(bands), np.float32), np.zeros(len(bands)), 0
    total = _smoothed_sum(bands, floors)
    threshold, loud = quantile(total, 2 * QUIET), quantile(total, LOUD)
    for t in range(len(total)):
        if total[t] <= threshold:
            count += 1
            for band in lanes(len(bands)):
                sums[band] += bands[band, t]
    for band in lanes(len(bands)):
        floors[band] = sums[band] / max(count, 1) + 1e-7 * loud / len(bands) + 1e-30
    return floors


@light_kernel
def _smoothed_sum(bands: Array, units: Array) -> Array:
    total = np.zeros(bands.shape[1])
    for band in range(len(bands)):
        weight = 1 / np.float64(units[band])
        for t in lanes(len(total)):
            total[t] += weight * bands[band, t]
    return smooth(total, REACH)


@light_kernel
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
