"""Synthetic voices for the demo and the tests: a glottal source through moving formants.

A speaker has a vocal tract, an accent, a pitch and a timbre. A session shifts the tract and the
pitch a little and adds a channel and noise. A cut has words of its own.
"""

from itertools import product
from pathlib import Path

import numpy as np

from sre.core.model import Array
from sre.core.parallel import parallel_each
from sre.frontend.overlap_add import analyse, resynthesise
from sre.io.audio import write_audio

_FRAME_SECONDS = 0.016
_BANDWIDTHS = np.array([90, 120, 170, 230])

# Four formants in Hz, the share of voicing, and loudness.
_VOWELS = [
    (290, 2250, 2950, 3500, 1, 0.8),
    (420, 1950, 2550, 3450, 1, 0.9),
    (560, 1800, 2480, 3400, 1, 1.0),
    (720, 1150, 2450, 3350, 1, 1.0),
    (540, 880, 2420, 3300, 1, 1.0),
    (320, 900, 2250, 3250, 1, 0.8),
    (490, 1380, 1750, 3200, 1, 0.9),
]
_CONSONANTS = [
    (260, 1100, 2300, 3300, 1, 0.4),
    (270, 1650, 2600, 3400, 1, 0.4),
    (370, 1150, 2750, 3400, 1, 0.6),
    (280, 1750, 3000, 3600, 0.5, 0.3),
    (1900, 2500, 3100, 3600, 0, 0.3),
    (900, 2900, 3400, 3750, 0, 0.25),
]
_PHONES = np.array(_VOWELS + _CONSONANTS)


def synthesise(speaker: int, session: int, cut: int, seconds: float, rate: int = 8000) -> Array:
    """Float32 samples, always the same for the same numbers. Odd speakers have higher voices."""
    person = np.random.default_rng([1, speaker])
    day = np.random.default_rng([2, speaker, session])
    words = np.random.default_rng([3, speaker, session, cut])
    length, hop = round(seconds * rate), round(_FRAME_SECONDS * rate)
    frames = -(-length // hop) + 1
    hertz = np.linspace(0, rate / 2, hop + 1, dtype=np.float32)

    size = 0.08 * (speaker % 2) + person.normal(0, 0.04) + day.normal(0, 0.01)
    accent = person.normal(0, 0.03, 4) + person.normal(0, 0.04, (len(_PHONES), 4))
    pitch = (115, 195)[speaker % 2] * np.exp(person.normal(0, 0.13) + day.normal(0, 0.04))
    bandwidths = _BANDWIDTHS * np.exp(person.normal(0, 0.2, 4))
    breath = person.uniform(0.05, 0.25)
    colour = _ripple(person, hertz, 1.2) * _ripple(day, hertz, 0.8)

    phones, speaking = _speak(words, frames, tempo=person.uniform(0.85, 1.2))
    slur = 0.03 * _wander(words, frames, 6, 4)
    formants = _glide(_PHONES[phones, :4] * np.exp(size + accent[phones] + slur))
    voicing, loudness = _glide(_PHONES[phones, 4:] * speaking[:, None]).T[:, :, None]
    loudness = loudness * np.exp(0.2 * _wander(words, frames, 12))

    melody = pitch * np.exp(0.08 * _wander(words, frames, 15)[:, 0])
    cycles = np.cumsum(np.repeat(melody / rate, hop)[:length])
    pulses = np.diff(np.floor(cycles), prepend=0) * np.sqrt(rate / pitch)
    hiss = words.standard_normal(length, np.float32)
    source = voicing * analyse(pulses, hop) + (1 - voicing + breath) * analyse(hiss, hop)
    speech = resynthesise(source * loudness * _tract(formants, bandwidths, hertz) * colour, length)

    noise = 10 ** (-day.uniform(32, 42) / 20) * words.standard_normal(length, np.float32)
    samples = speech / (speech.std() + 1e-9) + noise
    return (samples * (day.uniform(0.3, 0.8) / np.abs(samples).max())).astype(np.float32)


def write_voices(
    folder: str | Path,
    *,
    speakers: int,
    sessions: int,
    cuts: int,
    seconds: float,
    first_speaker: int = 0,
    rate: int = 8000,
) -> Path:
    """Write `folder/speaker000/session0/cut0.wav` and so on, with `cuts` cuts in each session."""

    def write(numbers: tuple[int, int, int]) -> None:
        path = Path(folder, "speaker{:03}/session{}/cut{}.wav".format(*numbers))
        write_audio(path, synthesise(*numbers, seconds, rate), rate)

    people = range(first_speaker, first_speaker + speakers)
    parallel_each(write, list(product(people, range(sessions), range(cuts))), "voices")
    return Path(folder)


def _speak(rng: np.random.Generator, frames: int, *, tempo: float) -> tuple[Array, Array]:
    """Each frame's phone, and whether it sounds. A syllable is consonant, vowel, perhaps pause."""
    syllables = frames // 5 + 1
    consonants = len(_VOWELS) + rng.integers(len(_CONSONANTS), size=syllables)
    vowels = rng.integers(len(_VOWELS), size=syllables)
    phones = np.stack([consonants, vowels, vowels], axis=1)
    spans = np.rint(tempo * rng.uniform((3, 6, 8), (6, 12, 26), (syllables, 3))).astype(int)
    spans[:, 2] *= (np.arange(syllables) + rng.integers(2)) % rng.integers(3, 6) == 2
    sounding = np.tile([True, True, False], syllables)
    return np.repeat(phones, spans.ravel())[:frames], np.repeat(sounding, spans.ravel())[:frames]


def _tract(formants: Array, bandwidths: Array, hertz: Array) -> Array:
    """(frames, bins) gains of resonators in parallel, each weaker than the one below."""
    detuning = (hertz - formants[:, :, None]) / (bandwidths[:, None] / 2).astype(np.float32)
    peaks = np.array([1, 0.3, 0.1, 0.04], np.float32) @ (1 / (1 + detuning**2))
    return np.sqrt(peaks) * hertz / (hertz + 100)


def _ripple(rng: np.random.Generator, hertz: Array, decibels: float) -> Array:
    """A smooth random frequency response."""
    waves = np.cos(np.outer(hertz, np.arange(1, 9)) * np.pi / 4000)
    return (10 ** (waves @ rng.normal(0, decibels, 8) / 20)).astype(np.float32)


def _wander(rng: np.random.Generator, frames: int, hold: int, columns: int = 1) -> Array:
    """Unit normal values that change every `hold` frames."""
    steps = rng.standard_normal((frames // hold + 1, columns))
    return _glide(np.repeat(steps, hold, axis=0)[:frames])


def _glide(tracks: Array) -> Array:
    padded = np.concatenate([tracks[:1], tracks, tracks[-1:]], dtype=np.float32)
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3
