"""Detectors that use the other side of a call or interview to reject its crosstalk."""

import numpy as np

from sre.core.model import Array
from sre.frontend.contours import moving_average, quantiles
from sre.frontend.sad.decisions import viterbi
from sre.frontend.sad.energy import noise_floors

BANDS = 8
TWO_TALKERS_DB = 10.0  # the spread of the lead, beyond which both sides are taken to talk
TIE_DB = 3.0


def interview_rule(speech: Array, energy: Array, other_speech: Array, other_energy: Array) -> Array:
    """This side's speech frames that are louder here, or are not speech on the other side."""
    return speech & ((energy >= other_energy) | ~other_speech)


def multi_band_sad(speech: Array, bands: Array, other_speech: Array, other_bands: Array) -> Array:
    """This side's speech frames in which the other side is idle, or loses in most bands.

    Bands are (filters, frames) energies. Each counts against its noise floor, which cancels the
    microphones' gains. Unequal noise biases that comparison, so where both sides talk the threshold
    moves halfway between this side's lead in its own turns and in the other's.
    """
    both = speech & other_speech
    if not both.any():
        return speech
    own, other = (_wide_levels(b / noise_floors(b)[:, None]) for b in (bands, other_bands))
    lead = moving_average(np.median(own - other, axis=0), 2)
    loudness = (own + other).mean(axis=0)
    clear = both & (loudness >= np.median(loudness[both]))
    behind, ahead = quantiles(lead[clear], 0.03, 0.97)
    if ahead - behind > TWO_TALKERS_DB:
        lead -= (ahead + behind) / 2
    elif abs(ahead + behind) / 2 < TIE_DB:  # one talker, whose noise crossed over with the voice
        lead[:] = 6 if bands.sum(axis=0) @ clear >= other_bands.sum(axis=0) @ clear else -6
    votes = np.where(other_speech, np.clip(lead, -6, 6), 1) * speech
    return speech & viterbi(votes, switch=15)


def _wide_levels(bands: Array) -> Array:
    groups = np.array_split(bands, min(BANDS, len(bands)))
    return 10 * np.log10([group.mean(axis=0) + 0.1 for group in groups])
