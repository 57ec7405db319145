"""The stretch of a recording to decode, and the limits on what a header may claim."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array

MAX_HOURS = 4
MAX_SAMPLES = 2**32  # that are decoded, of all channels together
MAX_KEPT = 2**29  # samples of one channel at the wanted rate: 2 GB as float32
MAX_CHANNELS = 64
RATES = range(2_000, 768_001)
MAX_OVERSHOOT = 0.5  # seconds, as in Kaldi
BLOCK = 2**21  # samples of all channels together, which are decoded at a time

Sound = tuple[Array, int]  # (samples, channels) of any number type, and their rate
Blocks = Iterator[Sound]

_TIME = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?(\d{1,12}(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)? ?s?"
)


class NeedsWhole(Exception):
    """This coding has no way to seek: decode all of it, and cut that."""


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
                "correct the span or the segments file"
            )
        wanted = range(round(self.start * rate), min(round(end * rate), total))
        check_length(wanted.stop - wanted.start, rate, channels)
        return wanted


WHOLE = Span()


def parse_span(start: str, end: str) -> Span:
    """From seconds or `[h:]m:s`. An empty time, or an end of -1, is that end of the recording.

    Raises ValueError.
    """
    span = Span(_seconds(start or "0"), None if end in ("", "-1", "-1.0") else _seconds(end))
    if span.end is not None and span.end <= span.start:
        raise ValueError("the end is not after the start")
    return span


def _seconds(text: str) -> float:
    if not (match := _TIME.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a time")
    hours, minutes, seconds, exponent = match.groups("")
    return (
        3600 * int(hours or 0)
        + 60 * int(minutes or 0)
        + float(seconds.replace(",", ".") + exponent)
    )


def check_length(count: int, rate: int, channels: int) -> None:
    if count > (MAX_HOURS * 3600 + MAX_OVERSHOOT) * rate or count * channels > MAX_SAMPLES:
        raise BadAudio(
            f"{count / rate / 3600:.1f} hours is over the limit for a cut ({MAX_HOURS} hours, and "
            f"{MAX_SAMPLES:,} samples): cut it up with a segments file"
        )


def in_blocks(wanted: range, channels: int) -> Iterator[range]:
    step = BLOCK // channels
    return (wanted[at : at + step] for at in range(0, len(wanted), step))


def gathered(pieces: Blocks) -> Blocks:
    """Pieces of any size, such as a codec's frames, as blocks. They are held to the limits."""
    held: list[Array] = []
    form, count, size = None, 0, 0
    for samples, rate in pieces:
        channels = samples.shape[1]
        if form is None:
            form = rate, channels
            WHOLE.frames(1, *form)
        if (rate, channels) != form:
            raise BadAudio(
                f"after {count / form[0]:.1f} s it changes from {form[1]} channel(s) at {form[0]} "
                f"Hz to {channels} at {rate} Hz: save each part as a file of its own"
            )
        if held and (size + samples.size > BLOCK or samples.dtype != held[0].dtype):
            yield np.concatenate(held), rate
            held, size = [], 0
        held.append(samples)
        count, size = count + len(samples), size + samples.size
        check_length(count, rate, channels)
    if held:
        yield np.concatenate(held), rate


def truncated(evidence: str) -> BadAudio:
    return BadAudio(f"it is truncated ({evidence}): copy it again")
