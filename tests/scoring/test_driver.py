import tracemalloc

import numpy as np
import pytest

from sre.core.errors import SreError
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring import driver
from tests.backends.population import enroll_and_test, matrix, sample, train, without

ENROLL = Vectors(list("abcad"), np.arange(5.0)[:, None], {"speaker": np.array([*"yyxx", ""])})


def resolve(trials):
    return driver.resolve_trials(trials, ENROLL.ids, ENROLL.label("speaker"), ["t", "u"])


def test_without_trials_every_speaker_and_unlabelled_cut_meets_every_test():
    trials = resolve(None)
    assert (trials.models, trials.tests, len(trials)) == (["d", "x", "y"], ["t", "u"], 6)


def test_unknown_ids_are_counted_and_shown():
    with pytest.raises(SreError, match=r"4 model ids .*p, q, r and 1 more"):
        resolve(Trials([*"xpqrsa"], ["t"]))
    with pytest.raises(SreError, match=r"1 test id .*\(v;"):
        resolve(Trials(["x"], ["t", "v"]))


def test_a_model_is_a_speaker_or_a_cut():
    cuts, models = driver.model_cuts(ENROLL, ["y", "b", "x"])
    assert [[cuts.ids[row] for row in rows] for rows in models.members] == [[*"ab"], ["b"], [*"ca"]]


def test_a_scattered_list_takes_linear_memory(monkeypatch):
    monkeypatch.setattr(driver, "SCATTERED_TRIALS", 50)
    random, size = np.random.default_rng(0), 50_000
    left, right = random.normal(size=(2, size, 3)).astype(np.float32)
    models, tests = random.integers(size, size=(2, 3000), dtype=np.int32)
    models[:500] = 7
    trials = Trials([""] * size, [""] * size, (models, tests))
    tracemalloc.start()
    scores = driver.score_trials(lambda some, others: left[some] @ right[others].T, trials)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(scores, np.sum(left[models] * right[tests], axis=1), atol=1e-5)
    assert peak < 100e6  # the matrix would take 10 GB


@pytest.mark.parametrize("count", [30, 300, 3000])
def test_lists_of_any_density_pick_the_right_scores(count, monkeypatch):
    monkeypatch.setattr(driver, "TILE", (8, 16))
    random = np.random.default_rng(0)
    table = random.normal(size=(70, 50)).astype(np.float32)
    pairs = random.integers(20, 70, size=count), random.integers(50, size=count)
    trials = Trials([""] * 70, [""] * 50, pairs)
    scores = driver.score_trials(lambda models, tests: table[models][:, tests], trials)
    np.testing.assert_array_equal(scores, table[pairs])


def test_no_trials_give_no_scores():
    assert train(sample(20, 3)).score(*enroll_and_test(2), Trials([], [])).shape == (0,)


def test_each_model_is_scored_by_its_own_genders_back_end():
    training, (enroll, test) = sample(60, 4), enroll_and_test(6)
    scores = matrix(train(training, gender_dependent=True), enroll, without(test, "gender"))
    for first, gender in enumerate("fm"):
        own = train(training, where={"gender": gender})
        np.testing.assert_allclose(scores[first::2], matrix(own, enroll, test)[first::2], atol=1e-4)


def test_missing_genders_are_named():
    training, (enroll, test) = sample(60, 4), enroll_and_test(6)
    with pytest.raises(SreError, match=r"no gender.*c0-0.*spk2gender"):
        train(without(training, "gender"), gender_dependent=True)
    with pytest.raises(SreError, match=r"s1-0000.*spk2gender"):
        matrix(train(training, gender_dependent=True), without(enroll, "gender"), test)
    with pytest.raises(SreError, match=r"gender \(f\) for s1-0001"):
        matrix(train(training.where({"gender": "f"}), gender_dependent=True), enroll, test)
