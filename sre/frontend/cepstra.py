"""Mel-frequency and linear-prediction cepstra."""

from functools import cache

import numpy as np

from sre.core.errors import SreError
from sre.core.jit import kernel
from sre.core.model import Array

MEL_KNEE = 700.0  # Hz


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
    _lp_cepstra(lags, float(floor), cepstra, np.empty((3, len(lags))))
    return cepstra


def lifter_weights(count: int, lifter: float) -> Array:
    """(count,) factors for the cepstra, on a sine that raises the higher ones."""
    return (1 + lifter / 2 * np.sin(np.pi * np.arange(count) / lifter)).astype(np.float32)


@kernel
def _lp_cepstra(lags: Array, floor: float, cepstra: Array, scratch: Array) -> None:
    """Levinson's recursion, then the one from predictor to cepstrum."""
    r, a, c = scratch[0], scratch[1], scratch[2]
    for t in range(len(cepstra)):
        for n in range(len(r)):
            r[n] = lags[n, t]
        # A trace of white noise, above float32 rounding, keeps silence and pure tones stable.
        error = r[0] * (1 + 1e-5) + floor
        for n in range(1, len(r)):
            residue = r[n]
            for k in range(1, n):
                residue -= a[k] * r[n - k]
            a[n] = reflection = min(max(residue / error, -0.99999), 0.99999)
            for k in range(1, n // 2 + 1):
                a[k], a[n - k] = a[k] - reflection * a[n - k], a[n - k] - reflection * a[k]
            error *= 1 - reflection * reflection
        cepstra[t, 0] = np.log(error)
        for n in range(1, len(r)):
            total = n * a[n]
            for k in range(1, n):
                total += c[k] * a[n - k]
            c[n] = total  # n times the cepstrum
            cepstra[t, n] = total / n
