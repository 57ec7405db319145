from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from scipy.stats import norm

from sre.backends import mmi
from sre.core.errors import SreError
from tests.backends.population import enroll_and_test, metrics, sample, train, without


def test_no_cut_is_tried_against_its_copy_or_its_own_session():
    vectors = sample(10, 8)
    sources = (np.arange(len(vectors)) // 2).astype(str)
    vectors = replace(vectors, labels=vectors.labels | {"source": sources})
    for rows, apart in (vectors, "session"), (without(vectors, "session"), "source"):
        first, second, targets = mmi.draw_pairs(rows)
        assert 0 < targets.mean() < 1
        assert (rows.label(apart)[first] != rows.label(apart)[second]).all()
        assert ((rows.label("speaker")[first] == rows.label("speaker")[second]) == targets).all()


def test_two_class_loss_and_gradient_equal_the_literal_ones():
    vectors = sample(10, 4, dimension=3)
    vectors = vectors.with_array(np.float64(vectors.array))
    start, prior = np.array([2.0, 1.0, 0.3]), 0.1
    first, second, targets = mmi.draw_pairs(vectors)

    def literal(point):
        between, within = start * np.exp(point[:3]), np.exp(point[3:])
        enrolled, tests, gain = (
            vectors.array[first],
            vectors.array[second],
            between / (between + within),
        )
        llrs = norm.logpdf(tests, gain * enrolled, np.sqrt(within + gain * within))
        odds = (llrs - norm.logpdf(tests, 0, np.sqrt(between + within))).sum(axis=1)
        odds += np.log(prior / (1 - prior))
        loss = prior * np.log1p(np.exp(-odds[targets])).mean()
        loss += (1 - prior) * np.log1p(np.exp(odds[~targets])).mean()
        return loss / -(prior * np.log(prior) + (1 - prior) * np.log(1 - prior))

    point = np.random.default_rng(0).normal(size=6)
    problem = mmi.TwoClassProblem.of(vectors, start, mmi.TwoClassSettings(prior=prior))
    value, gradient = problem.cross_entropy(point)
    assert value == pytest.approx(literal(point))
    np.testing.assert_allclose(gradient, approx_fprime(point, literal), atol=1e-5)


def test_two_class_mmi_mends_a_model_that_is_wrong():
    training, trial = sample(200, 4), enroll_and_test(60, enrolled=1)
    wrong = {"session_share": 1.0, "between_shrinkage": 1.0}
    before, after = (
        metrics(train(training, plda=wrong | {"mmi": it}), *trial).cllr
        for it in ("none", "two-class")
    )
    assert after < 0.9 * before


def test_two_class_mmi_needs_speakers_to_hold_out():
    with pytest.raises(SreError, match="six or more speakers"):
        train(sample(4, 5), plda={"mmi": "two-class"})


def test_multiclass_means_minimise_the_literal_objective():
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(4), 5)
    start, uncertainty = random.normal(size=(4, 3)), random.uniform(0.2, 0.8, (4, 3))
    cuts = start[owners] + random.normal(size=(20, 3))
    settings = mmi.MulticlassSettings(scale=0.5, pull=2.0)

    def literal(flat):
        means = flat.reshape(4, 3)
        logits = 0.5 * norm.logpdf(cuts[:, None], means, np.sqrt(1 + uncertainty)).sum(axis=2)
        loss = np.sum(logsumexp(logits, axis=1) - logits[np.arange(20), owners])
        return loss / 0.5 + np.sum((means - start) ** 2 / uncertainty)

    moved = mmi.discriminative_means(start, uncertainty, cuts, owners, settings).ravel()
    assert literal(moved) < literal(start.ravel()) - 0.1
    np.testing.assert_allclose(approx_fprime(moved, literal), 0, atol=1e-3)
