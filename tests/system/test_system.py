import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace as changed

import sre
from sre import BadCuts, SreError, Trials, Vectors
from sre.io.audio import resample, write_audio
from sre.scoring.known_speakers import bayes_rule
from sre.system import sources
from sre.system.decisions import Verdict, identification
from sre.system.settings import read_settings

ROUNDING = {"atol": 5e-3}


@pytest.fixture(scope="module")
def system(fused_model):
    return sre.load(fused_model)


@pytest.fixture(scope="module")
def matrix(system, tiny):
    """(6 speakers, 12 tests)."""
    return system.score(tiny.enroll, tiny.test).values.reshape(6, 12)


@pytest.fixture
def spoilt(tiny, tmp_path):
    """The tests, with the first three silent, 10 ms long and NaN."""
    folder = shutil.copytree(tiny.test, tmp_path / "test")
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 80)
    faults = np.zeros(8000), noise, np.full(8000, np.nan)
    for path, samples in zip(sorted(folder.rglob("*.wav")), faults, strict=False):
        soundfile.write(path, samples, 8000, "FLOAT")
    return folder


def test_audio_and_saved_vectors_give_the_same_scores(system, tiny, matrix, tmp_path):
    for name in "enroll.npz", "test.ark":
        vectors = system.extract(getattr(tiny, name.split(".")[0]), part="all")
        sre.write_vectors(tmp_path / name, vectors)
    assert vectors.dimension == 20 + 12
    for test in tmp_path / "test.ark", tiny.test:
        scores = system.score(tmp_path / "enroll.npz", test)
        np.testing.assert_allclose(scores.values, matrix.ravel(), **ROUNDING)


def test_the_first_embedders_vectors_are_scored_alone_and_calibrated(system, tiny, caplog):
    scores = system.score(system.extract(tiny.enroll), tiny.test, tiny.key)
    assert "parts mfcc, cosine alone" in caplog.text
    assert scores.calibrated and sre.evaluate(scores, scores.trials).cllr < 0.8
    with pytest.raises(SreError, match="different parts"):
        system.score(system.extract(tiny.enroll), system.extract(tiny.test, part="lpcc"))
    with pytest.raises(SreError, match="choose from mfcc, cosine, lpcc"):
        system.extract(tiny.test, part="plp")


def test_another_extractors_vectors_are_refused_and_a_strangers_go_by_size(
    tiny, plain_model, system
):
    plain, other = sre.load(plain_model), system.extract(tiny.test)
    assert other.dimension == plain.parts[0].dimension
    with pytest.raises(SreError, match="another extractor"):
        plain.score(other, other)
    assert len(plain.score(tiny.enroll, Vectors(other.ids, other.array))) == 72
    with pytest.raises(SreError, match="dimension 19, and the model takes 20"):
        plain.score(tiny.enroll, Vectors(other.ids, other.array[:, 1:]))


def test_a_trial_alone_in_a_batch_and_twice_has_one_score(system, tiny, matrix):
    cuts = [tiny.cut(2, 0, 0), tiny.cut(2, 0, 1)]
    for enroll in cuts, tuple(cuts), cuts + cuts[:1], cuts[0].parents[1]:
        verdict = system.verify(enroll, tiny.cut(3, 1))
        np.testing.assert_allclose(verdict.llr, matrix[2, 6], **ROUNDING)
    assert 3 < verdict.enroll_seconds <= 6 and 1.5 < verdict.test_seconds <= 3
    twice = Trials(["speaker102"], ["speaker103/session1/cut0"], (np.zeros(2, int),) * 2)
    scores = system.score(tiny.enroll, tiny.test, twice)
    np.testing.assert_allclose(scores.values, [matrix[2, 6]] * 2, **ROUNDING)


def test_verify_takes_samples_at_any_rate_and_files_with_one_name(system, tiny):
    paths = tiny.cut(0, 0), tiny.cut(0, 1), tiny.cut(1, 1)
    assert len({path.name for path in paths}) == 1
    a, b, c = (soundfile.read(path, dtype="float32") for path in paths)
    assert system.verify([a, b], c) == system.verify(paths[:2], paths[2])
    llr = system.verify(paths[0], paths[1]).llr
    assert system.verify(list(a), b).llr == llr != system.verify(a, c).llr
    assert system.verify(a, (resample(b[0], 8000, 16000), 16000)).llr == pytest.approx(llr, abs=1.5)


def test_the_decision_follows_the_prior_and_the_costs(system, tiny):
    pair = tiny.cut(0, 0), tiny.cut(0, 1)
    assert system.verify(*pair, prior=1 - 1e-12) and not system.verify(*pair, prior=1e-12)
    verdict = system.verify(*pair, prior=0.2, miss_cost=2, false_alarm_cost=5)
    assert verdict.threshold == pytest.approx(np.log(10))
    with pytest.raises(SreError, match="between 0 and 1"):
        system.verify(*pair, prior=1)


def test_verify_does_not_guess(system, tiny, spoilt, tmp_path, caplog):
    with pytest.raises(SreError, match="one test recording"):
        system.verify(tiny.cut(0, 0), tiny.test)
    with pytest.raises(SreError, match="has 6 speakers"):
        system.verify(system.extract(tiny.enroll, part="all"), tiny.cut(0, 1))
    system.verify(tiny.enroll, tiny.cut(0, 1))
    assert "taken to be one" in caplog.text
    with pytest.raises(SreError, match=r"cut0\.wav"):
        system.verify(tiny.cut(0, 0), min(spoilt.rglob("*.wav")))

    talkers = [soundfile.read(tiny.cut(speaker, 1))[0] for speaker in (0, 1)]
    write_audio(call := tmp_path / "call.wav", np.stack(talkers, axis=1), 8000)
    with pytest.raises(SreError, match=":B"):
        system.verify(tiny.cut(1, 0), call)
    side = system.verify(tiny.cut(1, 0), f"{call}:B").llr
    assert side == pytest.approx(system.verify(tiny.cut(1, 0), tiny.cut(1, 1)).llr, abs=0.05)


def test_bad_cuts_under_each_policy(system, tiny, matrix, spoilt):
    with pytest.raises(BadCuts) as caught:
        system.score(tiny.enroll, spoilt)
    assert len(caught.value.faults) == 3 and all(".wav" in it for it in caught.value.faults)
    for scores in caught.value.result, system.score(tiny.enroll, spoilt, on_bad="skip"):
        np.testing.assert_allclose(scores.values, matrix[:, 3:].ravel(), **ROUNDING)
    neutral = system.score(tiny.enroll, spoilt, on_bad="neutral").values.reshape(6, 12)
    np.testing.assert_allclose(neutral, matrix * (np.arange(12) >= 3), **ROUNDING)
    assert len(system.extract(spoilt, on_bad="skip")) == 9
    assert len(system.identify(tiny.enroll, spoilt, on_bad="skip")) == 9
    with pytest.raises(SreError, match="on_bad is one of"):
        system.extract(spoilt, on_bad="ignore")


def test_a_model_goes_on_with_its_good_cuts(system, tiny, spoilt):
    scores = system.score(spoilt, tiny.enroll, on_bad="skip")
    assert scores.trials.models == [f"speaker10{n}" for n in range(1, 6)]
    assert np.isfinite(scores.values).all()


def test_skipping_everything_is_an_error(system, tiny, spoilt):
    bad = spoilt / "speaker100"
    for job in (
        lambda: system.extract(bad, on_bad="skip"),
        lambda: system.score(bad, tiny.test, on_bad="skip"),
        lambda: system.identify(tiny.enroll, bad, on_bad="skip"),
        lambda: system.identify(bad, tiny.test, on_bad="skip"),
    ):
        with pytest.raises(BadCuts, match="no result"):
            job()
    assert not system.score(tiny.enroll, bad, on_bad="neutral").values.any()


def test_bad_cuts_that_no_trial_needs_do_not_matter(system, spoilt):
    trials = Trials(["speaker104"], ["speaker105/session1/cut0"])
    assert len(system.score(spoilt, spoilt, trials)) == 1


def test_unknown_ids_and_missing_paths_fail_before_any_work(system, tiny, monkeypatch):
    monkeypatch.setattr(sources, "extract_blocks", lambda *_: pytest.fail("work has begun"))
    with pytest.raises(SreError, match=r"2 test ids missing.*x, y"):
        system.score(tiny.enroll, tiny.test, Trials(["speaker100"], ["x", "y"]))
    with pytest.raises(SreError, match="no such file"):
        system.score(tiny.enroll, "nowhere")


def test_trials_may_spell_ids_with_their_extension(system, tiny, matrix, spoilt):
    tests = [f"{cut.id}.wav" for cut in sre.read_data(tiny.test)]
    scores = system.score(tiny.enroll, spoilt, Trials(["speaker102"], tests), on_bad="skip")
    assert scores.trials.tests == tests[3:]
    np.testing.assert_allclose(scores.values, matrix[2, 3:], **ROUNDING)
    with pytest.raises(SreError, match="2 test ids missing"):
        system.score(tiny.enroll, tiny.test, Trials(["speaker102"], [tests[0], f"{tests[0]}:a"]))


def test_known_speakers_weigh_all_models_whatever_the_list(system, tiny, matrix):
    settings = read_settings(None, {"known_speakers.out_of_set": 0.25}, base=system.settings)
    known, expected = changed(system, settings=settings), bayes_rule(matrix, 0.25)
    assert np.abs(expected - matrix).max() > 1
    scores = known.score(tiny.enroll, tiny.test, tiny.key)
    np.testing.assert_allclose(scores.values, expected.ravel(), **ROUNDING)
    alone = known.score(tiny.enroll, tiny.test, Trials(["speaker102"], scores.trials.tests[:1]))
    np.testing.assert_allclose(alone.values, expected[2, :1], **ROUNDING)


def test_identify_ranks_the_scores_and_knows_strangers(system, tiny, matrix):
    answers = system.identify(tiny.enroll, tiny.test, top=6, out_of_set=0)
    assert [it.speaker for it in answers] == [f"speaker10{n}" for n in matrix.argmax(axis=0)]
    assert sum(it.speaker == it.test.split("/")[0] for it in answers) >= 9
    assert sum(match.probability for match in answers[0].matches) == pytest.approx(1)
    strangers = [replace(cut, labels={}) for cut in sre.read_data(tiny.train)]
    answers = system.identify(tiny.enroll / "speaker100", strangers)
    assert np.mean([it.speaker is None for it in answers]) > 0.7


def test_posteriors_by_hand():
    answer = identification("t", ["a", "b"], np.log([1.0, 6.0]), True, 0.5, 1)
    assert answer.speaker == "b" and answer.matches[0].probability == pytest.approx(6 / 9)
    assert identification("t", ["a", "b"], np.log([1.0, 1.5]), True, 0.5, 1).speaker is None


@pytest.mark.parametrize(
    ("llr", "words"),
    [
        (0, "no support for either answer"),
        (np.log(1234), "strong support for the same speaker (1,200 to 1)"),
        (-np.log(5), "weak support for different speakers (5 to 1)"),
        (1e4, "very strong support for the same speaker (about a million or more to 1)"),
    ],
)
def test_ratios_in_words(llr, words):
    assert Verdict.of(llr, True, 0).words == words


def test_an_uncalibrated_model_decides_nothing(uncalibrated_model, tiny):
    system = sre.load(uncalibrated_model)
    with pytest.raises(SreError, match="makes no decision"):
        bool(system.verify(tiny.cut(0, 0), tiny.cut(0, 1)))
    assert {it.speaker for it in system.identify(tiny.enroll, tiny.test)} == {None}
    with pytest.raises(SreError, match="calibrated model can be neutral"):
        system.score(tiny.enroll, tiny.test, on_bad="neutral")
