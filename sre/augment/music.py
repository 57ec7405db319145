"""Made-up music and signalling tones, which teach a detector that not every sound is a voice."""

import numpy as np
from numpy.random import Generator

from sre.augment.noises import synthetic_noise
from sre.core.model import Array

CONTROL_RATE = 500  # Hz, at which pitch and loudness are set
TABLE = 2048


def music(length: int, rate: int, rng: Generator) -> Array:
    """One to five instruments on a common beat: from a lone beeper to chords over drums."""
    times = np.arange(length * CONTROL_RATE // rate + 2) / CONTROL_RATE
    beat = 10 ** rng.uniform(-1.1, 0)
    control = np.arange(length) * CONTROL_RATE // rate
    total = np.zeros(length, np.float32)
    chords = rng.random() < 0.4
    for player in range(rng.choice([1, 1, 2, 3, 4, 5])):
        if not (player and chords):
            notes, envelope = _rhythm(times, beat * rng.choice([1, 1, 1, 2]), rng)
        if rng.random() < 0.2:
            sound = synthetic_noise("coloured", length, rate, rng)
        else:
            sound = _instrument(
                _pitches(times, notes, rng).clip(30, 0.48 * rate)[control], rate, rng
            )
        total += sound / sound.std() * envelope[control] * rng.uniform(0.3, 1)
    return total


def _rhythm(times: Array, beat: float, rng: Generator) -> tuple[Array, Array]:
    """Which note sounds at each time, and how loudly."""
    lengths = beat * rng.choice(
        [1, 2, 0.5, 1.5][: rng.choice([1, 1, 2, 3, 4])], int(2 * times[-1] / beat) + 2
    )
    starts = np.cumsum(lengths) - lengths
    notes = starts.searchsorted(times, "right") - 1
    age = times - starts[notes]
    progress = (age / lengths[notes] / rng.choice([1, rng.uniform(0.3, 1)])).clip(0, 1)
    shapes = [
        np.ones_like(age),
        np.exp(-age / rng.uniform(0.04, 0.8)) * (age / 10 ** rng.uniform(-2.7, -1.2)).clip(0, 1),
        np.sin(np.pi * progress).clip(0) ** rng.uniform(0.2, 2),
    ]
    accents = 10 ** rng.normal(0, rng.uniform(0, 0.25), len(starts))
    accents[1:] *= rng.random(len(starts) - 1) > rng.choice([0, 0, 0.3])
    return notes, shapes[rng.integers(3)] * (progress < 1) * accents[notes]


def _pitches(times: Array, notes: Array, rng: Generator) -> Array:
    reach = rng.choice([0, 4, 7, 12])
    semitones = rng.integers(-reach, reach + 1, notes[-1] + 1)[notes]
    vibrato, siren = (rng.uniform(0, 0.5), rng.uniform(4, 7)), (12, 10 ** rng.uniform(-1.3, 0.3))
    depth, hertz = [(0, 0), (0, 0), (0, 0), vibrato, vibrato, siren][rng.integers(6)]
    bend = depth * np.sin(2 * np.pi * hertz * times)
    return 80 * 2 ** (rng.uniform(0, 4.3) + (semitones + bend) / 12)


def _instrument(hertz: Array, rate: int, rng: Generator) -> Array:
    highest = rate / 2 / hertz.max() * rng.choice([1, 1, 1, 10])  # cheap synthesisers alias
    harmonics = np.arange(1, min(rng.choice([1, 3, 5, 8, 40]), int(highest)) + 1)
    spectrum = np.zeros(TABLE // 2 + 1)
    spectrum[harmonics] = harmonics ** -rng.uniform(0.3, 2) * rng.uniform(0.3, 1, len(harmonics))
    wave = np.fft.irfft(spectrum).astype(np.float32)
    return wave[(np.cumsum(hertz) * (TABLE / rate)).astype(int) % TABLE]
