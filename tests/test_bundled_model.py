"""The model that ships with the package."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import sre
from sre.core.segment import Segment
from sre.io.bundled import bundled_path
from sre.system.settings import read_settings

RECIPE = Path(__file__).parents[1] / "recipes/default-model/bundled.toml"
RELEASED_EXTRACTORS = [
    "91cb2427cde33f03",
    "1946e5d3dcedec4c",
    "2f1396f5a2b5d820",
    "27199d195c72cbe5",
]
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


def test_it_is_small_calibrated_and_made_by_its_recipe(system):
    assert bundled_path("default.sre").stat().st_size <= 30_000_000
    recipe = read_settings(RECIPE, base=system.settings)
    assert system.calibrator and system.settings.calibration == recipe.calibration
    assert list(system.settings.parts) == list(recipe.parts)
    ours, wanted = (it.parts["network"].network for it in (system.settings, recipe))
    assert replace(ours, effects=()) == replace(wanted, effects=())  # which name folders


def test_it_keeps_the_extractors_that_stored_vectors_were_made_by(system):
    assert [part.fingerprint for part in system.parts[:4]] == RELEASED_EXTRACTORS


def test_commands_use_it_when_no_model_is_named(cli, tiny, tmp_path):
    verdict = json.loads(cli("verify", tiny.cut(0, 0), tiny.cut(0, 0, 1), "--json").out)
    assert verdict["calibrated"] and verdict["same_speaker"]
    cli("extract", tiny.test, "--out", tmp_path / "vectors.npz")
    assert sre.read_vectors(tmp_path / "vectors.npz").array.shape == (12, 200)
    cli("extract", tiny.test, "--part", "network", "--out", tmp_path / "vectors.npz")
    assert sre.read_vectors(tmp_path / "vectors.npz").array.shape == (12, 192)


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
    assert metrics.eer < 0.06 and metrics.cllr < 0.35  # its caution costs most on clean speech
