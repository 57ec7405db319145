"""The recordings that augmentation draws on: the user's noises and rooms, and other speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from sre.augment.noises import speech_power
from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Segment, StoredFeatures
from sre.io.audio import load_audio
from sre.io.data import read_segments

_MOST_TALKERS = 256
_TALKER_SECONDS = 15
_CACHED_SAMPLES = 2**26  # 256 MB


def voice_of(segment: Segment) -> str:
    return segment.labels.get("speaker", segment.id)


class Library:
    """Loads recordings on demand and keeps the first ones. Threads at worst load one twice."""

    def __init__(self) -> None:
        self.folders: dict[str, list[Segment]] = {}
        self.talkers: list[Segment] = []
        self._loaded: dict[tuple[str | None, int, int], Array] = {}
        self._held = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}, "_held": 0}

    def add_folder(self, folder: str) -> None:
        if folder not in self.folders:
            found = read_segments(folder)
            self.folders[folder] = [replace(s, channel=s.channel or 0) for s in found]

    def add_talkers(self, segments: Sequence[Segment]) -> None:
        """One cut each of speakers spread over the data, whatever its order."""
        audible = [s for s in segments if not isinstance(s.audio, StoredFeatures)]
        cuts = {voice_of(s): s for s in sorted(audible, key=lambda segment: segment.id)}
        if len(cuts) == 1:
            raise SreError(
                "babble is made from the other speakers in the data, and there is only one: "
                "add speakers, or use the noise effect with a folder of babble"
            )
        self.talkers = list(cuts.values())[:: len(cuts) // _MOST_TALKERS + 1]

    def load(self, folder: str | None, index: int, rate: int) -> Array:
        """A recording from a folder or, for None, a talker."""
        samples = self._loaded.get((folder, index, rate))
        if samples is None:
            if folder is None:
                samples = _load_talker(self.talkers[index], rate)
            else:
                samples = _load_recording(self.folders[folder][index], folder, rate)
            if self._held < _CACHED_SAMPLES:
                self._loaded[folder, index, rate] = samples
                self._held += len(samples)
        return samples


@dataclass(frozen=True)
class SoundsFor:
    """The library as one copy hears it: at its rate, and without its own speaker."""

    library: Library
    voice: str
    rate: int

    def recording(self, folder: str, rng: Generator) -> Array:
        index = int(rng.integers(len(self.library.folders[folder])))
        return self.library.load(folder, index, self.rate)

    def talkers(self, count: int, rng: Generator) -> list[Array]:
        """With too few other speakers, each is heard several times."""
        found: list[Array] = []
        for index in rng.permutation(len(self.library.talkers)).tolist():
            if len(found) < count and voice_of(self.library.talkers[index]) != self.voice:
                samples = self.library.load(None, index, self.rate)
                found += [samples] if len(samples) else []
        if not found:
            raise BadAudio("no other speaker has usable audio to make babble from")
        return [found[number % len(found)] for number in range(count)]


def _load_talker(segment: Segment, rate: int) -> Array:
    """Speech of unit power, or nothing for a bad cut, which is reported when its own turn comes."""
    try:
        samples = load_audio(segment, rate).samples
    except BadAudio:
        return np.zeros(0, np.float32)
    start = max(len(samples) - _TALKER_SECONDS * rate, 0) // 2
    samples = samples[start : start + _TALKER_SECONDS * rate]
    power = speech_power(samples, rate)
    return (samples - samples.mean()) / power**0.5 if power else np.zeros(0, np.float32)


def _load_recording(segment: Segment, folder: str, rate: int) -> Array:
    # Not BadAudio: that would blame the cut that drew this recording, and skip it.
    try:
        samples = load_audio(segment, rate).samples
    except BadAudio as error:
        raise SreError(f"{error}; remove it from {folder}") from error
    sounding = np.flatnonzero(samples)
    if not len(sounding):
        raise SreError(f"{segment.id} is silent: remove it from {folder}")
    return samples[sounding[0] : sounding[-1] + 1]
