"""Audio containers, told apart by their content. libsndfile decodes most of them.

What it gets wrong is mended here: it reads truncated files without a word, finds no samples in a
WAV that a pipe wrote, and knows few SPHERE codings.
"""

import io
import re
import struct
from typing import BinaryIO

import numpy as np

from sre.core.errors import BadAudio
from sre.io.audio.span import WHOLE, Sound, Span, check_length, truncated

MAGIC_BYTES = 16
_LIBSNDFILE = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|riff\x2e\x91|NIST_1A|fLaC|OggS|FORM....AIF|\.snd|caff\0|ID3[\2-\4]"
    rb"|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    re.DOTALL,
)
# FFmpeg is always told the format. Left to guess, it would follow playlists to other files.
_FFMPEG = {
    "mov": rb"....ftyp(?!hei|mif|avif)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "aac": rb"\xff[\xf0\xf1\xf8\xf9]",
    "amr": rb"#!AMR",
}
_SPHERE_CODINGS = {  # by name and bytes a sample
    ("pcm", 1): "PCM_S8",
    ("pcm", 2): "PCM_16",
    ("pcm", 3): "PCM_24",
    ("pcm", 4): "PCM_32",
    ("ulaw", 1): "ULAW",
    ("mulaw", 1): "ULAW",
    ("alaw", 1): "ALAW",
}
_SMALL_FILE = 2**20
_MAX_WAV_CHUNKS = 1000
_MAX_SPHERE_HEADER = 2**16
_OGG_PAGE = 65307  # bytes at most


class NeedsWhole(Exception):
    """This coding has no way to seek: decode all of it, and cut that."""


def looks_like_audio(head: bytes) -> bool:
    return bool(_LIBSNDFILE.match(head) or _ffmpeg_format(head))


def decode(stream: BinaryIO, span: Span = WHOLE) -> Sound:
    size = stream.seek(0, io.SEEK_END)
    if size <= _SMALL_FILE:  # every call to the system lets another thread take the GIL
        stream = io.BytesIO(_read_at(stream, 0, size))
    head = _read_at(stream, 0, MAGIC_BYTES)
    if not head:
        raise BadAudio("it is empty")
    if head[:4] == b"RIFF" and head[8:12] == b"WAVE":
        return _wav(stream, size, span)
    if head.startswith(b"NIST_1A"):
        return _sphere(stream, size, span)
    if name := _ffmpeg_format(head):
        return _ffmpeg(stream, name, span)
    if head.startswith(b"OggS"):
        _check_ogg_end(_read_at(stream, max(size - _OGG_PAGE, 0), _OGG_PAGE))
    return _libsndfile(stream, span)


def _read_at(stream: BinaryIO, offset: int, count: int) -> bytes:
    stream.seek(offset)
    return stream.read(count)


def _wav(stream: BinaryIO, size: int, span: Span) -> Sound:
    layout, start, claimed = _wav_chunks(stream)
    coding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", layout)
    present = size - start
    # A program that writes to a pipe cannot go back to fill in the length.
    unknown = claimed == 0 or (claimed > present and _is_placeholder(claimed))
    if claimed > present and not unknown:
        raise truncated(f"{present} of {claimed} bytes")
    if (coding, bits) == (1, 16):  # nearly every file: one read, and no library
        total = (present if unknown else claimed) // (2 * channels or 1)
        wanted = span.frames(total, rate, channels)
        data = _read_at(stream, start + 2 * channels * wanted.start, 2 * channels * len(wanted))
        return np.frombuffer(data, "<i2").reshape(-1, channels), rate
    if unknown:
        if size >= 2**31:
            raise BadAudio("its header gives no length, and it is over 2 GB: convert it to FLAC")
        mended = bytearray(_read_at(stream, 0, size))
        struct.pack_into("<I", mended, 4, size - 8)
        struct.pack_into("<I", mended, start - 4, present)
        stream = io.BytesIO(mended)
    return _libsndfile(stream, span)


def _is_placeholder(length: int) -> bool:
    """Just under or at 2 or 4 GB, as SoX, FFmpeg and arecord write it."""
    return any(limit - 2**17 <= length <= limit for limit in (2**31, 2**32))


def _wav_chunks(stream: BinaryIO) -> tuple[bytes, int, int]:
    """The format chunk, where the samples start, and how many bytes they claim."""
    position, layout = 12, b""
    for _ in range(_MAX_WAV_CHUNKS):
        chunk = _read_at(stream, position, 24)
        if len(chunk) < 8:
            raise truncated("it ends before its samples start")
        name, length = struct.unpack_from("<4sI", chunk)
        if name == b"fmt ":
            layout = chunk[8:]
        elif name == b"data" and len(layout) == 16:
            return layout, position + 8, length
        position += 8 + length + length % 2
    raise BadAudio("its WAV header is damaged")


def _sphere(stream: BinaryIO, size: int, span: Span) -> Sound:
    head = _read_at(stream, 0, _MAX_SPHERE_HEADER).partition(b"end_head")[0].decode("latin-1")
    fields = dict(re.findall(r"^(\w+) +-\w+ +(\S+)", head, re.MULTILINE))
    try:
        start = int(head.split()[1])
        total, channels = int(fields["sample_count"]), int(fields.get("channel_count", 1))
        rate, width = int(float(fields["sample_rate"])), int(fields.get("sample_n_bytes", 1))
    except (LookupError, ValueError, OverflowError) as error:
        raise BadAudio(f"its SPHERE header is damaged ({error})") from error
    if not 0 < start <= _MAX_SPHERE_HEADER or abs(total) >= 2**63:
        raise BadAudio("its SPHERE header claims a size that is over the limit")
    wanted = span.frames(total, rate, channels)
    coding = fields.get("sample_coding", "pcm").lower()
    if "shorten" in coding:
        if span != WHOLE:
            raise NeedsWhole
        from sre.io.audio.shorten import decode_shorten

        return decode_shorten(_read_at(stream, start, size), total, channels), rate
    subtype = _SPHERE_CODINGS.get((coding.replace("-", "").strip(","), width))
    if subtype is None:
        raise BadAudio(f"SPHERE's {width}-byte {coding} is not supported: convert it to WAV")
    step = channels * width
    if size - start < total * step:
        raise truncated(f"{size - start} of {total * step} bytes")
    import soundfile

    data = io.BytesIO(_read_at(stream, start + wanted.start * step, len(wanted) * step))
    endian = "BIG" if fields.get("sample_byte_format", "0")[0] != "0" else "LITTLE"
    with soundfile.SoundFile(data, "r", rate, channels, subtype, endian, "RAW") as file:
        return file.read(dtype="float32", always_2d=True), rate


def _check_ogg_end(tail: bytes) -> None:
    """A whole stream ends with a whole page. Not every recorder marks it as the last."""
    for page in re.finditer(rb"OggS\x00([\x00-\x07]).{20}(.)", tail, re.DOTALL):
        is_marked, count = page[1][0] & 4, page[2][0]
        end = page.end() + count + sum(tail[page.end() : page.end() + count])
        if end == len(tail) or (is_marked and end < len(tail)):
            return
    raise truncated("its last Ogg page is missing")


def _libsndfile(stream: BinaryIO, span: Span) -> Sound:
    import soundfile

    counted = re.search(rb"Xing|Info|VBRI", _after_id3(stream))
    stream.seek(0)
    try:
        # By descriptor where there is one, so that decoding never calls back into Python.
        source = stream if isinstance(stream, io.BytesIO) else stream.fileno()
        with soundfile.SoundFile(source, closefd=False) as file:
            _check_log(file.extra_info)
            # An mp3 frame borrows bits from those before it, which a seek would lose.
            if span != WHOLE and (file.format == "MP3" or not file.seekable()):
                raise NeedsWhole
            wanted = span.frames(file.frames, file.samplerate, file.channels)
            if wanted.start:
                file.seek(wanted.start)
            samples = file.read(len(wanted), "float32", always_2d=True)
            length_is_a_guess = file.format == "MP3" and not counted
            if len(samples) < len(wanted) and not length_is_a_guess:
                raise truncated(f"{len(samples)} of {len(wanted)} samples")
            return samples, file.samplerate
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise BadAudio(f"it is truncated, damaged or not audio ({cause})") from error


def _after_id3(stream: BinaryIO) -> bytes:
    """The start of an mp3's first frame, which is where its length is stated, if anywhere."""
    tag = _read_at(stream, 0, 10)
    size = sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1]))
    return _read_at(stream, 10 + size if tag.startswith(b"ID3") else 0, 64)


def _check_log(log: str) -> None:
    """libsndfile shortens a length that runs past the end of the file, and only logs it."""
    for claimed, present in re.findall(
        r"(?:SSND|data|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)", log
    ):
        if int(claimed) > int(present) + 8 and not _is_placeholder(int(claimed)):
            raise truncated(f"{present} of {claimed} bytes")


def _ffmpeg_format(head: bytes) -> str | None:
    return next((name for name, it in _FFMPEG.items() if re.match(it, head, re.DOTALL)), None)


def _ffmpeg(stream: BinaryIO, name: str, span: Span) -> Sound:
    try:
        import av
    except ImportError as error:
        raise BadAudio("reading m4a and video needs PyAV: pip install av") from error
    if span != WHOLE:
        raise NeedsWhole
    stream.seek(0)
    try:
        with av.open(stream, "r", format=name) as container:
            if not container.streams.audio or not container.streams.audio[0].cctx:
                raise BadAudio("it has no sound track")
            track = container.streams.audio[0]
            rate, channels = track.cctx.rate, track.cctx.channels
            stated = float((track.duration or 0) * (track.time_base or 0)) if name == "mov" else 0
            WHOLE.frames(max(round(stated * rate), 1), rate, channels)
            to_float = av.AudioResampler("flt", rate=rate)
            pieces, count = [], 0
            for frame in container.decode(track):
                for piece in to_float.resample(frame):
                    pieces.append(piece.to_ndarray().reshape(-1, channels))
                    count += piece.samples
                check_length(count, rate, channels)
    except (av.FFmpegError, ValueError, OSError) as error:
        raise BadAudio(f"it is truncated or damaged ({error}): copy it again") from error
    if not pieces or count / rate < stated - 0.25:
        raise truncated(f"{count / rate:.1f} of {stated:.1f} s")
    return np.concatenate(pieces), rate
