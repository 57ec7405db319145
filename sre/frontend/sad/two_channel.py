"""Detectors that use the other side of a call or interview to reject its crosstalk."""

import numpy as np

from sre.core.model import Array
from sre.frontend.contours import moving_average, quantiles
from sre.frontend.recording import Analysis, Recording
from sre.frontend.sad.decisions import viterbi
from sre.frontend.sad.energy import noise_floors
from sre.frontend.spectrum import Framing

BANDS = 8
TWO_TALKERS_DB = 10.0
TIE_DB = 3.0


def standard_analysis(recording: Recording) -> Analysis:
    """What detectors hear: the telephone band, alike at every rate and for any features."""
    framing = Framing(recording.rate // 50, recording.rate // 100, "hann", pre_emphasis=0.0)
    return recording.mel_bands(framing, 20, 60.0, 3700.0)


def interview_rule(speech: Array, energy: Array, other_speech: Array, other_energy: Array) -> Array:
    """This side's speech frames that are louder here, or are not speech on the other side."""
    return speech & ((energy >= other_energy) | ~other_speech)


def multi_band_sad(
    speech: Array,
    bands: Array,
    other_speech: Array,
    other_bands: Array,
    *,
    two_talkers_db: float = TWO_TALKERS_DB,
    tie_db: float = TIE_DB,
    leak_db: float = 0.0,
) -> Array:
    """This side's speech frames in which the other side is idle, or loses in most bands.

    Bands are (filters, frames) energies. Each counts against its noise floor, which cancels the
    microphones' gains. Unequal noise biases that comparison, so where both sides talk the threshold
    moves halfway between this side's lead in its own turns and in the other's.

    Both sides talk if that lead spreads over more than `two_talkers_db`. A lone talker
    belongs to both sides if their levels are within `leak_db`, and else to the louder side if the
    lead is within `tie_db`.
    """
    both = speech & other_speech
    if not both.any():
        return speech
    own, other = (_wide_levels(b / noise_floors(b)[:, None]) for b in (bands, other_bands))
    lead = moving_average(np.median(own - other, axis=0), 2)
    loudness = (own + other).mean(axis=0)
    clear = both & (loudness >= np.median(loudness[both]))
    behind, ahead = quantiles(lead[clear], 0.03, 0.97)
    power, other_power = bands.sum(axis=0) @ clear, other_bands.sum(axis=0) @ clear
    if ahead - behind > two_talkers_db:
        lead -= (ahead + behind) / 2
    elif min(power, other_power) * 10 ** (leak_db / 10) > max(power, other_power):
        lead[:] = 6  # one talker before two microphones
    elif abs(ahead + behind) / 2 < tie_db:  # one talker, whose noise crossed over with the voice
        lead[:] = 6 if power >= other_power else -6
    votes = np.where(other_speech, np.clip(lead, -6, 6), 1) * speech
    return speech & viterbi(votes, switch=15)


def _wide_levels(bands: Array) -> Array:
    groups = np.array_split(bands, min(BANDS, len(bands)))
    return 10 * np.log10([group.mean(axis=0) + 0.1 for group in groups])
