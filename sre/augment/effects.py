"""Carrying out the effects that `augment` describes."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from sre.augment import channels, noises
from sre.augment import settings as augment
from sre.augment.music import music
from sre.augment.settings import Chain, Degradation, Effect, Range
from sre.core.errors import SreError
from sre.core.model import Array
from sre.io.audio import Audio


class Sounds(Protocol):
    """The recordings that effects draw on, at the rate of the audio."""

    def recording(self, folder: str, rng: Generator) -> Array: ...

    def talkers(self, count: int, rng: Generator) -> list[Array]: ...


def draw(value: Any, rng: Generator) -> Any:
    """One of a list of choices, a number from a range, or else the value itself."""
    if isinstance(value, Range):
        return value.low + (value.high - value.low) * rng.random()
    return value[rng.integers(len(value))] if isinstance(value, tuple | list) else value


def choose_effects(chain: Chain, rng: Generator) -> Iterator[Effect]:
    """The effects that happen. A speed is drawn here, since it may name a new speaker."""
    for effect in chain:
        if rng.random() >= effect.probability:
            continue
        if isinstance(effect, augment.OneOf):
            yield from choose_effects((draw(effect.effects, rng),), rng)
        elif isinstance(effect, augment.Speed):
            yield replace(effect, factor=draw(effect.factor, rng))
        else:
            yield effect


def apply_effect(effect: Effect, audio: Audio, rng: Generator, sounds: Sounds) -> Audio:
    """Only effects that move time touch the other side of a call, which so stays aligned."""
    if isinstance(effect, augment.Speed):
        factor = draw(effect.factor, rng)
        return on_both_sides(audio, lambda side: channels.change_speed(side, audio.rate, factor))
    if isinstance(effect, augment.Cut):
        span = _speech_span(effect, audio, rng)
        return audio if span is None else on_both_sides(audio, lambda side: side[span])
    return Audio(_degrade(effect, audio.samples, audio.rate, rng, sounds), audio.rate, audio.other)


def on_both_sides(audio: Audio, change: Callable[[Array], Array]) -> Audio:
    other = None if audio.other is None else change(audio.other)
    return Audio(change(audio.samples), audio.rate, other)


def _degrade(
    effect: Degradation, samples: Array, rate: int, rng: Generator, sounds: Sounds
) -> Array:
    length = len(samples)
    match effect:
        case augment.Codec():
            return channels.transcode(samples, rate, draw(effect.kind, rng))
        case augment.Reverb(folder=str(folder)):
            return channels.convolve(samples, sounds.recording(folder, rng))
        case augment.Reverb():
            rt60, direct = draw(effect.rt60, rng), draw(effect.direct, rng)
            room = channels.room_response(rate, rng, rt60=rt60, direct=direct)
            return channels.convolve(samples, room)
        case augment.Handset():
            low, high = draw(effect.low_cut, rng), draw(effect.high_cut, rng)
            ripple = draw(effect.ripple, rng)
            handset = channels.handset_response(rate, rng, low=low, high=high, decibels=ripple)
            return channels.convolve(samples, handset)
        case augment.Clip():
            limit = float(np.abs(samples).max()) * 10 ** (-draw(effect.gain, rng) / 20)
            return samples.clip(-limit, limit)
        case augment.Music():
            noise = music(length, rate, rng)
        case augment.Noise(folder=str(folder)):
            noise = noises.excerpt(sounds.recording(folder, rng), length, rng)
        case augment.Noise():
            noise = noises.synthetic_noise(draw(effect.kind, rng), length, rate, rng)
        case augment.Babble():
            talkers = sounds.talkers(round(draw(effect.talkers, rng)), rng)
            noise = noises.babble(talkers, length, rng)
        case augment.Distortion():
            noise = channels.coding_noise(samples, rate, rng)
        case augment.Tones():
            hertz = [draw(effect.frequency, rng) for _ in range(round(draw(effect.count, rng)))]
            if max(hertz) >= rate / 2:
                raise SreError(
                    f"audio at {rate} Hz cannot hold a tone of {max(hertz):.0f} Hz: "
                    f"keep the tones' frequency below {rate // 2}"
                )
            noise = noises.tones(hertz, length, rate, rng)
    return noises.add_noise(samples, noise, rate, snr=draw(effect.snr, rng))


def _speech_span(effect: augment.Cut, audio: Audio, rng: Generator) -> slice | None:
    """A random stretch with a set duration of speech, chosen among the durations that fit."""
    hop = audio.rate // 100
    speech = np.flatnonzero(noises.activity(audio.samples, audio.rate)[1])
    available = len(speech) * hop / audio.rate
    if isinstance(effect.seconds, Range):
        longest = min(effect.seconds.high, available)
        durations = np.arange(effect.seconds.low, longest + 0.005, 0.01)
    else:
        durations = np.atleast_1d(effect.seconds)
    durations = durations[durations < available]
    if not len(durations):
        return None
    frames = round(draw(durations.tolist(), rng) * audio.rate / hop)
    first = rng.integers(len(speech) - frames + 1)
    return slice(speech[first] * hop, (speech[first + frames - 1] + 1) * hop)
