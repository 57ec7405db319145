import itertools

import numpy as np
import pytest
import soundfile
import soxr

from sre.augment.channels import transcode
from sre.augment.music import music
from sre.augment.noises import add_noise, synthetic_noise
from sre.datasets.synthetic import synthesise
from sre.frontend.recording import Recording
from sre.frontend.repeats import NO_AUDIO, Fingerprint, FingerprintIndex, fingerprint, shared_spans

RATE = 8000


def talk(speaker, seconds, cut=0):
    samples = synthesise(speaker, 0, cut, seconds)
    return 0.1 * samples / samples.std()


def shared_by(first, second, rate=RATE):
    return shared_spans(fingerprint(Recording(first, RATE)), fingerprint(Recording(second, rate)))


def noisy(samples):
    noise = synthetic_noise("coloured", len(samples), RATE, np.random.default_rng(0))
    return add_noise(samples, noise, RATE, snr=12)


@pytest.mark.parametrize(
    ("change", "rate"),
    [
        (lambda x: x / 300, RATE),
        (lambda x: transcode(x, RATE, "gsm"), RATE),
        (lambda x: soxr.resample(x, RATE, 44100), 44100),
        (noisy, RATE),
    ],
)
def test_an_announcement_is_found_at_any_offset_and_through_any_channel(change, rate):
    announcement = talk(9, 3)
    first = np.r_[announcement, talk(1, 5)]
    second = np.r_[talk(2, 2.0113), announcement, talk(2, 4, cut=1)]
    own, other = shared_by(first, change(second), rate)
    np.testing.assert_allclose(own, [[0, 3]], atol=0.35)
    np.testing.assert_allclose(other, [[2.01, 5.01]], atol=0.35)


def test_each_time_that_it_is_played_is_found_across_blocks():
    announcement = talk(9, 2)
    second = np.r_[announcement, talk(2, 57), announcement, talk(3, 3)]
    _, other = shared_by(np.r_[talk(1, 3), announcement], second)
    np.testing.assert_allclose(other, [[0, 2], [59, 61]], atol=0.35)


def test_every_turn_of_a_loop_is_found():
    own, other = shared_by(talk(9, 2), np.tile(talk(9, 2), 30))
    assert np.diff(own).sum() > 1.8
    assert np.diff(other).sum() > 54


@pytest.mark.parametrize("background", ["none", "buzz", "noise", "music"])
def test_other_words_over_one_background_are_not_shared(background):
    rng, length = np.random.default_rng(1), 8 * RATE
    sound = {
        "none": np.zeros(length),
        "buzz": np.resize(rng.normal(size=160), length),
        "noise": synthetic_noise("hvac", length, RATE, rng),
        "music": music(length, RATE, rng),
    }[background]
    cuts = [add_noise(talk(1, 8, cut), sound, RATE, snr=12) for cut in range(5)]
    for first, second in itertools.combinations(cuts, 2):
        assert [len(spans) for spans in shared_by(first, second)] == [0, 0]


@pytest.mark.parametrize("length", [0, 100, 600, 3 * RATE])
def test_silence_is_not_shared(length):
    assert shared_by(np.zeros(length), np.zeros(length))[0].shape == (0, 2)


def test_two_seconds_are_found_in_two_hours():
    rng, frames = np.random.default_rng(0), 180_000
    first, second = rng.integers(2**32, size=(2, frames), dtype=np.uint32)
    second[150_000:150_100] = first[500:600]
    loud = np.full(frames, 2**32 - 1, np.uint32)
    own, other = shared_spans(Fingerprint(first, loud), Fingerprint(second, loud), pad=0)
    np.testing.assert_allclose([own, other], [[[10, 12]], [[3000, 3002]]], atol=0.05)


def test_an_index_finds_the_wanted_recordings_that_share_audio():
    announcement = talk(9, 2)
    cuts = [np.r_[talk(1, 1.5), announcement], talk(2, 4), np.r_[announcement, talk(3, 3)]]
    prints = [fingerprint(Recording(cut, RATE)) for cut in cuts]
    index = FingerprintIndex([NO_AUDIO, *prints, prints[2], prints[2].within(np.array([[2.2, 5]]))])
    other = fingerprint(Recording(noisy(np.r_[talk(4, 2.0113), announcement]), RATE))
    wanted = np.arange(6) != 4
    assert np.flatnonzero(index.sharing(other, wanted)).tolist() == [1, 3]
    assert not index.sharing(NO_AUDIO, wanted).any()
    assert not FingerprintIndex([NO_AUDIO]).sharing(other, wanted[:1]).any()


def test_a_real_announcement_before_two_talkers(shared):
    def read(name):
        return soundfile.read(shared / f"fixtures/faults/{name}.wav")[0]

    for spans in shared_by(read("woman-prompt"), read("man-prompt")):
        assert len(spans) == 1
        assert spans[0, 0] < 0.2 < 2.4 < spans[0, 1] < 3.1
    assert not len(shared_by(read("woman"), read("man"))[0])
