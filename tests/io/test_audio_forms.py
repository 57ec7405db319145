"""Audio as recorders, pipes and other programs really leave it."""

import io
import socket
import struct
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from sre.core.errors import BadAudio
from sre.core.segment import Encoded, Pipe, Samples, Segment
from sre.io.audio import channels, load_audio, load_audio_at, span, views
from sre.io.audio import sndfile as sndfile_module
from tests.io import samples
from tests.io.samples import FFMPEG, KINDS, hum, through_ffmpeg

encode = cache(samples.encode)


def load(data, rate=8000, **where):
    return load_audio(Segment("cut", Encoded(bytes(data)), **where), rate).samples


def saved(sound, rate=8000, subtype="PCM_16", kind="WAV"):
    stream = io.BytesIO()
    soundfile.write(stream, sound, rate, subtype, format=kind)
    return stream.getvalue()


def claiming(data, length):
    data = bytearray(data)
    struct.pack_into("<I", data, data.index(b"data") + 4, length)
    return bytes(data)


def assert_is_the_hum(found):
    """But for the delay and padding of a codec."""
    peak = correlate(found, hum()).max() / np.linalg.norm(found) / np.linalg.norm(hum())
    assert peak > 0.97
    assert len(found) == pytest.approx(16000, abs=2000)


@pytest.fixture
def shrink_blocks(monkeypatch):
    def shrink(size=3000):
        for module in (span, sndfile_module):
            monkeypatch.setattr(module, "BLOCK", size)
        monkeypatch.setattr(views, "MAX_IN_MEMORY", size)

    return shrink


@pytest.mark.parametrize("kind", [*KINDS, "wma"])
def test_blocks_change_nothing(kind, shrink_blocks):
    whole = [load(encode(kind), rate) for rate in (8000, 11025)]
    part = load(encode(kind), start=0.5, end=1.5)
    shrink_blocks()
    found = load_audio_at(Segment("cut", Encoded(encode(kind))), [8000, 11025, 8000])
    for audio, expected in zip(found.values(), whole, strict=True):
        np.testing.assert_array_equal(audio.samples, expected)
    np.testing.assert_array_equal(load(encode(kind), start=0.5, end=1.5), part)


def test_the_side_and_the_scale_come_from_the_whole_recording(shrink_blocks):
    late = np.concatenate([np.zeros(8000, np.float32), 9 * hum()])
    hiss = np.random.default_rng(0).normal(0, 1e-3, len(late)).astype(np.float32)
    shrink_blocks()
    found = load_audio(Segment("cut", Samples(np.stack([hiss, late], 1), 8000))).samples
    np.testing.assert_array_equal(found, late / np.abs(late).max())


def test_a_second_talker_is_noticed_however_late(shrink_blocks, monkeypatch):
    call = np.stack([np.tile(hum(), 10), np.pad(hum(1, pitch=200), (19 * 8000, 0))], 1)
    shrink_blocks(20000)
    monkeypatch.setattr(channels, "EXCERPT", 50000)
    with pytest.raises(BadAudio, match="different signals"):
        load_audio(Segment("cut", Samples(call, 8000)))
    audio = load_audio(Segment("cut", Samples(call, 8000), 1), with_other=True)
    np.testing.assert_array_equal(np.stack([audio.other, audio.samples], 1), call)
    copy = Segment("cut", Samples(call[:, [0, 0]], 8000), 1)
    assert load_audio(copy, with_other=True).other is None


@pytest.mark.parametrize("how", ["wav", "flac", "ffmpeg", "command"])
def test_long_audio_takes_little_more_memory_than_the_result(
    tmp_path, shrink_blocks, monkeypatch, how
):
    stereo = np.tile(hum(2, 44100), 20)[:, None].repeat(2, 1)
    path = tmp_path / "long"
    if how == "ffmpeg":
        path.write_bytes(through_ffmpeg(stereo[:, 0].copy(), "matroska", "flac", 44100))
    else:
        path.write_bytes(saved(stereo, 44100, kind="FLAC" if how == "flac" else "WAV"))
    shrink_blocks(50000)
    monkeypatch.setattr(channels, "EXCERPT", 100000)
    tracemalloc.start()
    found = load_audio(Segment("cut", Pipe(f"cat {path}") if how == "command" else path), 8000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found.samples) == 40 * 8000
    assert peak < found.samples.nbytes + 4e6 < stereo.nbytes / 2


@pytest.mark.parametrize("kind", FFMPEG)
def test_what_libsndfile_cannot_open_goes_to_ffmpeg(kind):
    assert_is_the_hum(load(encode(kind)))


@pytest.mark.parametrize("kind", [it for it in FFMPEG if it not in ("mpeg-ts", "ac3", "aac")])
def test_truncation_is_seen_wherever_a_length_is_stated(kind):
    with pytest.raises(BadAudio, match="truncated"):
        load(encode(kind)[: len(encode(kind)) * 6 // 10])


def test_tags_around_aac_and_a_broadcast_that_starts_midway():
    tag = b"ID3\4\0\0\0\0\0\x20" + bytes(32)
    assert_is_the_hum(load(tag + encode("aac") + b"TAG" + b"x" * 125))
    assert len(load(encode("mpeg-ts")[1000:])) > 12000


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end():
    loud = through_ffmpeg(hum(1, 16000), "mp3", "mp3", 16000, write_xing="0")
    thin = saved(np.zeros(5 * 16000), 16000, "MPEG_LAYER_III", "MP3")
    assert len(load(loud + thin)) == pytest.approx(6 * 8000, abs=3000)


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.aac").write_bytes(encode("aac"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.aac"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        texts = [playlist.format(it) for it in ("other.aac", address)]
        for text in [*texts, "ffconcat version 1.0\nfile other.aac\n"]:
            (tmp_path / "a.m3u8").write_text(text)
            with pytest.raises(BadAudio):
                load_audio(Segment("cut", tmp_path / "a.m3u8"))
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("kind", ["wav16", "wav-ulaw", "wav-float"])
def test_a_wav_whose_header_misstates_its_length(kind):
    data = encode(kind)
    for length in (len(data), len(data) - 8, 4000):
        np.testing.assert_array_equal(load(claiming(data, length)), load(data))


@pytest.mark.parametrize(
    "tail", [b"LIST" + struct.pack("<I", 9000) + b"x" * 9000, b"ID3\3" + b"\7" * 9000, bytes(9000)]
)
def test_what_follows_the_samples_is_not_taken_for_more(tail):
    assert len(load(encode("wav16") + tail)) == 16000


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "FLOAT"])
@pytest.mark.parametrize("claim", [None, len, lambda _: 0, lambda _: 2**32 - 1])
def test_wavs_end_to_end(subtype, claim):
    parts = [saved(it, subtype=subtype) for it in np.split(hum(), [0, 4002, 4100, 12000])]
    joined = b"".join(claiming(it, claim(it)) if claim else it for it in parts)
    expected = load(saved(hum(), subtype=subtype))
    np.testing.assert_array_equal(load(joined), expected)
    np.testing.assert_array_equal(load(joined, start=0.25, end=1.75), expected[2000:14000])


@pytest.mark.parametrize("kind", [*KINDS, "webm", "aac", "mpeg-ts"])
def test_files_of_any_kind_end_to_end(kind):
    assert len(load(encode(kind) + encode(kind, 1.0))) == pytest.approx(24000, abs=3000)


def test_parts_that_differ_or_are_cut_short_are_reported():
    with pytest.raises(BadAudio, match=r"after 2\.0 s it changes .* 16000 Hz"):
        load(encode("wav16") + encode("wav-float"))
    with pytest.raises(BadAudio, match="truncated"):
        load(encode("wav16") + encode("wav16")[:9000])


def flac_claiming(count):
    data = bytearray(encode("flac"))
    data[22:26] = count.to_bytes(4)
    return bytes(data)


def test_a_flac_with_no_length():
    np.testing.assert_array_equal(load(flac_claiming(0)), load(encode("flac")))
    assert len(load(flac_claiming(0), start=0.5, end=1.0)) == 4000


@pytest.mark.parametrize("kind", ["wav16", "wav-float", "wav-ulaw", "sphere", "aiff", "au", "flac"])
def test_a_command_that_ends_well_was_not_truncated(tmp_path, kind):
    overstated = flac_claiming(90000) if kind == "flac" else encode(kind, 3.0)[:-8000]
    (tmp_path / "a").write_bytes(overstated)
    with pytest.raises(BadAudio, match="truncated"):
        load(overstated)
    found = load_audio(Segment("cut", Pipe(f"cat {tmp_path}/a")), 8000).samples
    np.testing.assert_allclose(found[:15000], hum()[:15000], atol=0.02)


def test_shorten_without_its_library_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "desphere_native", None)
    with pytest.raises(BadAudio, match=r"desphere-native.*sph2pipe"):
        load(encode("shorten"))


def test_a_stream_that_changes_its_rate_midway():
    later = through_ffmpeg(hum(2, 32000), "adts", "aac", 32000)
    assert len(load(encode("aac") + later)) == pytest.approx(32000, abs=3000)
