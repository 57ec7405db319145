import numpy as np
import pytest

from sre.core.errors import SreError
from sre.core.trials import Trials
from tests.backends.population import enroll_and_test, matrix, sample, train

TRAINING, COHORT = sample(60, 4), sample(15, 2, seed=2)
ENROLL, TEST = enroll_and_test(12)
TOP = 6


def raw(models, tests, *, by_cut=False):
    if by_cut:
        scores = train(TRAINING).score(models, tests, Trials(models.ids, tests.ids))
        return np.float64(scores.reshape(len(models), -1))
    return np.float64(matrix(train(TRAINING), models, tests))


def standardised(score, impostors, top=None):
    impostors = np.sort(impostors)[-top:] if top else impostors
    return (score - np.mean(impostors)) / np.std(impostors)


@pytest.mark.parametrize("t_cohort", ["cohort", "targets"])
@pytest.mark.parametrize("method", ["z", "t", "zt", "s", "as"])
def test_each_method_equals_its_definition(method, t_cohort):
    scores, for_z = raw(ENROLL, TEST), raw(ENROLL, COHORT)
    for_t, among = raw(COHORT, TEST, by_cut=True), raw(COHORT, COHORT, by_cut=True)
    strangers = COHORT.label("speaker")[:, None] != COHORT.label("speaker")
    top = TOP if method == "as" else None
    z = np.array([standardised(*pair, top) for pair in zip(scores, for_z, strict=True)])
    if method == "zt":
        scores = z
        for_t = np.array([standardised(row, among[c, strangers[c]]) for c, row in enumerate(for_t)])
    t = np.empty_like(scores)
    for model, test in np.ndindex(scores.shape):
        rivals = np.delete(scores[:, test], model) if t_cohort == "targets" else for_t[:, test]
        t[model, test] = standardised(scores[model, test], rivals, top)
    expected = {"z": z, "t": t, "zt": t}.get(method, (z + t) / 2)

    settings = {"method": method, "top": TOP, "t_cohort": t_cohort}
    scorer = train(TRAINING, normalisation=settings, cohort=COHORT)
    np.testing.assert_allclose(matrix(scorer, ENROLL, TEST), expected, rtol=1e-4, atol=1e-4)


def test_a_cohort_smaller_than_asked_for_is_used_whole():
    adaptive, plain = (
        matrix(train(TRAINING, normalisation={"method": it}, cohort=COHORT), ENROLL, TEST)
        for it in ("as", "s")
    )
    np.testing.assert_array_equal(adaptive, plain)


def test_the_cohort_is_bounded_selected_and_spread_over_speakers():
    settings = {"method": "s", "cohort_size": 50, "where": {"channel": "tel"}}
    (cohort,) = train(TRAINING, normalisation=settings).cohorts.values()
    assert len(cohort.array) == len(set(cohort.speakers)) == 50
    assert set(cohort.array[:, 0]) <= set(TRAINING.where({"channel": "tel"}).array[:, 0])


def test_each_gender_has_its_own_cohort():
    both = train(TRAINING, normalisation={"method": "s", "gender_dependent": True})
    men = train(TRAINING, normalisation={"method": "s", "where": {"gender": "m"}})
    np.testing.assert_allclose(*(matrix(it, ENROLL, TEST)[1::2] for it in (both, men)), atol=1e-4)


def test_the_cohort_stays_out_of_svm_training():
    scorer = train(TRAINING, "svm", normalisation={"method": "z"})
    in_cohort = np.isin(TRAINING.array[:, 0], scorer.cohorts["all"].array[:, 0])
    assert in_cohort.any()
    assert set(TRAINING.label("speaker")[in_cohort]).isdisjoint(scorer.backends["all"].speakers)


def test_too_few_impostors_are_refused():
    with pytest.raises(SreError, match="cohort of 3 or more"):
        train(TRAINING, normalisation={"method": "z"}, cohort=COHORT.take(slice(2)))
    scorer = train(TRAINING, normalisation={"method": "t", "t_cohort": "targets"})
    with pytest.raises(SreError, match="enrolled models, not 1"):
        matrix(scorer, ENROLL.take(slice(3)), TEST)
