"""The model that ships with the package."""

import csv
import json

import numpy as np
import pytest

import sre
from sre.core.segment import Segment
from sre.io.bundled import bundled_path
from sre.system.settings import DEFAULT_CONFIG, read_settings

TIME = np.arange(48000) / 8000
HISS = np.random.default_rng(0).standard_normal(len(TIME))


def notes(*steps):
    """A harmonic chord, struck three times a second."""
    pitch = 220 * 2 ** (np.floor(3 * TIME) * 5 % 12 / 12)
    waves = [np.sin(2 * np.pi * pitch * step * k * TIME) / k for step in steps for k in (1, 2, 3)]
    return sum(waves) * np.exp(-4 * (3 * TIME % 1)) / 6


NO_VOICE = {
    "silence": np.zeros(len(TIME)),
    "hiss": HISS / 10,
    "bursts": HISS * (1.1 + np.sin(25 * TIME)) / 10,
    "beeps": np.sin(2 * np.pi * 900 * TIME) * (TIME % 0.5 < 0.25) / 2 + HISS / 300,
    "melody": notes(1),
    "chords": notes(1, 1.26, 1.5),
}


@pytest.fixture(scope="module")
def system():
    return sre.load()


def test_it_is_small_calibrated_and_made_by_the_default_recipe(system):
    assert bundled_path("default.sre").stat().st_size <= 30_000_000
    assert system.calibrator and system.settings == read_settings(DEFAULT_CONFIG)


def test_commands_use_it_when_no_model_is_named(cli, tiny, tmp_path):
    verdict = json.loads(cli("verify", tiny.cut(0, 0), tiny.cut(0, 0, 1), "--json").out)
    assert verdict["calibrated"] and verdict["same_speaker"]
    cli("extract", tiny.test, "--out", tmp_path / "vectors.npz")
    assert sre.read_vectors(tmp_path / "vectors.npz").array.shape == (12, 200)


def test_it_tells_synthetic_voices_apart(system, tiny):
    key = sre.read_trials(tiny.key)
    assert sre.evaluate(system.score(tiny.enroll, tiny.test, key), key).eer < 0.25


@pytest.mark.parametrize("name", NO_VOICE)
def test_sounds_without_a_voice_are_refused_or_give_no_evidence(system, tiny, name):
    sound = NO_VOICE[name], 8000
    for other in sound, tiny.cut(0, 0):
        try:
            assert abs(system.verify(other, sound).llr) < 1
        except sre.SreError as error:
            assert "silent" in str(error) or "no speech" in str(error)


def test_it_tells_real_speakers_apart_across_sessions(system, shared):
    with open(shared / "corpus/segments.tsv") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["role"] == "test"]
    rows = list({(row["speaker"], row["session"]): row for row in rows}.values())
    cuts = [
        Segment(
            it["utt"], shared / "corpus" / it["path"], None, float(it["start"]), float(it["end"])
        )
        for it in rows
    ]
    ids, speakers = [it["utt"] for it in rows], np.array([it["speaker"] for it in rows])
    key = sre.Trials(ids, ids, targets=(speakers[:, None] == speakers).ravel())
    key = key.take(~np.eye(len(ids), dtype=bool).ravel())
    metrics = sre.evaluate(system.score(cuts, cuts, key), key)
    assert metrics.eer < 0.06 and metrics.cllr < 0.3
