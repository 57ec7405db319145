"""One channel of audio, from a file, a command or memory, at the rate that is wanted."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Pipe, Samples, Segment, StoredFeatures
from sre.io.atomic import atomic_path
from sre.io.audio.channels import only_talker, same_signal
from sre.io.audio.containers import NeedsWhole, decode
from sre.io.audio.pipes import run_pipe
from sre.io.audio.span import MAX_CHANNELS, WHOLE, Sound, Span
from sre.io.kinds import ENHANCED_MARK, Kind


@dataclass(frozen=True, eq=False)
class Audio:
    samples: Array  # (samples,) float32 in [-1, 1]
    rate: int
    other: Array | None = None  # the other side of a two-sided call


def load_audio(segment: Segment, rate: int | None = None, *, with_other: bool = False) -> Audio:
    """With no `rate`, the recording's own. Raises BadAudio, naming the file."""
    try:
        samples, own_rate = _decode(segment)
        channels = np.ascontiguousarray(_as_float(samples).T)
        side = _pick_side(channels, segment.channel, own_rate)
    except BadAudio as error:
        raise BadAudio(f"{describe(segment)}: {error}") from error
    except OSError as error:
        raise BadAudio(f"{describe(segment)}: {error.strerror or error}") from error
    rate = rate or own_rate
    is_call = with_other and segment.channel is not None and len(channels) == 2
    other = None
    if is_call and not same_signal(channels[0], channels[1], own_rate):
        other = resample(channels[1 - side], own_rate, rate)
    return Audio(resample(channels[side], own_rate, rate), rate, other)


def describe(segment: Segment) -> str:
    """How a message names a cut: its file, with its id where the file's name does not tell."""
    if not isinstance(segment.audio, Path):
        return segment.id
    file = str(segment.audio)
    return file if segment.id in file else f"{segment.id} ({file})"


def resample(samples: Array, rate: int, new_rate: int) -> Array:
    if rate == new_rate:
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate).clip(-1, 1)


def write_audio(path: str | Path, samples: Array, rate: int, *, enhanced: bool = False) -> None:
    """In the format that the extension names: 16 bits for WAV and FLAC.

    `enhanced` tags the file, which lets a later `sre enhance` tell it from a recording.
    """
    import soundfile

    kind = Path(path).suffix[1:].upper().replace("SPH", "NIST") or "WAV"
    if kind not in soundfile.available_formats() or kind == "RAW":
        raise SreError(f"cannot write audio to {path}: end its name with .wav, .flac or .sph")
    encoded = io.BytesIO()  # libsndfile does not say why a write to disk failed
    channels = samples.shape[1] if samples.ndim > 1 else 1
    with soundfile.SoundFile(encoded, "w", rate, channels, format=kind) as file:
        if enhanced:
            with suppress(soundfile.LibsndfileError):  # not every format has tags
                file.software = ENHANCED_MARK
        file.write(np.clip(samples, -1, 1))
    if enhanced and kind == "NIST":
        field = f"software -s{len(ENHANCED_MARK)} {ENHANCED_MARK}\nend_head".encode()
        header = encoded.getbuffer()[:1024]
        header[:] = bytes(header).replace(b"end_head", field)[:1024]
    with atomic_path(path, Kind.ENHANCED if enhanced else Kind.AUDIO) as temporary:
        temporary.write_bytes(encoded.getbuffer())


def _decode(segment: Segment) -> Sound:
    source, span = segment.audio, Span(segment.start, segment.end)
    if isinstance(source, StoredFeatures):
        raise SreError(f"{segment.id} has features but no audio: give data with a wav.scp")
    if isinstance(source, Samples):
        return span.cut((_by_sample(source.array), source.rate))
    if span == WHOLE:
        return _decode_span(source, span)
    if isinstance(source, Pipe):
        return span.cut(_decode_once(source, None))
    try:
        return _decode_span(source, span)
    except NeedsWhole:
        return span.cut(_decode_once(source, os.stat(source).st_ctime_ns))


def _decode_span(source: Path | Pipe, span: Span) -> Sound:
    if isinstance(source, Pipe):
        return decode(io.BytesIO(run_pipe(source.command)), span)
    with open(source, "rb", buffering=0) as stream:
        return decode(stream, span)


@lru_cache(maxsize=4)
def _decode_once(source: Path | Pipe, changed: int | None) -> Sound:
    """For the many segments of a recording that can only be decoded from its start."""
    return _decode_span(source, WHOLE)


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


def _as_float(samples: Array) -> Array:
    """Integers are scaled by their type's range, and anything beyond [-1, 1] by its peak."""
    if not samples.size:
        raise BadAudio("it holds no samples")
    kind, bits = samples.dtype.kind, 8 * samples.itemsize
    if kind != "f" and bits <= 16:
        scaled = np.multiply(samples, np.float32(2.0 ** (1 - bits)), dtype=np.float32)
        return scaled - 1 if kind == "u" else scaled
    peak = max(float(samples.max()), -float(samples.min()))
    if not np.isfinite(peak):
        raise BadAudio("it has samples that are NaN or infinite: export it again")
    # Wide integers often hold 16-bit or 24-bit values.
    scales = [1.0] if kind == "f" else [2.0**15, 2.0**23, 2.0**31]
    return (samples / next((it for it in scales if peak <= it), peak)).astype(
        np.float32, copy=False
    )


def _pick_side(channels: Array, named: int | None, rate: int) -> int:
    if named is None:
        return 0 if len(channels) == 1 else only_talker(channels, rate)
    if not 0 <= named < len(channels):
        side = chr(ord("A") + named) if 0 <= named < 26 else named
        raise BadAudio(f"it has no side {side}, only {len(channels)} channel(s): name another side")
    return named
