"""Audio containers, told apart by their content, and the decoder that each goes to."""

import io
import re
from itertools import pairwise
from typing import BinaryIO

from sre.core.errors import BadAudio
from sre.io.audio import sphere, wav
from sre.io.audio.ffmpeg import ffmpeg_blocks
from sre.io.audio.mp3 import mp3_length
from sre.io.audio.sndfile import open_sndfile, sndfile_blocks
from sre.io.audio.span import WHOLE, Blocks, NeedsWhole, Span, gathered, truncated
from sre.io.audio.views import SMALL_FILE, find_all, read_at, view

MAGIC_BYTES = 16
_COMMON = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|riff\x2e\x91|NIST_1A|fLaC|OggS|FORM....AIF|\.snd|caff\0|ID3[\2-\4]"
    rb"|\xff[\xe2\xe3\xf0-\xf3\xf8-\xfb]|....ftyp(?!hei|mif|avif)|\x1a\x45\xdf\xa3|#!AMR",
    re.DOTALL,
)
# The bytes near its start that a file shares with another from the same program.
_SIGNATURES = {
    rb"fLaC|NIST|\.snd|caff|\x1a\x45\xdf\xa3": slice(0, 8),
    rb"OggS|#!AMR": slice(0, 6),
    rb"RF64|riff|....ftyp": slice(0, 12),
    rb"FORM|RIFX": slice(8, 16),
}
_SMALLEST_PART = 300  # bytes; the tracks of one Ogg file start closer together
_OGG_PAGE = 65307  # bytes at most


def looks_like_audio(head: bytes) -> bool:
    """Whether a file starts as the common formats do. It is quick, and knows no others."""
    return bool(_COMMON.match(head))


def decode(stream: BinaryIO, span: Span = WHOLE, *, name: str = "", piped: bool = False) -> Blocks:
    """The span's samples, a block at a time. A `piped` file is whole whatever its header says.

    Raises NeedsWhole, before the first block, if the span cannot be reached by seeking.
    """
    size = stream.seek(0, io.SEEK_END)
    if size <= SMALL_FILE:  # every call to the system lets another thread take the GIL
        stream = io.BytesIO(read_at(stream, 0, size))
    head = read_at(stream, 0, MAGIC_BYTES)
    if not head:
        raise BadAudio("it is empty")
    if wav.is_wav(head):
        header = wav.read_header(stream)
        if not (parts := wav.appended_wavs(stream, size, header)):
            return _wav(stream, size, header, span, piped)
    else:
        # Searching a long file for each of its many segments would be slow. A span past the end
        # of the first part is reported.
        parts = _appended(stream, size, head) if span.end is None or size <= SMALL_FILE else []
        if not parts:
            return _other(stream, size, head, span, name, piped)
    if span != WHOLE:
        raise NeedsWhole
    files = (view(stream, *part) for part in parts)
    return gathered(block for file in files for block in decode(file, name=name, piped=piped))


def _appended(stream: BinaryIO, size: int, head: bytes) -> list[tuple[int, int]]:
    """Where each part starts and stops, if the file is several end to end."""
    if (place := _signature(head)) is None:
        return []
    starts = [0]
    for found in find_all(stream, head[place], MAGIC_BYTES, size):
        if found - starts[-1] > _SMALLEST_PART:
            starts.append(found - place.start)
    return list(pairwise([*starts, size])) if len(starts) > 1 else []


def _signature(head: bytes) -> slice | None:
    return next((at for it, at in _SIGNATURES.items() if re.match(it, head, re.DOTALL)), None)


def _wav(stream: BinaryIO, size: int, header: wav.Header, span: Span, piped: bool) -> Blocks:
    length = wav.sample_bytes(stream, size, header, piped)
    if header.is_plain:
        return wav.plain_blocks(stream, header, length, span)
    stream = wav.with_length(stream, header, length)
    if not header.is_mpeg and (file := open_sndfile(stream)) is not None:
        return sndfile_blocks(file, span, piped)
    return ffmpeg_blocks(stream, "", span, piped)


def _other(stream: BinaryIO, size: int, head: bytes, span: Span, name: str, piped: bool) -> Blocks:
    if head.startswith(sphere.MAGIC):
        return sphere.sphere_blocks(stream, size, span, piped)
    if head.startswith(b"OggS"):
        _check_ogg_end(read_at(stream, max(size - _OGG_PAGE, 0), _OGG_PAGE))
    length = mp3_length(stream, size, head)
    if length != "unknown" and (file := open_sndfile(stream)) is not None:
        return sndfile_blocks(file, span, piped or length == "estimated")
    return ffmpeg_blocks(stream, name, span, piped)


def _check_ogg_end(tail: bytes) -> None:
    """A whole stream ends with a whole page. Not every recorder marks it as the last."""
    for page in re.finditer(rb"OggS\x00([\x00-\x07]).{20}(.)", tail, re.DOTALL):
        is_marked, count = page[1][0] & 4, page[2][0]
        end = page.end() + count + sum(tail[page.end() : page.end() + count])
        if end == len(tail) or (is_marked and end < len(tail)):
            return
    raise truncated("its last Ogg page is missing")
