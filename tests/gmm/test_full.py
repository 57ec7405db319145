import numpy as np
import pytest

from sre.gmm import full as module
from sre.gmm.full import FullUbm
from sre.gmm.mixture import Gmm
from tests.io.kaldi_models import KaldiSystem

SYSTEM = KaldiSystem(components=30)
GMM = Gmm(SYSTEM.weights, SYSTEM.means, SYSTEM.variances)
WHITENERS = np.linalg.inv(np.linalg.cholesky(SYSTEM.covariances))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("selected", "min_post"), [(20, 0.025), (3, 0.0), (99, 0.9), (1, 0.1)])
def test_statistics_follow_the_formulas(full, selected, min_post, monkeypatch):
    monkeypatch.setattr(module, "FRAMES_AT_ONCE", 300)  # so that a cut spans two runs
    random = np.random.default_rng(0)
    cuts = [4 * random.standard_normal((length, 6)) for length in (400, 2, 50)]
    stats = FullUbm(GMM, WHITENERS if full else None, selected, min_post, 0.5).statistics(cuts)
    for cut, counts, sums in zip(cuts, stats.counts, stats.sums, strict=True):
        posteriors = 0.5 * SYSTEM.posteriors(cut, full=full, selected=selected, min_post=min_post)
        np.testing.assert_allclose(counts, posteriors.sum(axis=0), atol=1e-3)
        np.testing.assert_allclose(sums, posteriors.T @ cut, atol=1e-2)


@pytest.mark.parametrize("whiteners", [None, WHITENERS])
def test_a_frame_far_from_every_component_still_counts_once(whiteners):
    stats = FullUbm(GMM, whiteners).statistics([np.full((1, 6), 1e6)])
    assert stats.counts.sum() == pytest.approx(1)
