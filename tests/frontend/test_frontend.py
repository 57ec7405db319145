"""The whole front end, under each kind of setting."""

import pickle
import tracemalloc

import msgspec
import numpy as np
import pytest

from sre.core.errors import BadAudio, SreError
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.frontend import recording
from sre.frontend.cut import Cut
from sre.frontend.frontend import Frontend
from sre.frontend.recording import Recording
from sre.frontend.segments import build_frontend, segment_features
from sre.frontend.settings import FrontendSettings
from sre.frontend.speech import SpeechFinder
from sre.io.model_file import load_model, save_model

PAUSE = 1e-4 * np.random.default_rng(0).standard_normal(2400, np.float32)
VOICE = np.concatenate([PAUSE, synthesise(1, 0, 0, 4.0), PAUSE])
TABLES = [
    {},
    {"normalise": "none"},
    {"normalise": "none", "energy": "log", "deltas": 0},
    {"normalise": "c0", "cepstra": 30, "deltas": 1, "lifter": 22},
    {"normalise": "mean", "energy": "none", "low_hz": 200, "high_hz": 3400},
    {"normalise_window": 100, "normalise_over": "all-frames"},
    {"normalise": "warp", "window": "hann", "pre_emphasis": 0},
    {"normalise": "none", "features": "lpcc"},
    {"rasta": "all-frames"},
    {"rasta": "speech-frames"},
    {"rate": 16000},
    {"root": 0.13, "knee_hz": 1e6, "normalise": "c0"},
    {"sad": {"method": "energy+gmm+mlp", "min_voice": 0.1}},
]
METHODS = ["gmm", "mlp", "iterated-gmm", "two-channel", "multi-band", "none"]


def build(**table):
    return build_frontend(msgspec.convert(table, FrontendSettings))


def frames(frontend, samples):
    return frontend.features(Recording(samples, frontend.settings.rate)).frames


def test_the_papers_dimensions():
    assert frames(build(), VOICE).shape[1] == 60
    assert frames(build(features="lpcc"), VOICE).shape[1] == 57


@pytest.mark.parametrize("table", TABLES, ids=str)
def test_level_offset_and_digital_silence_change_nothing(table):
    frontend = build(**table)
    plain = frames(frontend, VOICE)
    assert plain.dtype == np.float32
    assert plain.shape[1] == frontend.settings.dimension
    changed = [VOICE / 1000, VOICE + 0.2, np.pad(VOICE, 80000), np.pad(VOICE + 0.2, 80000)]
    for samples in changed:
        other = frames(frontend, samples)
        assert abs(len(other) - len(plain)) <= 0.03 * len(plain)
        nearest = np.array([np.abs(other - row).mean(axis=1).min() for row in plain[::10]])
        assert np.median(nearest) < 0.08 * plain.std()


@pytest.mark.parametrize(
    "table",
    [*TABLES, *({"sad": {"method": m}} for m in METHODS), {"tones": True, "wiener": True}],
    ids=str,
)
def test_odd_audio_gives_finite_frames_or_a_clear_error(table):
    frontend = build(**table)
    for samples in np.zeros(8000), np.full(8000, 0.3), VOICE[:0], VOICE[:5], VOICE[5000:5400]:
        with pytest.raises(BadAudio, match=r"silent|too short|no speech"):
            frames(frontend, samples)
        if len(samples) > 400:
            assert not frontend.speech(Recording(samples, frontend.settings.rate)).any()
    with pytest.raises(SreError, match=r"not numbers|NaN|finite"):
        frames(frontend, np.r_[VOICE, np.nan, VOICE])
    assert np.isfinite(frames(frontend, np.clip(VOICE * 30, -1, 1))).all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"high_hz": 5000}, "at most 4000"),
        ({"cepstra": 30, "filters": 20}, "as many filters"),
        ({"normalise_window": 3}, "counts frames"),
        ({"sad": {"cases": {"tel": "energy+gnm"}}}, "no speech detector 'gnm'"),
        ({"sad": {"method": "kaldi"}}, "16-bit"),
        ({"filters": 200}, "too narrow"),
    ],
)
def test_impossible_settings_are_refused(table, message):
    with pytest.raises((msgspec.ValidationError, SreError), match=message):
        frames(build(**table), VOICE)


def test_sound_without_a_voice_counts_as_next_to_no_speech():
    frontend, time = build(sad={"measure_voice": True}), np.arange(32000) / 8000
    beeps = np.sin(2 * np.pi * 700 * time) * (time % 0.5 < 0.3) + np.resize(PAUSE, len(time))
    cuts = (Cut(Segment("cut", Samples(it, 8000)), [8000]) for it in (VOICE, beeps))
    voice, other = (SpeechFinder(frontend).quality(cut)["duration"] for cut in cuts)
    assert voice == pytest.approx(len(frames(frontend, VOICE)) / 100)
    assert len(frames(frontend, beeps)) > 100 and other == 0.1


def test_a_saved_front_end_holds_its_detector(tmp_path):
    save_model(tmp_path / "sad", build(sad={"method": "mlp"}).sad_model)
    frontend = build(sad={"method": "mlp", "model": str(tmp_path / "sad")})
    save_model(tmp_path / "frontend", frontend)
    (tmp_path / "sad").unlink()
    for copy in load_model(tmp_path / "frontend", Frontend), pickle.loads(pickle.dumps(frontend)):
        assert np.array_equal(frames(copy, VOICE), frames(frontend, VOICE))


def test_front_ends_share_a_spectrum_without_disturbing_each_other(monkeypatch):
    frontends = [build(normalise="c0", deltas=0), build(rasta="all-frames"), build()]
    alone = [frames(frontend, VOICE) for frontend in frontends]
    calls, analyse = [], recording.analyse
    monkeypatch.setattr(recording, "analyse", lambda *given: calls.append(1) or analyse(*given))
    together = segment_features(frontends, Segment("cut", Samples(VOICE, 8000)))
    assert len(calls) == 1
    assert all(np.array_equal(a, b.frames) for a, b in zip(alone, together, strict=True))


@pytest.mark.parametrize("method", ["energy", "mlp"])
def test_a_long_file_takes_little_more_memory_than_its_samples(method):
    frontend, samples = build(sad={"method": method}), np.resize(VOICE, 600 * 8000)
    frames(frontend, VOICE)
    tracemalloc.start()
    frames(frontend, samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * samples.nbytes
