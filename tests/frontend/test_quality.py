import numpy as np
import pytest

from sre.augment.channels import convolve, room_response
from sre.augment.noises import activity, add_noise, white
from sre.datasets.synthetic import synthesise
from sre.frontend.quality import signal_quality


def quality(samples):
    power, speech = activity(samples, 8000)
    return signal_quality(10 * np.log10(power + 1e-20), speech)


@pytest.mark.parametrize("snr", [5, 15, 25])
def test_snr_is_near_the_truth_at_any_level(snr):
    speech = synthesise(0, 0, 0, 8)
    noisy = add_noise(speech, white(len(speech), np.random.default_rng(0)), 8000, snr=snr)
    assert quality(noisy)["snr"] == pytest.approx(snr, abs=3)
    assert quality(noisy / 1000) == pytest.approx(quality(noisy), abs=0.01)


@pytest.mark.parametrize("speaker", range(3))
def test_reverberation_rises_with_rt60(speaker):
    speech, rng = synthesise(speaker, 0, 0, 10), np.random.default_rng(0)
    rooms = [room_response(8000, rng, rt60=rt60, direct=-3) for rt60 in (0.1, 0.4, 1.0)]
    estimates = [quality(convolve(speech, room))["reverberation"] for room in rooms]
    assert np.all(np.diff(estimates) > 0.05)


@pytest.mark.parametrize("levels", [[], [-20.0], [-200.0] * 50, [-200.0] * 25 + [0.0] * 25])
@pytest.mark.parametrize("speech", [True, False])
def test_degenerate_energies_give_finite_measures(levels, speech):
    measures = signal_quality(np.array(levels), np.full(len(levels), speech))
    assert np.isfinite([measures["snr"], measures["reverberation"]]).all()
