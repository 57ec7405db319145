"""Other toolkits' networks get the features that those toolkits give them."""

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

import sre
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.embedders.network.graph import Graph
from sre.frontend.cut import Cut
from sre.io.audio import resample
from tests.embedders.onnx_networks import METADATA, write_network

RATE = 16000
VOICE = resample(synthesise(1, 0, 0, 3), 8000, RATE)[:-37]
VOICE += np.random.default_rng(0).normal(0, 1e-3, len(VOICE)).astype("f4")  # fills the upper band


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def ours(model, samples=VOICE):
    return sre.load(model).extract((samples, RATE)).array[0]


def run(path, *inputs):
    return Graph.of(path.read_bytes())(*(np.ascontiguousarray(it) for it in inputs))[-1]


SHERPA = {
    **{kind: (kind, {}) for kind in METADATA},
    "wespeaker-mean": ("wespeaker", {"feature_normalize_type": "global-mean"}),
    "speakernet": ("nemo", {"feat_dim": 64, "window_size_ms": 20}),
}


@pytest.mark.parametrize("case", SHERPA)
def test_a_file_with_metadata_gives_the_vector_of_sherpa_onnx(tmp_path, case):
    sherpa = pytest.importorskip("sherpa_onnx")
    kind, changes = SHERPA[case]
    axes = ["batch", 64, "time"] if "feat_dim" in changes else None
    path = write_network(tmp_path / "a.onnx", kind, METADATA[kind] | changes, axes=axes)
    config = sherpa.SpeakerEmbeddingExtractorConfig(model=str(path))
    extractor = sherpa.SpeakerEmbeddingExtractor(config)
    stream = extractor.create_stream()
    stream.accept_waveform(RATE, VOICE)
    stream.input_finished()
    assert cosine(ours(path), extractor.compute(stream)) > 0.9999


@pytest.mark.parametrize(
    ("kind", "window", "gain"), [("wespeaker", "hamming", 32768), ("3d-speaker", "povey", 1)]
)
def test_an_exporters_own_file_gets_kaldis_features(tmp_path, kind, window, gain):
    knf = pytest.importorskip("kaldi_native_fbank")
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(RATE, (gain * VOICE).tolist())
    bank.input_finished()
    frames = np.array([bank.get_frame(at) for at in range(bank.num_frames_ready)], "f4")
    path = write_network(tmp_path / "a.onnx", kind)
    expected = run(path, frames[None] - frames.mean(axis=0))
    assert cosine(ours(path), expected) > 0.9999
    copy = write_network(tmp_path / "b.onnx", "unknown", METADATA[kind])
    assert cosine(ours(f"{copy}#{kind}"), expected) > 0.9999
    assert cosine(ours(copy), expected) < 0.999  # so these networks do tell features apart


def test_nemos_own_file_gets_the_features_of_its_formula(tmp_path):
    filters = pytest.importorskip("librosa.filters")
    emphasised = np.pad(np.append(VOICE[0], VOICE[1:] - 0.97 * VOICE[:-1]), 160)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, 320)[::160] * np.hanning(320)
    power = np.abs(np.fft.rfft(frames, 512)) ** 2
    logs = np.log(power @ filters.mel(sr=RATE, n_fft=512, n_mels=80).T + 2**-24)
    logs = (logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5)
    path = write_network(tmp_path / "a.onnx", "nemo")
    expected = run(path, logs.T[None].astype("f4"), np.array([len(logs)]))
    assert cosine(ours(f"{path}#NeMo, window_ms=20"), expected) > 0.9999


def test_a_network_may_take_samples(tmp_path):
    path = write_network(tmp_path / "no suffix#1", "waveform")
    assert cosine(ours(f"{path}#waveform,rate=16000"), run(path, VOICE[None])) > 0.9999


def test_long_audio_is_heard_in_pieces_and_short_spans_get_a_vector(tmp_path):
    whole = sre.load(write_network(tmp_path / "a.onnx", "wespeaker")).parts[0].embedder
    cut = Cut(Segment("a", Samples(np.append(VOICE[:32000], np.zeros(16000, "f4")), RATE)), [RATE])
    rows = whole.embed(cut, [[0, 1], [1, 2], [2, 3], [1, 1.01], [[0, 0.7], [0.2, 1]]])
    in_pieces = replace(whole, longest=1.0).embed(cut)[0]
    np.testing.assert_allclose(in_pieces, rows[:2].mean(axis=0), atol=1e-5)
    assert np.isnan(rows[2]).all() and np.isfinite(rows[3]).all()
    np.testing.assert_array_equal(rows[4], rows[0])


@pytest.mark.parametrize(
    ("kind", "options", "notes", "message"),
    [
        ("unknown", {}, "", r"takes x \(N, T, 80\).*a.onnx#wespeaker"),
        ("nemo", {}, "", "does not say which features"),
        ("wespeaker", {"metadata": {"framework": "other"}}, "", "does not say which features"),
        ("wespeaker", {}, "#nemo", "the nemo convention gives"),
        ("wespeaker", {}, "#wespeker", "write one of wespeaker"),
        ("wespeaker", {}, "#wespeaker,rat=8000", "rat"),
        ("waveform", {}, "#waveform", "state its rate"),
        ("wespeaker", {"axes": [1, 200, 80]}, "#wespeaker", "of any length"),
        ("wespeaker", {"pooled": False}, "", "a vector for each frame"),
        ("nemo", {"metadata": METADATA["nemo"] | {"window_type": "sine"}}, "", "not known here"),
        ("nemo", {"metadata": METADATA["nemo"] | {"sample_rate": 10**9}}, "", "not known here"),
    ],
)
def test_features_are_never_guessed(tmp_path, kind, options, notes, message):
    path = write_network(tmp_path / "a.onnx", kind, **options)
    with pytest.raises(sre.SreError, match=message):
        sre.load(f"{path}{notes}")


def test_a_graph_may_not_name_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(write_network(tmp_path / "a.onnx", "wespeaker"))
    onnx.save(model, "b.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with pytest.raises(sre.SreError, match=r"b\.onnx: .*other files"):
        sre.load("b.onnx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x08\x07\x12\x07pyto", "cannot load"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(sre.SreError, match=rf"a\.onnx.*{message}"):
        sre.load(tmp_path / "a.onnx")
