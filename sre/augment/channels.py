"""What lies between a talker and the recording: rooms, handsets, codecs and a change of speed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from scipy import fft

from sre.augment.noises import ripple, white
from sre.augment.settings import CodecName
from sre.core.errors import SreError
from sre.core.model import Array
from sre.frontend.overlap_add import analyse, resynthesise

_OPEN_FILES = Path("/proc/self/fd")


class _Format(NamedTuple):
    container: str
    subtype: str
    rates: tuple[int, ...] = (8000,)
    compression: float | None = None


_FORMATS: dict[CodecName, _Format] = {
    "gsm": _Format("RAW", "GSM610"),
    "ulaw": _Format("WAV", "ULAW"),
    "alaw": _Format("WAV", "ALAW"),
    "adpcm": _Format("WAV", "IMA_ADPCM"),
    "g721": _Format("WAV", "G721_32"),
    "opus": _Format("OGG", "OPUS", (8000, 16000, 48000), 0.98),
    "mp3": _Format("MP3", "MPEG_LAYER_III", (8000, 16000, 48000), 0.8),
}


def convolve(samples: Array, response: Array) -> Array:
    """Filter by an impulse response. Its peak is time zero; length and power stay as they were."""
    # Overlap-add by hand: SciPy's spends longer in Python than these transforms take.
    taps = len(response)
    size = fft.next_fast_len(max(3 * taps, 1024), real=True)
    hop = size - taps
    blocks = np.pad(samples, (0, hop + -len(samples) % hop)).reshape(-1, hop)
    spectra = fft.rfft(blocks, size)
    spectra *= fft.rfft(response.astype(np.float32), size)
    pieces = fft.irfft(spectra, size)
    pieces[1:, :taps] += pieces[:-1, hop:]
    delay = int(np.abs(response).argmax())
    filtered = pieces[:, :hop].ravel()[delay : delay + len(samples)]
    return filtered * (float(samples @ samples) / (float(filtered @ filtered) or 1)) ** 0.5


def room_response(rate: int, rng: Generator, *, rt60: float, direct: float) -> Array:
    """A direct path `direct` dB above a noise tail that falls by 60 dB in `rt60` seconds."""
    times = np.arange(int(0.8 * rt60 * rate) + 2, dtype=np.float32) / rate
    noise = white(len(times) + 1, rng)
    lows, highs = noise[1:] + noise[:-1], noise[1:] - noise[:-1]
    fall = times * float(-np.log(1000) / rt60)
    response = lows * np.exp(fall) + highs * np.exp(fall * rng.uniform(1, 1.6))  # walls dull it
    response[0] = 0
    response[0] = max(np.linalg.norm(response) * 10 ** (direct / 20), 1.01 * abs(response).max())
    return response


def handset_response(
    rate: int, rng: Generator, *, low: float, high: float, decibels: float
) -> Array:
    """A band from `low` to `high` Hz with edges of random steepness and a random ripple."""
    taps = rate // 32 * 2
    hertz = np.maximum(fft.rfftfreq(taps, 1 / rate), 1)
    edges = (1 + (low / hertz) ** rng.uniform(4, 12)) * (1 + (hertz / high) ** rng.uniform(16, 48))
    gains = ripple(hertz, rng, decibels=decibels) / np.sqrt(edges)
    return np.roll(fft.irfft(gains), taps // 2) * np.hanning(taps + 1)[:-1]


def coding_noise(samples: Array, rate: int, rng: Generator) -> Array:
    """Noise that follows the level and the formants of the speech, as a speech coder's does."""
    hop = rate // 100
    magnitudes = np.abs(analyse(samples, hop))
    distances = np.abs(np.subtract.outer(np.arange(hop + 1), np.arange(hop + 1)), dtype=np.float32)
    envelopes = magnitudes @ np.maximum(rng.uniform(2, 10) - distances, 0)
    bins = white(2 * envelopes.size, rng).view(np.complex64).reshape(envelopes.shape)
    return resynthesise(bins * envelopes, len(samples))


def require_codec(name: CodecName) -> None:
    container, subtype, *_ = _FORMATS[name]
    if container not in soundfile.available_formats() or not soundfile.check_format(
        container, subtype
    ):
        raise SreError(f"this libsndfile has no {name} codec: upgrade soundfile or choose another")


def transcode(samples: Array, rate: int, name: CodecName) -> Array:
    """Encode and decode. Telephone codecs work at 8 kHz, whatever the audio's rate."""
    container, subtype, rates, compression = _FORMATS[name]
    coded_rate = next((choice for choice in rates if choice >= rate), rates[-1])
    scale = 2 * float(np.abs(samples).max()) or 1  # half of full scale: integer codecs wrap round
    source = np.pad(soxr.resample(samples / scale, rate, coded_rate), (0, coded_rate // 50))
    with _scratch_file() as path:
        with soundfile.SoundFile(
            path, "w", coded_rate, 1, subtype, format=container, compression_level=compression
        ) as coded:
            coded.write(source)
        if name == "gsm":
            decoded = _decode_gsm(path.read_bytes())
        else:
            decoded = soundfile.read(path, dtype="float32")[0]
    return soxr.resample(decoded, coded_rate, rate)[: len(samples)] * scale


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """A real file, because soundfile reaches a buffer through Python callbacks, which hold the GIL.

    On Linux it is in memory, since soundfile waits for the disk whenever it closes a file.
    """
    if hasattr(os, "memfd_create") and _OPEN_FILES.is_dir():
        with open(os.memfd_create("coded"), "rb") as file:
            yield _OPEN_FILES / str(file.fileno())
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "coded")


def _decode_gsm(frames: bytes) -> Array:
    """FFmpeg gives the very samples that libsndfile does, five times as fast."""
    import av

    decoder = av.CodecContext.create("gsm", "r")
    decoder.sample_rate, decoder.layout = 8000, "mono"
    pieces = [bytes(it.planes[0])[: 2 * it.samples] for it in decoder.decode(av.Packet(frames))]
    return np.frombuffer(b"".join(pieces), np.int16) / np.float32(32768)


def change_speed(samples: Array, rate: int, factor: float) -> Array:
    """Play `factor` times as fast, which moves the pitch and the formants too."""
    return soxr.resample(samples, rate * factor, rate)
