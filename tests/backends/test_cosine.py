import numpy as np
import pytest
from scipy.linalg import eigh

from sre.core.errors import SreError
from tests.backends.population import (
    enroll_and_test,
    matrix,
    sample,
    sample_covariances,
    speaker_rows,
    train,
    without,
)

TRAINING, (ENROLL, TEST) = sample(100, 6), enroll_and_test(5, enrolled=1)


def test_the_cascade_equals_the_papers():
    def covariances(projection, **where):
        rows = TRAINING.where(where)
        return sample_covariances(speaker_rows(rows, rows.array @ projection))[1:]

    def lda(between, within, dimension):
        directions = eigh(between, within)[1][:, -dimension:]
        return directions / np.linalg.norm(directions, axis=0)

    first = lda(covariances(np.eye(12), channel="tel")[1], covariances(np.eye(12))[0], 9)
    both = first @ lda(*covariances(first)[::-1], 6)
    precision = np.linalg.inv(covariances(both, channel="mic")[0])
    models, tests = ((it.array - TRAINING.array.mean(axis=0)) @ both for it in (ENROLL, TEST))
    expected = [
        [e @ precision @ t / np.sqrt(e @ precision @ e * (t @ precision @ t)) for t in tests]
        for e in models
    ]
    settings = {
        "lda": {"dimension": 9, "between_where": {"channel": "tel"}},
        "second_lda": {"dimension": 6},
        "wccn_where": {"channel": "mic"},
        "shrinkage": 0,
    }
    scores = matrix(train(TRAINING, "cosine", cosine=settings), ENROLL, TEST)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("cohort", [None, sample(20, 2, seed=2)])
def test_s_norm_in_vector_space_equals_s_norm_of_scores(cohort):
    of_vectors = train(TRAINING, "cosine", cosine={"s_norm": True}, cohort=cohort)
    of_scores = train(TRAINING, "cosine", normalisation={"method": "s"}, cohort=cohort)
    enroll, test = enroll_and_test(5)
    np.testing.assert_allclose(
        *(matrix(it, enroll, test) for it in (of_vectors, of_scores)), atol=1e-4
    )


def test_lda_keeps_no_more_dimensions_than_the_speakers_span():
    scorer = train(sample(5, 9), "cosine", cosine={"lda": {"dimension": 200}})
    assert scorer.backends["all"].test_rows(TEST).shape == (len(TEST), 4)


@pytest.mark.parametrize("settings", [{"lda": {}}, {"wccn": True}])
def test_lda_and_wccn_need_speakers(settings):
    with pytest.raises(SreError, match="utt2spk"):
        train(without(TRAINING, "speaker"), "cosine", cosine=settings)
