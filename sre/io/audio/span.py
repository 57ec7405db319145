"""The stretch of a recording to decode, and the limits on what a header may claim."""

from typing import NamedTuple

from sre.core.errors import BadAudio
from sre.core.model import Array

MAX_HOURS = 4
MAX_SAMPLES = 2**29  # of all channels together: 2 GB as float32
MAX_CHANNELS = 64
RATES = range(2_000, 768_001)
MAX_OVERSHOOT = 0.5  # seconds, as in Kaldi

Sound = tuple[Array, int]  # (samples, channels) of any number type, and their rate


class Span(NamedTuple):
    start: float = 0.0
    end: float | None = None

    def frames(self, total: int, rate: int, channels: int) -> range:
        """Which of `total` samples to read. Called before any is, so that limits refuse at once."""
        if rate not in RATES:
            raise BadAudio(f"a rate of {rate} Hz is outside the limits, {RATES[0]} to {RATES[-1]}")
        if not 1 <= channels <= MAX_CHANNELS:
            raise BadAudio(f"{channels} channels are outside the limits, 1 to {MAX_CHANNELS}")
        if total <= 0:
            raise BadAudio("it holds no samples")
        seconds = total / rate
        end = seconds if self.end is None else self.end
        if not (0 <= self.start < min(end, seconds) and end <= seconds + MAX_OVERSHOOT):
            raise BadAudio(
                f"{self.start:g} to {end:g} s is not within its {seconds:.2f} s: "
                "correct the segments file"
            )
        wanted = range(round(self.start * rate), min(round(end * rate), total))
        check_length(wanted.stop - wanted.start, rate, channels)
        return wanted

    def cut(self, sound: Sound) -> Sound:
        samples, rate = sound
        wanted = self.frames(len(samples), rate, samples.shape[1])
        return samples[wanted.start : wanted.stop], rate


WHOLE = Span()


def check_length(count: int, rate: int, channels: int) -> None:
    if count > MAX_HOURS * 3600 * rate or count * channels > MAX_SAMPLES:
        raise BadAudio(
            f"{count / rate / 3600:.1f} hours is over the limit for a cut ({MAX_HOURS} hours, and "
            f"{MAX_SAMPLES:,} samples): cut it up with a segments file"
        )


def truncated(evidence: str) -> BadAudio:
    return BadAudio(f"it is truncated ({evidence}): copy it again")
