"""What tells a voice from other sounds, for every 20 ms of audio at 8 kHz.

A voice's harmonics glide together and are gone within a syllable. Notes and tones hold theirs, and
noise has none. No cue depends on the level, or on audio more than `REACH` frames away. Stored voice
detectors were trained on exactly these cues, so other cues need another kind of model.
"""

from functools import cache

import numpy as np

from sre.core.jit import kernel
from sre.core.model import Array
from sre.frontend.cepstra import mel_bank
from sre.frontend.spectrum import Framing, filtered_power

RATE = 8000
FRAMING = Framing(512, 160, "hann")  # long enough to resolve the harmonics of a low voice
REACH = 60  # frames on each side, over which levels are compared

FILTERS = 16
FIRST_BIN, BINS = 2, 160  # the fine spectrum, from 30 to 2500 Hz
EDGES = (1, 26, 50, 82, 120, BINS - 1)  # of the bands in which it is summed up
SMOOTHING = 10  # bins on each side that make the envelope
LAGS = (1, 2, 4, 8, 16)  # frames
MARGIN = 8  # frames of zeros on each side of the fine spectrum, for the longest lag
HELD = 5  # a partial that also sounds this many frames earlier or later is being held
PITCHES, PITCH_RANGES, HARMONICS = 120, 6, 10

BAND_CUES = (len(EDGES) - 1) * (len(LAGS) + 2)
PITCH_CUES = PITCH_RANGES + 5
CUES = 2 * FILTERS + BAND_CUES + 2 * PITCH_CUES


def voice_cues(samples: Array) -> Array:
    """(frames, CUES) float32, for samples at `RATE` that fill one window or more."""
    power, _ = filtered_power(samples, FRAMING, _bank())
    cues = np.empty((CUES, power.shape[1]), np.float32)
    levels, bands, pitch, fresh_pitch = np.split(cues, np.cumsum(_SIZES))
    _level_cues(power[BINS:], levels)
    ripple, fresh = _fine_structure(power[:BINS])
    _band_cues(ripple, bands)
    _pitch_cues(ripple, _combs(), pitch)
    _pitch_cues(fresh, _combs(), fresh_pitch)
    return cues.T


_SIZES = (2 * FILTERS, BAND_CUES, PITCH_CUES)


@cache
def _bank() -> Array:
    single_bins = np.eye(BINS, FRAMING.width // 2 + 1, FIRST_BIN, np.float32)
    return np.vstack([single_bins, mel_bank(FILTERS, FRAMING.width, RATE, 60.0, 3600.0)])


@cache
def _combs() -> Array:
    """(pitches, harmonics, 2): the bin of each harmonic, and of the valley below it. Those beyond
    the fine spectrum point at one bin, and so cancel."""
    multiples = np.arange(1, HARMONICS + 1)[:, None] - [0, 0.5]
    hertz = np.geomspace(62, 640, PITCHES)[:, None, None] * multiples
    bins = np.rint(hertz * FRAMING.width / RATE) - FIRST_BIN
    return np.where(bins[..., :1] < BINS, bins, 0).astype(np.uint32)


def _level_cues(bands: Array, cues: Array) -> None:
    """Each mel band against the loudest frame nearby, and against its own recent mean."""
    levels = np.log(bands / _nearby_peak(bands.sum(axis=0)) + np.float32(1e-6))
    cues[:FILTERS] = levels
    _less_nearby_mean(levels, cues[FILTERS:])


@kernel
def _nearby_peak(energy: Array) -> Array:
    peaks = np.full(len(energy), 1e-20, np.float32)
    for shift in range(min(REACH + 1, len(energy))):
        later, later_peaks = energy[shift:], peaks[shift:]
        for t in range(len(later)):
            peaks[t] = max(peaks[t], later[t])
        for t in range(len(later)):
            later_peaks[t] = max(later_peaks[t], energy[t])
    return peaks


@kernel
def _less_nearby_mean(levels: Array, changes: Array) -> None:
    frames = levels.shape[1]
    sums = np.zeros(frames + 1)
    for band in range(len(levels)):
        for t in range(frames):
            sums[t + 1] = sums[t] + levels[band, t]
        for t in range(frames):
            start, stop = max(t - REACH // 3, 0), min(t + REACH // 3 + 1, frames)
            changes[band, t] = levels[band, t] - (sums[stop] - sums[start]) / (stop - start)


@kernel
def _fine_structure(power: Array) -> tuple[Array, Array]:
    """The amplitudes against their envelope, and the same without the partials that are held.
    Both are (bins, MARGIN + frames + MARGIN)."""
    frames = power.shape[1]
    amplitudes = np.zeros((BINS, frames + 2 * MARGIN), np.float32)
    ripple, fresh = np.zeros_like(amplitudes), np.zeros_like(amplitudes)
    floor, total = np.full(frames, 1e-12, np.float32), np.zeros(frames, np.float32)
    for k in range(BINS):
        for t in range(frames):
            amplitudes[k, t + MARGIN] = np.sqrt(power[k, t])
            floor[t] += np.float32(0.02 / BINS) * amplitudes[k, t + MARGIN]
    for k in range(-SMOOTHING, BINS):
        if k + SMOOTHING < BINS:
            for t in range(frames):
                total[t] += amplitudes[k + SMOOTHING, t + MARGIN]
        if k > SMOOTHING:
            for t in range(frames):
                total[t] -= amplitudes[k - SMOOTHING - 1, t + MARGIN]
        if k < 0:
            continue
        share = np.float32(1 / (min(k + SMOOTHING + 1, BINS) - max(k - SMOOTHING, 0)))
        row, ripple_row, fresh_row = amplitudes[k], ripple[k], fresh[k]
        for t in range(frames):
            envelope, now = total[t] * share, row[t + MARGIN]
            held = max(row[t + (MARGIN - HELD)], row[t + (MARGIN + HELD)])
            scale = np.float32(1) / (envelope + floor[t])
            ripple_row[t + MARGIN] = (now - envelope) * scale
            fresh_row[t + MARGIN] = max(now - held, np.float32(0)) * scale
    return ripple, fresh


@kernel
def _band_cues(ripple: Array, cues: Array) -> None:
    """For each band: how peaked it is, how it glides, and how alike it stays over each lag."""
    frames, row = cues.shape[1], 0
    for band in range(len(EDGES) - 1):
        low, high = EDGES[band], EDGES[band + 1]
        norms = np.full(ripple.shape[1], 0.02 * (high - low), np.float32)
        _add_products(ripple, low, high, 0, 0, 0, norms)
        for t in range(len(norms)):
            norms[t] = np.sqrt(norms[t])
        rising, falling = np.zeros(frames, np.float32), np.zeros(frames, np.float32)
        _add_products(ripple, low, high, MARGIN, MARGIN + 1, 1, rising)
        _add_products(ripple, low, high, MARGIN, MARGIN + 1, -1, falling)
        for t in range(frames):
            cues[row, t] = norms[t + MARGIN] / np.float32(np.sqrt(high - low))
            cues[row + 1, t] = (rising[t] - falling[t]) / norms[t + MARGIN] / norms[t + MARGIN + 1]
        row += 2
        for lag in LAGS:
            first, alike = MARGIN - lag // 2, np.zeros(frames, np.float32)
            _add_products(ripple, low, high, first, first + lag, 0, alike)
            before, after = norms[first:], norms[first + lag :]
            for t in range(frames):
                cues[row, t] = alike[t] / (before[t] * after[t])
            row += 1


@kernel
def _add_products(
    ripple: Array, low: int, high: int, first: int, second: int, shift: int, sums: Array
) -> None:
    """Over some bins, the frames from `first` times those from `second` and `shift` bins up."""
    for k in range(low, high):
        before, after = ripple[k, first:], ripple[k + shift, second:]
        for t in range(len(sums)):
            sums[t] += before[t] * after[t]


@kernel
def _pitch_cues(ripple: Array, combs: Array, cues: Array) -> None:
    """The strongest pitch in each range; and whether the strongest of all glides, or is held."""
    frames, width = cues.shape[1], ripple.shape[1]
    salience = np.zeros((PITCHES, width), np.float32)
    strongest = np.zeros((PITCH_RANGES, width), np.float32)
    top, best = np.zeros(width, np.float32), np.zeros(width, np.int32)
    for pitch in range(PITCHES):
        sums, in_range = salience[pitch], strongest[pitch * PITCH_RANGES // PITCHES]
        for harmonic in range(HARMONICS):
            peak, valley = ripple[combs[pitch, harmonic, 0]], ripple[combs[pitch, harmonic, 1]]
            weight = np.float32(0.9**harmonic)
            for t in range(width):
                sums[t] += weight * (peak[t] - valley[t])
        for t in range(width):
            in_range[t] = max(in_range[t], sums[t])
        for t in range(width):
            best[t] = pitch if sums[t] > top[t] else best[t]
            top[t] = max(top[t], sums[t])
    for row in range(PITCH_RANGES):
        for t in range(frames):
            cues[row, t] = strongest[row, t + MARGIN]
    for t in range(frames):
        at = t + MARGIN
        step, own = best[at + 1] - best[at - 1], salience[best[at]]
        joined = min(top[at - 1], top[at + 1]) if abs(step) <= 8 else 0
        cues[PITCH_RANGES, t] = joined
        cues[PITCH_RANGES + 1, t] = joined * min(max(step, -4), 4)
        cues[PITCH_RANGES + 2, t] = joined * min(abs(step), 3)
        cues[PITCH_RANGES + 3, t] = own[at - 3] + own[at + 3]
        cues[PITCH_RANGES + 4, t] = max(own[at - MARGIN], own[at + MARGIN])
