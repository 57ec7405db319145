import shutil
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest

import sre
from sre import BadCuts, SreError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "speakers"


@pytest.fixture
def enroll(path, fused_model):
    add = partial(sre.enroll, path, system=fused_model)
    return lambda *data, **options: Counter(add(*data, **options).label("speaker").tolist())


@pytest.mark.parametrize("name", ["speakers", "staff.csv", "staff.ark", "my staff.sre"])
def test_saved_speakers_score_as_their_audio_does(tiny, fused_model, tmp_path, name):
    system = sre.load(fused_model)
    for speaker in sorted(tiny.enroll.iterdir()):
        sre.enroll(tmp_path / name, speaker, speaker=speaker.name, system=system)
    saved, heard = (system.score(it, tiny.test) for it in (tmp_path / name, tiny.enroll))
    assert saved.trials.models == heard.trials.models
    np.testing.assert_allclose(saved.values, heard.values, atol=5e-3)
    assert [it.name for it in tmp_path.iterdir() if it.suffix != ".lock"] == [name]


def test_adding_a_cut_again_changes_nothing(enroll, path, tiny):
    assert set(enroll(tiny.enroll).values()) == {2}
    before = sre.read_vectors(path)
    enroll(tiny.enroll), enroll(tiny.cut(0, 0)), enroll(tiny.cut(1, 0), speaker="speaker101")
    after = sre.read_vectors(path)
    assert after.ids == before.ids and (after.array == before.array).all()


def test_different_files_with_one_id_all_survive(enroll, path, tiny):
    assert enroll([tiny.cut(0, 0), tiny.cut(0, 1)], speaker="Ann Lee") == {"Ann_Lee": 2}
    assert enroll(tiny.cut(1, 0), speaker="Bo") == {"Ann_Lee": 2, "Bo": 1}
    assert sre.read_vectors(path).ids == ["cut0", "cut0~2", "cut0~3"]
    assert len(enroll([tiny.cut(2, 0), tiny.cut(3, 0)])) == 4  # nameless, and not taken for one


def test_removing_replacing_and_emptying(enroll, path, tiny, plain_model):
    enroll(tiny.cut(0, 0), speaker="Ann Lee"), enroll(tiny.cut(1, 0), speaker="Bo")
    with pytest.raises(SreError, match="has no Cy, but Ann_Lee, Bo"):
        enroll(remove=["Bo", "Cy"])
    assert enroll(tiny.cut(1, 1), speaker="Bo", remove="Bo") == {"Ann_Lee": 1, "Bo": 1}
    assert enroll(remove=["Ann Lee", "Bo"]) == {} == enroll()
    with pytest.raises(SreError, match="no vectors"):
        sre.load(plain_model).identify(path, tiny.test)
    assert enroll(tiny.cut(2, 0), speaker="Cy", system=plain_model) == {"Cy": 1}


def test_bad_audio_costs_nothing_else(enroll, tiny, tmp_path):
    (bad := tmp_path / "bad.wav").write_bytes(b"RIFF")
    with pytest.raises(BadCuts, match="the rest is done"):
        enroll([bad, tiny.cut(0, 0)], speaker="Ann")
    with pytest.raises(BadCuts, match="no result"):
        enroll(bad, speaker="Ann", remove="Ann", on_bad="skip")
    assert enroll() == {"Ann": 1}


def test_other_files_and_other_models_are_left_alone(enroll, path, tiny, plain_model, tmp_path):
    sre.write_vectors(tmp_path / "vectors.npz", sre.load(plain_model).extract(tiny.test))
    enroll(tiny.cut(0, 0))
    (tmp_path / "damaged").write_bytes(path.read_bytes()[:-30])
    others = [shutil.copy(it, tmp_path) for it in (plain_model, tiny.key, tiny.cut(0, 0))]
    for other in tmp_path / "vectors.npz", tmp_path / "damaged", *map(type(path), others), path:
        before = other.read_bytes()
        with pytest.raises(SreError, match=r"left alone|not be read as speakers|another model"):
            sre.enroll(other, tiny.cut(1, 0), system=plain_model)
        assert other.read_bytes() == before


def test_two_processes_at_once_lose_nothing(enroll, path, tiny, fused_model, tmp_path):
    sre.write_vectors(tmp_path / "v.npz", sre.load(fused_model).extract(tiny.train, part="all"))
    script = """
import sys, sre
path, vectors, model, half = sys.argv[1:]
vectors, system = sre.read_vectors(vectors), sre.load(model)
for row in range(int(half), 40, 2):
    sre.enroll(path, vectors.take([row]), system=system)
"""
    command = [sys.executable, "-c", script, path, tmp_path / "v.npz", fused_model]
    runs = [subprocess.Popen([*command, half]) for half in "01"]
    assert [run.wait() for run in runs] == [0, 0]
    assert sum(enroll().values()) == 40
