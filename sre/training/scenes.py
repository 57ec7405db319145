"""Scenes to train speech detectors on: talkers and other sounds, in a room, through a channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.random import Generator

from sre.augment import channels, noises
from sre.augment.music import music
from sre.augment.settings import NoiseKind
from sre.augment.signals import knocks, signalling
from sre.core.model import Array

RATE, HOP = 8000, 80
FRAMES = 800  # of a scene
LENGTH = FRAMES * HOP
FADE = np.linspace(0, 1, 2 * HOP, dtype=np.float32)


@dataclass(frozen=True)
class Speech:
    samples: Array
    mask: Array  # one bool for every `HOP` samples


@dataclass(frozen=True)
class Sources:
    """What scenes are made of, all at `RATE`. Made-up sounds stand in for what is empty."""

    speech: Sequence[Speech]
    noise: Sequence[Array] = ()
    music: Sequence[Array] = ()
    responses: Sequence[Array] = ()


def scene(sources: Sources, rng: Generator) -> Speech:
    """Talk over a background, with another sound before, after or within it; or no talk at all."""
    if rng.random() < 0.25:
        samples, mask = _sound(sources, rng), np.zeros(FRAMES, bool)
    else:
        interlude = _interlude(rng) if rng.random() < 0.4 else slice(0, 0)
        samples, mask = _talk(sources, interlude, rng)
        if rng.random() < 0.45:
            samples = _in_a_room(samples, sources, rng)
        if interlude.stop:
            part = slice(interlude.start * HOP, interlude.stop * HOP)
            samples[part] += _sound(sources, rng)[part] * _gain(rng.uniform(-18, 10))
    if rng.random() < (0.65 if mask.any() else 0.4):
        samples = samples + _sound(sources, rng) * _gain(-rng.triangular(-2, 6, 40))
    if rng.random() < 0.12:  # breath on a microphone, or a lorry: loud, but below the voice
        swelling = noises.synthetic_noise("fluctuating", LENGTH, RATE, rng)
        rumble = channels.convolve(swelling, np.hanning(rng.integers(40, 200)))
        samples = samples + _unit(rumble) * _gain(rng.uniform(-15, 10))
    if rng.random() < 0.7:
        hiss = noises.synthetic_noise("coloured", LENGTH, RATE, rng)
        samples = samples + _unit(hiss) * _gain(-rng.uniform(15, 60))
    return Speech(_through_a_channel(samples.astype(np.float32), rng), mask)


def _interlude(rng: Generator) -> slice:
    frames = int(rng.integers(30, 600))
    start = int(rng.choice([0, 0, FRAMES - frames, int(rng.integers(FRAMES - frames))]))
    return slice(start, start + frames)


def _talk(sources: Sources, interlude: slice, rng: Generator) -> tuple[Array, Array]:
    """Turns or single words of about unit power, which leave the interlude's frames free."""
    samples, mask = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool)
    longest, pause = [(FRAMES, 30), (FRAMES, 150), (250, 200), (70, 100), (70, 500)][
        rng.choice(5, p=[0.35, 0.2, 0.2, 0.15, 0.1])
    ]
    talker, spread = _talker(sources, rng), rng.choice([0, 3, 8])
    for at, stop in (0, interlude.start), (interlude.stop, FRAMES):
        at += int(rng.integers(pause) * (rng.random() < 0.6))
        while at < stop - 20:
            if rng.random() < 0.3:
                talker = _talker(sources, rng)
            frames = min(int(rng.integers(longest // 3, longest)), stop - at)
            piece = _piece(talker, frames, rng)
            gain = _gain(min(rng.normal(0, spread), 6))
            samples[at * HOP :][: len(piece.samples)] += piece.samples * gain
            mask[at:][: len(piece.mask)] |= piece.mask
            overlap = len(piece.mask) // 2 if rng.random() < 0.1 else 0
            at += len(piece.mask) + (-overlap or int(rng.integers(pause))) + 1
    return samples, mask


def _talker(sources: Sources, rng: Generator) -> Speech:
    """A cut as it is, with a higher or lower voice, drawled, or whispered."""
    cut = sources.speech[int(rng.integers(len(sources.speech)))]
    samples, mask = cut.samples, cut.mask
    if (kind := rng.random()) < 0.5:
        if kind < 0.38:
            factor = 2 ** rng.uniform(-0.4, 0.5)
            samples = channels.change_speed(samples, RATE, factor)
        else:
            factor = 2 ** rng.uniform(-1.4, -0.3)
            samples = _slowed(samples, factor)
        mask = mask.take((np.arange(len(samples) // HOP) * factor).astype(int), mode="clip")
    if rng.random() < 0.05:
        samples = channels.coding_noise(np.diff(samples, prepend=samples[:1]), RATE, rng)
    return Speech(samples / (noises.speech_power(samples, RATE) ** 0.5 + 1e-9), mask)


def _slowed(samples: Array, factor: float) -> Array:
    """At `factor` times the tempo and the same pitch, for a scene's length at most. Each grain is
    taken from where it best continues the last."""
    half, slack = 2 * HOP, HOP
    grains = min(int(len(samples) / factor), LENGTH) // half
    padded, window = np.pad(samples, (slack, 6 * half)), np.hanning(2 * half + 1)[:-1]
    slowed, last = np.zeros((grains + 1) * half, np.float32), 0
    for grain in range(grains):
        near = int(grain * half * factor)
        likeness = np.correlate(padded[near:][: 2 * slack + half], padded[last + half :][:half])
        last = near + int(likeness.argmax())
        slowed[grain * half :][: 2 * half] += window * padded[last:][: 2 * half]
    return slowed[:-half]


def _piece(talker: Speech, frames: int, rng: Generator) -> Speech:
    """At most so many frames, mostly from where a stretch of speech begins."""
    starts = np.flatnonzero(np.diff(talker.mask, prepend=False) & talker.mask)
    starts = starts[starts < len(talker.mask) - frames]
    first = max(int(rng.choice(starts)) - 3, 0) if len(starts) else 0
    if rng.random() < 0.3:
        first = int(rng.integers(max(len(talker.mask) - frames, 0) + 1))
    mask = talker.mask[first : first + frames]
    samples = talker.samples[first * HOP :][: len(mask) * HOP].astype(np.float32)
    samples[: len(FADE)] *= FADE
    samples[-len(FADE) :] *= FADE[::-1]
    return Speech(samples, mask)


def _sound(sources: Sources, rng: Generator) -> Array:
    """Anything but one voice, at unit power."""
    kind = rng.random()
    if kind < 0.17 and sources.music:
        sound = _replayed(sources.music, rng)
        if rng.random() < 0.3:
            sound = _unit(sound) + _unit(music(LENGTH, RATE, rng)) * rng.uniform(0.2, 1)
    elif kind < 0.42:
        sound = music(LENGTH, RATE, rng)
    elif kind < 0.54:
        sound = signalling(LENGTH, RATE, rng)
    elif kind < 0.67:
        sound = _unit(knocks(LENGTH, RATE, rng))
        if rng.random() < 0.4:
            sound += _unit(_made_up_noise(rng)) * _gain(rng.uniform(-10, 10))
    elif kind < 0.76:
        crowd = rng.integers(len(sources.speech), size=rng.integers(7, 25))
        sound = noises.babble([_unit(sources.speech[at].samples) for at in crowd], LENGTH, rng)
    elif kind < 0.92 and sources.noise:
        sound = _replayed(sources.noise, rng)
    else:
        sound = _made_up_noise(rng)
    return _unit(_in_a_room(sound, sources, rng) if rng.random() < 0.4 else sound)


def _made_up_noise(rng: Generator) -> Array:
    return noises.synthetic_noise(rng.choice(get_args(NoiseKind)), LENGTH, RATE, rng)


def _replayed(recordings: Sequence[Array], rng: Generator) -> Array:
    """At another speed and perhaps backwards, so that a few recordings go a long way."""
    chances = np.sqrt([len(recording) for recording in recordings])
    recording = recordings[rng.choice(len(recordings), p=chances / chances.sum())]
    factor = 2 ** rng.uniform(-0.8, 0.8)
    piece = noises.excerpt(recording, int(LENGTH * factor) + HOP, rng)
    return channels.change_speed(piece, RATE, factor)[:LENGTH][:: rng.choice([1, 1, 1, -1])]


def _in_a_room(samples: Array, sources: Sources, rng: Generator) -> Array:
    if sources.responses and rng.random() < 0.7:
        response = sources.responses[int(rng.integers(len(sources.responses)))][: 2 * RATE]
    else:
        decay, direct = rng.uniform(0.15, 1), rng.uniform(-8, 12)
        response = channels.room_response(RATE, rng, rt60=decay, direct=direct)
    return channels.convolve(samples.astype(np.float32), response)


def _through_a_channel(samples: Array, rng: Generator) -> Array:
    if rng.random() < 0.5:
        low, high, ripple = rng.uniform(40, 450), rng.uniform(2800, 4000), rng.uniform(1, 8)
        handset = channels.handset_response(RATE, rng, low=low, high=high, decibels=ripple)
        samples = channels.convolve(samples, handset)
    if rng.random() < 0.1:
        limit = float(np.abs(samples).max()) * _gain(-rng.uniform(6, 26))
        samples = samples.clip(-limit, limit)
    if rng.random() < 0.18:
        samples = channels.transcode(samples, RATE, "gsm")
    return samples


def _unit(samples: Array) -> Array:
    return samples / (float(samples @ samples / len(samples)) ** 0.5 + 1e-9)


def _gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))
