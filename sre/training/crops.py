"""What a network trains on: speech kept on disk, and degraded crops drawn from it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from sre.augment.channels import change_speed
from sre.augment.copies import build_library
from sre.augment.effects import apply_effect, choose_effects
from sre.augment.noises import excerpt
from sre.augment.settings import possible_effects
from sre.augment.sounds import Library, SoundsFor
from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import blocks, cluster_map, parallel_map
from sre.core.segment import Segment
from sre.embedders.network.features import FloorBank
from sre.embedders.network.settings import ROUND_STEPS, NetworkSettings
from sre.frontend.frontend import Frontend
from sre.frontend.segments import segment_speech
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.atomic import atomic_path
from sre.io.audio import Audio

log = logging.getLogger(__name__)

SHARD_CUTS = 256
SLACK = 1.25  # a crop's length over that of its windows
LONG_CROPS = 0.95  # of the steps pass before the crops grow
MASKED = 0.4  # of the crops have some neighbouring bands masked
WIDEST_MASK = 0.1  # of the bands


@dataclass(frozen=True, eq=False)
class Crops:
    """A batch depends on the seed and its step alone, so a run can go on from anywhere."""

    settings: NetworkSettings
    library: Library
    shards: list[Path]
    places: Array  # (cuts, 3): the shard, the first sample and the number of samples
    speakers: list[str]
    owners: Array  # (cuts,) places among the speakers

    @property
    def classes(self) -> int:
        return len(self.speakers) * len(self.settings.speeds)

    @property
    def bank(self) -> FloorBank:
        return FloorBank(rate=self.settings.rate, bands=self.settings.bands)

    def batches(self, first: int) -> Iterator[tuple[Array, Array]]:
        """From step `first` on, (crops, frames, bands) features and each crop's class.

        Other threads make the next rounds while the network takes this one.
        """
        rounds = range(first // ROUND_STEPS, -(-self.settings.steps // ROUND_STEPS))
        steps = chain.from_iterable(parallel_map(self._round, rounds))
        skipped = first % ROUND_STEPS
        return islice(steps, skipped, skipped + self.settings.steps - first)

    def _round(self, number: int) -> list[tuple[Array, Array]]:
        """Degrading a crop costs as much as learning from it, so each serves for two windows."""
        s = self.settings
        rng = np.random.default_rng([s.seed, number])
        seconds = s.last_seconds if number * ROUND_STEPS >= LONG_CROPS * s.steps else s.seconds
        cuts = self._cumulative_chances.searchsorted(rng.random(s.batch * ROUND_STEPS // 2))
        speeds = rng.integers(len(s.speeds), size=len(cuts))
        length, sharing = round(SLACK * seconds * s.rate), s.sharing(number * ROUND_STEPS)
        crops = []
        for row, (cut, speed) in enumerate(zip(cuts, speeds, strict=True)):
            domain = [s.seed, number, 1 + row // sharing] if sharing > 1 else None
            crops.append(self._features(cut, s.speeds[speed], length, rng, domain))
        groups = np.arange(len(crops)).reshape(-1, sharing)
        classes = self.owners[cuts] * len(s.speeds) + speeds
        frames = round(len(crops[0]) / SLACK)
        return [
            (np.stack([_masked(crops[row][window], rng) for row in rows]), classes[rows])
            for window in (slice(frames), slice(-frames, None))
            for rows in groups[rng.permutation(len(groups))].reshape(-1, s.batch)
        ]

    @cached_property
    def _cumulative_chances(self) -> Array:
        """A speaker with four times the speech is heard twice as often."""
        lengths = self.places[:, 2]
        chances = np.cumsum(lengths / np.sqrt(np.bincount(self.owners, lengths))[self.owners])
        return chances / chances[-1]

    def _features(
        self, cut: int, speed: float, length: int, rng: Generator, domain: list[int] | None
    ) -> Array:
        """Crops with the same `domain` draw the same effects."""
        s = self.settings
        samples = self._read(cut, round(length * speed) + 2, rng)
        if speed != 1:
            samples = change_speed(samples, s.rate, speed)
        audio = Audio(samples[:length], s.rate)
        sounds = SoundsFor(self.library, self.speakers[self.owners[cut]], s.rate)
        choices = np.random.default_rng(domain) if domain else rng
        for place, effect in enumerate(choose_effects(s.effects, choices), 1):
            draws = np.random.default_rng([*domain, place]) if domain else rng
            audio = apply_effect(effect, audio, draws, sounds)
        return self.bank.features(np.resize(audio.samples, length))

    def _read(self, cut: int, length: int, rng: Generator) -> Array:
        shard, first, count = self.places[cut]
        first += rng.integers(max(count - length, 0) + 1)
        samples = np.fromfile(self.shards[shard], np.int16, min(count, length), offset=2 * first)
        scaled = samples * np.float32(2**-15)
        return scaled if count >= length else excerpt(scaled, length, rng)


def _masked(features: Array, rng: Generator) -> Array:
    features = features.copy()
    if rng.random() < MASKED:
        first, bands = rng.integers(features.shape[1]), features.shape[1]
        features[:, first : first + 1 + rng.integers(WIDEST_MASK * bands + 1)] = 0
    return features


def prepare_crops(settings: NetworkSettings, segments: Sequence[Segment], folder: Path) -> Crops:
    """Decodes each cut once and files its speech, since few formats are quick to seek in."""
    library = build_library(possible_effects(settings.effects), segments)
    tasks = [
        (segments[at], folder / f"{number}.pcm")
        for number, at in enumerate(blocks(len(segments), SHARD_CUTS))
    ]
    lengths = list(cluster_map(partial(_file_speech, settings.rate), tasks, "Reading"))
    places = np.vstack(
        [np.c_[np.full(len(it), at), it.cumsum() - it, it] for at, it in enumerate(lengths)]
    )
    usable = places[:, 2] > 0
    names = np.array([segment.labels["speaker"] for segment in segments])[usable]
    speakers, owners = np.unique(names, return_inverse=True)
    if len(speakers) < 2:
        raise SreError("a network needs the speech of several labelled speakers")
    shards = [path for _, path in tasks]
    return Crops(settings, library, shards, places[usable], speakers.tolist(), owners)


def _file_speech(rate: int, task: tuple[Sequence[Segment], Path]) -> Array:
    """The number of samples that each cut has in the file."""
    segments, path = task
    index = path.with_suffix(".lengths")
    if not index.exists():
        pauses = Frontend(FrontendSettings(rate=rate, sad=SadSettings(pad_ms=120)))
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            lengths = [file.write(_speech(pauses, segment).data) // 2 for segment in segments]
        with atomic_path(index) as temporary:
            np.array(lengths, np.int64).tofile(temporary)
    return np.fromfile(index, np.int64)


def _speech(frontend: Frontend, segment: Segment) -> Array:
    try:
        recording, spans = segment_speech(frontend, segment)
    except BadAudio as error:
        log.warning("skipped %s", error)
        return np.empty(0, np.int16)
    pieces = [recording.samples[a:b] for a, b in np.rint(spans * recording.rate).astype(int)]
    speech = np.concatenate([recording.samples[:0], *pieces])
    return (speech * (32000 / np.abs(speech).max(initial=1e-9))).astype(np.int16)
