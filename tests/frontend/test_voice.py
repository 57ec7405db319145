import msgspec
import numpy as np
import pytest
import soxr

from sre.augment.channels import coding_noise, convolve, room_response, transcode
from sre.augment.music import music
from sre.augment.noises import add_noise, synthetic_noise, tones
from sre.augment.signals import knocks, signalling
from sre.core.errors import BadAudio, SreError
from sre.core.segment import Segment
from sre.datasets.synthetic import synthesise
from sre.frontend.recording import Recording
from sre.frontend.sad.convolutions import Convolutions, fit_convolutions
from sre.frontend.sad.decisions import join_spans, to_mask
from sre.frontend.sad.trained import SadModel
from sre.frontend.sad.voice import voice_inputs
from sre.frontend.segments import build_frontend, load_voice_detector
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.audio import load_audio
from sre.io.bundled import bundled_path
from sre.io.model_file import load_model, save_model

RATE = 8000
ANN, BOB = (talk / talk.std() for talk in (synthesise(n, 0, 0, 5.0) for n in (1, 2)))


@pytest.fixture(scope="module")
def detector():
    return load_voice_detector()


def share(spans, start, end):
    return np.diff(spans.clip(start, end)).sum() / (end - start)


def ringing(length, rate, rng):
    return tones([400, 450], length, rate, rng) * (np.arange(length) / rate % 0.6 < 0.4)


def machine(length, rate, rng):
    return synthetic_noise("fluctuating", length, rate, rng)


@pytest.mark.parametrize("sound", [ringing, signalling, music, knocks, machine])
def test_a_sound_before_a_talker_is_left_out(detector, sound):
    rng, kept, found = np.random.default_rng(10**6), [], []
    for _ in range(10):
        before = sound(6 * RATE, RATE, rng)
        call = transcode(np.r_[before / before.std(), ANN].astype(np.float32), RATE, "gsm")
        spans = detector.spans(Recording(call, RATE))
        kept.append(share(spans, 0, 6))
        found.append(share(spans, 6, 11))
    assert np.mean(kept) < 0.05
    assert min(found) > 0.75


@pytest.mark.parametrize(
    "change",
    [
        lambda x, rng: x.clip(-0.3, 0.3),
        lambda x, rng: convolve(x, room_response(RATE, rng, rt60=0.8, direct=-3)),
        lambda x, rng: coding_noise(x, RATE, rng),
        lambda x, rng: add_noise(x, music(len(x), RATE, rng), RATE, snr=5),
        lambda x, rng: add_noise(x, machine(len(x), RATE, rng), RATE, snr=5),
    ],
    ids=["clipped", "reverberant", "whispered", "music", "noise"],
)
def test_a_degraded_voice_is_kept(detector, change):
    rng = np.random.default_rng(10**6)
    for talk in ANN, BOB:
        assert share(detector.spans(Recording(change(talk, rng), RATE)), 0, 5) > 0.7


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1e-4), (11025, 1), (16000, 0.1), (48000, 1)])
def test_neither_rate_nor_level_matters(detector, rate, gain):
    samples = np.pad(ANN, RATE)
    expected = to_mask(detector.spans(Recording(samples, RATE)), 700, 0.01)
    spans = detector.spans(Recording(gain * soxr.resample(samples, RATE, rate), rate))
    assert expected.mean() > 0.5
    assert (to_mask(spans, 700, 0.01) == expected).mean() > 0.98


def test_blocks_give_what_the_whole_would(detector):
    samples = synthesise(3, 0, 0, 64.53)
    whole = detector.network.log_odds(voice_inputs(samples, RATE))
    np.testing.assert_allclose(detector.log_odds(Recording(samples, RATE)), whole, atol=0.02)


@pytest.mark.parametrize("length", [0, 1, 511, 512, 700, 5 * RATE])
@pytest.mark.parametrize("value", [0.0, 0.5])
def test_silence_has_no_voice(detector, length, value):
    assert detector.spans(Recording(np.full(length, value), RATE)).shape == (0, 2)


def test_samples_that_are_no_numbers_are_refused(detector):
    with pytest.raises(BadAudio, match="not numbers"):
        detector.spans(Recording(np.r_[ANN, np.nan], RATE))


@pytest.mark.parametrize(("gain", "delay"), [(1, 0), (4, 0), (0.25, 0), (1, 800)])
def test_the_other_talkers_leak_is_left_out(detector, gain, delay):
    own, other = np.r_[ANN, 0 * BOB], np.r_[0 * ANN, BOB]
    hiss = 0.003 * np.random.default_rng(0).normal(size=(2, len(own)))
    left, right = hiss + np.array([own + 0.2 * np.roll(other, delay), other + 0.2 * own])
    assert share(detector.spans(Recording(left, RATE)), 5, 10) > 0.7
    spans = detector.spans(Recording(left, RATE, Recording(gain * right, RATE)))
    assert share(spans, 0, 5) > 0.75
    assert share(spans, 5, 10) < 0.1


@pytest.mark.parametrize(("gain", "kept"), [(0, True), (1, True), (1.4, True), (8, False)])
def test_a_lone_talker_is_kept_unless_far_louder_on_the_other_side(detector, gain, kept):
    spans = detector.spans(Recording(ANN, RATE, Recording(gain * np.roll(ANN, 3), RATE)))
    assert share(spans, 0, 5) > 0.75 if kept else not len(spans)


def test_a_front_end_can_use_it(detector):
    recording = Recording(np.pad(ANN, RATE), RATE)
    frontend = build_frontend(FrontendSettings(sad=SadSettings(method="voice")))
    expected = to_mask(detector.spans(recording), 700, 0.01)
    assert (frontend.speech(recording) == expected).mean() > 0.97


def test_a_file_without_a_voice_detector_says_so(tmp_path):
    bundled = load_model(bundled_path("sad.sre"), SadModel)
    save_model(tmp_path / "old.sre", msgspec.structs.replace(bundled, voice=None))
    with pytest.raises(SreError, match="train-sad"):
        load_voice_detector(tmp_path / "old.sre")


def test_real_music_has_no_voice_and_real_meetings_have(detector, shared):
    def voice_in(name):
        samples = load_audio(Segment("cut", shared / name, end=30), RATE).samples
        return share(detector.spans(Recording(samples, RATE)), 0, 30)

    assert voice_in("field/music/test/vibe_ace.opus") < 0.03
    assert voice_in("corpus/meetings/dev00.opus") > 0.5


def test_spans_are_joined_across_short_gaps():
    spans = np.array([[0, 3], [1, 2], [3.2, 4], [5, 6]])
    assert join_spans(spans, 0.25).tolist() == [[0, 4], [5, 6]]


def test_the_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    weights = tuple(rng.normal(0, 0.5, shape) for shape in [(3, 4), (3, 4, 4), (3, 4, 4), (4, 1)])
    network = Convolutions(weights, tuple(rng.normal(size=it.shape[-1]) for it in weights), (1, 3))
    inputs, targets = rng.normal(size=(20, 3)), rng.random(20) < 0.5

    def loss():
        return np.logaddexp(0, network.forward(inputs, 2)[0] * (1 - 2 * targets)).mean()

    gradients = network.gradients(inputs, targets, 2)
    for values, gradient in zip([*weights, *network.biases], gradients, strict=True):
        before, step = loss(), 1e-7 * rng.normal(size=values.shape)
        values += step
        assert loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_the_network_learns_what_lies_some_steps_away():
    inputs = np.random.default_rng(0).normal(5, 3, (400, 40, 1)).astype(np.float32)
    targets = np.roll(inputs[..., 0], 2, axis=1) > 5
    network = fit_convolutions(list(inputs[:390]), list(targets[:390]), epochs=2)
    found = np.array([network.log_odds(rows) > 0 for rows in inputs[390:]])
    assert (found == targets[390:])[:, 2:].mean() > 0.9


def test_a_chord_is_no_voice_even_where_the_network_takes_it_for_one(detector):
    rng, times = np.random.default_rng(0), np.arange(2400) / RATE

    def chords(hertz):
        roots = hertz * 2 ** (rng.integers(12, size=16) / 12)
        phases = 2 * np.pi * np.multiply.outer(np.outer([1, 1.26, 1.5], roots), times)
        notes = (np.sin(phases) + np.sin(2 * phases) / 2).sum(axis=0)
        return (notes * np.hanning(len(times))).ravel().astype(np.float32)

    tunes = [chords(hertz) for hertz in range(150, 300, 30)]
    trusting = msgspec.structs.replace(detector, least_glide=0.0)
    assert any(len(trusting.spans(Recording(it, RATE))) for it in tunes)
    for tune in tunes:
        assert not len(detector.spans(Recording(tune, RATE)))
        spans = detector.spans(Recording(np.r_[tune, ANN * tune.std()], RATE))
        assert share(spans, 4.8, 9.8) > 0.75
