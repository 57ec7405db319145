import numpy as np
import pytest
from scipy.signal import lfilter

from sre.core.errors import BadAudio
from sre.datasets.synthetic import synthesise
from sre.frontend.overlap_add import analyse, resynthesise
from sre.frontend.tones import remove_tones
from sre.frontend.wiener import wiener_filter

both = pytest.mark.parametrize("enhance", [remove_tones, wiener_filter])


def decibels(signal, reference):
    return 10 * np.log10(np.mean(signal**2) / np.mean(reference**2) + 1e-20)


def dull_voice(seconds, rate=8000):
    """With real speech's falling spectrum, which leaves a filter some room."""
    return lfilter([0.2], [1, -0.9], synthesise(1, 0, 0, seconds, rate))


def tones_like(speech, hertz, rate=8000):
    tones = np.sin(2 * np.pi * np.outer(np.arange(len(speech)) / rate, hertz) + 1).sum(axis=1)
    return tones * speech.std() / tones.std()


def white_like(speech, snr):
    return np.random.default_rng(0).standard_normal(len(speech)) * speech.std() / 10 ** (snr / 20)


@pytest.mark.parametrize("length", [1, 127, 128, 1000])
def test_spectra_add_back_to_the_signal(length):
    samples = np.random.default_rng(0).standard_normal(length)
    assert resynthesise(analyse(samples, 128), length) == pytest.approx(samples, abs=1e-5)


@pytest.mark.parametrize(("seconds", "rate"), [(1.5, 8000), (8, 8000), (21.3, 8000), (9, 44100)])
def test_tones_fall_by_25_db_and_do_not_ring_at_the_ends(seconds, rate):
    falls = []
    for speaker in range(4):
        speech = synthesise(speaker, 0, 0, seconds, rate)
        tones = tones_like(speech, [60, 441.3, 2750.71], rate)
        left = remove_tones(speech + tones, rate) - speech
        falls.append([-decibels(part, tones) for part in (left, left[:400], left[-400:])])
    assert np.median(falls, axis=0).min() > 25


@pytest.mark.parametrize("speaker", range(4))
def test_speech_without_tones_is_kept(speaker):
    speech = synthesise(speaker, 0, 0, 2 + 3 * speaker)
    assert decibels(remove_tones(speech, 8000) - speech, speech) < -25


def test_a_tone_that_starts_late_is_not_painted_onto_the_rest():
    speech = synthesise(0, 0, 0, 40)
    tones = tones_like(speech, [1000]) * (np.arange(len(speech)) > 20 * 8000)
    left = remove_tones(speech + tones, 8000) - speech
    assert decibels(left[: 19 * 8000], tones) < -30
    assert decibels(left[26 * 8000 :], tones) < -25


@pytest.mark.parametrize(("seconds", "rate"), [(4, 8000), (4, 16000), (70, 8000)])
def test_wiener_gains_5_db_in_white_noise(seconds, rate):
    speech = dull_voice(seconds, rate)
    noise = white_like(speech, 6)
    assert decibels(wiener_filter(speech + noise, rate) - speech, noise) < -5


def test_wiener_keeps_an_onset():
    burst = np.sin(np.arange(24000) * 0.7) * (np.arange(24000) >= 16000)
    cleaned = wiener_filter(burst + white_like(burst, 6), 8000)
    first_10_ms = slice(16000, 16080)
    assert abs(decibels(cleaned[first_10_ms], burst[first_10_ms])) < 1.5


@pytest.mark.parametrize("offset", [0, 0.1])
def test_wiener_does_not_take_digital_silence_for_the_noise(offset):
    speech = dull_voice(4)
    noise = white_like(speech, 6)
    cleaned = wiener_filter(np.pad(speech + noise, 16000) + offset, 8000)[16000:-16000]
    assert decibels(cleaned - cleaned.mean() - speech, noise) < -5


@both
@pytest.mark.parametrize("gain", [1e-6, 32768])
def test_level_does_not_matter(enhance, gain):
    speech = synthesise(2, 0, 0, 3)
    noisy = speech + tones_like(speech, [700]) + white_like(speech, 10)
    assert decibels(enhance(noisy * gain, 8000) / gain - enhance(noisy, 8000), noisy) < -80


@both
@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.ones(3),
        np.zeros(20000),
        np.full(20000, 0.3),
        np.eye(1, 20000, 9000)[0],
        np.sign(np.sin(np.arange(20000) * 0.31)),
        np.resize([1.0, -1.0], 20000),
        synthesise(0, 0, 0, 2) + 0.5,
        np.clip(synthesise(0, 0, 0, 2) * 50, -1, 1),
    ],
)
def test_awkward_signals_stay_finite_and_no_louder(enhance, samples):
    cleaned = enhance(samples, 8000)
    assert cleaned.shape == samples.shape
    assert np.linalg.norm(cleaned) <= 1.01 * np.linalg.norm(samples)


@both
@pytest.mark.parametrize("samples", [np.full(9000, np.nan), np.zeros((9000, 2))])
def test_what_is_not_a_signal_is_refused(enhance, samples):
    with pytest.raises(BadAudio):
        enhance(samples, 8000)
