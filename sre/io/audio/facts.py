"""How many channels a recording has and how long it is, from its header where that can tell."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sre.core.errors import BadAudio
from sre.core.segment import Segment
from sre.io.audio import sphere
from sre.io.audio.sources import block_reader


class Layout(NamedTuple):
    channels: int
    seconds: float


def channel_count(segment: Segment) -> int | None:
    """None if the audio is unusable, which loading it will report."""
    with suppress(BadAudio, OSError):
        if isinstance(segment.audio, Path) and (layout := _from_header(segment.audio)):
            return layout.channels
        whole = replace(segment, start=0.0, end=None)
        return next((samples.shape[1] for samples, _ in block_reader(whole)()), None)
    return None


def recording_seconds(segment: Segment) -> float | None:
    """The length of the whole recording, or None if it is unusable."""
    with suppress(BadAudio, OSError):
        if isinstance(segment.audio, Path) and (layout := _from_header(segment.audio)):
            return layout.seconds
        blocks = block_reader(replace(segment, start=0.0, end=None))()
        return sum(len(samples) / rate for samples, rate in blocks) or None
    return None


def _from_header(path: Path) -> Layout | None:
    """For SPHERE, whose shorten would have to be decoded whole."""
    with open(path, "rb") as stream:
        if stream.read(len(sphere.MAGIC)) != sphere.MAGIC:
            return None
        header = sphere.read_header(stream)
    if not header.total or header.total < 0 or header.rate <= 0:
        return None
    return Layout(header.channels, header.total / header.rate)
