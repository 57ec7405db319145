import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import sre
from sre import BadCuts, SreError
from sre.scoring.scorer import Scorer
from sre.system.part import RELEASED_WIDTHS
from tests.backends.population import enroll_and_test, sample

RELEASED = Path(__file__).parents[1] / "released"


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


@pytest.fixture(scope="module")
def system(fused_model):
    return sre.load(fused_model)


@pytest.fixture(scope="module")
def vectors(system, tiny):
    """Of the enrolment and of the tests."""
    return [system.extract(it, part="all") for it in (tiny.enroll, tiny.test)]


def llrs(answers):
    """(speakers, tests), for answers that list everyone."""
    by_name = [sorted(answer.matches, key=lambda it: it.speaker) for answer in answers]
    return np.array([[match.llr for match in matches] for matches in by_name]).T


@pytest.mark.parametrize("in_file", [False, True])
def test_speakers_are_enrolled_verified_searched_and_removed(system, tiny, vectors, path, in_file):
    expected = system.score(*vectors).values.reshape(6, 12)
    gallery = sre.Gallery(path if in_file else None, system)
    assert not gallery and not path.exists()
    gallery.enroll(tiny.enroll)
    assert len(gallery) == 6 and "speaker102" in gallery
    for _ in range(2):  # before and after its rows are ready
        verdict = gallery.verify("speaker102", tiny.cut(3, 1))
        assert verdict.llr == pytest.approx(expected[2, 6], abs=5e-3) and verdict.enroll_seconds > 3
        np.testing.assert_allclose(llrs(gallery.identify(tiny.test, top=6)), expected, atol=5e-3)
    gallery.remove("speaker102")
    remaining = np.delete(expected, 2, axis=0)
    np.testing.assert_allclose(llrs(gallery.identify(vectors[1], top=6)), remaining, atol=5e-3)
    with pytest.raises(SreError, match="has no speaker102"):
        gallery.verify("speaker102", tiny.cut(3, 1))


def test_rows_are_made_once_and_follow_another_process(system, vectors, path, monkeypatch):
    enrolled, enrol = [], Scorer.enrol
    monkeypatch.setattr(Scorer, "enrol", lambda *it: enrolled.append(it[2]) or enrol(*it))
    gallery = sre.Gallery(path, system)
    gallery.enroll(vectors[0])
    gallery.identify(vectors[1]), gallery.identify(vectors[1])
    gallery.verify("speaker100", vectors[1].take([0]))
    assert len(enrolled) == len(system.parts)
    sre.Gallery(path).remove("speaker100")
    assert len(gallery.identify(vectors[1], top=9)[0].matches) == 5


@pytest.mark.parametrize(
    "settings",
    [
        {"backend.plda.mmi": "multiclass"},
        {"normalisation.method": "t", "normalisation.t_cohort": "targets"},
        {"backend.name": "svm", "backend.svm.rest": "background+enrolled"},
    ],
)
def test_models_that_compete_meet_everyone_who_is_enrolled_now(settings, path):
    system = sre.train(sample(40, 4), settings=settings | {"calibration.method": "none"})
    enroll, test = enroll_and_test(8)
    gallery = sre.Gallery(path, system)
    gallery.enroll(enroll.take(slice(15)))
    fewer = llrs(gallery.identify(test, top=8))
    gallery.enroll(enroll.take(slice(15, None)))
    expected = system.score(enroll, test).values.reshape(8, -1)
    name, one = enroll.label("speaker")[0], test.take([0])
    for verdict in gallery.verify(name, one), system.verify(path, one, speaker=name):
        assert verdict.llr == pytest.approx(expected[0, 0], abs=1e-3)
    np.testing.assert_allclose(llrs(gallery.identify(test, top=8)), expected, atol=1e-3)
    assert np.abs(fewer - expected[:5]).max() > 0.01


@pytest.mark.parametrize("backend", ["svm", "graph", "lcmv"])
def test_the_file_keeps_rows_that_are_slow_to_make(backend, path, monkeypatch):
    settings = {"backend.name": backend, "calibration.method": "none"}
    system, (enroll, test) = sre.train(sample(40, 4), settings=settings), enroll_and_test(6)
    adapted, names = system.adapt(sample(30, 2)), sorted(set(enroll.label("speaker").tolist()))
    expected = [it.score(enroll, test).values for it in (system, adapted)]
    cosines = system.score(enroll, test, backend="cosine").values
    kind, made = type(system.parts[0].scorer.backends["all"]), []
    make = kind.model_rows
    monkeypatch.setattr(kind, "model_rows", lambda *it: made.extend(it[2].names) or make(*it))

    sre.enroll(path, enroll.take(slice(16)), system=system)
    sre.enroll(path, enroll.take(slice(16, None)), system=system)  # more of the last speaker
    np.testing.assert_allclose(system.score(path, test).values, expected[0], atol=1e-3)
    answers = sre.Gallery(path, system).identify(test, top=6)
    np.testing.assert_allclose(llrs(answers).ravel(), expected[0], atol=1e-3)
    verdict = system.verify(path, test.take([0]), speaker=names[0])
    assert verdict.llr == pytest.approx(expected[0][0], abs=1e-3) and made == [*names, names[-1]]
    np.testing.assert_allclose(adapted.score(path, test).values, expected[1], atol=1e-3)
    np.testing.assert_allclose(
        system.score(path, test, backend="cosine").values, cosines, atol=1e-4
    )
    sre.enroll(path, remove=names[2])
    assert names[2].encode() not in path.read_bytes()


def test_verify_takes_a_name_from_a_file_or_a_folder(cli, tiny, fused_model, path):
    model, test = ("--model", fused_model), tiny.cut(2, 1)
    cli("enroll", tiny.enroll, "--out", path, *model)
    alone = cli("verify", tiny.enroll / "speaker102", test, "--json", *model).out
    for speakers in path, tiny.enroll:
        named = cli("verify", speakers, test, "--speaker", "speaker102", "--json", *model).out
        assert json.loads(named)["llr"] == pytest.approx(json.loads(alone)["llr"], abs=5e-3)
        assert "has no Cy" in cli("verify", speakers, test, "--speaker", "Cy", *model, status=2).err
    assert "pick one with --speaker" in cli("verify", path, test, *model, status=2).err


def test_a_name_is_the_same_with_either_form_of_an_accent(system, vectors):
    gallery = sre.Gallery(system=system)
    gallery.enroll(vectors[0].take([0]), "Jose\u0301 B")
    gallery.enroll(vectors[0].take([1]), "Jos\u00e9 B")
    assert list(gallery.speakers.values()) == [2] and "Jos\u00e9 B" in gallery
    gallery.remove("Jos\u00e9 B")
    assert not gallery


@pytest.fixture
def bundle(monkeypatch):
    """Makes a model file the bundled one."""
    return lambda path: monkeypatch.setattr("sre.system.system.bundled_path", lambda _: path)


def test_an_adapted_model_left_unnamed_is_not_replaced_by_the_bundled_one(
    cli, tiny, system, fused_model, vectors, bundle, tmp_path
):
    bundle(fused_model)
    adapted = system.adapt(system.extract(tiny.train, part="all"))
    adapted.save(named := tmp_path / "ours.sre")
    ours, plain, copied = tmp_path / "ours", tmp_path / "plain", tmp_path / "copied"
    for path, model in (ours, named), (plain, None), (copied, fused_model):
        sre.enroll(path, vectors[0], system=model)
    for command in (
        ("identify", ours, tiny.test),
        ("score", ours, tiny.test, "--out", tmp_path / "scores"),
        ("verify", ours, tiny.cut(0, 1), "--speaker", "speaker100"),
        ("enroll", tiny.cut(0, 1), "--out", ours),
    ):
        assert f"made with {named}" in cli(*command, status=2).err
    assert json.loads(cli("info", ours, "--json").out)["model"] == str(named)
    for path in plain, copied:
        assert len(sre.load().identify(path, vectors[1])) == 12
    for path in ours, plain:
        scores = sre.load(named).score(path, vectors[1])
        np.testing.assert_allclose(scores.values, adapted.score(*vectors).values, atol=5e-3)


def test_a_released_file_is_read_as_it_is_and_migrated_whole_when_changed(tmp_path):
    path, model = Path(shutil.copy(RELEASED / "speakers", tmp_path)), RELEASED / "fusion.sre"
    path.chmod(0o644)
    old, system = sre.read_vectors(path), sre.load(model)
    before = system.score(path, RELEASED / "test").values
    assert sre.Gallery(path).speakers and path.read_bytes() == (RELEASED / "speakers").read_bytes()
    sre.enroll(path, RELEASED / "enroll", system=model)  # the same cuts
    new = sre.read_vectors(path)
    assert path.read_bytes().startswith(b"SQLite") and path.stat().st_mode & 0o777 == 0o600
    assert (new.ids, new.fingerprint) == (old.ids, old.fingerprint)
    np.testing.assert_equal([new.array, new.quality], [old.array, old.quality])
    np.testing.assert_equal(new.labels | {"enrolled": old.labels["enrolled"]}, old.labels)
    np.testing.assert_array_equal(system.score(path, RELEASED / "test").values, before)


class TestAfterTheBundledModelChanged:
    """Old vectors hold the system's first embedder after one that it lacks, and not its second."""

    @pytest.fixture
    def old(self, system, vectors, monkeypatch):
        kept = system.parts[0]
        for name in list(RELEASED_WIDTHS):
            monkeypatch.delitem(RELEASED_WIDTHS, name)
        monkeypatch.setitem(RELEASED_WIDTHS, "dropped", 5)
        monkeypatch.setitem(RELEASED_WIDTHS, kept.fingerprint, kept.dimension)
        dropped = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float32)
        array = np.hstack([dropped, vectors[0].array[:, : kept.dimension]])
        return replace(vectors[0], array=array, fingerprint=f"dropped+{kept.fingerprint}")

    @pytest.fixture
    def released(self, old, tmp_path, bundle, fused_model):
        """A file of format 1 with the first three speakers."""
        bundle(fused_model)
        marked = replace(old, labels=old.labels | {"enrolled": np.full(12, "yes")})
        sre.write_vectors(tmp_path / "old.npz", marked.take(slice(6)))
        return (tmp_path / "old.npz").rename(tmp_path / "old")

    @pytest.fixture
    def expected(self, system, tiny, vectors):
        """With the first embedder alone, and with both."""
        enrolments = system.extract(tiny.enroll), vectors[0]
        return [system.score(it, vectors[1]).values.reshape(6, 12) for it in enrolments]

    def test_vectors_are_scored_with_the_shared_parts(self, system, old, vectors, expected):
        scores = system.score(old, vectors[1])
        assert scores.calibrated and np.abs(expected[0] - expected[1]).max() > 0.5
        np.testing.assert_allclose(scores.values, expected[0].ravel(), atol=5e-3)
        gallery = sre.Gallery(system=system)
        gallery.enroll(old)
        np.testing.assert_allclose(
            llrs(gallery.identify(vectors[1], top=6)), expected[0], atol=5e-3
        )

    def test_old_and_new_speakers_are_each_scored_with_what_they_have(
        self, released, old, tiny, vectors, expected
    ):
        np.testing.assert_allclose(
            llrs(sre.load().identify(released, tiny.test)), expected[0][:3], atol=5e-3
        )
        sre.enroll(released, vectors[0].take(slice(6, None)))
        mixed = np.vstack([expected[0][:3], expected[1][3:]])
        np.testing.assert_allclose(
            llrs(sre.Gallery(released).identify(tiny.test, top=6)), mixed, atol=5e-3
        )
        scores = sre.load().score(released, vectors[1], tiny.key)
        np.testing.assert_allclose(scores.values, mixed.ravel(), atol=5e-3)
        sre.enroll(released, remove=["speaker103", "speaker104", "speaker105"])
        np.testing.assert_array_equal(sre.read_vectors(released).array, old.array[:6])

    def test_a_new_cut_gives_an_old_speaker_the_new_part(self, released, vectors, expected):
        gallery, cut, test = sre.Gallery(released), vectors[1].take([0]), vectors[1].take([1])
        gallery.enroll(cut, "speaker100")
        verdict = gallery.verify("speaker100", test)
        assert verdict.enroll_seconds == pytest.approx(cut.quality["duration"][0], abs=0.01)
        assert verdict.llr == pytest.approx(llrs(gallery.identify(test))[0, 0], abs=5e-3)
        assert verdict.llr > 0 and abs(verdict.llr - expected[0][0, 1]) > 0.1

    def test_removal_alone_migrates_and_keeps_every_part(self, released, old):
        sre.enroll(released, remove="speaker100")
        np.testing.assert_array_equal(sre.read_vectors(released).array, old.array[2:6])
        assert b"speaker100" not in released.read_bytes()
