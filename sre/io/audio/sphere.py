"""NIST SPHERE. libsndfile knows few of its codings, and reads a truncated file without a word."""

import io
import re
from typing import BinaryIO, NamedTuple

from sre.core.errors import BadAudio
from sre.io.audio.span import WHOLE, Blocks, NeedsWhole, Span, in_blocks, truncated
from sre.io.audio.views import read_at

MAGIC = b"NIST_1A"
_MAX_HEADER = 2**16
_CODINGS = {  # by name and bytes a sample
    ("pcm", 1): "PCM_S8",
    ("pcm", 2): "PCM_16",
    ("pcm", 3): "PCM_24",
    ("pcm", 4): "PCM_32",
    ("ulaw", 1): "ULAW",
    ("mulaw", 1): "ULAW",
    ("alaw", 1): "ALAW",
}


class Header(NamedTuple):
    start: int  # of the samples, in the file
    total: int | None  # samples of each channel
    channels: int
    rate: int
    width: int  # bytes a sample
    coding: str
    endian: str


def read_header(stream: BinaryIO) -> Header:
    head = read_at(stream, 0, 1024)
    if b"end_head" not in head:
        head = read_at(stream, 0, _MAX_HEADER)
    text = head.partition(b"end_head")[0].decode("latin-1")
    fields = dict(re.findall(r"^(\w+) +-\w+ +(\S+)", text, re.MULTILINE))
    try:
        header = Header(
            int(text.split()[1]),
            int(fields["sample_count"]) if "sample_count" in fields else None,
            int(fields.get("channel_count", 1)),
            int(float(fields["sample_rate"])),
            int(fields.get("sample_n_bytes", 1)),
            fields.get("sample_coding", "pcm").lower(),
            "BIG" if fields.get("sample_byte_format", "0")[0] != "0" else "LITTLE",
        )
    except (LookupError, ValueError, OverflowError) as error:
        raise BadAudio(f"its SPHERE header is damaged ({error})") from error
    if not 0 < header.start <= _MAX_HEADER or abs(header.total or 0) >= 2**63:
        raise BadAudio("its SPHERE header claims a size that is over the limit")
    return header


def sphere_blocks(stream: BinaryIO, size: int, span: Span, piped: bool) -> Blocks:
    start, total, channels, rate, width, coding, endian = read_header(stream)
    step = channels * width
    if "shorten" in coding:
        wanted = span.frames(total or 0, rate, channels)
        if span != WHOLE:
            raise NeedsWhole
        from sre.io.audio.shorten import decode_shorten

        samples = decode_shorten(read_at(stream, start, size), len(wanted), channels)
        yield from ((samples[it.start : it.stop], rate) for it in in_blocks(wanted, channels))
        return
    present = (size - start) // max(step, 1)
    if total is None or (piped and not 0 < total <= present):
        total = present
    wanted = span.frames(total, rate, channels)
    subtype = _CODINGS.get((coding.replace("-", "").strip(","), width))
    if subtype is None:
        raise BadAudio(f"SPHERE's {width}-byte {coding} is not supported: convert it to WAV")
    if present < total:
        raise truncated(f"{size - start} of {total * step} bytes")
    import soundfile

    for block in in_blocks(wanted, channels):
        data = io.BytesIO(read_at(stream, start + block.start * step, len(block) * step))
        with soundfile.SoundFile(data, "r", rate, channels, subtype, endian, "RAW") as file:
            yield file.read(dtype="float32", always_2d=True), rate
