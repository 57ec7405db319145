"""Synthetic noises, and mixing at a signal to noise ratio. Noises come at no particular level."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import fft

from sre.augment.settings import NoiseKind
from sre.core.model import Array

_LONGEST_LOOP = 2**18  # samples, after which a noise repeats
_SHAPE_POINTS = 512
_ACTIVE_SHARE = 0.03  # of the mean frame power: 15 dB below it


def activity(samples: Array, rate: int) -> tuple[Array, Array]:
    """The power of each whole 10 ms frame, and which frames are loud enough to be speech."""
    hop = min(rate // 100, len(samples))
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    frames = frames - frames.mean()
    power = np.einsum("ij,ij->i", frames, frames) / hop
    return power, power >= _ACTIVE_SHARE * power.mean()


def speech_power(samples: Array, rate: int) -> float:
    power, active = activity(samples, rate)
    return float(power[active].mean())


def add_noise(samples: Array, noise: Array, rate: int, *, snr: float) -> Array:
    """The sum, with the noise `snr` dB below the speech. Pauses do not count as speech."""
    noise_power = float(noise @ noise) / len(noise)
    if noise_power == 0:
        return samples
    return samples + noise * (speech_power(samples, rate) / noise_power / 10 ** (snr / 10)) ** 0.5


def excerpt(recording: Array, length: int, rng: Generator) -> Array:
    """`length` samples from a random place, going round again where the recording ends."""
    start = int(rng.integers(len(recording)))
    head = recording[start : start + length]
    loops, rest = divmod(length - len(head), len(recording))
    return np.concatenate([head, *[recording] * loops, recording[:rest]])


def babble(talkers: Sequence[Array], length: int, rng: Generator) -> Array:
    """Recordings of equal power heard at once, from slightly different distances."""
    total = np.zeros(length, np.float32)
    for talker in talkers:
        voice = excerpt(talker, length, rng)
        voice *= 10 ** (rng.uniform(-3, 3) / 20)
        total += voice
    return total


def tones(frequencies: Sequence[float], length: int, rate: int, rng: Generator) -> Array:
    """Steady sinusoids of equal level."""
    # sin(a + b) over seconds a and samples b is one small product, exact however long the file.
    turns = 2 * np.pi * np.asarray(frequencies)
    seconds = np.outer(np.arange(length // rate + 1), turns) + rng.uniform(0, 2 * np.pi, len(turns))
    within = np.outer(turns / rate, np.arange(rate)).astype(np.float32)
    left = np.hstack([np.sin(seconds), np.cos(seconds)]).astype(np.float32)
    return (left @ np.vstack([np.cos(within), np.sin(within)])).ravel()[:length]


def synthetic_noise(kind: NoiseKind, length: int, rate: int, rng: Generator) -> Array:
    """A noise of this kind, with a spectrum and a rhythm that are new on every call."""
    return _MAKERS[kind](length, rate, rng)


def white(length: int, rng: Generator) -> Array:
    return excerpt(_white_bank(), length, rng)


def ripple(hertz: Array, rng: Generator, *, decibels: float) -> Array:
    """A random gain at each frequency, smooth on the mel scale, with this deviation in dB."""
    orders = np.arange(1, 13)
    weights = rng.standard_normal(len(orders)) / orders**0.7 / np.linalg.norm(orders**-0.7)
    waves = np.cos(np.outer(np.log1p(hertz / 700) * np.pi / np.log1p(4000 / 700), orders))
    return 10 ** (waves @ weights * decibels * 2**0.5 / 20)


def _coloured(length: int, rate: int, rng: Generator) -> Array:
    hertz = _shape_hertz(rate)
    slope = (1 + hertz / rng.uniform(100, 1000)) ** rng.uniform(-1.6, 0.4)
    gains = slope * ripple(hertz, rng, decibels=rng.uniform(0, 8))
    return _to_samples(_shaped_spectrum(gains, length, rng), length)


def _hvac(length: int, rate: int, rng: Generator) -> Array:
    """Rumble and rushing air through ducts, with the harmonics of the mains or of a fan."""
    hertz = _shape_hertz(rate)
    rumble = (1 + (hertz / rng.uniform(100, 700)) ** 2) ** -rng.uniform(0.4, 1.1)
    gains = (rumble + 10 ** rng.uniform(-2.5, -1)) * ripple(hertz, rng, decibels=rng.uniform(2, 6))
    spectrum = _shaped_spectrum(gains, length, rng)
    fundamental = (50, 60, rng.uniform(30, 300))[rng.integers(3)]
    harmonics = np.arange(1, rng.integers(2, 13)) * fundamental / (rate / 2)
    lines = (harmonics[harmonics < 1] * len(spectrum)).astype(int)
    spectrum[lines] *= len(spectrum) ** 0.5 * 10 ** rng.uniform(-2.3, -1.1)
    return _to_samples(spectrum, length)


def _fluctuating(length: int, rate: int, rng: Generator) -> Array:
    """Coloured noise that swells at random and throbs, as traffic, wind and engines do."""
    times = _envelope_times(length, rate)
    knots = times * 10 ** rng.uniform(-0.5, 1)
    levels = rng.normal(0, rng.uniform(2, 8), int(knots[-1]) + 2)
    swell = 10 ** (np.interp(knots, np.arange(len(levels)), levels) / 20)
    throb = 1 + rng.random() ** 2 * np.sin(2 * np.pi * rng.uniform(1, 30) * times)
    return _modulate(_coloured(length, rate, rng), swell * throb, rate)


def _clatter(length: int, rate: int, rng: Generator) -> Array:
    """Knocks and clicks that die away, over a steady floor."""
    times = _envelope_times(length, rate)
    step = (rate // 500) / rate
    strikes = rng.exponential(size=len(times)) * (
        rng.random(len(times)) < step * rng.uniform(1, 12)
    )
    decay = np.exp(-np.arange(0, 0.4, step) / rng.uniform(0.005, 0.1))
    envelope = np.convolve(strikes, decay)[: len(times)] + rng.uniform(0.02, 0.2)
    return _modulate(_coloured(length, rate, rng), envelope, rate)


def _buzz(length: int, rate: int, rng: Generator) -> Array:
    """The many harmonics of a ground loop, a dimmer or a motor."""
    period = round(rate / (50, 60, rng.uniform(40, 250))[rng.integers(3)])
    hertz = fft.rfftfreq(period, 1 / rate)[1:]
    gains = hertz ** rng.uniform(-1.2, 0) / (1 + (hertz / rng.uniform(1000, 8000)) ** 8)
    lines = gains * ripple(hertz, rng, decibels=3) * np.exp(2j * np.pi * rng.random(len(hertz)))
    return np.resize(fft.irfft(np.r_[0, lines], period).astype(np.float32), length)


_MAKERS: dict[NoiseKind, Callable[[int, int, Generator], Array]] = {
    "white": lambda length, _, rng: white(length, rng),
    "coloured": _coloured,
    "hvac": _hvac,
    "fluctuating": _fluctuating,
    "clatter": _clatter,
    "buzz": _buzz,
}


@cache
def _white_bank() -> Array:
    return np.random.default_rng(0).standard_normal(2**21, np.float32)


def _shape_hertz(rate: int) -> Array:
    return np.linspace(0, rate / 2, _SHAPE_POINTS)


def _shaped_spectrum(gains: Array, length: int, rng: Generator) -> Array:
    """Gaussian bins under `gains`, for a loop of about `length` samples."""
    repeats = fft.next_fast_len(min(length, _LONGEST_LOOP) // (2 * len(gains)) + 1, real=True)
    bins = white(2 * len(gains) * repeats, rng).view(np.complex64)
    bins *= np.repeat(gains.astype(np.float32), repeats)
    bins[: 3 * repeats] = 0  # no microphone hears the lowest 20 Hz or so
    return bins


def _to_samples(spectrum: Array, length: int) -> Array:
    return np.resize(fft.irfft(spectrum, 2 * len(spectrum)), length)


def _envelope_times(length: int, rate: int) -> Array:
    return np.arange(0, length, rate // 500) / rate


def _modulate(noise: Array, envelope: Array, rate: int) -> Array:
    return noise * np.repeat(envelope.astype(np.float32), rate // 500)[: len(noise)]
