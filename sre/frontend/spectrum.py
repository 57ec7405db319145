"""Samples to weighted sums of each frame's power spectrum, in one pass.

A library FFT takes one short frame at a time. Here each butterfly is applied to a block of frames
that lie side by side, which fills the vector registers, and no spectrum ever leaves the cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sre.core.jit import lanes, light_kernel
from sre.core.model import Array
from sre.core.simd import as_rows, gather_frames, row_length
from sre.frontend.settings import Window

_margins: dict[int, tuple[Array, Array, Array]] = {}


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

    `bank` is (filters, size/2 + 1) float32, for an FFT size that is a power of two. It is kept
    for good, so make it once and never change it.
    """
    samples = np.require(samples, np.float32, ["C", "W"])
    count = framing.count(len(samples))
    bands, energy = np.empty((len(bank), count), np.float32), np.empty(count, np.float32)
    _filtered_power(
        samples,
        (framing.first_sample, framing.hop, framing.remove_dc, np.float32(framing.pre_emphasis)),
        _window(framing.window, framing.width),
        _fft_plan(bank.shape[1] - 1),
        _with_margins(bank),
        bands,
        energy,
    )
    return bands, energy


def _with_margins(bank: Array) -> tuple[Array, Array, Array]:
    """Also how many zeros start and end each band, which is most of it."""
    if id(bank) not in _margins:
        used = bank != 0
        _margins[id(bank)] = bank, used.argmax(axis=1), used[:, ::-1].argmax(axis=1)
    return _margins[id(bank)]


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

    Returns the row of each sample (bit-reversed), the butterflies in depth-first order as (first
    row, rows between the legs, twiddle), and the twiddles as (real, imaginary). A butterfly has
    four legs, or two where no rows are between them.
    """

    def butterflies(first: int, size: int) -> list[tuple[int, int, int]]:
        if not (span := size // 4):
            return [(2 * first, 0, 0)] * (size - 1)
        quarters = [it for at in range(4) for it in butterflies(first + at * span, span)]
        return quarters + [(2 * (first + k), 2 * span, 2 * k * half // size) for k in range(span)]

    bits = half.bit_length() - 1
    rows = [2 * int(f"{n // 2:0{bits}b}"[::-1], 2) + n % 2 for n in range(2 * half)]
    angles = -np.pi * np.arange(2 * half) / half
    twiddles = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    steps = np.array(butterflies(0, half), np.uint32).reshape(-1, 3)
    return np.array(rows, np.uint32), steps, twiddles


@light_kernel
def _filtered_power(
    samples: Array,
    framing: tuple,
    window: Array,
    plan: tuple,
    bank: tuple,
    bands: Array,
    energy: Array,
) -> None:
    first_sample, hop, remove_dc, emphasis = framing
    rows, butterflies, twiddles = plan
    length, width = row_length(len(energy)), (len(window) + 3) // 4 * 4
    frames, z = as_rows(_block(len(rows) + 3, length)), as_rows(_block(len(rows), length))
    results = _block(len(bands) + 1, length)
    sums = as_rows(results)
    for first in range(0, len(energy), length):
        piece = _mirrored(samples, first_sample + first * hop, (length - 1) * hop + width)
        gather_frames(frames[:width], piece, hop)
        sums[-1] = _windowed(frames, remove_dc, emphasis, window, rows, z)
        _fft(z, butterflies, twiddles)
        _real_power(z, twiddles, frames)
        _filter(frames, bank, sums)
        filled = min(length, len(energy) - first)
        for band in range(len(results)):
            target = bands[band, first:] if band < len(bands) else energy[first:]
            for lane in lanes(filled):
                target[lane] = results[band, lane]


@light_kernel
def _block(rows: int, length: int) -> Array:
    """It starts on a cache line."""
    memory = np.empty(rows * length + 16, np.float32)
    return memory[16 - int(memory.ctypes.data % 64) // 4 :][: rows * length].reshape(rows, length)


@light_kernel
def _mirrored(samples: Array, start: int, count: int) -> Array:
    if 0 <= start <= len(samples) - count:
        return samples[start : start + count]
    piece, places = np.empty(count, np.float32), np.arange(start, start + count)
    for n in lanes(count):
        place = np.maximum(places[n], -1 - places[n])
        piece[n] = samples[np.maximum(np.minimum(place, 2 * len(samples) - 1 - place), 0)]
    return piece


@light_kernel
def _windowed(
    frames: Any, remove_dc: bool, emphasis: np.float32, window: Array, rows: Array, z: Any
) -> Any:
    """Puts the FFT's inputs in their `rows` of `z`, and returns the frames' energies."""
    zero = frames[0] - frames[0]
    mean = energy = zero
    if remove_dc:
        for n in range(len(window)):  # exact for a constant, which must give silence
            mean = mean + (frames[n] - frames[0])
        mean = frames[0] + mean * np.float32(1 / len(window))
    previous = frames[0] - mean
    for n in range(len(window)):
        value = frames[n] - mean
        z[rows[n]] = (value - emphasis * previous) * window[n]
        energy, previous = energy + value * value, value
    for row in rows[len(window) :]:
        z[row] = zero
    return energy


@light_kernel
def _fft(z: Any, butterflies: Array, twiddles: Array) -> None:
    """In place. A complex number is two rows."""
    for step in range(len(butterflies)):
        a, span, k = butterflies[step, 0], butterflies[step, 1], butterflies[step, 2]
        if not span:
            z[a], z[a + 2] = z[a] + z[a + 2], z[a] - z[a + 2]
            z[a + 1], z[a + 3] = z[a + 1] + z[a + 3], z[a + 1] - z[a + 3]
            continue
        b, c, d = a + span, a + span + span, a + span + span + span
        br, bi, cr, ci, dr, di = z[b], z[b + 1], z[c], z[c + 1], z[d], z[d + 1]
        if k:
            br, bi = _turned(br, bi, twiddles[2 * k, 0], twiddles[2 * k, 1])
            cr, ci = _turned(cr, ci, twiddles[k, 0], twiddles[k, 1])
            dr, di = _turned(dr, di, twiddles[3 * k, 0], twiddles[3 * k, 1])
        pr, pi, qr, qi = z[a] + br, z[a + 1] + bi, z[a] - br, z[a + 1] - bi
        sr, si, tr, ti = cr + dr, ci + di, cr - dr, ci - di
        z[a], z[a + 1], z[c], z[c + 1] = pr + sr, pi + si, pr - sr, pi - si
        z[b], z[b + 1], z[d], z[d + 1] = qr + ti, qi - tr, qr - ti, qi + tr


@light_kernel
def _turned(real: Any, imaginary: Any, cos: np.float32, sin: np.float32) -> tuple[Any, Any]:
    return cos * real - sin * imaginary, sin * real + cos * imaginary


@light_kernel
def _real_power(z: Any, twiddles: Array, power: Any) -> None:
    """Bins k and half - k of the complex FFT hold the spectra of the even and the odd samples."""
    half, quarter = len(z) // 2, np.float32(0.25)
    for k in range(half // 2 + 1):
        a, b = 2 * k & (2 * half - 1), -2 * k & (2 * half - 1)
        er, ei = z[a] + z[b], z[a + 1] - z[b + 1]
        tr, ti = _turned(z[a + 1] + z[b + 1], z[b] - z[a], twiddles[k, 0], twiddles[k, 1])
        pr, pi, qr, qi = er + tr, ei + ti, er - tr, ei - ti
        power[k], power[half - k] = quarter * (pr * pr + pi * pi), quarter * (qr * qr + qi * qi)


@light_kernel
def _filter(power: Any, bank: tuple, sums: Any) -> None:
    weights, leading_zeros, trailing_zeros = bank
    for band in range(len(weights)):
        low, high = leading_zeros[band], weights.shape[1] - trailing_zeros[band]
        total = weights[band, low] * power[low]
        for k in range(low + 1, high):
            total = total + weights[band, np.uint32(k)] * power[np.uint32(k)]
        sums[band] = total
