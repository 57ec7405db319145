import numpy as np
import pytest
from scipy.linalg import subspace_angles

from sre.core.parallel import workers
from sre.core.stats import Stats
from sre.embedders import total_variability
from sre.embedders.residual import Residual
from sre.embedders.total_variability import TotalVariability, Whitening
from sre.embedders.total_variability_training import (
    IvectorSettings,
    em_step,
    train_total_variability,
)
from sre.gmm.mixture import Gmm

COMPONENTS, FEATURES, RANK = 40, 5, 6
RNG = np.random.default_rng(0)
GMM = Gmm(
    np.full(COMPONENTS, 1 / COMPONENTS),
    RNG.normal(size=(COMPONENTS, FEATURES)),
    RNG.uniform(0.5, 2, (COMPONENTS, FEATURES)),
)
TRUTH = TotalVariability(
    Whitening(GMM.means, GMM.variances**-0.5),
    RNG.normal(0, 0.2, (COMPONENTS, FEATURES, RANK)).astype(np.float32),
)


def sample(cuts, seed=1):
    """Statistics drawn from the model, in which many components are untouched."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(3, (cuts, COMPONENTS)) * (rng.random((cuts, COMPONENTS)) < 0.7)
    n, ivectors = counts[:, :, None], rng.normal(size=(cuts, RANK))
    noise = np.sqrt(n) * rng.normal(size=(cuts, COMPONENTS, FEATURES))
    offsets = n * np.einsum("cdr,ur->ucd", TRUTH.loadings, ivectors) + noise
    sums = n * GMM.means + offsets * np.sqrt(GMM.variances)
    return Stats(counts.astype(np.float32), sums.astype(np.float32))


def shards_of(stats, size=300):
    return [lambda at=at: stats[at : at + size] for at in range(0, len(stats), size)]


def slow_posteriors(model, stats):
    """Whitened offsets, posterior means and covariances, and the log likelihood, in float64."""
    t, whiteners = model.loadings.astype(float), model.whitening.whiteners
    if whiteners.ndim == 2:
        whiteners = whiteners[:, None] * np.eye(FEATURES)
    centred = stats.sums - stats.counts[:, :, None] * model.whitening.means.astype(float)
    offsets = np.einsum("cde,uce->ucd", whiteners, centred)
    precisions = np.eye(t.shape[2]) + np.tensordot(stats.counts, t.mT @ t, 1)
    covariances, projections = np.linalg.inv(precisions), np.tensordot(offsets, t, 2)
    means = np.einsum("urs,us->ur", covariances, projections)
    likelihood = (np.sum(means * projections) - np.linalg.slogdet(precisions)[1].sum()) / 2
    return offsets, means, covariances, likelihood


def flat(model):
    return model.loadings.reshape(-1, model.dimension).astype(float)


@pytest.mark.parametrize("full_whiteners", [False, True])
def test_posteriors_equal_the_slow_formula(full_whiteners):
    model, stats = TRUTH, sample(50)
    if full_whiteners:
        whiteners = np.random.default_rng(2).normal(size=(COMPONENTS, FEATURES, FEATURES))
        model = TotalVariability(Whitening(GMM.means, whiteners), TRUTH.loadings)
    _, means, covariances, _ = slow_posteriors(model, stats)
    np.testing.assert_allclose(model.extract(stats), means, atol=1e-4)
    packed = model.posteriors(stats, full=True)[1]
    np.testing.assert_allclose(packed, covariances[:, *np.triu_indices(RANK)], atol=1e-5)
    diagonals = model.posteriors(stats)[1]
    np.testing.assert_allclose(diagonals.prod(axis=1), np.linalg.det(covariances), rtol=1e-4)


def test_a_few_cuts_give_the_same_without_the_table(monkeypatch):
    monkeypatch.setattr(total_variability, "LARGE_TABLE", 1)
    model, stats = TotalVariability(TRUTH.whitening, TRUTH.loadings), sample(3)
    np.testing.assert_allclose(model.extract(stats), slow_posteriors(model, stats)[1], atol=1e-4)
    assert not vars(model).get("_table")


def test_no_speech_gives_the_prior_and_no_cuts_no_rows():
    nothing = Stats(*(np.zeros_like(it) for it in vars(sample(1)).values()))
    assert not TRUTH.extract(nothing).any()
    assert TRUTH.extract(nothing[:0]).shape == (0, RANK)
    assert Residual(TRUTH).extract(nothing[:0]).shape == (0, COMPONENTS * FEATURES)


def test_an_exact_iteration_equals_the_slow_formula():
    stats = sample(700)
    offsets, means, covariances, _ = slow_posteriors(TRUTH, stats)
    moments = covariances + means[:, :, None] * means[:, None]
    crosses = np.einsum("ucd,ur->cdr", offsets, means)
    loadings = crosses @ np.linalg.inv(np.tensordot(stats.counts.T, moments, 1))
    loadings = loadings.reshape(-1, RANK)
    found = flat(em_step(TRUTH, shards_of(stats), exact=True))
    # The axes of w are arbitrary, so compare the covariance that T gives to supervectors.
    expected = loadings @ moments.mean(axis=0) @ loadings.T
    np.testing.assert_allclose(found @ found.T, expected, atol=1e-4)


def test_em_raises_the_likelihood_and_diagonal_covariances_cost_little():
    stats, ends = sample(600), []
    for exact in (True, False):
        loadings = np.random.default_rng(3).normal(0, 0.1, TRUTH.loadings.shape).astype("f")
        model, likelihoods = TotalVariability(TRUTH.whitening, loadings), []
        for _ in range(5):
            model = em_step(model, shards_of(stats), exact=exact)
            likelihoods.append(slow_posteriors(model, stats)[3])
        assert np.all(np.diff(likelihoods) > 0)
        ends.append(likelihoods[-1])
    assert ends[1] == pytest.approx(ends[0], rel=1e-3)


@pytest.mark.parametrize(("iterations", "degrees", "error"), [(0, 13, 0.5), (4, 10, 0.17)])
def test_training_recovers_a_sampled_model(iterations, degrees, error):
    settings = IvectorSettings(iterations=iterations)
    found = flat(train_total_variability(settings, GMM, shards_of(sample(3000)), RANK))
    assert np.degrees(subspace_angles(found, flat(TRUTH)).max()) < degrees
    true = flat(TRUTH) @ flat(TRUTH).T
    assert np.linalg.norm(found @ found.T - true) < error * np.linalg.norm(true)


def test_any_number_of_workers_gives_the_same_model():
    models = []
    for jobs in (1, 3):
        with workers(jobs):
            models.append(
                train_total_variability(IvectorSettings(), GMM, shards_of(sample(900)), 4)
            )
    np.testing.assert_array_equal(models[0].loadings, models[1].loadings)


def test_few_cuts_and_an_unused_component_give_a_smaller_sound_model():
    stats = sample(5)
    stats.counts[:, 3], stats.sums[:, 3] = 0, 0
    model = train_total_variability(IvectorSettings(), GMM, shards_of(stats), 20)
    assert model.dimension == 5 and np.isfinite(model.extract(sample(9, seed=2))).all()


def test_the_residual_equals_its_formula():
    stats = sample(20)
    offsets, means, _, _ = slow_posteriors(TRUTH, stats)
    n = stats.counts[:, :, None]
    expected = (offsets - n * np.einsum("cdr,ur->ucd", TRUTH.loadings, means)) / np.sqrt(n + 0.1)
    np.testing.assert_allclose(Residual(TRUTH).extract(stats), expected.reshape(20, -1), atol=1e-4)
