import logging
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import sre
from sre import SreError, Vectors
from sre.datasets.synthetic import synthesise
from sre.io.audio import write_audio
from sre.io.model_file import digest
from sre.training import train as training

UNCALIBRATED = {"calibration.method": "none"}
SMALL = {"ubm.components": 4, "ivector.rank": 4, "ivector.iterations": 0}


def eer(system, tiny):
    key = sre.read_trials(tiny.key)
    return sre.evaluate(system.score(tiny.enroll, tiny.test, key), key).eer


def files(work):
    return {path: path.stat().st_mtime_ns for path in work.rglob("*") if path.is_file()}


@pytest.fixture
def few(tiny, tmp_path):
    """Four speakers, in a folder that a test may change."""
    for speaker in sorted(tiny.train.iterdir())[:4]:
        shutil.copytree(speaker, tmp_path / "few" / speaker.name)
    return tmp_path / "few"


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(training, "open_workspace", lambda _: pytest.fail("work has begun"))


def test_the_example_in_the_manual(tiny, tmp_path):
    system = sre.train(tiny.train, backend="lcmv", work=tmp_path / "exp", config=tiny.plain)
    trials = sre.read_trials(tiny.key)
    scores = system.score(tiny.enroll, tiny.test, trials)
    assert sre.evaluate(scores, trials).eer < 0.25
    system.save(tmp_path / "mine.sre")
    system = sre.load(tmp_path / "mine.sre")
    np.testing.assert_array_equal(
        system.score(tiny.enroll, tiny.test, trials).values, scores.values
    )
    assert system.extract(tiny.test).array.shape == (12, 20)
    assert np.isfinite(system.verify(tiny.cut(0, 0), tiny.cut(0, 1)).llr)


@pytest.mark.parametrize("jobs", [1, 3])
def test_any_number_of_jobs_gives_the_same_model_and_scores(tiny, fused_model, jobs):
    system, usual = sre.train(tiny.train, config=tiny.fused, jobs=jobs), sre.load(fused_model)
    assert digest(system) == digest(usual)
    scores = system.score(tiny.enroll, tiny.test, jobs=jobs)
    np.testing.assert_array_equal(scores.values, usual.score(tiny.enroll, tiny.test).values)


def test_parts_share_what_their_settings_share(tiny, fused_model, few, caplog):
    mfcc, cosine, lpcc = sre.load(fused_model).parts
    assert mfcc.fingerprint == cosine.fingerprint != lpcc.fingerprint
    assert eer(sre.load(fused_model), tiny) < 0.2

    caplog.set_level(logging.INFO)
    changes = {"parts.cosine.extractor": "ipdf", "ipdf.corank": 2} | SMALL
    system = sre.train(few, config=tiny.fused, settings=changes)
    assert caplog.text.count("ubm took") == 2
    assert [part.dimension for part in system.parts] == [4, 240, 4]
    assert len(system.score(tiny.enroll, tiny.test)) == 72


def test_stages_one_at_a_time_give_the_model_of_one_run(tiny, plain_model):
    ubm = sre.train(tiny.train, config=tiny.plain, until="ubm")
    with pytest.raises(SreError, match="no extractor yet"):
        ubm.extract(tiny.test)
    extractor = sre.train(tiny.train, start=ubm, until="extractor")
    assert extractor.parts[0].embedder.ubm is ubm.parts[0].embedder.ubm
    with pytest.raises(SreError, match="no back-end yet"):
        extractor.score(tiny.enroll, tiny.test)
    assert digest(sre.train(tiny.train, start=extractor)) == digest(sre.load(plain_model))


def test_each_stage_takes_its_own_data(tiny, few):
    options = {"config": tiny.plain, "settings": UNCALIBRATED}
    part = sre.train(tiny.train, stage_data={"ubm": few}, **options).parts[0]
    ubm = sre.train(few, until="ubm", **options)
    assert digest(part) == digest(sre.train(tiny.train, start=ubm).parts[0])

    swapped = sre.train(few, stage_data={"extractor": tiny.train, "backend": tiny.train}, **options)
    assert digest(swapped.parts[0]) == digest(part)


def test_a_cohort_and_a_calibration_from_other_data(tiny, plain_model, few):
    system = sre.train(
        few,
        start=plain_model,
        settings={"normalisation.method": "s"},
        stage_data={"cohort": tiny.enroll, "calibration": tiny.train},
    )
    assert system.calibrator is not None  # which four speakers could not give
    without = sre.train(few, start=system)
    assert without.calibrator is None
    assert digest(without.parts[0].scorer.cohorts) != digest(system.parts[0].scorer.cohorts)


def test_from_keeps_only_the_stages_that_the_settings_leave(tiny, plain_model, few):
    old = sre.load(plain_model)
    new = sre.train(few, start=old, settings={"ivector.rank": 5}).parts[0]
    assert new.embedder.ubm is old.parts[0].embedder.ubm and new.dimension == 5
    new = sre.train(few, start=old, settings={"frontend.deltas": 1}).parts[0]
    assert new.embedder.ubm.gmm.means.shape == (16, 40)
    with pytest.raises(SreError, match="vectors cannot train that"):
        sre.train(old.extract(few), start=old, settings={"ivector.rank": 5})


def test_work_is_reused_for_a_new_back_end_and_not_for_new_audio(tiny, few, tmp_path):
    def train(**options):
        return sre.train(few, config=tiny.plain, settings=SMALL, work=tmp_path / "work", **options)

    first, stored = train(), files(tmp_path / "work")
    assert train(backend="cosine").parts[0].fingerprint == first.parts[0].fingerprint
    assert files(tmp_path / "work") == stored

    for path in (tmp_path / "work").glob("features-*/0.frames"):
        path.unlink()
    assert digest(train()) == digest(first)

    (changed := next(few.rglob("*.wav"))).unlink()
    write_audio(changed, synthesise(0, 9, 9, 3), 8000)  # of the same size
    fresh = sre.train(few, config=tiny.plain, settings=SMALL)
    assert digest(train()) == digest(fresh) != digest(first)


def test_work_follows_the_files_behind_pipes_and_tries_failures_again(tiny, few, tmp_path):
    cuts, data, program = sre.read_data(few), tmp_path / "data", tmp_path / "bin/reader"
    data.mkdir(), program.parent.mkdir()
    lines = [f"{cut.id} cat '{cut.audio}' |\n" for cut in cuts]
    lines[0] = f"{cuts[0].id} PATH={program.parent}:$PATH reader {cuts[0].audio} |\n"
    (data / "wav.scp").write_text("".join(lines))

    def train(work=tmp_path / "work"):
        options = {"config": tiny.plain, "settings": SMALL, "until": "ubm", "allow_pipes": True}
        return digest(sre.train(data, work=work, **options))

    lacking = train()
    program.symlink_to(shutil.which("cat"))
    whole = train()
    assert lacking != whole == train(None)
    cuts[1].audio.unlink()
    write_audio(cuts[1].audio, synthesise(0, 9, 9, 3), 8000)
    assert whole != train() == train(None)


def test_bad_files_are_skipped_and_listed_once(tiny, few, caplog):
    write_audio(few / "speaker000/silent.wav", np.zeros(8000), 8000)
    (few / "speaker001/broken.wav").write_bytes(b"RIFF")
    shutil.copy(tiny.cut(0, 0), os.fsdecode(bytes(few / "speaker001") + b"/caf\xe9.wav"))
    assert sre.train(few, config=tiny.fused, settings=SMALL).parts[2].scorer
    skipped = [line for line in caplog.messages if line.startswith("skipped")]
    assert len(skipped) == 2 and "silent.wav" in skipped[0] and "broken.wav" in skipped[1]
    with pytest.raises(SreError, match=r"no training cut can be used.*silent\.wav"):
        sre.train(few / "speaker000/silent.wav", config=tiny.plain, until="ubm")


@pytest.mark.parametrize("recipe", ["default", "fused"])
def test_one_cut_for_every_speaker_fails_before_any_work(tiny, recipe, no_work):
    cuts, config = sre.read_data(tiny.train), getattr(tiny, recipe, None)
    for some in cuts[::6], cuts[:6]:
        with pytest.raises(SreError, match="speakers, some with two or more cuts"):
            sre.train(some, config=config)


def test_the_default_recipe_on_too_few_speakers_works_and_says_what_it_lacks(tiny, few, caplog):
    system = sre.train(few)
    assert system.calibrator is None and "uncalibrated: calibration needs" in caplog.text
    assert np.isfinite(system.score(tiny.enroll, tiny.test).values).all()


def test_the_default_recipe_needs_no_labels_with_lcmv(tiny, few):
    unlabelled = [replace(cut, labels={}) for cut in sre.read_data(few)]
    system = sre.train(unlabelled, backend="lcmv", settings=SMALL)
    assert np.isfinite(system.score(tiny.enroll, tiny.test).values).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": "plda"}, "the stages are ubm"),
        ({"stage_data": {"cohort": "nowhere"}}, "nowhere: no such file"),
        ({"start": "nowhere.sre"}, "no such model file"),
        ({"config": "nowhere.toml"}, "cannot read the settings"),
        ({"backend": "pdla"}, "choose from cosine"),
        ({"settings": {"calibration.method": ["mlp"] * 9}}, "one for each"),
        ({"settings": UNCALIBRATED | {"known_speakers.out_of_set": 0.5}}, "needs a calibration"),
    ],
)
def test_mistakes_fail_before_any_work(tiny, options, message, no_work):
    with pytest.raises(SreError, match=message):
        sre.train(tiny.train, **options)


def test_a_file_replaces_the_default_recipe_unless_it_only_names_a_cluster(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr("sre.training.start.DEFAULT_CONFIG", tiny.fused)
    (tmp_path / "queue.toml").write_text("[cluster]\nkind = 'pbs'")
    cuts = sre.read_data(tiny.train)
    for config, parts in (None, 3), (tiny.plain, 1), (tmp_path / "queue.toml", 3):
        chosen = training.choose_settings(config, None, None, None, cuts)
        assert len(chosen.parts) == parts
    assert chosen.cluster.kind == "pbs"


def test_a_part_keeps_its_own_back_end_against_the_general_one(tiny, fused_model):
    vectors = sre.load(fused_model).extract(tiny.train, part="all")
    changes = {"parts.lpcc.backend.name": "mvdr"} | UNCALIBRATED
    system = sre.train(vectors, start=fused_model, backend="cosine", settings=changes)
    assert [it.backend.name for it in system.settings.parts.values()] == ["cosine"] * 2 + ["mvdr"]
    with pytest.raises(SreError, match="lack the part lpcc"):
        sre.train(sre.load(fused_model).extract(tiny.train), start=fused_model)


@pytest.mark.parametrize("backend", ["cosine", "mvdr", "lcmv", "plda", "svm", "graph"])
def test_swapping_the_back_end_on_vectors_still_scores_audio(tiny, plain_model, backend):
    vectors = sre.load(plain_model).extract(tiny.train)
    system = sre.train(vectors, start=plain_model, backend=backend, settings=UNCALIBRATED)
    assert eer(system, tiny) < 0.35


@pytest.mark.parametrize("part", ["mfcc", "all"])
def test_default_training_on_vectors(tiny, fused_model, part):
    train, enroll, test = (
        sre.load(fused_model).extract(it, part=part) for it in (tiny.train, tiny.enroll, tiny.test)
    )
    system = sre.train(train)
    scores = system.score(enroll, test, tiny.key)
    assert scores.calibrated and sre.evaluate(scores, scores.trials).eer < 0.25
    with pytest.raises(SreError, match="trained on vectors"):
        system.score(tiny.enroll, tiny.test)


def test_few_long_vectors_with_constant_and_repeated_dimensions():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(25), 4)
    array = (rng.normal(size=(25, 512))[speakers] + rng.normal(size=(100, 512))).astype("f4")
    array[:, 0], array[:, 1] = 7, array[:, 2]
    vectors = Vectors([f"c{n}" for n in range(100)], array, {"speaker": speakers.astype(str)})
    scores = sre.train(vectors).score(vectors, vectors)
    best = scores.values.reshape(25, 100).argmax(axis=0)
    assert np.array(scores.trials.models)[best].tolist() == speakers.astype(str).tolist()
    with pytest.raises(SreError, match="two or more cuts"):
        sre.train(vectors.take(slice(None, None, 4)))


def test_default_training_on_stored_features(cli, tiny, fused_model, tmp_path):
    for name in "train", "enroll", "test":
        cli("features", getattr(tiny, name), "--out", tmp_path / name / "feats.ark")
        cuts = sre.read_data(getattr(tiny, name))
        lines = [f"{cut.id} {cut.labels['speaker']}\n" for cut in cuts]
        (tmp_path / name / "utt2spk").write_text("".join(lines))
    system = sre.train(tmp_path / "train")
    scores = system.score(tmp_path / "enroll", tmp_path / "test", tiny.key)
    assert len(system.parts) == 1 and sre.evaluate(scores, scores.trials).eer < 0.3

    with pytest.raises(SreError, match="trained on stored features"):
        system.extract(tiny.test)
    with pytest.raises(SreError, match="this model has several"):
        sre.load(fused_model).score(tmp_path / "enroll", tmp_path / "test")


def test_limits_hold_a_chosen_rank_and_the_extractors_cuts(tiny, caplog):
    copies = [{"name": "noisy", "repeat": 3, "effects": [{"effect": "noise"}]}]
    limits = {"ivector.rank": "auto", "ivector.most": 3, "ivector.cuts": 100}
    with caplog.at_level("INFO", "sre"):
        system = sre.train(
            tiny.train, config=tiny.plain, settings=limits | {"augment.copies": copies}
        )
    assert system.parts[0].dimension == 3
    assert "rank 3, for 100 cuts" in caplog.text


def test_vectors_that_wait_on_disk_give_the_same_model(tiny, monkeypatch):
    usual = sre.train(tiny.train, config=tiny.fused)
    monkeypatch.setattr("sre.training.stages.MOST_IN_MEMORY", 0)
    assert usual.calibrator and digest(sre.train(tiny.train, config=tiny.fused)) == digest(usual)
