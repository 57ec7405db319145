from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

import sre
from sre.datasets.synthetic import synthesise, write_voices
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.frontend.sad.trained import SadModel
from sre.frontend.segments import build_frontend
from sre.frontend.settings import FrontendSettings
from sre.frontend.speech import SpeechSettings, build_speech_finder
from sre.io.bundled import bundled_path
from sre.io.kaldi.archive import read_archive
from sre.io.model_file import digest, load_model
from sre.io.tables.rttm import read_rttm
from sre.system.part import Part
from sre.system.settings import SystemSettings
from sre.system.system import System

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "voices"
    return write_voices(folder, speakers=4, sessions=1, cuts=2, seconds=4)


@pytest.fixture
def cut(tmp_path):
    """Speech from 2 s to 5 s."""
    samples = np.pad(synthesise(9, 0, 0, 3.0), 16000)
    samples += np.random.default_rng(0).normal(0, 1e-3, len(samples))
    soundfile.write(tmp_path / "cut.wav", samples, 8000)
    return tmp_path / "cut.wav"


def extent(path):
    turns = read_rttm(path)
    return turns[0].start, turns[-1].end


def test_features_follow_the_settings_and_not_the_jobs(cli, voices, tmp_path):
    for jobs in 1, 2:
        out = tmp_path / f"{jobs}.ark"
        cli("features", voices, "--out", out, "--jobs", jobs, "--set", "frontend.deltas=1")
    assert (tmp_path / "1.ark").read_bytes() == (tmp_path / "2.ark").read_bytes()
    assert [frames.shape[1] for _, frames in read_archive(tmp_path / "1.scp")] == [40] * 8


def test_features_of_a_model(cli, cut, tmp_path):
    parts = [Part(str(n), GmmEmbedder(build_frontend(FrontendSettings(cepstra=n)))) for n in (5, 7)]
    System(parts, None, SystemSettings(), None).save(model := tmp_path / "m.sre")
    for more, width in ([], 15), (["--part", "7", "--set", "frontend.deltas=0"], 7):
        cli("features", cut, "--out", tmp_path / "f.ark", "--model", model, *more)
        assert dict(read_archive(tmp_path / "f.ark"))["cut"].shape[1] == width


def test_both_commands_follow_a_models_voice_detector(cli, cut, tmp_path):
    samples = soundfile.read(cut)[0]
    samples[2000:10000] += 0.2 * np.sin(np.arange(8000) * 0.5)  # a beep
    soundfile.write(cut, samples, 8000)
    speech, released = SpeechSettings(detector="voice"), sre.load(RELEASED / "plda.sre")
    settings = replace(released.settings, speech=speech)
    system = replace(released, settings=settings, speech=build_speech_finder(speech, []))
    system.save(model := tmp_path / "m.sre")
    cli("features", cut, "--out", ark := tmp_path / "f.ark", "--model", model)
    assert system.extract(ark).array == pytest.approx(system.extract(cut).array, abs=1e-4)
    cli("sad", cut, "--out", rttm := tmp_path / "a.rttm", "--model", model)
    assert extent(rttm) == pytest.approx((2, 5), abs=0.5)
    seconds = sum(it.end - it.start for it in read_rttm(rttm))
    assert seconds == pytest.approx(len(dict(read_archive(ark))["cut"]) / 100, abs=0.01)
    for other in ("--method", "energy"), ("--set", "speech.detector=none"):
        cli("sad", cut, "--out", rttm, "--model", model, *other)
        assert extent(rttm)[0] < 1
    soundfile.write(cut, samples[:12000], 8000)
    assert "1 have none" in cli("sad", cut, "--out", rttm, "--model", model).err


def test_bad_files_are_named_after_the_rest_is_written(cli, cut, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(8000), 8000)
    out = tmp_path / "out" / "f.ark"
    assert "quiet.wav: silent" in cli("features", tmp_path, "--out", out, status=2).err
    assert list(dict(read_archive(out))) == ["cut"]
    cli("features", tmp_path, "--out", out, "--on-bad", "skip")
    cli("features", tmp_path / "quiet.wav", "--out", out, "--on-bad", "skip", status=2)
    assert list(dict(read_archive(out))) == ["cut"]


def test_sad_writes_rttm_and_a_plot(cli, cut, tmp_path):
    cli("sad", cut, "--out", tmp_path / "a.rttm", "--method", "gmm", "--plot", tmp_path / "a.png")
    assert extent(tmp_path / "a.rttm") == pytest.approx((2, 5), abs=0.5)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "iterated-gmm" in cli("sad", cut, "--out", tmp_path / "b", "--method", "x", status=2).err


def test_one_image_cannot_show_many_cuts(cli, voices, tmp_path):
    outcome = cli("sad", voices, "--out", tmp_path / "a", "--plot", tmp_path / "a.png", status=2)
    assert ".pdf" in outcome.err


def test_sad_of_a_call_hears_the_other_side(cli, tmp_path):
    ann, bob = (v / v.std() / 30 for v in (synthesise(n, 0, 0, 3.0) for n in (1, 2)))
    sides = np.c_[np.r_[ann, 0.3 * bob], np.r_[0.3 * ann, bob]]
    soundfile.write(tmp_path / "call.wav", sides, 8000)
    cli("sad", f"{tmp_path}/call.wav:B", "--out", tmp_path / "b.rttm", "--method", "multi-band")
    assert extent(tmp_path / "b.rttm") == pytest.approx((3, 6), abs=0.5)


def test_own_labels_by_option_or_in_the_data_directory(cli, cut, tmp_path):
    (rttm := tmp_path / "own.rttm").write_text("SPEAKER cut 1 0.5 1.0\n")
    (tmp_path / "wav.scp").write_text(f"cut {cut}\n")
    cli("features", tmp_path, "--out", tmp_path / "a.ark", "--labels", rttm)
    cli("sad", tmp_path, "--out", tmp_path / "utt2speech", "--labels", rttm)
    cli("features", tmp_path, "--out", tmp_path / "b.ark")
    assert len(dict(read_archive(tmp_path / "a.ark"))["cut"]) == 100
    assert (tmp_path / "a.ark").read_bytes() == (tmp_path / "b.ark").read_bytes()
    cli("sad", tmp_path, "--out", tmp_path / "found.rttm", "--method", "energy")
    assert extent(tmp_path / "found.rttm") == pytest.approx((2, 5), abs=0.5)


def test_a_trained_detector_finds_speech(cli, voices, cut, tmp_path):
    cli("train-sad", voices, "--out", tmp_path / "own.sre")
    for method in "gmm", "mlp":
        out = tmp_path / f"{method}.rttm"
        cli("sad", cut, "--out", out, "--model", tmp_path / "own.sre", "--method", method)
        assert extent(out) == pytest.approx((2, 5), abs=0.5)


def test_a_new_voice_detector_can_join_the_small_ones_of_a_file(cli, voices, cut, tmp_path):
    bundled, out = bundled_path("sad.sre"), tmp_path / "own.sre"
    cli("train-sad", voices, "--from", bundled, "--music", cut, "--mixtures", 30, "--out", out)
    old, new = load_model(bundled, SadModel), load_model(out, SadModel)
    assert digest(new.weights, new.speech) == digest(old.weights, old.speech)
    assert digest(new.voice) != digest(old.voice)
