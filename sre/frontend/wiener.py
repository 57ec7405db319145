"""An adaptive Wiener filter that keeps onsets.

The estimate of the speech spectrum is smoothed strongly where the spectrum is steady, which keeps
the remaining noise from warbling, and hardly at all where it changes.
"""

from itertools import pairwise

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array
from sre.frontend.overlap_add import analyse, as_signal, resynthesise

_HOP_SECONDS = 0.016
_BLOCK_SECONDS = 30  # each has its own noise estimate
_LEAD_IN_FRAMES = 32
_FEWEST_FRAMES = 10
_QUIET_SHARE = 0.2
_MOST_SMOOTHING = 0.98
_CHANGE_SCALE = 2.5


def wiener_filter(samples: Array, rate: int, *, floor: float = -15.0) -> Array:
    """Reduce steady noise by up to `floor` dB. The noise is learnt from the quietest frames."""
    samples = as_signal(samples)
    cleaned = samples.copy()
    hop = max(round(_HOP_SECONDS * rate), 1)
    blocks = max(round(len(samples) / (_BLOCK_SECONDS * rate)), 1)
    for first, last in pairwise(np.linspace(0, len(samples), blocks + 1).astype(int)):
        start = max(first - _LEAD_IN_FRAMES * hop, 0)
        block = _filter(samples[start : last + 3 * hop], hop, 10 ** (floor / 20))
        cleaned[first:last] = block[first - start : last - start]
    return cleaned


def _filter(samples: Array, hop: int, least_gain: float) -> Array:
    spectra = analyse(samples, hop)
    magnitudes = np.abs(spectra)
    power = np.square(magnitudes / (magnitudes.max() or 1))
    levels = power[:, 2:].sum(axis=1)  # without any DC offset
    # Digital silence, where the samples do not change, says nothing about the noise.
    changes = np.flatnonzero(samples[:-1:8] != samples[1::8]) * 8 // hop
    live = np.bincount(changes, minlength=len(power)) > 0
    sounding = np.flatnonzero(live[:-2] & live[1:-1]) + 1
    if len(sounding) < _FEWEST_FRAMES:
        return samples
    quiet = sounding[np.argsort(levels[sounding])[: round(_QUIET_SHARE * len(sounding))]]
    power /= power[quiet].mean(axis=0) + np.float32(1e-14)
    spectra *= _gains(power, least_gain)
    return resynthesise(spectra, len(samples))


@kernel
def _gains(ratios: Array, least_gain: float) -> Array:
    """(frames, bins) gains, from each bin's power over that of the noise."""
    frames, bins = ratios.shape
    gains = np.empty_like(ratios)
    speech = np.zeros(bins, np.float32)
    nearby = np.empty(bins + 2, np.float32)
    for t in range(frames):
        before, after = max(t - 1, 0), min(t + 1, frames - 1)
        for f in range(bins):
            nearby[f + 1] = (ratios[before, f] + 2 * ratios[t, f] + ratios[after, f]) / 4
        nearby[0], nearby[-1] = nearby[1], nearby[-2]
        for f in range(bins):
            seen = (nearby[f] + 2 * nearby[f + 1] + nearby[f + 2]) / 4
            expected = speech[f] + 1
            # A ratio, so that the level of the recording plays no part.
            change = (seen - expected) ** 2 / (seen * expected + 1e-9) / _CHANGE_SCALE
            smoothing = _MOST_SMOOTHING / (1 + change * change)
            speech[f] = max(smoothing * speech[f] + (1 - smoothing) * (ratios[t, f] - 1), 0)
            gains[t, f] = max(speech[f] / (speech[f] + 1), least_gain)
    return gains
