"""Windows, speakers' pooled vectors, online vectors and streams."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx.parser
import pytest
from msgspec.structs import replace

import sre
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.embedders import total_variability
from sre.embedders.base import Embedder
from sre.embedders.network.embedder import Network
from sre.embedders.network.features import FloorBank
from sre.embedders.network.graph import Graph
from sre.embedders.pooling import pooling_of
from sre.frontend.cut import Cut
from sre.frontend.speech import SpeechSettings, build_speech_finder
from sre.io.audio import write_audio
from sre.io.kaldi.archive import read_archive
from sre.system import listeners, live, online
from sre.system.part import Part
from sre.system.sliding import Sliding
from tests.embedders.onnx_networks import METADATA, write_network
from tests.io.kaldi_models import KaldiSystem

RELEASED = Path(__file__).parents[1] / "released"
PLDA = RELEASED / "plda.sre"
ANN, LATER, BOB = synthesise(1, 0, 0, 3), synthesise(1, 0, 1, 2), synthesise(2, 0, 0, 3)
HUSH = np.zeros(24000, "f4")


def network_system():
    """With a network that takes weighted moments of the features themselves."""

    def graph(text):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
        return Graph.of(model.SerializeToString())

    frames = """g (float[1,T,12] x) => (float[1,T,12] w, float[1,T,12] a, float[1,T,12] b)
        { w = Sigmoid(x) a = Mul(w, x) b = Mul(a, x) }"""
    head = """g (float[N,12] w, float[N,12] a, float[N,12] b) => (float[N,24] y)
        { m = Div(a, w) s = Div(b, w) y = Concat<axis=1>(m, s) }"""
    network = Network(FloorBank(rate=8000, bands=12), graph(frames), graph(head), 24, 1, 0)
    return replace(sre.load(PLDA), parts=[Part("network", network, None, "network")])


def pretrained_system():
    with TemporaryDirectory() as folder:
        return sre.load(write_network(Path(folder, "a.onnx"), "wespeaker", METADATA["wespeaker"]))


def voice_system():
    speech = build_speech_finder(SpeechSettings(detector="voice"), [])
    return replace(sre.load(PLDA), speech=speech)


SYSTEMS = {
    "ivector": lambda: sre.load(PLDA),
    "supervector": lambda: sre.load(RELEASED / "svm.sre"),
    "voice": voice_system,
    "network": network_system,
    "pretrained": pretrained_system,
}


@pytest.fixture(params=SYSTEMS)
def system(request, made=cache(lambda name: SYSTEMS[name]())):  # noqa: B008
    return made(request.param)


def audio(*pieces):
    return np.concatenate(pieces), 8000


def assert_close(actual, expected, share=2e-3):
    np.testing.assert_allclose(actual, expected, atol=share * np.abs(expected).max())


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (0.4, [[0, 0.4]]),
        (1.6, [[0, 1], [0.3, 1.3], [0.6, 1.6]]),
        (1.7, [[0, 1], [0.3, 1.3], [0.6, 1.6], [0.9, 1.7]]),
    ],
)
def test_windows_cover_the_cut(seconds, expected):
    assert Sliding(1, 0.3).spans(seconds).tolist() == expected


def test_windows_keep_their_times_and_leave_out_silence(system):
    windows = system.extract({"call": audio(ANN, HUSH, BOB)}, window=1, hop=1)
    starts = windows.quality["start"].tolist()
    assert {0, 1, 2, 6, 7, 8} <= set(starts) and 4 not in starts
    assert windows.ids[1] == "call-00000100-00000200"
    assert (windows.quality["end"] - starts == 1).all()
    whole = system.extract(audio(ANN, HUSH, BOB))
    assert windows.quality["duration"].sum() == pytest.approx(whole.quality["duration"][0], abs=0.2)
    assert windows.fingerprint == whole.fingerprint
    assert_close(system.extract(audio(ANN, HUSH, BOB), window=60).array, whole.array)


@pytest.mark.parametrize("name", ["w.csv", "w.ark", "w.npz"])
def test_the_times_in_a_file_are_the_recordings(cli, tmp_path, name):
    write_audio(tmp_path / "call.wav", audio(BOB, ANN)[0], 8000)
    (tmp_path / "wav.scp").write_text(f"call {tmp_path}/call.wav\n")
    (tmp_path / "segments").write_text("ann call 3 6\n")
    (tmp_path / "out").mkdir()
    cli("extract", tmp_path, "--model", PLDA, "--window", 2, "--out", tmp_path / "out" / name)
    windows = sre.read_vectors(tmp_path / "out" / name)
    assert [windows.quality[it].tolist() for it in ("start", "end")] == [[3, 4], [5, 6]]
    assert windows.label("recording").tolist() == ["call", "call"]


def test_stored_features_have_windows():
    system = sre.load(PLDA)
    embedder = system.parts[0].embedder
    frames = np.random.default_rng(0).standard_normal((300, embedder.frontend.settings.dimension))
    expected = system.extract([frames[:200], frames[100:]]).array
    assert_close(system.extract(frames, window=2).array, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--hop", 1), "give a window"),
        (("--window", 1, "--per-speaker"), "give a window"),
        (("--window", 0), "at least 0.1"),
        (("--window", "nan"), "at least 0.1"),
        (("--window", 1, "--hop", 0), "at least 0.1 and 0.01"),
        (("--online", 10, "--window", 1), "goes with none"),
        (("--online", 10), "with .ark"),
        (("--per-speaker",), "has no speaker"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, options, message):
    write_audio(wav := tmp_path / "a.wav", ANN, 8000)
    outcome = cli("extract", wav, "--model", PLDA, "--out", tmp_path / "v.npz", *options, status=2)
    assert message in outcome.err and not (tmp_path / "v.npz").exists()


def test_too_many_vectors_of_one_cut_are_refused(monkeypatch):
    monkeypatch.setattr(listeners, "MOST_NUMBERS", 100)
    with pytest.raises(sre.BadCuts, match="lengthen the hop"):
        sre.load(PLDA).extract(audio(ANN), window=1, hop=0.01)


def test_a_speaker_of_one_cut_has_its_vector(system):
    data = {"ann": [audio(ANN), audio(HUSH), audio(LATER)], "bob": [audio(BOB)]}
    speakers = system.extract(data, per_speaker=True, on_bad="skip")
    cuts = system.extract([audio(ANN), audio(LATER), audio(BOB)])
    assert speakers.ids == speakers.label("speaker").tolist() == ["ann", "bob"]
    assert_close(speakers.array[1], cuts.array[2])
    assert not np.allclose(speakers.array[0], cuts.array[0], rtol=0.01)
    assert speakers.quality["duration"][0] == pytest.approx(cuts.quality["duration"][:2].sum())


def test_a_speakers_statistics_are_added_before_the_ivector():
    system = sre.load(RELEASED / "fusion.sre")
    data = {"ann": [audio(ANN), audio(LATER)]}
    embedder = system.parts[0].embedder
    cuts = [Cut(it, [8000]).features(embedder.frontend).frames for it in sre.read_data(data)]
    expected = embedder.extractor.extract(embedder.ubm.statistics([np.vstack(cuts)]))
    pooled = system.extract(data, per_speaker=True, part="all")
    assert_close(pooled.array[:, : embedder.dimension], expected)
    assert pooled.fingerprint == system.extract(data, part="all").fingerprint


def test_a_networks_moments_are_added_before_its_head():
    system = network_system()
    bank = system.parts[0].embedder.bank
    frames = np.vstack([bank.features(it) for it in (ANN, LATER)]).astype(float)
    weights = 1 / (1 + np.exp(-frames))
    expected = np.hstack([np.average(frames**power, 0, weights) for power in (1, 2)])
    pooled = system.extract({"ann": [audio(ANN), audio(LATER)]}, per_speaker=True)
    assert_close(pooled.array[0], expected)


def test_any_other_embedders_vectors_are_weighted_by_their_seconds():
    class Peak(Embedder, frozen=True):
        rate, dimension = 8000, 1

        def embed(self, cut, spans=None):
            return cut.voice(8000).max(keepdims=True)[None]

    pooling = pooling_of(Peak())
    cuts = [Segment("", Samples(np.full(8000 * it, it / 10, "f4"), 8000)) for it in (1, 3)]
    totals = sum(pooling.totals(Cut(it, [8000])) for it in cuts)
    assert pooling.vectors(totals)[0] == pytest.approx([0.25])


@pytest.mark.parametrize("period", [1, 7, 500])
def test_online_ivectors_follow_kaldis_formulas(cli, tmp_path, monkeypatch, period):
    """Kaldi adds each frame's statistics, and solves after frames 0, period, 2 periods..."""
    monkeypatch.setattr(total_variability, "PRECISIONS_AT_ONCE", 300)  # twenty rows
    kaldi = KaldiSystem()
    kaldi.write(tmp_path)
    (mfcc := tmp_path / "mfcc.conf").write_text("--sample-frequency=8000\n--num-ceps=2\n")
    (vad := tmp_path / "vad.conf").write_text("--vad-energy-threshold=5.5\n")
    files = tmp_path / "final.ubm", tmp_path / "final.ie"
    system = sre.import_kaldi(*files, mfcc_config=mfcc, vad_config=vad)
    system.save(model := tmp_path / "kaldi.sre")
    write_audio(wav := tmp_path / "a.wav", audio(HUSH[:4000], LATER)[0], 8000)
    for _ in range(2):  # the second replaces the first
        cli("extract", wav, "--model", model, "--online", period, "--out", tmp_path / "o.ark")

    features = Cut(sre.read_data(wav)[0], [8000]).features(system.parts[0].frontend)
    frames, posteriors = features.frames, kaldi.posteriors(features.frames, full=True)
    known = [np.sum(features.times // 0.01 <= frame) for frame in range(0, 248, period)]
    expected = [kaldi.ivector(frames[:it], posteriors[:it]) for it in known]
    ((name, matrix),) = read_archive(tmp_path / "o.scp")
    assert name == "a" and not matrix[0].any()
    np.testing.assert_allclose(matrix, expected, atol=3e-3)


def test_online_vectors_know_nothing_of_later_seconds(system, monkeypatch):
    monkeypatch.setattr(online, "PIECE", 1)
    data = {"short": audio(HUSH[:8000], ANN), "long": audio(HUSH[:8000], ANN, BOB, HUSH)}
    rows = dict(system.extract_online(data))
    assert (len(rows["short"]), len(rows["long"])) == (40, 100)
    np.testing.assert_array_equal(rows["long"][:40], rows["short"])
    assert not rows["short"][:10].any() and rows["short"][20:].any(axis=1).all()
    assert np.isfinite(rows["long"]).all()
    assert_close(rows["long"][-1], rows["long"][-8])  # silence changes nothing


def test_the_last_online_vector_is_the_cuts(system):
    ((_, rows),) = system.extract_online(audio(ANN), 1)
    assert_close(rows[-1], system.extract(audio(ANN)).array[0])


def test_online_vectors_need_speech_and_follow_the_users_marks(monkeypatch):
    monkeypatch.setattr(online, "PIECE", 1)
    with pytest.raises(sre.BadCuts, match="silent"):
        list(sre.load(PLDA).extract_online(audio(HUSH)))
    marked = sre.read_data(audio(BOB, ANN), labels={"speech": "3-6"})
    ((_, rows),) = sre.load(PLDA).extract_online(marked)
    assert rows.any(axis=1).tolist() == [False] * 30 + [True] * 30


def streamed(system, samples, size, ask=False):
    stream = sre.Stream(8000, system)
    for start in range(0, len(samples), size):
        stream.add(samples[start : start + size])
        if ask:
            stream.vector()
    return stream


def test_a_short_stream_has_the_vector_of_its_cut(system):
    assert sre.Stream(8000, system).vector() is streamed(system, HUSH, 999).vector() is None
    vector, expected = streamed(system, ANN, 160).vector(), system.extract(audio(ANN))
    assert_close(vector.array, expected.array)
    for name, measure in expected.quality.items():
        assert vector.quality[name] == pytest.approx(measure)


def test_a_long_stream_holds_little_and_ignores_its_chunks(system, monkeypatch):
    monkeypatch.setattr(live, "PIECE", 2)
    samples = audio(ANN, LATER, HUSH, HUSH, ANN)[0]
    first, *others = (streamed(system, samples, it, it == 30011) for it in (77, 30011, 10**6))
    assert first.seconds == 14 and len(first._waiting) <= 4 * 8000 * 4
    for other in others:
        np.testing.assert_array_equal(other.vector().array, first.vector().array)
    seconds = system.extract(audio(samples)).quality["duration"]
    assert first.vector().quality["duration"] == pytest.approx(seconds, rel=0.2)


def test_a_long_wait_in_noise_adds_nothing_to_a_stream(monkeypatch):
    monkeypatch.setattr(live, "PIECE", 3)
    swell = 1 + 0.6 * np.sin(np.arange(72000) / 3000)
    noise = 0.002 * swell * np.random.default_rng(0).standard_normal(72000)
    vector = streamed(PLDA, audio(ANN, noise)[0], 4000).vector()
    assert_close(vector.array, sre.load(PLDA).extract(audio(ANN)).array)


def test_a_stream_takes_bytes_and_gives_verdicts():
    system, samples = sre.load(RELEASED / "fusion.sre"), (LATER * 32767).astype("<i2")
    gallery = sre.Gallery(system=system)
    gallery.enroll(audio(ANN), "Ann")
    assert sre.Stream(8000, system).verdict(gallery, "Ann") is None
    stream = streamed(system, samples.tobytes(), 333)
    expected = pytest.approx(system.verify(audio(ANN), (samples, 8000)).llr, abs=0.01)
    assert stream.verdict(gallery, "Ann").llr == expected
    assert stream.verdict(audio(ANN)).llr == expected
    for chunk, message in [(ANN, "change"), ([np.nan], "NaN"), (np.ones((9, 2)), "one channel")]:
        with pytest.raises(sre.SreError, match=message):
            stream.add(chunk)
    assert stream.seconds == 2
