"""Detectors that look at frame energies alone."""

import numpy as np

from sre.core.model import Array
from sre.frontend.settings import KaldiVadSettings
from sre.frontend.temporal import moving_average


def energy_sad(decibels: Array, *, range_db: float = 35.0, margin_db: float = 3.0) -> Array:
    """Frames within `range_db` of loud speech and `margin_db` above the noise, at any level."""
    if not len(decibels):
        return np.zeros(0, bool)
    ordered = np.sort(decibels)
    noise, loud = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 50]
    return decibels > max(loud - range_db, noise + margin_db)


def kaldi_vad(log_energy: Array, settings: KaldiVadSettings) -> Array:
    """Kaldi's `compute-vad`, on natural logarithms of the 16-bit scale. It depends on the level."""
    mean = log_energy.sum(dtype=float) / max(len(log_energy), 1)
    loud = log_energy > settings.energy_threshold + settings.energy_mean_scale * mean
    return moving_average(loud, settings.frames_context) >= settings.proportion_threshold
