"""The quiet audio beside a voice, from which a front end learns the talker's own noise floor."""

import numpy as np

from sre.core.model import Array, Model
from sre.frontend.contours import moving_average
from sre.frontend.recording import Recording
from sre.frontend.sad.decisions import to_mask, to_spans, widen

BLOCKS_A_SECOND = 100
SMOOTHING = 2  # blocks on each side, over which the voice itself is smeared too


class Pauses(Model, frozen=True, tag="Pauses"):
    """A pause ends at the first sound that is both near the voice's level and above its noise."""

    seconds: float = 0.3  # the most that is kept on each side of a span
    below_voice_db: float = 15.0
    above_noise_db: float = 6.0

    def around(self, spans: Array, recording: Recording) -> Array:
        """The (count, 2) spans of voice, each with the pauses before and after it."""
        hop = recording.rate // BLOCKS_A_SECOND
        power, step = _power(recording.samples, hop), hop / recording.rate
        voice = to_mask(spans, len(power), step)
        if not voice.any():
            return spans
        noise, loud = np.quantile(power[voice], [0.1, 0.95])
        most = max(
            loud / 10 ** (self.below_voice_db / 10), noise * 10 ** (self.above_noise_db / 10)
        )
        sound = power > most
        if recording.other is not None:  # its talker's leak is faint, and yet no pause
            sound |= _power(recording.other.samples, hop) > 2 * np.maximum(power, noise)
        walls = np.concatenate([[-1], np.flatnonzero(sound & ~widen(voice, SMOOTHING)), [np.inf]])
        starts, ends = to_spans(voice, 1).T
        starts = np.maximum(starts - self.seconds / step, walls[walls.searchsorted(starts) - 1] + 1)
        ends = np.minimum(ends + self.seconds / step, walls[walls.searchsorted(ends)])
        return np.column_stack([starts, ends]) * step


def _power(samples: Array, hop: int) -> Array:
    """Of each block about its own mean, smoothed."""
    blocks = samples[: len(samples) // hop * hop].reshape(-1, hop)
    variances = np.vecdot(blocks, blocks) / hop - blocks.mean(axis=1) ** 2
    return moving_average(variances.clip(0), SMOOTHING)
