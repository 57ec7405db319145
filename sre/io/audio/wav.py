"""WAV, whose header often misstates its length: recorders, pipes and `cat` all see to that."""

import re
import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from sre.core.errors import BadAudio
from sre.io.audio.span import Blocks, Span, in_blocks, truncated
from sre.io.audio.views import SMALL_FILE, find_all, read_at, view

_MAX_CHUNKS = 1000
_STRAY_BYTES = 2**12  # after the samples, which are too few to be more of them
_CHUNK_OR_TAG = re.compile(rb"\0?(?:[ -~]{4}...\0|ID3[\2-\4]|TAG|APETAGEX)", re.DOTALL)


class Header(NamedTuple):
    coding: int
    channels: int
    rate: int
    bits: int
    start: int  # of the samples, in the file
    claimed: int  # bytes of samples

    @property
    def is_plain(self) -> bool:
        """16-bit PCM, as nearly every file is. It needs no library."""
        return (self.coding, self.bits) == (1, 16)

    @property
    def is_mpeg(self) -> bool:
        return self.coding in (0x50, 0x55)


def is_wav(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def is_placeholder(length: int) -> bool:
    """Just under or at 2 or 4 GB, as SoX, FFmpeg and arecord write it."""
    return any(limit - 2**17 <= length <= limit for limit in (2**31, 2**32))


def read_header(stream: BinaryIO, offset: int = 0) -> Header:
    position, layout = offset + 12, b""
    for _ in range(_MAX_CHUNKS):
        chunk = read_at(stream, position, 24)
        if len(chunk) < 8:
            raise truncated("it ends before its samples start")
        name, length = struct.unpack_from("<4sI", chunk)
        if name == b"fmt ":
            layout = chunk[8:]
        elif name == b"data" and len(layout) == 16:
            coding, channels, rate, _, _, bits = struct.unpack("<HHIIHH", layout)
            return Header(coding, channels, rate, bits, position + 8, length)
        position += 8 + length + length % 2
    raise BadAudio("its WAV header is damaged")


def appended_wavs(stream: BinaryIO, size: int, header: Header) -> list[tuple[int, int]]:
    """Where each WAV that has samples starts and stops, if the file is several end to end."""
    parts, offset = [], 0
    while (following := _next_wav(stream, size, header, offset)) is not None:
        if following > header.start:
            parts.append((offset, following))
        offset, header = following, read_header(stream, following)
    return [*parts, (offset, size)] if offset and header.start < size else parts


def _next_wav(stream: BinaryIO, size: int, header: Header, offset: int) -> int | None:
    end = header.start + header.claimed
    if end == size:
        return None
    # The length may count the header, or be no length at all.
    first = header.start if end > size else max(end - (header.start - offset) - 8, header.start)
    for near in (_STRAY_BYTES, 2 * SMALL_FILE):
        for at in find_all(stream, b"RIFF", first, min(first + near, size)):
            if is_wav(read_at(stream, at, 12)):
                return at
    return None


def sample_bytes(stream: BinaryIO, size: int, header: Header, piped: bool) -> int:
    """How many bytes of samples the file really has."""
    claimed, present = header.claimed, size - header.start
    if claimed > present:
        counts_header = claimed in (size, size - 8) or claimed - present <= 44
        if not (piped or counts_header or is_placeholder(claimed)):
            raise truncated(f"{present} of {claimed} bytes")
        return present
    if claimed == 0:
        return present
    if present - claimed > _STRAY_BYTES:  # a recorder that was stopped leaves an early length
        rest = read_at(stream, header.start + claimed, SMALL_FILE)
        if rest.strip(b"\0") and not _CHUNK_OR_TAG.match(rest):
            return present
    return claimed


def plain_blocks(stream: BinaryIO, header: Header, length: int, span: Span) -> Blocks:
    step = 2 * header.channels
    wanted = span.frames(length // (step or 1), header.rate, header.channels)
    for block in in_blocks(wanted, header.channels):
        data = read_at(stream, header.start + step * block.start, step * len(block))
        yield np.frombuffer(data, "<i2").reshape(-1, header.channels), header.rate


def with_length(stream: BinaryIO, header: Header, length: int) -> BinaryIO:
    """The file as it would be with the right length in its header."""
    if length == header.claimed:
        return stream
    if header.start + length >= 2**32 or header.start > SMALL_FILE:
        raise BadAudio("its header gives no length, and it is too large: convert it to FLAC")
    head = bytearray(read_at(stream, 0, header.start))
    struct.pack_into("<I", head, 4, header.start + length - 8)
    struct.pack_into("<I", head, header.start - 4, length)
    return view(stream, 0, header.start + length, bytes(head))
