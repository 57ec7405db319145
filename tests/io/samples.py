"""Small audio files in every container, for tests and as seeds for fuzzing."""

import io

import av
import numpy as np
import soundfile

# name: (container, coding, rate)
LIBSNDFILE = {
    "wav16": ("WAV", "PCM_16", 8000),
    "wav8": ("WAV", "PCM_U8", 8000),
    "wav24": ("WAV", "PCM_24", 44100),
    "wav-float": ("WAV", "FLOAT", 16000),
    "wav-extensible": ("WAVEX", "PCM_16", 48000),
    "wav-ulaw": ("WAV", "ULAW", 8000),
    "wav-alaw": ("WAV", "ALAW", 8000),
    "wav-gsm": ("WAV", "GSM610", 8000),
    "sphere": ("NIST", "PCM_16", 8000),
    "sphere-ulaw": ("NIST", "ULAW", 8000),
    "flac": ("FLAC", "PCM_16", 22050),
    "aiff": ("AIFF", "PCM_16", 8000),
    "au": ("AU", "PCM_16", 8000),
    "caf": ("CAF", "PCM_16", 8000),
    "w64": ("W64", "PCM_16", 8000),
    "rf64": ("RF64", "PCM_16", 8000),
    "vorbis": ("OGG", "VORBIS", 16000),
    "opus": ("OGG", "OPUS", 16000),
    "mp3": ("MP3", "MPEG_LAYER_III", 16000),
}
FFMPEG = {
    "m4a": ("mp4", "aac", 16000),
    "avi": ("avi", "mp3", 16000),
    "flv": ("flv", "aac", 44100),
    "wma": ("asf", "wmav2", 16000),
    "webm": ("webm", "libopus", 48000),
    "wavpack": ("wv", "wavpack", 16000),
    "caf-alac": ("caf", "alac", 16000),
    "wav-mp3": ("wav", "mp3", 16000),
    "wav-g722": ("wav", "g722", 16000),
    "wav-g726": ("wav", "g726", 8000),
    "mpeg-ts": ("mpegts", "aac", 16000),
    "ac3": ("ac3", "ac3", 32000),
    "aac": ("adts", "aac", 16000),
}
KINDS = [*LIBSNDFILE, "shorten", "m4a"]


def hum(seconds=2.0, rate=8000, pitch=130.0):
    """Gliding harmonics that swell and fade: the same sound at any rate."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * (time + 0.05 * time**2)
    swell = np.sin(np.pi * time * pitch / 100) ** 2
    return (0.2 * swell * sum(np.sin(k * phase) / k for k in range(1, 6))).astype(np.float32)


def encode(kind, seconds=2.0):
    if kind == "shorten":
        return shorten_sphere(np.round(hum(seconds)[:, None] * 32768).astype(int))
    if kind in FFMPEG:
        return through_ffmpeg(hum(seconds, FFMPEG[kind][2]), *FFMPEG[kind])
    container, coding, rate = LIBSNDFILE[kind]
    stream = io.BytesIO()
    soundfile.write(stream, hum(seconds, rate), rate, coding, format=container)
    return stream.getvalue()


def sphere(body, *, count, channels=1, coding="pcm,embedded-shorten-v2.00", width=2, rate=8000):
    header = (
        f"NIST_1A\n   1024\nsample_count -i {count}\nsample_rate -i {rate}\n"
        f"channel_count -i {channels}\nsample_n_bytes -i {width}\nsample_byte_format -s2 01\n"
        f"sample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return header.encode().ljust(1024) + body


def rice(value, low_bits):
    low = format(value % 2**low_bits, f"0{low_bits}b") if low_bits else ""
    return "0" * (value >> low_bits) + "1" + low


def shorten_stream(channels, block, commands):
    sizes = [5, channels, block, 0, 0, 0]  # 16-bit samples; no prediction, means or skipped bytes
    bits = "".join(rice(n.bit_length(), 2) + rice(n, n.bit_length()) for n in sizes)
    bits += commands + rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def shorten_sphere(samples):
    """(samples, channels) of 16-bit integers, as one block a channel with no prediction."""
    count, channels = samples.shape
    commands = "".join(
        rice(0, 2) + rice(12, 3) + "".join(rice(2 * it if it >= 0 else ~(2 * it), 13) for it in row)
        for row in samples.T.tolist()
    )
    return sphere(shorten_stream(channels, count, commands), count=count, channels=channels)


def through_ffmpeg(samples, container, codec, rate, **options):
    stream = io.BytesIO()
    with av.open(stream, "w", format=container, options=options) as file:
        track = file.add_stream(codec, rate=rate, layout="mono")
        track.cctx.bit_rate = 32000 if codec == "g726" else 64000
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.rate, frame.pts = rate, 0
        file.mux([*track.encode(frame), *track.encode(None)])
    return stream.getvalue()
