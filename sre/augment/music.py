"""Made-up music, which teaches a detector that not every sound with a pitch is a voice."""

import numpy as np
from numpy.random import Generator

from sre.augment.noises import ripple
from sre.augment.signals import struck
from sre.core.model import Array

CONTROL_RATE = 500  # Hz, at which pitch and loudness are set
TABLE = 2048
NOTE_SECONDS = 1.5
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12)))


def music(length: int, rate: int, rng: Generator) -> Array:
    """Players on a common beat: from a lone beeper to a band with chords, bass and drums."""
    beat = 10 ** rng.uniform(-1.05, -0.3)
    key = 110 * 2 ** rng.random()
    scale = key * 2 ** (np.add.outer(12 * np.arange(-2, 5), SCALES[rng.integers(4)]).ravel() / 12)
    players = [
        (0.45, lambda: _melody(length, rate, beat, rng)),
        (0.15, lambda: _melody(length, rate, 2 * beat, rng)),
        (0.55, lambda: _played(length, rate, beat, scale[(scale > 150) & (scale < 1500)], 1, rng)),
        (
            0.5,
            lambda: _played(length, rate, 2 * beat, scale[(scale > 100) & (scale < 800)], 4, rng),
        ),
        (0.5, lambda: _played(length, rate, 2 * beat, scale[(scale > 40) & (scale < 170)], 1, rng)),
        (0.55, lambda: _drums(length, rate, beat, rng)),
    ]
    chances = np.array([chance for chance, _ in players])
    playing = rng.random(len(players)) < chances * rng.choice([0, 1, 1, 1.5])
    playing[rng.choice(len(players), p=chances / chances.sum())] = True
    total = np.zeros(length, np.float32)
    for at in np.flatnonzero(playing):
        sound = players[at][1]()
        total += sound * (rng.uniform(0.25, 1) / (sound.std() + 1e-9))
    return total


def _onsets(seconds: float, beat: float, rng: Generator) -> tuple[Array, Array]:
    """When each note starts, and how long it is until the next."""
    choices = [1, 2, 0.5, 1.5, 4, 3][: rng.integers(1, 7)]
    lengths = beat * rng.choice(choices, int(2 * seconds / beat) + 2)
    lengths *= np.exp(rng.normal(0, rng.choice([0, 0.03, 0.15]), len(lengths)))
    starts = np.cumsum(lengths) - lengths
    return starts[starts < seconds], lengths[starts < seconds]


def _played(
    length: int, rate: int, beat: float, scale: Array, voices: int, rng: Generator
) -> Array:
    """Notes or chords that may ring on into the next, as a sampler plays one recorded note."""
    top = float(scale.max())
    note, track = _note(top, rate, rng), np.zeros(length, np.float32)
    legato, strum = rng.choice([0.5, 0.9, 1, 2, 4]), rng.choice([0, 0, 0.015])
    release = np.linspace(1, 0, int(rate * 10 ** rng.uniform(-2.3, -1)), dtype=np.float32)
    places, sounds = np.arange(len(note)), {}
    degree, leap = int(rng.integers(len(scale))), rng.choice([1, 2, 5])
    for start, lasting in zip(*_onsets(length / rate, beat, rng), strict=True):
        degree += int(rng.integers(-leap, leap + 1))
        for voice in range(voices):
            at = (degree + 2 * voice) % len(scale)
            if at not in sounds:
                sounds[at] = np.interp(places * scale[at] / top, places, note).astype(np.float32)
            room = track[int((start + voice * strum) * rate) :]
            sound = sounds[at][: int(lasting * legato * rate) + len(release)] * rng.uniform(0.4, 1)
            sound[-len(release) :] *= release
            room[: len(sound)] += sound[: len(room)]
    return track


def _note(hertz: float, rate: int, rng: Generator) -> Array:
    """A string, a pipe, a bar or a bell, whose higher partials die away sooner."""
    times = np.arange(int(NOTE_SECONDS * rate), dtype=np.float32) / rate
    orders = np.arange(1, rng.choice([2, 4, 8, 16]) + 1)
    ratios = orders ** rng.choice([1, 1, 1, 1.005, rng.uniform(1.2, 2)])
    ratios = ratios[: max(np.count_nonzero(ratios * hertz < rate / 2), 1)]
    gains = ratios ** -rng.uniform(0, 1.8) * rng.uniform(0.1, 1, len(ratios))
    decays = rng.choice([0, 1, 1, 1]) * 10 ** rng.uniform(-0.2, 1) * ratios ** rng.random()
    wobble = np.sin(2 * np.pi * rng.uniform(3, 8) * times)
    warped = times + wobble * (rng.uniform(0, 6e-4) if rng.random() < 0.25 else 0.0)
    partials = np.sin(np.outer((2 * np.pi * hertz * ratios).astype(np.float32), warped))
    partials *= np.exp(-np.outer(decays.astype(np.float32), times).clip(0, 30))
    tremolo = 1 + wobble * (rng.random() if rng.random() < 0.25 else 0.0)
    attack = (times / 10 ** rng.uniform(-3.5, -1)).clip(0, 1)
    return gains.astype(np.float32) @ partials * tremolo * attack


def _drums(length: int, rate: int, beat: float, rng: Generator) -> Array:
    """A few drums and cymbals, each with a pattern that returns every bar."""
    track, bar = np.zeros(length, np.float32), rng.choice([6, 8, 16])
    beats = np.arange(int(length / rate / beat) + 1)
    starts = ((beats + beats % 2 * rng.choice([0, 0, 0.3])) * beat * rate).astype(int)
    for _ in range(rng.integers(2, 5)):
        hit = struck(rate, rng) * rng.uniform(0.2, 1)
        pattern = rng.random(bar) < rng.uniform(0.15, 0.9)
        pattern[rng.integers(bar)] = True
        for start in starts[pattern[beats % bar]]:
            room = track[start:]
            room[: len(hit)] += hit[: len(room)] * rng.uniform(0.5, 1)
    return track


def _melody(length: int, rate: int, beat: float, rng: Generator) -> Array:
    """One line that is blown, bowed or synthesised, with slides, vibrato and a changing timbre."""
    times = np.arange(length * CONTROL_RATE // rate + 2) / CONTROL_RATE
    starts, lengths = _onsets(times[-1], 1.5 * beat, rng)
    notes = starts.searchsorted(times, "right") - 1
    age = times - starts[notes]
    progress = (age / lengths[notes] / rng.choice([1, rng.uniform(0.4, 1)])).clip(0, 1)
    shapes = [
        np.ones_like(age),
        np.exp(-age / rng.uniform(0.04, 0.8)) * (age / 10 ** rng.uniform(-2.7, -1.2)).clip(0, 1),
        np.sin(np.pi * progress).clip(0) ** rng.uniform(0.2, 2),
    ]
    accents = 10 ** rng.normal(0, rng.uniform(0, 0.25), len(starts))
    accents[1:] *= rng.random(len(starts) - 1) > rng.choice([0, 0, 0.3])
    envelope = shapes[rng.integers(3)] * (progress < 1) * accents[notes]

    reach = rng.choice([2, 4, 7, 12])
    steps = rng.integers(-reach, reach + 1, len(starts))
    slide = (np.roll(steps, 1) - steps)[notes] * np.exp(-age / rng.uniform(0.005, 0.03))
    vibrato = rng.uniform(0, 0.5) * np.sin(2 * np.pi * rng.uniform(4, 7) * times)
    semitones = steps[notes] + slide * (rng.random() < 0.3) + vibrato * (rng.random() < 0.4)
    hertz = 80 * 2 ** (rng.uniform(0, 3.8) + semitones / 12)

    control = np.arange(length) * CONTROL_RATE // rate
    phases = (np.cumsum(hertz[control]) * (TABLE / rate)).astype(int) % TABLE
    soft, loud = (_wave(hertz, rate, rng)[phases] for _ in range(2))
    blend = (envelope / (envelope.max() + 1e-9) * rng.random()).astype(np.float32)[control]
    return (soft + blend * (loud - soft)) * envelope.astype(np.float32)[control]


def _wave(hertz: Array, rate: int, rng: Generator) -> Array:
    """One period, with the resonances of some body."""
    highest = rate / 2 / hertz.max() * rng.choice([1, 1, 1, 10])  # cheap synthesisers alias
    harmonics = np.arange(1, min(int(rng.choice([1, 3, 8, 40, 40])), max(int(highest), 1)) + 1)
    body = ripple(harmonics * hertz.mean(), rng, decibels=rng.uniform(0, 10))
    spectrum = np.zeros(TABLE // 2 + 1)
    spectrum[harmonics] = harmonics ** -rng.uniform(0, 2) * body
    wave = np.fft.irfft(spectrum).astype(np.float32)
    return wave / wave.std()
