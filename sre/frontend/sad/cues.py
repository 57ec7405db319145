"""What tells a voice from other sounds, for every 20 ms of audio at 8 kHz.

A voice's harmonics glide together and are gone within a syllable. Notes and tones hold theirs, and
noise has none. No cue depends on the level, or on audio more than `REACH` frames away. Stored voice
detectors were trained on exactly these cues, so other cues need another kind of model.
"""

import math
from functools import cache

import numpy as np

from sre.core.jit import lanes, light_kernel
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
    _pitch_cues(ripple, _combs(), _WEIGHTS, pitch)
    _pitch_cues(fresh, _combs(), _WEIGHTS, fresh_pitch)
    return cues.T


def gliding(cues: Array) -> Array:
    """How far the partials move from each frame to the next, up or down, from its `voice_cues`."""
    return np.abs(cues[:, 2 * FILTERS + 1 : 2 * FILTERS + BAND_CUES : len(LAGS) + 2]).mean(axis=1)


_SIZES = (2 * FILTERS, BAND_CUES, PITCH_CUES)
_WEIGHTS = (0.9 ** np.arange(HARMONICS)).astype(np.float32)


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
    _less_nearby_mean(levels, levels.cumsum(axis=1, dtype=float), cues[FILTERS:])


@light_kernel
def _nearby_peak(energy: Array) -> Array:
    peaks = np.full(len(energy), 1e-20, np.float32)
    for shift in range(min(REACH + 1, len(energy))):
        later, later_peaks = energy[shift:], peaks[shift:]
        for t in lanes(len(later)):
            peaks[t] = np.maximum(peaks[t], later[t])
        for t in lanes(len(later)):
            later_peaks[t] = np.maximum(later_peaks[t], energy[t])
    return peaks


@light_kernel
def _less_nearby_mean(levels: Array, sums: Array, changes: Array) -> None:
    frames = levels.shape[1]
    for t in range(frames):
        start, stop = max(t - REACH // 3, 0), min(t + REACH // 3 + 1, frames)
        for band in lanes(len(levels)):
            total = sums[band, stop - 1] - sums[band, start - 1] if start else sums[band, stop - 1]
            changes[band, t] = levels[band, t] - total / (stop - start)


@light_kernel
def _fine_structure(power: Array) -> tuple[Array, Array]:
    """The amplitudes against their envelope, and the same without the partials that are held.
    Both are (bins, MARGIN + frames + MARGIN)."""
    frames = power.shape[1]
    amplitudes = np.zeros((BINS, frames + 2 * MARGIN), np.float32)
    ripple, fresh = np.zeros_like(amplitudes), np.zeros_like(amplitudes)
    floor, total = np.full(frames, 1e-12, np.float32), np.zeros(frames, np.float32)
    for k in range(BINS):
        now = amplitudes[k, MARGIN:]
        for t in lanes(frames):
            now[t] = np.sqrt(power[k, t])
            floor[t] += np.float32(0.02 / BINS) * now[t]
    for k in range(-SMOOTHING, BINS):
        if k + SMOOTHING < BINS:
            entering = amplitudes[k + SMOOTHING, MARGIN:]
            for t in lanes(frames):
                total[t] += entering[t]
        if k > SMOOTHING:
            leaving = amplitudes[k - SMOOTHING - 1, MARGIN:]
            for t in lanes(frames):
                total[t] -= leaving[t]
        if k < 0:
            continue
        share = np.float32(1 / (min(k + SMOOTHING + 1, BINS) - max(k - SMOOTHING, 0)))
        now, ripple_row, fresh_row = amplitudes[k, MARGIN:], ripple[k, MARGIN:], fresh[k, MARGIN:]
        earlier, later = amplitudes[k, MARGIN - HELD :], amplitudes[k, MARGIN + HELD :]
        for t in lanes(frames):
            envelope, held = total[t] * share, np.maximum(earlier[t], later[t])
            scale = np.float32(1) / (envelope + floor[t])
            ripple_row[t] = (now[t] - envelope) * scale
            fresh_row[t] = np.maximum(now[t] - held, np.float32(0)) * scale
    return ripple, fresh


@light_kernel
def _band_cues(ripple: Array, cues: Array) -> None:
    """For each band: how peaked it is, how it glides, and how alike it stays over each lag."""
    frames, row = cues.shape[1], 0
    for band in range(len(EDGES) - 1):
        low, high = EDGES[band], EDGES[band + 1]
        own, above, below = ripple[low:high], ripple[low + 1 : high + 1], ripple[low - 1 : high - 1]
        norms = np.sqrt(np.float32(0.02 * len(own)) + _products(own, own, 0, 0))
        rising, falling = _products(own, above, MARGIN, 1), _products(own, below, MARGIN, 1)
        now, following = norms[MARGIN:], norms[MARGIN + 1 :]
        for t in lanes(frames):
            cues[row, t] = now[t] / np.float32(math.sqrt(len(own)))
            cues[row + 1, t] = (rising[t] - falling[t]) / (now[t] * following[t])
        row += 2
        for lag in LAGS:
            first = MARGIN - lag // 2
            alike = _products(own, own, first, lag)
            before, after = norms[first:], norms[first + lag :]
            for t in lanes(frames):
                cues[row, t] = alike[t] / (before[t] * after[t])
            row += 1


@light_kernel
def _products(left: Array, right: Array, first: int, lag: int) -> Array:
    """Summed over bins: the frames of `left` from `first` on, times those `lag` later."""
    sums = np.zeros(left.shape[1] - first - lag, np.float32)
    for k in range(len(left)):
        before, after = left[k, first:], right[k, first + lag :]
        for t in lanes(len(sums)):
            sums[t] += before[t] * after[t]
    return sums


@light_kernel
def _pitch_cues(ripple: Array, combs: Array, weights: Array, cues: Array) -> None:
    """The strongest pitch in each range; and whether the strongest of all glides, or is held."""
    frames, width = cues.shape[1], ripple.shape[1]
    salience = np.zeros((PITCHES, width), np.float32)
    strongest = np.zeros((PITCH_RANGES, width), np.float32)
    top, best = np.zeros(width, np.float32), np.zeros(width, np.int32)
    for pitch in range(PITCHES):
        sums, in_range = salience[pitch], strongest[pitch * PITCH_RANGES // PITCHES]
        for harmonic in range(HARMONICS):
            peak, valley = combs[pitch, harmonic, 0], combs[pitch, harmonic, 1]
            if peak != valley:
                weight = weights[harmonic]
                for t in lanes(width):
                    sums[t] += weight * (ripple[peak, t] - ripple[valley, t])
        for t in lanes(width):
            in_range[t] = np.maximum(in_range[t], sums[t])
        for t in lanes(width):
            best[t] = np.maximum(best[t], np.int32(pitch * (sums[t] > top[t])))
            top[t] = np.maximum(top[t], sums[t])
    for row in range(PITCH_RANGES):
        inside = strongest[row, MARGIN:]
        for t in lanes(frames):
            cues[row, t] = inside[t]
    for t in range(frames):
        at = t + MARGIN
        step, own = int(best[at + 1] - best[at - 1]), salience[best[at]]
        joined = min(top[at - 1], top[at + 1]) if abs(step) <= 8 else 0
        cues[PITCH_RANGES, t] = joined
        cues[PITCH_RANGES + 1, t] = joined * min(max(step, -4), 4)
        cues[PITCH_RANGES + 2, t] = joined * min(abs(step), 3)
        cues[PITCH_RANGES + 3, t] = own[at - 3] + own[at + 3]
        cues[PITCH_RANGES + 4, t] = max(own[at - MARGIN], own[at + MARGIN])
