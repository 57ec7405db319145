"""One channel of audio, from a file, a command or memory, at the rate that is wanted."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.io.atomic import atomic_path
from sre.io.audio.reduction import Audio, reduce_blocks, resample
from sre.io.audio.sources import block_reader
from sre.io.kinds import ENHANCED_MARK, Kind

__all__ = ["Audio", "describe", "load_audio", "load_audio_at", "resample", "write_audio"]


def load_audio(segment: Segment, rate: int | None = None, *, with_other: bool = False) -> Audio:
    """With no `rate`, the recording's own. Raises BadAudio, naming the file.

    Long audio is decoded in blocks, so it takes little more memory than the result.
    """
    return _load(segment, [rate], with_other)[0]


def load_audio_at(
    segment: Segment, rates: Iterable[int], *, with_other: bool = False
) -> dict[int, Audio]:
    """What `load_audio` gives at each of `rates`, from one decoding."""
    return {it.rate: it for it in _load(segment, list(dict.fromkeys(rates)), with_other)}


def _load(segment: Segment, rates: list[int | None], with_other: bool) -> list[Audio]:
    try:
        return reduce_blocks(block_reader(segment), segment, rates, with_other)
    except BadAudio as error:
        raise BadAudio(f"{describe(segment)}: {error}") from error
    except OSError as error:
        raise BadAudio(f"{describe(segment)}: {error.strerror or error}") from error


def describe(segment: Segment) -> str:
    """How a message names a cut: its file, with its id where the file's name does not tell."""
    if not isinstance(segment.audio, Path):
        return segment.id
    file = str(segment.audio)
    return file if segment.id in file else f"{segment.id} ({file})"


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
