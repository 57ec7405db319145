import json
import struct
import sys
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import BadAudio, SreError
from sre.core.segment import Pipe, Samples, Segment
from sre.io.audio import load_audio, write_audio
from sre.io.data import read_segments
from tests.io import samples
from tests.io.samples import KINDS, hum, rice, shorten_sphere, shorten_stream, sphere

encode = cache(samples.encode)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Loads bytes from a file whose name says nothing true about them."""
    folder = tmp_path_factory.mktemp("audio")

    def call(data, rate=None, **where):
        path = folder / f"{hash(bytes(data)):x}.wav"
        path.write_bytes(data)
        return load_audio(Segment("cut", path, **where), rate)

    return call


def in_memory(array, rate=8000, channel=None, **options):
    return load_audio(Segment("cut", Samples(array, rate), channel), **options)


def likeness(found, expected):
    return np.corrcoef(found[: len(expected)], expected)[0, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_the_same_sound_at_the_wanted_rate(load, kind):
    audio = load(encode(kind), 8000)
    assert (audio.rate, audio.samples.dtype) == (8000, np.float32)
    assert likeness(audio.samples, hum()) > 0.98
    assert audio.samples.std() == pytest.approx(hum().std(), rel=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_a_segment_is_that_part_of_the_whole(load, kind):
    part = load(encode(kind), 8000, start=0.5, end=1.5).samples
    assert len(part) == 8000
    assert likeness(part, hum()[4000:12000]) > 0.98


@pytest.mark.parametrize("kept", [0.6, 0.97])
@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_is_reported(load, kind, kept):
    whole = encode(kind)
    with pytest.raises(BadAudio, match=r"\.wav.*truncated"):
        load(whole[: int(kept * len(whole))])


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("kind", ["wav16", "wav-ulaw", "wav-float", "wav-gsm"])
def test_a_header_written_to_a_pipe(load, kind, length):
    data = bytearray(encode(kind))
    for place in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, place, length)
    np.testing.assert_array_equal(load(data).samples[:16000], load(encode(kind)).samples[:16000])


def test_spans_may_overshoot_by_half_a_second_only(load):
    assert len(load(encode("wav16"), start=1.0, end=2.4).samples) == 8000
    for start, end in [(1.0, 2.6), (2.1, 2.2)]:
        with pytest.raises(BadAudio, match="segments file"):
            load(encode("wav16"), start=start, end=end)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"count": 8000 * 3600 * 5}, "over the limit"),
        ({"count": 10, "channels": 5000}, "channels are outside"),
        ({"count": 10, "rate": 1}, "rate of 1 Hz"),
        ({"count": 0}, "no samples"),
    ],
)
def test_a_header_past_the_limits_is_refused_unread(load, header, message):
    with pytest.raises(BadAudio, match=message):
        load(sphere(b"", **header))


def test_shorten_that_unpacks_to_far_more_than_its_header_says(load):
    silence = shorten_stream(1, 2**24, rice(8, 2) * 60)
    with pytest.raises(BadAudio, match="damaged"):
        load(sphere(silence, count=8000))


def test_empty_and_foreign_files_and_nan_are_named(load, tmp_path):
    for data, message in [(b"", "empty"), (b"<html>" * 50, "not audio")]:
        with pytest.raises(BadAudio, match=message):
            load(data)
    soundfile.write(tmp_path / "nan.wav", np.array([0.1, np.nan] * 500), 8000, "FLOAT")
    with pytest.raises(BadAudio, match=r"nan\.wav.*NaN"):
        load_audio(*read_segments(tmp_path / "nan.wav"))


def test_m4a_without_the_extra_says_what_to_install(load, monkeypatch):
    data = encode("m4a")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(BadAudio, match="pip install av"):
        load(data)


@pytest.mark.parametrize(
    "array",
    [
        hum(),
        hum().astype(np.float64),
        (hum() * 2**15).astype(np.int16),
        (hum() * 2**15).astype(np.int64),
        (hum() * 2**31).astype(np.int32),
        np.round(hum() * 128 + 128).astype(np.uint8),
        hum()[None],
        hum()[:, None],
    ],
)
def test_samples_in_memory(array):
    np.testing.assert_allclose(load_audio(*read_segments((array, 8000))).samples, hum(), atol=5e-3)


def test_floats_on_the_scale_of_integers_are_scaled_not_clipped():
    found = in_memory(hum() * 32768).samples
    assert np.abs(found).max() == 1
    assert likeness(found, hum()) > 0.9999


HISS = np.random.default_rng(0).normal(0, 0.003, 16000).astype(np.float32)


@pytest.mark.parametrize(
    "other", [hum(), -0.5 * hum(), 0.9 * np.roll(hum(), 20), 0 * HISS, HISS, 0 * HISS + 0.3]
)
def test_channels_with_one_signal_just_work(other):
    for pair in ([hum(), other], [other, hum()]):
        np.testing.assert_array_equal(in_memory(np.stack(pair, 1)).samples, hum())


@pytest.mark.parametrize(("gain", "echo"), [(1, 0), (0.05, 0), (1, 0.3)])
def test_two_talkers_need_a_side(gain, echo):
    first, second = hum(), gain * hum(pitch=210)
    call = np.stack([first + echo * second, second + echo * first], 1)
    with pytest.raises(BadAudio, match="FILE:A or FILE:B"):
        in_memory(call)
    audio = in_memory(call, channel=1, with_other=True)
    np.testing.assert_array_equal(np.stack([audio.other, audio.samples], 1), call)


def test_a_copy_is_no_other_side_and_a_missing_side_is_an_error():
    assert in_memory(np.stack([hum(), hum()], 1), channel=0, with_other=True).other is None
    with pytest.raises(BadAudio, match="no side B"):
        in_memory(hum(), channel=1)


def test_a_failed_command_gives_its_id_status_and_message():
    with pytest.raises(BadAudio, match=r"^call7: .*exit status 3: no disc"):
        load_audio(Segment("call7", Pipe("(printf 'no %s' disc >&2; exit 3) | cat")))


def test_writing(tmp_path):
    for name in ("a.wav", "a.flac", "a.sph"):
        write_audio(tmp_path / name, 5 * hum(), 8000)
        found = load_audio(Segment("a", tmp_path / name)).samples
        np.testing.assert_allclose(found, np.clip(5 * hum(), -1, 1), atol=1e-4)
    with pytest.raises(SreError, match=r"\.wav"):
        write_audio(tmp_path / "a.xyz", hum(), 8000)


@given(st.lists(st.tuples(*[st.integers(-32768, 32767)] * 2), min_size=1), st.integers(0, 1))
def test_shorten_is_lossless(load, pairs, side):
    values = np.array(pairs)
    found = load(shorten_sphere(values), channel=side).samples
    np.testing.assert_array_equal(found * 32768, values[:, side])


@pytest.mark.parametrize("kind", ["wav16", "wav-gsm", "sphere-ulaw", "shorten", "flac", "m4a"])
@given(st.dictionaries(st.integers(0, 160), st.integers(0, 255), max_size=5))
def test_a_damaged_header_gives_samples_or_a_message(load, kind, damage):
    data = bytearray(encode(kind, 0.2))
    for place, byte in damage.items():
        data[place] = byte
    with suppress(BadAudio):
        assert np.abs(load(data).samples).max() <= 1


def test_other_programs_sphere_files(shared, load):
    folder = shared / "fixtures" / "sphere"
    for name, entry in json.loads((folder / "manifest.json").read_text()).items():
        if "expected_pcm_hex" in entry:
            width = max(entry.get("sample_n_bytes", 2), 2)
            expected = np.frombuffer(bytes.fromhex(entry["expected_pcm_hex"]), f"<i{width}")
            expected = expected.reshape(-1, entry.get("channel_count", 1)) / 2 ** (8 * width - 1)
            found = load((folder / name).read_bytes(), channel=expected.shape[1] - 1).samples
            np.testing.assert_allclose(found, expected[:, -1], atol=1e-7, err_msg=name)
    assert len(load((folder / "lhotse_stereo.sph").read_bytes(), channel=1).samples) == 8000


@pytest.mark.parametrize("name", ["qlpc_ar2", "qlpc_ar2_stereo", "qlpc_hi", "ulaw_bitshift"])
def test_other_programs_shorten_streams(shared, load, name):
    stream = shared / "fixtures" / "sphere" / f"{name}.shn"
    if name.startswith("ulaw"):
        raw = {"samplerate": 8000, "channels": 1, "format": "RAW", "subtype": "ULAW"}
        expected, _ = soundfile.read(stream.with_suffix(".ulaw"), always_2d=True, **raw)
    else:
        expected, _ = soundfile.read(stream.with_suffix(".wav"), always_2d=True)
    data = sphere(stream.read_bytes(), count=len(expected), channels=expected.shape[1])
    np.testing.assert_array_equal(load(data, channel=0).samples, expected[:, 0])
