"""Steady tone removal.

An 8 s transform finds the tones, which add up coherently while speech does not. Each one's
amplitude and phase are then followed through the window, and the tone is subtracted.
"""

import numpy as np
from scipy import fft

from sre.core.model import Array
from sre.frontend.overlap_add import as_signal

_SHORTEST_SECONDS = 0.5  # below this, a vowel is as steady as a tone
_MEDIAN_HERTZ = 50
_APART_HERTZ = 2
_MOST_TONES = 80
_LASTING_SHARE = 0.45
_BLOCKS_PER_SECOND = 25
_TRACKING_SECONDS = 0.7
_PASSES = 4


def remove_tones(
    samples: Array, rate: int, *, window: float = 8.0, threshold: float = 14.0
) -> Array:
    """Subtract tones that stand `threshold` dB above their neighbourhood over `window` seconds."""
    samples = as_signal(samples)
    cleaned = samples.copy()
    size = min(round(window * rate), len(samples))
    if size < _SHORTEST_SECONDS * rate:
        return cleaned
    # Windows overlap by half or more and stay inside the file. Each mends the samples nearest it.
    spare = len(samples) - size
    starts = np.linspace(0, spare, -(-2 * spare // size) + 1).astype(int)
    joins = [0, *(starts[:-1] + starts[1:] + size) // 2, len(samples)]
    taper = _taper(size)
    for start, first, last in zip(starts, joins, joins[1:], strict=False):
        frame = samples[start : start + size]
        frame = frame - frame.mean()
        peak = np.abs(frame).max() or 1
        frame /= peak
        hertz, amplitudes = _find_peaks(frame * taper, rate, threshold)
        # A level voice also piles up peaks around its pitch, but these fall silent in pauses.
        # What lasts and is far stronger than the peak itself belongs to a neighbouring tone.
        lasting = _lasting_amplitudes(frame, hertz, rate) / amplitudes
        hertz = hertz[(lasting > _LASTING_SHARE) & (lasting < 1 / _LASTING_SHARE)]
        if len(hertz):
            cleaned[first:last] -= peak * _follow(frame, hertz, rate)[first - start : last - start]
    return cleaned


def _find_peaks(tapered: Array, rate: int, threshold: float) -> tuple[Array, Array]:
    """The frequencies and amplitudes of the peaks that stand out from the median of their band."""
    size = fft.next_fast_len(len(tapered), real=True)
    magnitudes, bin_hertz = np.abs(fft.rfft(tapered, size)) + 1e-4, rate / size
    width = min(max(round(_MEDIAN_HERTZ / bin_hertz), 32), len(magnitudes))
    bands = np.pad(magnitudes, (0, -len(magnitudes) % width), "reflect").reshape(-1, width)
    limits = np.sort(bands)[:, width // 2] * 10 ** (threshold / 20)
    peaks = np.flatnonzero(bands > limits[:, None])
    # Nearer to zero or to half the rate, a block cannot tell a tone from its mirror image.
    margin = _BLOCKS_PER_SECOND / 2 / bin_hertz
    peaks = peaks[(peaks > margin) & (peaks < len(magnitudes) - margin)]
    reach = max(round(_APART_HERTZ / bin_hertz), 2)
    around = magnitudes[peaks[:, None] + np.arange(-reach, reach + 1)]
    peaks = peaks[around.argmax(axis=1) == reach]
    peaks = peaks[np.argsort(-magnitudes[peaks])[:_MOST_TONES]]
    below, top, above = np.log(magnitudes[peaks + np.array([[-1], [0], [1]])], dtype=np.float64)
    hertz = (peaks + (below - above) / (2 * (below - 2 * top + above))) * bin_hertz
    return hertz, magnitudes[peaks] * 4 / len(tapered)


def _lasting_amplitudes(frame: Array, hertz: Array, rate: int) -> Array:
    """The amplitude that each frequency keeps in all but its weakest blocks."""
    hop = 2 * rate // _BLOCKS_PER_SECOND
    blocks = frame[: len(frame) // hop * hop].reshape(-1, hop)
    blocks = blocks[np.ptp(blocks, axis=1) > 0]
    if not len(blocks):
        return np.zeros_like(hertz)
    sums = (blocks * _taper(hop)) @ _waves(hertz, hop, rate)
    return np.sort(np.abs(sums.view(np.complex64)), axis=0)[len(blocks) // 6] * 4 / hop


def _follow(frame: Array, hertz: Array, rate: int) -> Array:
    """The sum of the tones, each with a complex amplitude that may drift slowly."""
    hop = rate // _BLOCKS_PER_SECOND
    blocks = np.pad(frame, (0, -len(frame) % hop)).reshape(-1, hop)
    times = np.arange(len(blocks)) * hop / rate
    phases = np.exp(2j * np.pi * np.outer(times, hertz))
    waves = _waves(hertz, hop, rate)
    nearness = np.exp(-0.5 * (np.subtract.outer(times, times) / _TRACKING_SECONDS) ** 2)
    live = np.ptp(blocks, axis=1) > 0  # a muted stretch holds no tone, and must not be given one
    whole = live & (np.arange(len(blocks)) < len(frame) // hop)

    tones = np.zeros_like(blocks)
    for _ in range(_PASSES):
        rest = blocks - tones
        # Pauses show a tone best, and show that a harmonic of the voice is none.
        power = np.einsum("ij,ij->i", rest, rest)
        weights = whole / (power + 0.03 * power.mean() + 1e-12)
        measured = (rest @ waves).view(np.complex64) / phases * (2 / hop)
        smooth = (nearness @ (weights[:, None] * measured).view(np.float64)).view(np.complex128)
        amplitudes = smooth * (live / (nearness @ weights + 1e-30))[:, None]
        tones += (amplitudes * phases).astype(np.complex64).view(np.float32) @ waves.T
    return tones.ravel()


def _waves(hertz: Array, length: int, rate: int) -> Array:
    """exp(-iωt) as alternating real and imaginary columns, for a real product to demodulate."""
    angles = np.outer(np.arange(length) * (-2 * np.pi / rate), hertz).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(length, -1)


def _taper(length: int) -> Array:
    return np.sin(np.arange(length, dtype=np.float32) * (np.pi / length)) ** 2
