"""Whether libsndfile can tell an mp3's length. It stops there, even if the file goes on."""

import re
from itertools import pairwise
from typing import BinaryIO, Literal

from sre.io.audio.views import read_at

_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..", re.DOTALL)
_COUNTS = re.compile(rb"(?:Xing|Info)...[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)
_TAGS = 2**10  # bytes after the last frame that need not be sound
_SAMPLED = 2**14  # bytes at each end, whose frames show whether the bit rate is constant


def mp3_length(
    stream: BinaryIO, size: int, head: bytes
) -> Literal["stated", "estimated", "unknown"] | None:
    """None for other formats. It is unknown for AAC, and for several files end to end."""
    tagged = head.startswith(b"ID3")
    if not tagged and head[0] != 0xFF:
        return None
    start = 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])) if tagged else 0
    first = read_at(stream, start, _SAMPLED)
    if not _FRAME.match(first):
        return None if first.startswith(b"fLaC") else "unknown"
    if counts := _COUNTS.search(first, 0, 64):
        return "stated" if size <= start + int.from_bytes(counts[1]) + _TAGS else "unknown"
    last = read_at(stream, max(size - _SAMPLED, start), _SAMPLED)
    return "estimated" if all(_is_constant(it, first) for it in (first, last)) else "unknown"


def _is_constant(data: bytes, frame: bytes) -> bool:
    """Whether `data` is filled with frames like this one, but for their padding bit."""
    alike = b"|".join(re.escape(frame[:2] + bytes([frame[2] & ~2 | bit])) for bit in (0, 2))
    gaps = [b.start() - a.start() for a, b in pairwise(re.finditer(alike, data))]
    return bool(gaps) and max(gaps) - min(gaps) <= 1 and sum(gaps) > 0.7 * len(data)
