"""Everything that libsndfile cannot open, through PyAV: m4a, video, and telephone codecs."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np

from sre.core.errors import BadAudio
from sre.io.audio.span import WHOLE, Blocks, NeedsWhole, Span, gathered, truncated
from sre.io.audio.views import read_at, view

# A playlist names other files and addresses. With no protocol allowed, FFmpeg opens none of them.
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}
# In the other containers, a length is only FFmpeg's estimate.
_STATE_A_LENGTH = {"mov", "matroska", "flv", "caf", "aiff", "flac", "wv", "ape", "tta"}
_SLACK = 0.25  # seconds, by which a whole file may fall short of that length
_BAD_PACKETS = 2  # as a tag at the end leaves, or a broadcast that starts within a frame
_ASF = bytes.fromhex("3026b2758e66cf11")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def has_sound(stream: BinaryIO, name: str) -> bool:
    """Whether FFmpeg finds a sound track."""
    try:
        with _opened(stream, name) as container:
            return bool(container.streams.audio)
    except BadAudio:
        return False


def ffmpeg_blocks(stream: BinaryIO, name: str, span: Span, piped: bool) -> Blocks:
    """The first sound track. The file's `name` tells only a format that has no header."""
    if span != WHOLE:
        raise NeedsWhole
    size = stream.seek(0, io.SEEK_END)
    if not piped and size < (stated := _stated_size(read_at(stream, 0, 2**16))):
        raise truncated(f"{size} of {stated} bytes")
    with _opened(stream, name) as container:
        if not container.streams.audio:
            raise BadAudio("it is not audio, or has no sound track")
        if not container.streams.audio[0].cctx:
            raise BadAudio("it is truncated, or FFmpeg cannot decode its sound: convert it to WAV")
        yield from gathered(_as_float(_frames(container, piped)))


@contextmanager
def _opened(stream: BinaryIO, name: str) -> Iterator[Any]:
    try:
        import av
    except ImportError as error:
        raise BadAudio(
            "it is not audio that libsndfile reads, and other formats need PyAV: pip install av"
        ) from error
    source: Any = view(stream.getvalue() if isinstance(stream, io.BytesIO) else stream)
    source.name = name
    problem = "it is not audio, or is truncated or damaged"
    try:
        with av.open(source, "r", container_options=_ONLY_THIS_FILE) as container:
            problem = "it is truncated or damaged"
            yield container
    except (av.FFmpegError, ValueError, OSError) as error:
        raise BadAudio(f"{problem} ({getattr(error, 'strerror', error)})") from error


def _frames(container: Any, piped: bool) -> Iterator[Any]:
    import av

    track = container.streams.audio[0]
    is_stated = not piped and container.format.name.split(",")[0] in _STATE_A_LENGTH
    # Where only the whole file has a length, its pictures may go on after its sound.
    of_track = is_stated and bool(track.duration and track.time_base)
    of_all = is_stated and not of_track
    stated = track.duration * track.time_base if of_track else (container.duration or 0) / 1e6
    if of_track and track.cctx.rate and track.cctx.channels:
        WHOLE.frames(max(round(stated * track.cctx.rate), 1), track.cctx.rate, track.cctx.channels)
    seconds, reached, bad = 0.0, 0.0, 0
    for packet in container.demux() if of_all else container.demux(track):
        if of_all and packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if of_all and packet.stream.index != track.index:
            continue
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if (bad := bad + 1) > _BAD_PACKETS:
                raise
            continue
        for frame in frames:
            seconds += frame.samples / (frame.rate or 1)
            yield frame
    if not seconds:
        raise BadAudio("it is not audio, or is truncated or damaged (no sound could be decoded)")
    if is_stated and max(seconds, reached) < stated - _SLACK:
        raise truncated(f"{seconds:.1f} of {float(stated):.1f} s")


def _as_float(frames: Iterator[Any]) -> Blocks:
    """At the first frame's rate and with its channels, which a broadcast may change midway."""
    import av

    first = next(frames)
    new_converter = partial(av.AudioResampler, "flt", first.layout, first.rate)
    converter = new_converter()
    for frame in chain([first], frames):
        try:
            pieces = converter.resample(frame)
        except ValueError:  # it is unlike the frames before it
            pieces = (converter := new_converter()).resample(frame)
        for piece in pieces:
            count = piece.samples * piece.layout.nb_channels
            samples = np.frombuffer(cast(bytes, piece.planes[0]), np.float32, count)
            yield samples.reshape(piece.samples, -1), piece.rate


def _stated_size(head: bytes) -> int:
    """Of an AVI, CAF or ASF file, which FFmpeg takes to be as long as it finds it. Otherwise 0."""
    size = 0
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        size = int.from_bytes(head[4:8], "little")
    elif head.startswith(b"caff") and (at := head.find(b"data")) > 0:
        size = at + int.from_bytes(head[at + 4 : at + 12], signed=True)
    elif head.startswith(_ASF) and (at := head.find(_ASF_FILE_PROPERTIES)) > 0:
        is_broadcast = int.from_bytes(head[at + 88 : at + 89]) & 1
        size = 0 if is_broadcast else int.from_bytes(head[at + 40 : at + 48], "little")
    return 0 if size == 2**32 - 1 else size
