"""From blocks of all the channels to one side at the wanted rates, holding little else."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array
from sre.core.segment import Segment
from sre.io.audio.channels import Survey
from sre.io.audio.span import MAX_KEPT, Blocks


@dataclass(frozen=True, eq=False)
class Audio:
    samples: Array  # (samples,) float32 in [-1, 1]
    rate: int
    other: Array | None = None  # the other side of a two-sided call


class _Plan(NamedTuple):
    sides: tuple[int, ...]  # the talker's channel, and perhaps the other one
    scale: float  # what the samples are divided by


def resample(samples: Array, rate: int, new_rate: int) -> Array:
    """(samples,) at another rate, within [-1, 1]."""
    if rate == new_rate:
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate).clip(-1, 1)


def reduce_blocks(
    read: Callable[[], Blocks], cut: Segment, rates: Sequence[int | None], with_other: bool
) -> list[Audio]:
    """The cut's channel, or else the only talker's, at each rate. None is the recording's own.

    The side and the scale depend on the whole recording. They are guessed from its first block,
    and it is read again if the rest shows the guess to be wrong.
    """
    blocks = read()
    if (found := next(blocks, None)) is None:
        raise BadAudio("it holds no samples")
    first, own_rate = found
    wanted = [rate or own_rate for rate in rates]
    named = None if cut.or_mono and first.shape[1] == 1 else cut.channel
    watcher = _Watcher(first.shape[1], own_rate, named, with_other)
    channels = watcher.see(first)
    if (second := next(blocks, None)) is None:
        sides = watcher.plan().sides
        kept = [[resample(channels[it], own_rate, rate) for it in sides] for rate in wanted]
    else:
        guess = watcher.guess()
        seen = chain([channels], (watcher.see(samples) for samples, _ in chain([second], blocks)))
        kept = _resampled(seen, guess.sides, own_rate, wanted)
        if (plan := watcher.plan()) == _Plan(guess.sides[:1], guess.scale):
            kept = [sides[:1] for sides in kept]
        elif plan != guess:
            del kept
            again = (_channels(samples, plan.scale) for samples, _ in read())
            kept = _resampled(again, plan.sides, own_rate, wanted)
    return [Audio(sides[0], rate, *sides[1:]) for sides, rate in zip(kept, wanted, strict=True)]


class _Watcher:
    """Learns a recording's scale and its talker's side as its blocks pass."""

    def __init__(self, channels: int, rate: int, named: int | None, with_other: bool) -> None:
        if named is not None and not 0 <= named < channels:
            side = chr(ord("A") + named) if 0 <= named < 26 else named
            raise BadAudio(f"it has no side {side}, only {channels} channel(s): name another side")
        self.named, self.scale = named, 1.0
        self.is_call = with_other and named is not None and channels == 2
        self.survey = Survey(rate) if self.is_call or (named is None and channels > 1) else None

    def see(self, samples: Array) -> Array:
        """The block as (channels, samples) of float32, on the scale so far."""
        self.scale = max(self.scale, _full_scale(samples))
        channels = _channels(samples, self.scale)
        if self.survey:
            self.survey.add(channels)
        return channels

    def guess(self) -> _Plan:
        side = self.survey.loudest if self.survey and self.named is None else self.named or 0
        return _Plan((side, 1 - side) if self.is_call else (side,), self.scale)

    def plan(self) -> _Plan:
        if self.survey and self.named is None:
            return _Plan((self.survey.only_talker(),), self.scale)
        if self.survey and self.survey.alike(0, 1):
            return _Plan((self.named or 0,), self.scale)
        return self.guess()


def _is_short_integer(samples: Array) -> bool:
    return samples.dtype.kind != "f" and samples.itemsize <= 2


def _full_scale(samples: Array) -> float:
    """Anything beyond [-1, 1] is scaled by its peak, but wide integers by their likely range."""
    if _is_short_integer(samples):
        return 1.0
    peak = max(float(samples.max()), -float(samples.min()))
    if not np.isfinite(peak):
        raise BadAudio("it has samples that are NaN or infinite: export it again")
    scales = [1.0] if samples.dtype.kind == "f" else [2.0**15, 2.0**23, 2.0**31]
    return next((it for it in scales if peak <= it), peak)


def _channels(samples: Array, scale: float) -> Array:
    if not _is_short_integer(samples):
        return np.divide(samples.T, scale, order="C").astype(np.float32, copy=False)
    scaled = np.multiply(samples.T, np.float32(2.0 ** (1 - 8 * samples.itemsize)), order="C")
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def _resampled(
    blocks: Iterable[Array], sides: Sequence[int], own_rate: int, rates: Sequence[int]
) -> list[list[Array]]:
    """For each rate, each side's samples."""
    tracks = [[_Track(own_rate, rate) for _ in sides] for rate in rates]
    for channels in blocks:
        for row in tracks:
            for track, side in zip(row, sides, strict=True):
                track.add(channels[side])
    return [[track.finish() for track in row] for row in tracks]


class _Track:
    """One channel at one rate. A bytearray grows in place, where joining arrays would copy."""

    def __init__(self, own_rate: int, rate: int) -> None:
        self.rate, self.kept, self.resampler = rate, bytearray(), None
        if rate != own_rate:
            import soxr

            self.resampler = soxr.ResampleStream(own_rate, rate, 1)

    def add(self, samples: Array, last: bool = False) -> None:
        if self.resampler:
            samples = self.resampler.resample_chunk(samples, last).clip(-1, 1)
        if len(self.kept) // 4 + len(samples) > MAX_KEPT:
            raise BadAudio(
                f"at {self.rate} Hz it is over the limit of {MAX_KEPT:,} samples: cut it up with a "
                "segments file"
            )
        self.kept += samples.data

    def finish(self) -> Array:
        self.add(np.empty(0, np.float32), last=True)
        return np.frombuffer(self.kept, np.float32)
