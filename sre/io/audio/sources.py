"""A cut's samples, a block at a time, from wherever they are."""

import io
import os
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Encoded, Pipe, Samples, Segment, StoredFeatures
from sre.io.audio.containers import decode
from sre.io.audio.pipes import run_pipe
from sre.io.audio.span import MAX_CHANNELS, WHOLE, Blocks, NeedsWhole, Span, in_blocks
from sre.io.audio.views import read_at, spool, view


class _Decoded(NamedTuple):
    """A whole recording as bare samples, in which any span can be reached."""

    contents: bytes | BinaryIO
    dtype: np.dtype
    channels: int
    rate: int

    def blocks(self, span: Span) -> Blocks:
        stream, step = view(self.contents), self.channels * self.dtype.itemsize
        wanted = span.frames(stream.seek(0, io.SEEK_END) // step, self.rate, self.channels)
        for block in in_blocks(wanted, self.channels):
            data = read_at(stream, block.start * step, len(block) * step)
            yield np.frombuffer(data, self.dtype).reshape(-1, self.channels), self.rate


def block_reader(segment: Segment) -> Callable[[], Blocks]:
    """A function that goes through the cut's blocks anew at each call. A command runs once."""
    source, span = segment.audio, Span(segment.start, segment.end)
    if isinstance(source, StoredFeatures):
        raise SreError(f"{segment.id} has features but no audio: give data with a wav.scp")
    if isinstance(source, Samples):
        return partial(_array_blocks, _by_sample(source.array), source.rate, span)
    if not isinstance(source, Pipe):
        return partial(_file_blocks, source, span)
    if span != WHOLE:
        return partial(_decode_once(source, None).blocks, span)
    return partial(_file_blocks, Encoded(run_pipe(source.command), piped=True), span)


def _array_blocks(array: Array, rate: int, span: Span) -> Blocks:
    wanted = span.frames(len(array), rate, array.shape[1])
    return ((array[it.start : it.stop], rate) for it in in_blocks(wanted, array.shape[1]))


def _file_blocks(source: Path | Encoded, span: Span) -> Blocks:
    try:
        if isinstance(source, Encoded):
            yield from decode(view(source.contents), span, piped=source.piped)
        else:
            with open(source, "rb", buffering=0) as stream:
                yield from decode(stream, span, name=os.path.basename(source))
    except NeedsWhole:
        changed = None if isinstance(source, Encoded) else os.stat(source).st_ctime_ns
        yield from _decode_once(source, changed).blocks(span)


@lru_cache(maxsize=4)
def _decode_once(source: Path | Encoded | Pipe, changed: int | None) -> _Decoded:
    """For the many segments of a recording that can only be decoded from its start."""
    blocks = block_reader(Segment("", source))()
    if (found := next(blocks, None)) is None:
        raise BadAudio("it holds no samples")
    first, rate = found

    def as_bytes(samples: Array) -> bytes:
        if samples.dtype != first.dtype:
            raise BadAudio("its parts are in different codings: save it again as one file")
        return samples.tobytes()

    contents = spool(as_bytes(samples) for samples, _ in chain([found], blocks))
    return _Decoded(contents, first.dtype, first.shape[1], rate)


def _by_sample(array: Array) -> Array:
    """(samples, channels), from that, (samples,) or (channels, samples)."""
    array = np.asarray(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "iuf":
        raise BadAudio(
            f"samples must be numbers in 1 or 2 dimensions, not {array.dtype}{array.shape}"
        )
    if array.ndim == 1:
        return array[:, None]
    return array.T if len(array) <= MAX_CHANNELS and len(array) < array.shape[1] else array
