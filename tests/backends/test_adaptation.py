import msgspec
import numpy as np
import pytest
from scipy.linalg import eigh, sqrtm

from sre.backends.adaptation import AdaptationSettings, excess_variance
from sre.backends.settings import BackendSettings
from sre.core.errors import SreError
from sre.io.model_file import load_model, save_model
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import Scorer, adapt_scorer
from tests.backends.population import enroll_and_test, matrix, metrics, sample, train, without

OPTIONS = {"dimension": 30, "noise": 0.9}
TRAINING, TRIAL = sample(200, 4, **OPTIONS), enroll_and_test(60, **OPTIONS)


def elsewhere(vectors):
    """Another domain: an offset, and strong noise in three directions."""
    rows = vectors.array + 1
    rows[:, :3] += 4 * np.random.default_rng(rows.view(np.uint32)[0]).normal(size=(len(rows), 3))
    return vectors.with_array(rows)


def adapt(scorer, vectors, **settings):
    backend = BackendSettings(adaptation=AdaptationSettings(**settings))
    return adapt_scorer(scorer, backend, scorer.normalisation, vectors)


NEW, NEW_TRIAL = elsewhere(sample(150, 4, seed=2, **OPTIONS)), [*map(elsewhere, TRIAL)]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("method", ["auto", "coral", "unsupervised", "clusters", "supervised"])
def test_every_method_helps_plda_in_a_new_domain(method, imported):
    scorer = train(TRAINING)
    scorer = Scorer.of(scorer.backends["all"], 30) if imported else scorer
    adapted = adapt(
        scorer, NEW if method == "supervised" else without(NEW, "speaker"), method=method
    )
    assert metrics(adapted, *NEW_TRIAL).eer < 0.8 * metrics(scorer, *NEW_TRIAL).eer


@pytest.mark.parametrize("name", ["cosine", "lcmv", "svm", "graph"])
def test_other_back_ends_adapt_too(name):
    scorer = train(TRAINING, name)
    adapted = adapt(scorer, without(NEW, "speaker"))
    assert metrics(adapted, *NEW_TRIAL).eer < 0.8 * metrics(scorer, *NEW_TRIAL).eer
    with pytest.raises(SreError, match="needs a PLDA"):
        adapt(scorer, NEW, method="supervised")


@pytest.mark.parametrize("hidden", [(), ("speaker",)])
@pytest.mark.parametrize(("speakers", "cuts"), [(1, 40), (2, 1), (2, 2), (3, 20), (10, 3)])
def test_little_data_from_the_old_domain_does_no_harm(speakers, cuts, hidden):
    scorer = train(TRAINING)
    adapted = adapt(scorer, without(sample(speakers, cuts, seed=3, **OPTIONS), *hidden))
    assert metrics(adapted, *TRIAL).eer < metrics(scorer, *TRIAL).eer + 0.005


def test_coral_equals_its_formula():
    adapted = adapt(train(TRAINING), NEW, method="coral", weight=1.0)
    old, new = (np.cov(it.array.T, bias=True) for it in (TRAINING, NEW))
    expected = (NEW.array - NEW.array.mean(axis=0)) @ np.linalg.inv(sqrtm(new)) @ sqrtm(old)
    moved = adapted.aligned(NEW, "test").array
    np.testing.assert_allclose(moved - moved.mean(axis=0), expected, atol=1e-3)
    np.testing.assert_allclose(moved.mean(axis=0), TRAINING.array.mean(axis=0), atol=0.03)


def test_unsupervised_adaptation_raises_only_the_variances_that_fall_short():
    observed, expected = np.cov(NEW.array.T), np.linspace(3, 1, 30)
    raised = np.diag(expected) + excess_variance(observed, expected)
    ratios, directions = eigh(observed, np.diag(expected))
    np.testing.assert_allclose(
        directions.T @ raised @ directions, np.diag(np.maximum(ratios, 1)), atol=1e-9
    )


def test_new_cuts_lead_the_cohort_and_all_survives_saving(tmp_path):
    scorer = train(
        TRAINING, gender_dependent=True, normalisation={"method": "s", "cohort_size": 50}
    )
    adapted = adapt(adapt(scorer, NEW), NEW.take(slice(40)))
    assert [len(cohort.array) for cohort in adapted.cohorts.values()] == [50, 50]
    assert metrics(adapted, *NEW_TRIAL).eer < metrics(scorer, *NEW_TRIAL).eer
    save_model(tmp_path / "adapted", adapted)
    loaded = load_model(tmp_path / "adapted", Scorer)
    np.testing.assert_allclose(matrix(loaded, *NEW_TRIAL), matrix(adapted, *NEW_TRIAL), atol=1e-4)


def test_adapting_can_turn_normalisation_on():
    settings = msgspec.convert({"method": "as"}, NormalisationSettings)
    adapted = adapt_scorer(train(TRAINING), BackendSettings(), settings, NEW)
    assert len(adapted.cohorts["all"].array) == len(NEW)


def test_unusable_data_is_refused():
    scorer = train(TRAINING)
    with pytest.raises(SreError, match="two or more cuts"):
        adapt(scorer, without(NEW, "speaker"), method="supervised")
    with pytest.raises(SreError, match="not 1"):
        adapt(scorer, NEW.take(slice(1)))
    with pytest.raises(SreError, match="dimension 12"):
        adapt(scorer, sample(5, 2))
