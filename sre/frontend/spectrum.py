"""Samples to weighted sums of each frame's power spectrum, in one pass.

A library FFT takes one short frame at a time. Here each butterfly is applied to a block of frames
that lie side by side, which fills the vector registers, and no spectrum ever leaves the cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from sre.core.jit import kernel
from sre.core.linalg import aligned_zeros
from sre.core.model import Array
from sre.frontend.settings import Window

LANES = 64  # frames in a block
PITCH = LANES + 16  # rows a power of two apart would compete for the same cache lines
MEAN, ENERGY = 0, 1


@dataclass(frozen=True)
class Framing:
    """Frame t is centred on the t-th hop, with the signal mirrored at its ends, so that windows of
    any width share one grid. With `snip_edges` it starts there instead, and must fit."""

    width: int
    hop: int
    window: Window = "hamming"
    pre_emphasis: float = 0.0
    remove_dc: bool = True
    snip_edges: bool = False

    @property
    def first_sample(self) -> int:
        return 0 if self.snip_edges else self.hop // 2 - self.width // 2

    def count(self, samples: int) -> int:
        """The frames that so many samples give."""
        if samples < self.width:
            return 0
        if self.snip_edges:
            return 1 + (samples - self.width) // self.hop
        return (samples + self.hop // 2) // self.hop


def fft_size(width: int) -> int:
    """The least power of two that holds a frame."""
    return 1 << (width - 1).bit_length()


def filtered_power(samples: Array, framing: Framing, bank: Array) -> tuple[Array, Array]:
    """`bank @ |FFT|²` as (filters, frames), and each frame's energy before emphasis and window.

    `bank` is (filters, size/2 + 1) float32, for an FFT size that is a power of two.
    """
    samples = np.require(samples, np.float32, ["C", "W"])
    count = framing.count(len(samples))
    bands, energy = np.empty((len(bank), count), np.float32), np.empty(count, np.float32)
    _filtered_power(
        samples,
        framing.first_sample,
        framing.hop,
        framing.remove_dc,
        np.float32(framing.pre_emphasis),
        _window(framing.window, framing.width),
        *_fft_plan(bank.shape[1] - 1),
        bank,
        bands,
        energy,
        aligned_zeros(2 * bank.shape[1] - 2, PITCH),
        aligned_zeros(bank.shape[1], PITCH),
        np.zeros((min(framing.hop, framing.width), LANES + framing.width // framing.hop), "f4"),
        np.zeros((len(bank), 2), np.uint32),
    )
    return bands, energy


@cache
def _window(name: Window, width: int) -> Array:
    shapes: dict[str, Callable[[int], Array]] = {
        "hamming": np.hamming,
        "hann": np.hanning,
        "povey": lambda width: np.hanning(width) ** 0.85,
        "blackman": np.blackman,
        "rectangular": np.ones,
    }
    return shapes[name](width).astype(np.float32)


@cache
def _fft_plan(half: int) -> tuple[Array, Array, Array]:
    """A real FFT of 2·half points is a complex one of `half`: even samples real, odd imaginary.

    Returns the row of each sample (bit-reversed), the butterflies as (row, row, twiddle) in
    depth-first order, and the twiddles as (real, imaginary).
    """

    def butterflies(first: int, size: int) -> list[tuple[int, int, int]]:
        span = size // 2
        if not span:
            return []
        own = [(2 * (first + k), 2 * (first + k + span), k * half // span) for k in range(span)]
        return butterflies(first, span) + butterflies(first + span, span) + own

    bits = half.bit_length() - 1
    rows = [2 * int(f"{n // 2:0{bits}b}"[::-1], 2) + n % 2 for n in range(2 * half)]
    angles = -np.pi * np.arange(half + 1) / half
    twiddles = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    return np.array(rows, np.uint32), np.array(butterflies(0, half), np.uint32), twiddles


@kernel
def _filtered_power(
    samples: Array,
    first_sample: int,
    hop: int,
    remove_dc: bool,
    emphasis: np.float32,
    window: Array,
    rows: Array,
    butterflies: Array,
    twiddles: Array,
    bank: Array,
    bands: Array,
    energy: Array,
    z: Array,
    power: Array,
    hops: Array,
    spans: Array,
) -> None:
    width, half, length = len(window), len(rows) // 2, len(samples)
    for band in range(len(bank)):  # most of a bank is zeros, outside one span of each band
        low, high = 0, half + 1
        while low < high and bank[band, low] == 0:
            low += 1
        while low < high and bank[band, high - 1] == 0:
            high -= 1
        spans[band, 0], spans[band, 1] = low, high

    for first in range(0, len(energy), LANES):
        lanes = LANES if first + LANES < len(energy) else len(energy) - first

        # A column for each hop. Frames overlap, so this turns far fewer samples than they hold.
        for column in range(lanes + (width - 1) // hop):
            start = first_sample + (first + column) * hop
            if 0 <= start <= length - len(hops):
                for n in range(len(hops)):
                    hops[n, column] = samples[np.uint64(start + n)]
            else:
                for n in range(len(hops)):
                    at = start + n if start + n >= 0 else -1 - start - n
                    at = at if at < length else 2 * length - 1 - at
                    hops[n, column] = samples[at if at > 0 else 0]

        # Until the FFT is done, two rows of `power` serve for each frame's sums.
        for lane in range(LANES):
            power[MEAN, lane] = power[ENERGY, lane] = 0
        for n in range(width if remove_dc else 0):
            row, column = n % hop, n // hop
            for lane in range(LANES):  # exact for a constant, which must give silence
                power[MEAN, lane] += hops[row, np.uint64(column + lane)] - hops[0, lane]
        for lane in range(LANES if remove_dc else 0):
            power[MEAN, lane] = hops[0, lane] + power[MEAN, lane] / np.float32(width)
        for n in range(width):
            before = n - 1 if n else 0
            row, column, last_row, last_column = n % hop, n // hop, before % hop, before // hop
            target, weight = rows[n], window[n]
            for lane in range(LANES):
                value = hops[row, np.uint64(column + lane)] - power[MEAN, lane]
                previous = hops[last_row, np.uint64(last_column + lane)] - power[MEAN, lane]
                power[ENERGY, lane] += value * value
                z[target, lane] = (value - emphasis * previous) * weight
        for lane in range(lanes):
            energy[np.uint64(first + lane)] = power[ENERGY, lane]
        for n in range(width, 2 * half):
            target = rows[n]
            for lane in range(LANES):
                z[target, lane] = 0

        for step in range(len(butterflies)):
            a, b, k = butterflies[step, 0], butterflies[step, 1], butterflies[step, 2]
            cos, sin = twiddles[k, 0], twiddles[k, 1]
            for lane in range(LANES):
                real, imaginary = z[a, lane], z[a + 1, lane]
                turned_real = cos * z[b, lane] - sin * z[b + 1, lane]
                turned_imaginary = sin * z[b, lane] + cos * z[b + 1, lane]
                z[a, lane], z[a + 1, lane] = real + turned_real, imaginary + turned_imaginary
                z[b, lane], z[b + 1, lane] = real - turned_real, imaginary - turned_imaginary

        # Bins k and half - k of the complex FFT hold the spectra of the even and the odd samples.
        for k in range(half + 1):
            a, b = 2 * k & (2 * half - 1), -2 * k & (2 * half - 1)
            cos, sin = twiddles[k, 0], twiddles[k, 1]
            for lane in range(LANES):
                odd_real = z[a + 1, lane] + z[b + 1, lane]
                odd_imaginary = z[b, lane] - z[a, lane]
                real = z[a, lane] + z[b, lane] + cos * odd_real - sin * odd_imaginary
                imaginary = z[a + 1, lane] - z[b + 1, lane] + sin * odd_real + cos * odd_imaginary
                power[k, lane] = np.float32(0.25) * (real * real + imaginary * imaginary)

        for band in range(len(bank)):
            for lane in range(LANES):
                z[0, lane] = 0
            for k in range(spans[band, 0], spans[band, 1]):
                weight = bank[band, k]
                for lane in range(LANES):
                    z[0, lane] += weight * power[k, lane]
            for lane in range(lanes):
                bands[band, np.uint64(first + lane)] = z[0, lane]
