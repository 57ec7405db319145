"""Mel-frequency and linear-prediction cepstra."""

from functools import cache

import numpy as np

from sre.core.errors import SreError
from sre.core.jit import lanes, light_kernel
from sre.core.model import Array

MEL_KNEE = 700.0  # Hz
FRAMES_AT_ONCE = 256  # whose recursions run side by side


@cache
def mel_bank(
    filters: int, size: int, rate: int, low_hz: float, high_hz: float, knee_hz: float = MEL_KNEE
) -> Array:
    """(filters, size/2 + 1) triangles of height 1, evenly spaced and straight on the mel scale.

    That scale is linear below `knee_hz` and logarithmic above it.
    """
    bins = np.log1p(np.fft.rfftfreq(size, 1 / rate) / knee_hz)
    low, high = np.log1p([low_hz / knee_hz, high_hz / knee_hz])
    edges, step = np.linspace(low, high, filters + 2, retstep=True)
    bank = 1 - np.abs(bins - edges[1:-1, None]) / step
    bank = np.where(bank > 1e-9, bank, 0).astype(np.float32)
    if not bank.any(axis=1).all():
        raise SreError(
            f"{filters} filters from {low_hz:g} to {high_hz:g} Hz are too narrow for an FFT of "
            f"{size} points: use fewer filters, or a longer window"
        )
    return bank


@cache
def lag_bank(order: int, size: int, low: float = 0.0, high: float = 0.5) -> Array:
    """The bank that turns a power spectrum into the autocorrelation at lags 0 to `order`.

    The band from `low` to `high` times the rate stands for the whole spectrum, which makes the
    linear prediction selective.
    """
    first, last = round(low * size), round(high * size)
    if last - first <= order:
        raise SreError(f"the band is too narrow for {order + 1} LP cepstra: widen it, or use fewer")
    band = np.cos(np.outer(np.arange(order + 1), np.linspace(0, np.pi, last - first + 1)))
    band[:, 1:-1] *= 2
    return np.pad(band / size, [(0, 0), (first, size // 2 - last)]).astype(np.float32)


@cache
def _cosines(filters: int, count: int) -> Array:
    basis = np.cos(np.pi * np.outer(np.arange(filters) + 0.5, np.arange(count)) / filters)
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def mel_cepstra(bands: Array, count: int, *, floor: float) -> Array:
    """(frames, count): the orthonormal DCT of the logarithm of (filters, frames) energies."""
    logs = np.maximum(bands, np.float32(floor))
    return np.log(logs, out=logs).T @ _cosines(len(bands), count)


def root_cepstra(bands: Array, count: int, *, root: float, floor: float, level: float) -> Array:
    """As `mel_cepstra`, with a power of `bands / level` in the logarithm's place.

    Noise fills the valleys of a spectrum, which a logarithm magnifies and a root does not.
    """
    powers = np.log(np.maximum(bands, np.float32(floor)) / np.float32(level))
    powers *= np.float32(root)
    return np.exp(powers, out=powers).T @ (_cosines(len(bands), count) / np.float32(root))


def lp_cepstra(lags: Array, *, floor: float) -> Array:
    """(frames, order + 1) from the (order + 1, frames) autocorrelation. C0 is the log error."""
    cepstra = np.empty(lags.shape[::-1], np.float32)
    cepstra[:, 0] = np.log(_lp_cepstra(lags, np.float64(floor), cepstra))
    return cepstra


def lifter_weights(count: int, lifter: float) -> Array:
    """(count,) factors for the cepstra, on a sine that raises the higher ones."""
    return (1 + lifter / 2 * np.sin(np.pi * np.arange(count) / lifter)).astype(np.float32)


@light_kernel
def _lp_cepstra(lags: Array, floor: np.float64, cepstra: Array) -> Array:
    """Levinson's recursion, then the one from predictor to cepstrum. Returns the errors."""
    errors, shape = np.empty(len(cepstra)), (len(lags), FRAMES_AT_ONCE)
    r, a, c = np.empty(shape), np.empty(shape), np.empty(shape)
    for first in range(0, len(cepstra), FRAMES_AT_ONCE):
        error, out = errors[first : first + FRAMES_AT_ONCE], cepstra[first:]
        count, total = len(error), np.empty(len(error))
        for n in range(len(r)):
            given = lags[n, first:]
            for t in lanes(count):
                r[n, t] = given[t]
        for t in lanes(count):
            # A trace of white noise, above float32 rounding, keeps silence and pure tones stable.
            error[t] = r[0, t] * (1 + 1e-5) + floor
        for n in range(1, len(r)):
            for t in lanes(count):
                total[t] = r[n, t]
            for k in range(1, n):
                for t in lanes(count):
                    total[t] -= a[k, t] * r[n - k, t]
            for t in lanes(count):
                a[n, t] = np.minimum(np.maximum(total[t] / error[t], -0.99999), 0.99999)
                error[t] *= 1 - a[n, t] * a[n, t]
            for k in range(1, n // 2 + 1):
                for t in lanes(count):
                    low, high, reflection = a[k, t], a[n - k, t], a[n, t]
                    a[k, t], a[n - k, t] = low - reflection * high, high - reflection * low
        for n in range(1, len(r)):
            for t in lanes(count):
                total[t] = n * a[n, t]
            for k in range(1, n):
                for t in lanes(count):
                    total[t] += c[k, t] * a[n - k, t]
            for t in lanes(count):
                c[n, t] = total[t]  # n times the cepstrum
                out[t, n] = total[t] / n
    return errors
