"""Files that the first release wrote (see write_files.py) open whole, and give its scores."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import sre
from sre.frontend.sad.trained import SadModel
from sre.io.model_file import load_model

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
SYSTEMS = sorted(EXPECTED.keys() - {"calibrator"})


def released(name):
    return pytest.approx(EXPECTED[name]["scores"], rel=1e-3, abs=1e-3)


def scores(system, name):
    if name == "backend-only":
        return system.score(HERE / "enroll.npz", HERE / "test.npz").values
    known = {"speaker100": {"gender": "f"}, "speaker101": {"gender": "m"}}
    enroll = [
        replace(cut, labels=cut.labels | known[cut.labels["speaker"]])
        for cut in sre.read_data(HERE / "enroll")
    ]
    return system.score(enroll, HERE / "test").values


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_model_gives_its_scores_before_and_after_saving(name, tmp_path):
    system = sre.load(HERE / f"{name}.sre")
    assert scores(system, name) == released(name)
    system.save(tmp_path / "again.sre")
    again = sre.load(tmp_path / "again.sre")
    assert scores(again, name) == released(name)
    assert [part.fingerprint for part in again.parts] == EXPECTED[name]["fingerprints"]


@pytest.mark.parametrize(
    ("name", "enroll", "test"),
    [
        ("plda", "enroll.npz", "test.npz"),
        ("plda", "enroll.npz", "test.ark"),
        ("plda", "enroll", "test.npz"),
        ("fusion", "speakers", "test"),
        ("fusion", "speakers", "fusion-test.npz"),
        ("adapted", "adapted-speakers", "test"),
    ],
)
def test_vectors_and_speakers_give_the_scores_of_their_audio(name, enroll, test):
    assert sre.load(HERE / f"{name}.sre").score(HERE / enroll, HERE / test).values == released(name)


def test_a_calibrator_gives_its_ratios(cli, tmp_path):
    model = HERE / "calibrator.sre"
    cli("calibrate", HERE / "raw.scores", "--model", model, "--out", tmp_path / "llrs")
    assert sre.read_scores(tmp_path / "llrs").values == released("calibrator")


def test_an_unfinished_model_can_be_finished(tiny):
    start = sre.load(HERE / "ubm-only.sre")
    system = sre.train(tiny.enroll, start=start, until="extractor")
    assert system.extract(HERE / "test").dimension == 6


def test_a_speech_detector_opens():
    assert len(load_model(HERE / "detector.sre", SadModel).speech) == 2
