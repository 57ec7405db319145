"""Training the speech detectors on clean speech that is mixed with noise here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.random import Generator

from sre.augment import channels, noises
from sre.augment.music import music
from sre.augment.settings import NoiseKind
from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import parallel_map
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.frontend.frontend import Frontend
from sre.frontend.recording import Recording
from sre.frontend.sad.cascade import standard_analysis
from sre.frontend.sad.decisions import to_mask, widen
from sre.frontend.sad.trained import BLOCK, SadModel, describe, fit_sad
from sre.frontend.segments import each_usable, segment_speech
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.audio import load_audio

log = logging.getLogger(__name__)

RATE, HOP = 8000, 80
LONGEST = 1000  # frames of a cut that an example takes
BRIDGE = 10  # frames on each side of a pause that still counts as speech
LABELLER = Frontend(FrontendSettings(sad=SadSettings(range_db=30, margin_db=4)))


@dataclass(frozen=True)
class Speech:
    samples: Array
    mask: Array


def train_sad(
    segments: Sequence[Segment], noise: Sequence[Segment] = (), *, mixtures: int | None = None
) -> SadModel:
    """Both trained detectors. The energy detector labels each cut before noise is added, unless
    the cut has a `speech` label. Made-up noises and music join the recordings in `noise`."""
    mixtures = mixtures or min(8 * len(segments), 6000)
    chosen = np.random.default_rng(0).permutation(len(segments))[: mixtures // 2 + 1]
    faults: list[str] = []
    usable = each_usable(_labelled, [segments[at] for at in chosen], "Labelling", faults)
    speech = [cut for _, cut in usable]
    for fault in faults:
        log.warning("skipped %s", fault)
    speech += [_made_up(number) for number in range(len(speech) // 30)]
    recordings = [load_audio(segment, RATE).samples for segment in noise]

    def example(seed: int) -> tuple[Array, Array]:
        rng = np.random.default_rng(seed)
        return _blocks(_mixture(speech[seed % len(speech)], speech, recordings, rng))

    made = list(parallel_map(example, range(mixtures), "Mixing"))
    rows, targets = (np.concatenate(column) for column in zip(*made, strict=True))
    del made
    if min(targets.sum(), (~targets).sum()) < 100:
        raise SreError("too little audio to train a speech detector: give a minute or more")
    log.info("training on %d blocks, %.0f%% of them speech", len(rows), 100 * targets.mean())
    return fit_sad(rows, targets)


def _labelled(segment: Segment) -> Speech:
    recording, spans = segment_speech(LABELLER, segment)
    if not len(spans):
        raise BadAudio(f"{segment.id}: no speech")
    first = max(round(spans[0, 0] * RATE / HOP) - LONGEST // 10, 0)
    mask = to_mask(spans, len(recording.samples) // HOP, HOP / RATE)
    mask = (mask | ~widen(~widen(mask, BRIDGE), BRIDGE))[first : first + LONGEST]
    return Speech(recording.samples[first * HOP :][: len(mask) * HOP].copy(), mask)


def _made_up(number: int) -> Speech:
    """The demo's kind of voice must count as one."""
    samples = Samples(synthesise(10**6 + number, 0, 0, 6, RATE), RATE)
    return _labelled(Segment("voice", samples))


def _mixture(
    cut: Speech, talkers: Sequence[Speech], recordings: Sequence[Array], rng: Generator
) -> Speech:
    """Speech with or without noise, or a third of the time noise alone, through some channel."""
    kept = slice(rng.integers(150, 400) if rng.random() < 0.25 else None)
    mask = cut.mask[kept]
    samples = cut.samples[: len(mask) * HOP]
    if rng.random() < 0.3:
        room = channels.room_response(
            RATE, rng, rt60=rng.uniform(0.15, 0.8), direct=rng.uniform(-3, 12)
        )
        samples = channels.convolve(samples, room)
    kind = rng.random()
    if kind < 0.33:
        samples, mask = _noise(len(samples), talkers, recordings, rng), np.zeros_like(mask)
        if rng.random() < 0.5:
            more = _noise(len(samples), talkers, recordings, rng)
            samples = noises.add_noise(samples, more, RATE, snr=rng.uniform(0, 50))
    elif kind < 0.88:
        pauses = rng.integers(300, size=2) * (rng.random() < 0.5)
        samples, mask = np.pad(samples, pauses * HOP), np.pad(mask, pauses)
        noise = _noise(len(samples), talkers, recordings, rng)
        samples = noises.add_noise(samples, noise, RATE, snr=rng.triangular(0, 5, 35))
    if rng.random() < 0.3:
        low, high = rng.uniform(60, 400), rng.uniform(3000, 4000)
        handset = channels.handset_response(RATE, rng, low=low, high=high, decibels=4)
        samples = channels.convolve(samples, handset)
    if rng.random() < 0.15:
        samples = channels.transcode(samples / (2 * np.abs(samples).max() + 1e-9), RATE, "gsm")
    return Speech(samples, mask)


def _noise(
    length: int, talkers: Sequence[Speech], recordings: Sequence[Array], rng: Generator
) -> Array:
    kind = rng.random()
    if kind < 0.35:
        return music(length, RATE, rng)
    if kind < 0.5:
        crowd = [talkers[at].samples for at in rng.integers(len(talkers), size=rng.integers(5, 25))]
        return noises.babble([voice / voice.std() for voice in crowd], length, rng)
    if kind < 0.75 and recordings:
        return noises.excerpt(recordings[int(rng.integers(len(recordings)))], length, rng)
    return noises.synthetic_noise(rng.choice(get_args(NoiseKind)), length, RATE, rng)


def _blocks(mixture: Speech) -> tuple[Array, Array]:
    """Every other block, since neighbours are much alike."""
    heard = standard_analysis(Recording(mixture.samples, RATE))
    rows = np.concatenate(list(describe(heard.bands[:, heard.live])))
    targets = mixture.mask[heard.live].take(np.arange(len(rows)) * BLOCK + BLOCK // 2, mode="clip")
    return rows[::2].copy(), targets[::2]
