import itertools
from os.path import getsize

import numpy as np
import pytest
from scipy import signal

from sre.augment.noises import add_noise, excerpt, synthetic_noise
from sre.core.segment import Segment
from sre.datasets.synthetic import synthesise
from sre.frontend.recording import Recording
from sre.frontend.sad.decisions import to_mask, to_spans, viterbi
from sre.frontend.segments import build_frontend
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.audio import load_audio

RATE = 8000
ANN, BOB = synthesise(1, 0, 0, 5.0), synthesise(2, 0, 0, 5.0)


def detector(method="energy", **more):
    return build_frontend(FrontendSettings(sad=SadSettings(method=method, **more)))


def loud(samples):
    power = (samples.reshape(-1, 80) ** 2).mean(axis=1)
    return power > np.quantile(power, 0.98) / 20


def between_noise(method, voice, noise):
    """The share of loud speech that is missed, and of noise that is kept."""
    padded = np.pad(voice, 3 * RATE)
    mixed = add_noise(padded, noise(len(padded)), RATE, snr=10)
    speech = detector(method).speech(Recording(mixed, RATE))
    return 1 - speech[loud(padded)].mean(), np.r_[speech[:300], speech[-300:]].mean()


@pytest.mark.parametrize("method", ["energy", "gmm", "mlp", "iterated-gmm"])
def test_speech_is_told_from_machine_noise(method):
    rng = np.random.default_rng(1)
    missed, kept = between_noise(method, ANN, lambda n: synthetic_noise("hvac", n, RATE, rng))
    assert missed < (0.05 if method == "energy" else 0.1)
    assert kept < 0.1


def test_the_default_on_real_speech_and_a_real_boiler(shared):
    def load(path, seconds):
        return load_audio(Segment("cut", path, end=seconds), RATE).samples

    rng, boiler = np.random.default_rng(0), load(shared / "corpus/noise/test/boiler.opus", 80)
    voices = [load(path, 5) for path in sorted(shared.glob("corpus/audio/ls*"), key=getsize)[-30:]]
    errors = [between_noise("energy", v, lambda n: excerpt(boiler, n, rng)) for v in voices]
    assert (np.mean(errors, axis=0) < (0.05, 0.1)).all()


@pytest.mark.parametrize(
    ("method", "gain"),
    [("two-channel", 1), ("multi-band", 1), ("multi-band", 0.1), ("energy+multi-band", 10)],
)
def test_crosstalk_is_rejected(method, gain):
    own, other = np.r_[ANN / ANN.std(), 0 * BOB] / 30, np.r_[0 * ANN, BOB / BOB.std()] / 30
    far = Recording(gain * (other + 0.316 * own), RATE)
    speech = detector(method).speech(Recording(own + 0.316 * other, RATE, far))
    assert speech[loud(other)].mean() < 0.05
    assert speech[loud(own)].mean() > 0.95


@pytest.mark.parametrize("method", ["two-channel", "multi-band"])
def test_a_lone_talker_belongs_to_the_louder_side(method):
    for other in None, Recording(0 * ANN, RATE), Recording(0.3 * ANN, RATE):
        assert detector(method).speech(Recording(ANN, RATE, other))[loud(ANN)].mean() > 0.95
    assert detector(method).speech(Recording(0.3 * ANN, RATE, Recording(ANN, RATE))).mean() < 0.05


def test_a_label_chooses_the_cascade_and_given_spans_replace_it():
    frontend, audio = detector(cases={"tel": "none"}), Recording(ANN, RATE)
    assert frontend.speech(audio, {"channel": "tel"}).all()
    assert not frontend.speech(audio, {"channel": "mic"}).all()
    given = frontend.speech(audio, {"channel": "tel"}, np.array([[1, 2], [1.5, 2.5]]))
    assert np.flatnonzero(given).tolist() == list(range(100, 250))


def test_padding_widens_speech():
    audio = Recording(np.pad(ANN, RATE) + 1e-4 * np.sin(np.arange(7 * RATE)), RATE)
    first, padded = (detector(pad_ms=ms).speech(audio).argmax() for ms in (0, 100))
    assert padded == first - 10


def test_min_voice_refuses_sounds_that_are_no_voice():
    frontend, rng = detector(min_voice=0.25), np.random.default_rng(0)
    measuring = detector(measure_voice=True)
    times = np.arange(5 * RATE) / RATE
    pitches = 220 * 2 ** (rng.integers(12, size=20) / 12)[(times * 4).astype(int)]
    hiss = rng.standard_normal(len(times))
    for sound in (
        hiss * (1.1 + np.sin(20 * times)),
        np.sin(2 * np.pi * 697 * times) * (times % 0.5 < 0.25) + hiss / 100,
        signal.sawtooth(2 * np.pi * pitches * times) * np.exp(-8 * (times % 0.25)),
    ):
        assert detector().speech(Recording(sound, RATE)).any()
        assert not frontend.speech(Recording(sound, RATE)).any()
        recording = Recording(sound, RATE)
        assert measuring.voice_share(recording, measuring.speech(recording)) < 0.25
    for voice in ANN, add_noise(BOB, hiss, RATE, snr=6):
        assert frontend.speech(Recording(voice, RATE)).mean() > 0.3
        recording = Recording(voice, RATE)
        assert measuring.voice_share(recording, measuring.speech(recording)) > 0.5


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_the_best_of_all_paths(seed):
    ratios = np.random.default_rng(seed).normal(0, 2, 10)
    paths = np.array(list(itertools.product([False, True], repeat=10)))
    scores = paths @ ratios - 1.5 * np.diff(paths).sum(axis=1)
    assert np.array_equal(viterbi(ratios, switch=1.5), paths[scores.argmax()])


@pytest.mark.parametrize("mask", [[], [0], [1], [1, 1, 0, 0, 1, 0, 1]])
def test_spans_and_masks_are_inverses(mask):
    speech = np.array(mask, bool)
    assert np.array_equal(to_mask(to_spans(speech, 0.01), len(speech), 0.01), speech)
