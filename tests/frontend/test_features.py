"""Each step of the features against an oracle or its slow, literal formula."""

import kaldi_native_fbank as knf
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import fft, linalg, signal, stats

from sre.core.errors import SreError
from sre.datasets.synthetic import synthesise
from sre.frontend.cepstra import lag_bank, lp_cepstra, mel_bank, mel_cepstra, root_cepstra
from sre.frontend.contours import moving_average, quantiles
from sre.frontend.frontend import Frontend
from sre.frontend.kaldi import kaldi_settings
from sre.frontend.normalise import standardise, warp
from sre.frontend.recording import Recording
from sre.frontend.spectrum import Framing, fft_size, filtered_power
from sre.frontend.temporal import add_deltas, rasta

VOICE = synthesise(1, 0, 0, 4.0)


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def literal_frames(samples, framing):
    padded = np.pad(samples.astype(float), framing.width, "symmetric")
    starts = np.arange(framing.count(len(samples))) * framing.hop + framing.first_sample
    frames = padded[starts[:, None] + framing.width + np.arange(framing.width)]
    frames -= frames.mean(axis=1, keepdims=True)
    emphasised = frames - framing.pre_emphasis * np.c_[frames[:, 0], frames[:, :-1]]
    return emphasised * np.hamming(framing.width), (frames**2).sum(axis=1)


def windows(count, length):
    length = min(length or count, count)
    starts = np.clip(np.arange(count) - length // 2, 0, count - length)
    return [slice(start, start + length) for start in starts]


@pytest.mark.parametrize("snip_edges", [False, True])
@pytest.mark.parametrize(("width", "hop"), [(160, 80), (256, 100), (441, 220), (41, 90)])
def test_power_equals_numpy_fft(width, hop, snip_edges):
    samples, size = random(15001) + 0.5, fft_size(width)
    framing = Framing(width, hop, pre_emphasis=0.9, snip_edges=snip_edges)
    power, energy = filtered_power(samples, framing, np.eye(size // 2 + 1, dtype=np.float32))
    frames, expected = literal_frames(samples, framing)
    assert_allclose(power.T, np.abs(np.fft.rfft(frames, size)) ** 2, rtol=1e-3, atol=1e-3)
    assert_allclose(energy, expected, rtol=1e-5)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_mfcc_equals_librosa(rate):
    import librosa

    samples, width, size = synthesise(2, 0, 0, 2.0, rate), rate // 50, fft_size(rate // 50)
    framing = Framing(width, width // 2, remove_dc=False, snip_edges=True)
    bands, _ = filtered_power(samples, framing, mel_bank(24, size, rate, 0, rate / 2))
    theirs = librosa.feature.melspectrogram(
        y=np.pad(samples, (size - width) // 2),
        sr=rate,
        n_fft=size,
        win_length=width,
        hop_length=width // 2,
        window=np.hamming(width),
        center=False,
        n_mels=24,
        htk=True,
        norm=None,
    )
    expected = librosa.feature.mfcc(S=np.log(theirs), n_mfcc=20).T
    # librosa's triangles are straight in Hz, and ours in mels.
    assert_allclose(mel_cepstra(bands, 20, floor=1e-20), expected, atol=0.1)
    assert_allclose(mel_cepstra(theirs, 20, floor=1e-20), expected, atol=1e-4)


def test_root_cepstra_are_the_dct_of_a_power():
    bands = random(24, 50) ** 2 + 0.01
    expected = fft.dct((bands.T / 2) ** 0.13 / 0.13, norm="ortho")[:, :20]
    assert_allclose(root_cepstra(bands, 20, root=0.13, floor=1e-9, level=2), expected, atol=1e-4)


def test_a_high_knee_spaces_the_filters_evenly():
    peaks = mel_bank(15, 256, 8000, 0, 4000, 1e6).argmax(axis=1)
    assert peaks.tolist() == list(range(8, 128, 8))


def test_lpcc_is_the_cepstrum_of_the_all_pole_model():
    samples = signal.lfilter([1], [1, -1.2, 0.8], random(2000))
    framing = Framing(240, 80, pre_emphasis=0.5)
    cepstra = lp_cepstra(filtered_power(samples, framing, lag_bank(18, 512))[0], floor=1e-20)
    for frame, found in zip(literal_frames(samples, framing)[0], cepstra, strict=True):
        lags = np.correlate(frame, frame, "full")[239 : 239 + 19]
        predictor = linalg.solve_toeplitz(lags[:-1], lags[1:])
        error = lags[0] - predictor @ lags[1:]
        spectrum = error / np.abs(np.fft.rfft(np.r_[1, -predictor], 8192)) ** 2
        assert_allclose(found, np.fft.irfft(np.log(spectrum))[:19], atol=2e-3)


@pytest.mark.parametrize("count", [1, 3, 200])
def test_deltas_are_regression_slopes_across_dropped_frames(count):
    def slopes(x):
        return sum(k * np.roll(x, -k, axis=0) for k in (-2, -1, 1, 2)) / 10

    features, keep = random(count, 5), np.arange(count) % 97 % 80 < 75
    padded = np.pad(features, ((4, 4), (0, 0)), "edge")
    expected = np.hstack([padded, slopes(padded), slopes(slopes(padded))])[4:-4]
    assert_allclose(add_deltas(features), expected, atol=1e-6)
    assert_allclose(add_deltas(features, keep=keep), expected[keep], atol=1e-6)


def test_rasta_is_its_filter_without_the_delay():
    features = random(300, 3) + 10
    padded = np.pad(features, ((2, 2), (0, 0)), "edge")
    slopes = signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1], padded, axis=0)[4:]
    assert_allclose(rasta(features), signal.lfilter([1], [1, -0.98], slopes, axis=0), atol=1e-4)


@pytest.mark.parametrize("window", [0, 30, 31, 500])
def test_standardise_and_warp_follow_their_windows(window):
    features = (random(100, 3) * 2 + 50).round(1)  # with ties
    pairs = [(row, features[at]) for row, at in zip(features, windows(100, window), strict=True)]
    centred = np.array([row - near.mean(axis=0) for row, near in pairs])
    assert_allclose(standardise(features, variance=False, window=window), centred, atol=1e-4)
    deviations = [near.std(axis=0) for _, near in pairs]
    assert_allclose(standardise(features, window=window), centred / deviations, atol=1e-4)
    ranks = [((near < row) + (near == row) / 2).mean(axis=0) for row, near in pairs]
    assert_allclose(warp(features, window=window), stats.norm.ppf(ranks), atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_quantiles_are_ranks_in_the_sorted_values(count):
    shares = [0, 0.1, 0.5, 0.98]
    for values in random(count), random(count).round(), np.arange(count), np.ones(count):
        assert quantiles(values, *shares) == [np.sort(values)[int(it * count)] for it in shares]


def test_moving_average_shortens_at_the_ends():
    assert_allclose(moving_average(np.array([3, 0, 0, 6]), 1), [1.5, 1, 2, 3])


@pytest.mark.parametrize("step", [add_deltas, rasta, standardise, warp])
@pytest.mark.parametrize("count", [0, 1, 2, 400])
def test_constant_and_tiny_input_stays_finite(step, count):
    out = step(np.full((count, 3), 7.0))
    assert len(out) == count
    assert np.isfinite(out).all()


def test_selective_lpcc_ignores_what_lies_outside_its_band():
    whistle = np.sin(2 * np.pi * 0.49 * np.arange(len(VOICE)), dtype=np.float32) * VOICE.std() / 30
    framing = Framing(240, 80, "blackman")

    def change(high):
        bank = lag_bank(12, 256, 0, high)
        plain, mixed = (filtered_power(it, framing, bank)[0] for it in (VOICE, VOICE + whistle))
        return np.median(np.abs(lp_cepstra(plain, floor=1e-9) - lp_cepstra(mixed, floor=1e-9)))

    assert change(0.45) < change(0.5) / 20


def test_lpcc_survives_silence_and_a_pure_tone():
    samples = np.r_[np.zeros(800), np.sin(np.arange(800))]
    lags, _ = filtered_power(samples, Framing(240, 80), lag_bank(18, 512))
    assert np.abs(lp_cepstra(lags, floor=1e-9)).max() < 30


KALDI_OPTIONS = {  # each option's place in kaldi-native-fbank
    "sample-frequency": "frame_opts.samp_freq",
    "frame-length": "frame_opts.frame_length_ms",
    "snip-edges": "frame_opts.snip_edges",
    "window-type": "frame_opts.window_type",
    "remove-dc-offset": "frame_opts.remove_dc_offset",
    "preemphasis-coefficient": "frame_opts.preemph_coeff",
    "num-mel-bins": "mel_opts.num_bins",
    "high-freq": "mel_opts.high_freq",
    "num-ceps": "num_ceps",
    "use-energy": "use_energy",
    "energy-floor": "energy_floor",
    "cepstral-lifter": "cepstral_lifter",
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sample-frequency": 8000, "snip-edges": False, "high-freq": 3700, "num-ceps": 20},
        {"window-type": "hanning", "use-energy": False, "high-freq": -400, "num-mel-bins": 30},
        {"window-type": "blackman", "remove-dc-offset": False, "cepstral-lifter": 0},
        {"frame-length": 20, "preemphasis-coefficient": 0, "energy-floor": 1.0},
    ],
)
def test_kaldi_settings_give_kaldis_features(options):
    samples = (np.r_[VOICE, np.zeros(2000), VOICE[:4321]] * 32768).round()
    theirs = knf.MfccOptions()
    theirs.frame_opts.dither = 0
    for name, value in options.items():
        table, _, field = KALDI_OPTIONS[name].rpartition(".")
        setattr(getattr(theirs, table) if table else theirs, field, value)
    oracle = knf.OnlineMfcc(theirs)
    oracle.accept_waveform(theirs.frame_opts.samp_freq, samples.tolist())
    oracle.input_finished()
    mfcc = np.array([oracle.get_frame(t) for t in range(oracle.num_frames_ready)])
    loud = mfcc[:, 0] > 5.5 + 0.7 * mfcc[:, 0].mean()
    voiced = [loud[max(t - 2, 0) : t + 3].mean() >= 0.6 for t in range(len(loud))]
    frames = add_deltas(mfcc, window=3)
    frames = frames - [frames[at].mean(axis=0) for at in windows(len(frames), 100)]

    vad = {"vad-energy-threshold": "5.5", "vad-energy-mean-scale": ".7", "vad-frames-context": "2"}
    settings = kaldi_settings({k: str(v) for k, v in options.items()}, vad, cmn_window=100)
    ours = Frontend(settings).features(Recording(samples / 32768, settings.rate))
    assert 0.1 < np.mean(voiced) < 0.95
    assert_allclose(ours.frames, frames[voiced], atol=0.02)


@pytest.mark.parametrize(
    "options",
    [{"htk-compat": "true"}, {"raw_energy": "F"}, {"num-cepz": "9"}, {"num-ceps": "40"}],
)
def test_unsupported_kaldi_options_are_refused(options):
    with pytest.raises(SreError, match="not supported"):
        kaldi_settings({"dither": "1", **options}, {})
