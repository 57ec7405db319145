from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.stats import multivariate_normal as normal

from sre.backends.plda import Plda
from sre.backends.transforms import Affine, Chain, LengthNorm, PldaLengthNorm
from sre.core.errors import SreError
from sre.scoring.scorer import Scorer
from tests.backends.population import (
    enroll_and_test,
    loadings,
    matrix,
    metrics,
    sample,
    sample_covariances,
    speaker_rows,
    train,
    without,
)

UNSMOOTHED = {"within_shrinkage": 0, "between_shrinkage": 0, "session_share": 0}
PLAIN = UNSMOOTHED | {"length_norm": False}
TRAINING, (ENROLL, TEST) = sample(100, 4), enroll_and_test(4)


def equations_1_to_3(cuts, tests, mean, within, between, count):
    inverse = np.linalg.inv(between + within / count)
    posterior_mean = between @ inverse @ cuts.mean(axis=0) + within @ inverse @ mean / count
    posterior = between @ inverse @ within / count
    own = normal.logpdf(tests, posterior_mean, within + posterior)
    return own - normal.logpdf(tests, mean, within + between)


@pytest.mark.parametrize(("redundancy", "count"), [(0, 3), (0.5, 5 / 3), (1, 1)])
@pytest.mark.parametrize("dimension", [12, 5])
def test_scores_equal_the_papers_equations_after_lda(redundancy, count, dimension):
    _, within, between = sample_covariances(speaker_rows(TRAINING))
    lda = eigh(between, within)[1][:, -dimension:]
    model = sample_covariances(speaker_rows(TRAINING, TRAINING.array @ lda))
    expected = [
        equations_1_to_3(cuts @ lda, TEST.array @ lda, *model, count)
        for cuts in speaker_rows(ENROLL)
    ]
    scorer = train(TRAINING, plda=PLAIN | {"redundancy": redundancy, "lda_dimension": dimension})
    np.testing.assert_allclose(matrix(scorer, ENROLL, TEST), expected, rtol=1e-4, atol=1e-3)


def test_a_sampled_model_is_recovered():
    between, within, _ = loadings(12)
    expected = eigh(between.T @ between, 0.49 * within.T @ within, eigvals_only=True)[::-1]
    (plda,) = train(sample(2000, 20), plda={"length_norm": False}).backends.values()
    np.testing.assert_allclose(plda.between, expected + 1 / 20, rtol=0.12)


def test_kaldis_chain_is_expressed_by_steps():
    random = np.random.default_rng(0)
    centre, lda, mean = random.normal(size=12), random.normal(size=(12, 6)), random.normal(size=6)
    transform, psi = random.normal(size=(6, 6)), np.geomspace(5, 0.1, 6)

    def scaled(row):
        return row * np.sqrt(len(row)) / np.linalg.norm(row)

    def placed(cuts):
        row = scaled((scaled(np.mean([scaled(cut) for cut in cuts], axis=0)) - centre) @ lda)
        row = (row - mean) @ transform
        return row * np.sqrt(6 / np.sum(row**2 / (psi + 1 / len(cuts))))

    tests = np.array([placed([row]) for row in TEST.array])
    expected = [
        equations_1_to_3(placed(cuts)[None], tests, np.zeros(6), np.eye(6), np.diag(psi), 3)
        for cuts in speaker_rows(ENROLL)
    ]
    after = LengthNorm(12**0.5), Affine(centre, lda), LengthNorm(6**0.5), Affine(mean, transform)
    chain = Chain((LengthNorm(12**0.5),), (*after, PldaLengthNorm(psi)))
    scores = matrix(Scorer.of(Plda(chain, psi), 12), ENROLL, TEST)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_smoothing_helps_on_little_data():
    options = {"dimension": 60, "noise": 1.5}
    training, trial = sample(30, 4, **options), enroll_and_test(**options)
    smoothed, plain = (metrics(train(training, plda=it), *trial).eer for it in ({}, UNSMOOTHED))
    assert smoothed < 0.6 * plain


def test_a_few_speakers_with_two_sessions_teach_the_rest():
    vectors = sample(300, 6, noise=0.3, session_noise=3)
    training = vectors.take((vectors.label("channel") == "tel") | (np.arange(len(vectors)) < 60))
    rows = sample(60, 4, seed=1, noise=0.3, session_noise=3)
    enroll, test = (rows.where({"channel": it}) for it in ("tel", "mic"))
    plain, weighted = (
        metrics(train(training, plda=UNSMOOTHED | {"session_weight": it}), enroll, test).eer
        for it in (0, 1)
    )
    assert weighted < 0.6 * plain
    with pytest.raises(SreError, match="utt2session"):
        train(without(training, "session"), plda={"session_weight": 1})


def test_the_session_share_applies_to_speakers_known_to_have_one_session():
    one_each = replace(TRAINING, labels=TRAINING.labels | {"session": TRAINING.label("speaker")})
    several, unknown, single = (
        train(it).backends["all"].between
        for it in (TRAINING, without(TRAINING, "session"), one_each)
    )
    np.testing.assert_allclose(several, unknown)
    assert (single < several).all()


def test_speakers_whose_cuts_are_copies_are_refused():
    with pytest.raises(SreError, match="different cuts"):
        train(TRAINING.with_array(TRAINING.array[::4].repeat(4, axis=0)))


def test_supervectors_are_refused_with_a_remedy():
    with pytest.raises(SreError, match="svm or graph"):
        train(TRAINING.with_array(np.tile(TRAINING.array, 400)))
