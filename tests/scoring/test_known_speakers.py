import numpy as np
import pytest
from scipy.special import logit

from sre.core.errors import SreError
from sre.scoring.known_speakers import bayes_rule


@pytest.mark.parametrize("out_of_set", [0.0, 0.5, 0.9])
@pytest.mark.parametrize("spread", [1, 150])
def test_it_is_equation_4_less_the_prior_odds(out_of_set, spread):
    llrs = spread * np.random.default_rng(0).normal(size=(7, 20))
    llrs[:2, 0] = llrs.max()
    models, expected = len(llrs), np.empty_like(llrs)
    for j, i in np.ndindex(llrs.shape):
        rivals = np.exp(np.delete(llrs[:, i], j)).sum() / models + out_of_set / (1 - out_of_set)
        expected[j, i] = np.log(np.exp(llrs[j, i]) / models) - np.log(rivals)
    expected -= logit((1 - out_of_set) / models)
    np.testing.assert_allclose(bayes_rule(llrs, out_of_set), expected, atol=1e-9)


def test_a_model_without_rivals_keeps_its_ratio():
    llrs = np.array([[-3000.0, 0.5, 3000.0]])
    np.testing.assert_allclose(bayes_rule(llrs, 0.3), llrs)


@pytest.mark.parametrize(("models", "out_of_set"), [(3, 1.0), (3, -0.1), (1, 0.0)])
def test_impossible_priors_are_refused(models, out_of_set):
    with pytest.raises(SreError, match="out-of-set"):
        bayes_rule(np.zeros((models, 2)), out_of_set)
