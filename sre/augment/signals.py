"""Made-up sounds of telephones and rooms: rings, key tones, beeps, sirens, knocks and rustles."""

import numpy as np
from numpy.random import Generator

from sre.augment.noises import ripple, synthetic_noise, tones, white
from sre.core.model import Array

# What exchanges play while a call rings or is busy, in Hz, and seconds on and off in turn.
CALL_TONES = ((440, 480), (425,), (400, 450), (400,), (450,), (440,), (480, 620), (350, 440))
CADENCES = ((2, 4), (1, 4), (0.4, 0.2, 0.4, 2), (1, 2), (1.5, 3.5), (0.5, 0.5), (0.25, 0.25))
KEY_ROWS, KEY_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477, 1633)


def signalling(length: int, rate: int, rng: Generator) -> Array:
    """A call's tones, a telephone's bell or trill, dialling, beeps, a siren or a buzz."""
    makers = [_call_tone, _call_tone, _ringer, _keys, _keys, _siren, _buzzer]
    return makers[rng.integers(len(makers))](length, rate, rng).astype(np.float32)


def knocks(length: int, rate: int, rng: Generator) -> Array:
    """Clicks, thumps, rustles, puffs of air, drips and squeaks, at uneven times."""
    track = np.zeros(length, np.float32)
    makers = [struck, _rustle, _squeak]
    kinds = rng.choice(len(makers), 8, p=rng.dirichlet([1, 0.7, 0.5]))
    sounds = [makers[kind](rate, rng) for kind in kinds]
    for start in rng.integers(length, size=int(length / rate * 10 ** rng.uniform(-0.4, 1.3)) + 1):
        sound, room = sounds[rng.integers(len(sounds))], track[start:]
        room[: len(sound)] += sound[: len(room)] * 10 ** rng.uniform(-1.2, 0)
    return track


def struck(rate: int, rng: Generator) -> Array:
    """One blow on a drum, a cymbal or a table: noise and a falling tone that die away."""
    times = np.arange(rate // 2, dtype=np.float32) / rate
    hertz = (
        45 * 2 ** (6 * rng.random() ** 2) * (1 + rng.choice([0, 0.2, 2]) * np.exp(-times / 0.02))
    )
    tone = np.sin(2 * np.pi * np.cumsum(hertz) / rate) * np.exp(-times / rng.uniform(0.01, 0.12))
    noise = _coloured(len(times), rate, rng) * np.exp(
        -(times / 10 ** rng.uniform(-3, -0.9)).clip(0, 30)
    )
    return (noise * rng.choice([0.1, 1, 1]) + tone * rng.choice([0, 1, 3])).astype(np.float32)


def _squeak(rate: int, rng: Generator) -> Array:
    """A drip, a bubble or a chirp: one partial that slides."""
    length = int(rate * 10 ** rng.uniform(-1.6, -0.6))
    hertz = 250 * 2 ** (rng.uniform(0, 3.3) + np.linspace(0, rng.normal(0, 0.3), length))
    return np.sin(2 * np.pi / rate * np.cumsum(hertz)) * np.hanning(length)


def _rustle(rate: int, rng: Generator) -> Array:
    length = int(rate * rng.uniform(0.1, 0.9))
    grains = np.exp(
        rng.normal(0, rng.choice([0, 0.5, 1]), int(length / rate * 10 ** rng.uniform(1, 2.3)) + 2)
    )
    roughness = np.interp(np.linspace(0, len(grains) - 1, length), np.arange(len(grains)), grains)
    swell = np.hanning(length) ** rng.uniform(0.3, 1.5)
    return _coloured(length, rate, rng) * swell * roughness / roughness.mean() / 2


def _coloured(length: int, rate: int, rng: Generator) -> Array:
    hertz = np.linspace(0, rate / 2, 257)
    gains = ripple(hertz, rng, decibels=rng.uniform(2, 10)) * (1 + hertz / 150) ** rng.uniform(
        -2.5, 1
    )
    noise = np.convolve(white(length, rng), np.fft.fftshift(np.fft.irfft(gains))[192:320], "same")
    return noise / noise.std()


def _gate(cadence: Array, length: int, rate: int, rng: Generator) -> Array:
    """Ones and zeros in turn, for these seconds. Some of the first ones are always within reach."""
    lengths = (np.asarray(cadence) * rate).astype(int)
    cycle = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
    return np.resize(np.roll(cycle, rng.integers(-lengths[0] // 2, length // 2)), length)


def _call_tone(length: int, rate: int, rng: Generator) -> Array:
    hertz = np.array(CALL_TONES[rng.integers(len(CALL_TONES))]) * rng.choice(
        [1, rng.uniform(0.6, 3)]
    )
    tone = tones(list(hertz), length, rate, rng)
    if rng.random() < 0.3:
        tone = tone * (1 + np.sin(2 * np.pi * rng.uniform(15, 50) / rate * np.arange(length)))
    return tone * _gate(np.array(CADENCES[rng.integers(len(CADENCES))]), length, rate, rng)


def _ringer(length: int, rate: int, rng: Generator) -> Array:
    """Two sounds in quick turns: gongs under a clapper, or the notes of a trill."""
    count = rng.choice([1, 2, 6])
    one, two = (tones(list(rng.uniform(400, 3500, count)), length, rate, rng) for _ in range(2))
    turns = np.arange(length) * rng.uniform(5, 25) / rate
    sound = np.where(turns % 1 < 0.5, one, two) * np.exp(-(2 * turns % 1) * rng.choice([0, 2]))
    return sound * _gate(rng.uniform(0.2, 2, 2), length, rate, rng)


def _keys(length: int, rate: int, rng: Generator) -> Array:
    """Dialled digits, or beeps of any pitch."""
    track, start = np.zeros(length, np.float32), int(rng.integers(length // 4 + 1))
    dialled, pause = rng.random() < 0.5, 10 ** rng.uniform(-1.2, 0.3)
    harmonics = np.arange(1, rng.choice([2, 4, 12]), rng.integers(1, 3))
    while start < length:
        beep = 200 * 2 ** rng.uniform(0, 4) * harmonics
        hertz = (
            [rng.choice(KEY_ROWS), rng.choice(KEY_COLUMNS)] if dialled else beep[beep < rate / 2]
        )
        lasting = min(int(rate * 10 ** rng.uniform(-1.3, -0.2)), length - start)
        turns = np.outer(hertz, np.arange(lasting) * 2 * np.pi / rate).astype(np.float32)
        track[start : start + lasting] = np.sin(turns).sum(axis=0)
        start += lasting + int(rate * pause * rng.uniform(0.3, 2))
    return track


def _siren(length: int, rate: int, rng: Generator) -> Array:
    cycles = np.arange(length) / rate * 10 ** rng.uniform(-1, 0.7) + rng.random()
    sweep = cycles % 1 if rng.random() < 0.4 else (1 + np.sin(2 * np.pi * cycles)) / 2
    hertz = rng.uniform(150, 1100) * 2 ** (sweep * rng.uniform(0.3, 1.8))
    return np.tanh(np.sin(2 * np.pi / rate * np.cumsum(hertz)) * rng.choice([0.1, 0.1, 3]))


def _buzzer(length: int, rate: int, rng: Generator) -> Array:
    gate = _gate(rng.uniform(0.1, 1.5, 2), length, rate, rng) if rng.random() < 0.3 else 1
    return synthetic_noise("buzz", length, rate, rng) * gate
