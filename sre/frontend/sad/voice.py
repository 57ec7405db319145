"""The voice detector: the stretches of a recording in which somebody talks.

It leaves out rings, beeps, music, clicks and noise, and what leaks in from a call's other side.
"""

import math

import numpy as np
import soxr

from sre.core.errors import BadAudio
from sre.core.model import Array, Model
from sre.frontend.contours import moving_average
from sre.frontend.recording import Recording
from sre.frontend.sad.convolutions import Convolutions
from sre.frontend.sad.cues import CUES, FRAMING, RATE, gliding, voice_cues
from sre.frontend.sad.decisions import join_spans, to_mask, to_spans, viterbi
from sre.frontend.sad.two_channel import multi_band_sad, standard_analysis

STEP = 2 * FRAMING.hop  # samples for each decision
STEPS_A_SECOND = RATE // STEP
BLOCK, OVERLAP = 30, 3  # seconds; no decision depends on audio beyond the overlap


class VoiceDetector(Model, frozen=True, tag="VoiceDetector"):
    network: Convolutions
    threshold: float = -0.5  # on the network's log odds
    sure: float = 2.5  # the log odds that a span must reach somewhere
    surest: float = 4.0  # the most log odds that one step counts for
    switch: float = 4.0  # the log odds that starting or ending a span costs
    range_db: float = 35.0  # a span so far below a voice nearby is somebody in the background
    nearby: float = 20.0  # seconds
    bridge: float = 0.25  # seconds: shorter pauses stay in
    pad: float = 0.04  # seconds kept on both sides of a span
    echo: float = 0.1  # seconds on each side over which two sides are compared, as a leak is late
    two_talkers_db: float = 10.0  # these three are the options of `multi_band_sad`
    tie_db: float = 3.0
    leak_db: float = 6.0
    least_glide: float = 0.1  # of what is heard within a second; voices have 0.2 or so

    def spans(self, recording: Recording) -> Array:
        """(count, 2) starts and ends of voice in seconds, in order and apart, at any sample rate.

        If the recording has an `other` side, its talker's leak into this one is left out.
        """
        spans = self._heard(recording)
        if recording.other is not None and len(spans):
            spans = self._without_leak(spans, recording, recording.other)
        padded = join_spans(spans + np.array([-self.pad, self.pad]), self.bridge - 2 * self.pad)
        return padded.clip(0, len(recording.samples) / recording.rate)

    def log_odds(self, recording: Recording) -> Array:
        """That there is a voice, for each whole 40 ms."""
        samples, rate = recording.samples, recording.rate
        pieces = [np.empty((2, 0), np.float32)]
        for start in range(0, math.ceil(len(samples) / rate), BLOCK):
            lead = min(start, OVERLAP)
            block = samples[(start - lead) * rate : (start + BLOCK + OVERLAP) * rate]
            inputs = voice_inputs(block, rate)
            both = np.array([self.network.log_odds(inputs), gliding(inputs)])
            pieces.append(both[:, lead * STEPS_A_SECOND :][:, : BLOCK * STEPS_A_SECOND])
        log_odds, glides = np.hstack(pieces)
        # The network takes some chords for a voice, but no voice holds its partials so still.
        heard = log_odds > self.threshold
        is_held = moving_average(heard * (glides - self.least_glide), STEPS_A_SECOND) < 0
        log_odds[heard & is_held] = -self.surest
        return log_odds

    def _heard(self, recording: Recording) -> Array:
        log_odds = self.log_odds(recording)
        votes = (log_odds - self.threshold).clip(-self.surest, self.surest)
        runs = to_spans(viterbi(votes, switch=self.switch), 1)
        sure = np.array([log_odds[first:last].max() >= self.sure for first, last in runs], bool)
        spans = runs[sure] / STEPS_A_SECOND
        return spans[self._in_front(spans, recording)] if len(spans) > 1 else spans

    def _in_front(self, spans: Array, recording: Recording) -> Array:
        """Which spans are within `range_db` of the loudest span nearby."""
        edges = (spans * recording.rate).astype(int)
        powers = np.array([recording.samples[first:last].var() for first, last in edges])
        firsts = spans[:, 1].searchsorted(spans[:, 0] - self.nearby)
        lasts = spans[:, 0].searchsorted(spans[:, 1] + self.nearby, "right")
        loudest = np.array([powers[a:b].max() for a, b in zip(firsts, lasts, strict=True)])
        return powers * 10 ** (self.range_db / 10) >= loudest

    def _without_leak(self, spans: Array, recording: Recording, other: Recording) -> Array:
        own, theirs = standard_analysis(recording), standard_analysis(other)
        frames, step = len(own.energy), own.framing.hop / recording.rate
        their_spans = self._heard(other) + np.array([-self.echo, self.echo + self.bridge])
        own_bands, their_bands = (
            np.array([moving_average(band, round(self.echo / step)) for band in it.bands], "f4")
            for it in (own, theirs)
        )
        kept = multi_band_sad(
            to_mask(spans, frames, step),
            own_bands,
            to_mask(their_spans, frames, step),
            their_bands,
            two_talkers_db=self.two_talkers_db,
            tie_db=self.tie_db,
            leak_db=self.leak_db,
        )
        return to_spans(kept, step)


def voice_inputs(samples: Array, rate: int) -> Array:
    """What the network is given: (steps, 2 * CUES), the cues of two frames for each step."""
    samples = np.asarray(samples, np.float32)
    if not np.abs(samples).max(initial=0) < 1e10:
        raise BadAudio("some samples are not numbers, or are absurdly large")
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE, "MQ")
    if len(samples) < FRAMING.width:
        return np.empty((0, 2 * CUES), np.float32)
    return voice_cues(samples)[: len(samples) // STEP * 2].reshape(-1, 2 * CUES)
