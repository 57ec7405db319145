import numpy as np
import pytest
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from sre.core.parallel import workers
from sre.gmm.mixture import Gmm
from sre.gmm.training import UbmSettings, fit_gmm, split, train_ubm
from sre.gmm.ubm import Ubm


def random_gmm(components, features, spread=2.0, seed=0):
    rng = np.random.default_rng(seed)
    shape = components, features
    weights = rng.dirichlet(np.full(components, 20))
    return Gmm(weights, rng.normal(0, spread, shape), rng.uniform(0.5, 1.5, shape))


def sample(gmm, frames, seed=1):
    rng = np.random.default_rng(seed)
    drawn = rng.choice(len(gmm), frames, p=gmm.weights)
    return rng.normal(gmm.means[drawn], np.sqrt(gmm.variances[drawn])).astype(np.float32)


def in_scikit_learn(gmm, **options):
    return GaussianMixture(
        len(gmm),
        covariance_type="diag",
        weights_init=gmm.weights,
        means_init=gmm.means,
        precisions_init=1 / gmm.variances,
        reg_covar=0,
        **options,
    )


def slow_posteriors(gmm, frames, min_posterior):
    deviations = (frames[:, None].astype(float) - gmm.means) ** 2 / gmm.variances
    logs = np.log(gmm.weights) - (deviations + np.log(gmm.variances)).sum(axis=2) / 2
    posteriors = softmax(logs, axis=1)
    posteriors[posteriors < np.minimum(min_posterior, posteriors.max(axis=1, keepdims=True))] = 0
    return posteriors / posteriors.sum(axis=1, keepdims=True)


def shards_of(frames):
    return [lambda piece=piece: piece for piece in np.array_split(frames, 4)]


def test_likelihoods_equal_scikit_learns():
    frames = sample(random_gmm(7, 5), 3000)
    peer = GaussianMixture(7, covariance_type="diag", random_state=0).fit(frames.astype(float))
    gmm = Gmm(peer.weights_, peer.means_, peer.covariances_)
    np.testing.assert_allclose(gmm.log_likelihood(frames), peer.score_samples(frames), atol=1e-3)
    assert np.mean(gmm.best_components(frames) == peer.predict(frames)) > 0.999


@pytest.mark.parametrize("components", [1, 13, 64])
@pytest.mark.parametrize(("min_posterior", "tolerance"), [(1e-8, 1e-3), (0.025, 0.15), (1, 1e-3)])
def test_statistics_equal_the_slow_formula(components, min_posterior, tolerance):
    gmm = random_gmm(components, 6)
    cuts = np.split(sample(gmm, 1500), [1, 1, 400])
    stats = Ubm(gmm, None, min_posterior).statistics(cuts)
    for at, cut in enumerate(cuts):
        posteriors = slow_posteriors(gmm, cut, min_posterior)
        np.testing.assert_allclose(stats.counts[at], posteriors.sum(axis=0), 1e-4, tolerance)
        np.testing.assert_allclose(stats.sums[at], posteriors.T @ cut, 1e-4, 4 * tolerance)


def test_statistics_add():
    gmm = random_gmm(8, 4)
    frames = sample(gmm, 500)
    stats = Ubm(gmm).statistics([frames[:200], frames[200:], frames])
    np.testing.assert_allclose((stats[0] + stats[1]).sums, stats[2].sums, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_iteration_equals_scikit_learns():
    frames, start = sample(random_gmm(5, 4), 20_000), random_gmm(5, 4)
    start = Gmm(start.weights, start.means + 0.4, start.variances * 1.5)
    peer = in_scikit_learn(start, max_iter=1).fit(frames.astype(float))
    gmm = fit_gmm(frames, 5, iterations=1, start=start)
    np.testing.assert_allclose(gmm.weights, peer.weights_, atol=1e-3)
    np.testing.assert_allclose(gmm.means, peer.means_, atol=0.01)
    np.testing.assert_allclose(gmm.variances, peer.covariances_, rtol=0.03)


def test_training_recovers_a_sampled_mixture():
    truth = random_gmm(4, 6, spread=0.3)
    truth.means[:, :2] += [[-3, -3], [-3, 3], [3, -3], [3, 3]]
    gmm = train_ubm(UbmSettings(), shards_of(sample(truth, 40_000)), 4).gmm
    nearest = np.linalg.norm(truth.means[:, None] - gmm.means, axis=2).argmin(axis=1)
    np.testing.assert_allclose(gmm.means[nearest], truth.means, atol=0.1)
    np.testing.assert_allclose(gmm.variances[nearest], truth.variances, rtol=0.1)
    np.testing.assert_allclose(gmm.weights[nearest], truth.weights, atol=0.02)


def test_splitting_keeps_the_mean_and_variance():
    one = random_gmm(1, 3)
    many = split(one, 11, one)
    assert len(many) == 11
    np.testing.assert_allclose(many.weights @ many.means, one.means[0])
    squares = many.weights @ (many.variances + many.means**2)
    np.testing.assert_allclose(squares, (one.variances + one.means**2)[0])


def test_a_starved_component_is_seeded_again():
    truth = random_gmm(4, 3)
    stranded = Gmm(truth.weights, truth.means + np.array([[0], [0], [0], [80]]), truth.variances)
    gmm = fit_gmm(sample(truth, 4000), 4, start=stranded)
    assert len(gmm) == 4 and np.abs(gmm.means).max() < 20 and gmm.weights.min() > 0.01


def test_repeated_frames_and_constant_features_keep_their_variance_floor():
    frames = sample(random_gmm(3, 4), 3000)
    frames[:1500], frames[:, 2] = frames[0], 7
    gmm = fit_gmm(frames, 8)
    assert gmm.variances.min() > 1e-3 and np.isfinite(gmm.log_likelihood(frames)).all()


def test_shortlists_keep_the_statistics_and_any_number_of_workers_agrees():
    truth = random_gmm(40, 8)
    shards, ubms = shards_of(sample(truth, 64_000)), []
    for jobs in (1, 3):
        with workers(jobs):
            ubms.append(train_ubm(UbmSettings(), shards, 256))
    np.testing.assert_array_equal(ubms[0].gmm.means, ubms[1].gmm.means)

    ubm, cut = ubms[0], sample(truth, 40_000, seed=2)
    assert ubm.shortlists.listed.mean() < 0.3
    selected, dense = (it.statistics([cut]).counts for it in (ubm, Ubm(ubm.gmm)))
    assert selected.sum() == pytest.approx(len(cut), rel=1e-4)
    assert np.abs(selected - dense).sum() < 0.04 * len(cut)
