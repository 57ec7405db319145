import numpy as np
import pytest
from numpy.linalg import inv
from numpy.testing import assert_allclose

from sre.backends.lcmv import LcmvSettings, train_lcmv, train_mvdr
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.parallel import workers
from sre.core.vectors import Vectors

DIMENSION = 12
PAPER = {"unit_length": False, "ridge": 0, "shrinkage": 0, "within_weight": 1}
PAPER |= {"impostor_share": 0.25, "znorm_share": 0.05, "neighbours": 6, "group_size": 3}


def named(array):
    return Vectors([f"cut{row}" for row in range(len(array))], np.asarray(array, np.float32))


def draw(seed, speakers, cuts, dimension=DIMENSION):
    mixing = np.random.default_rng(0).normal(size=(dimension, dimension)) + 3 * np.eye(dimension)
    rng = np.random.default_rng(seed)
    voices = np.repeat(rng.normal(size=(speakers, dimension)), cuts, axis=0)
    sessions = rng.normal(size=voices.shape) * np.linspace(0.1, 0.9, dimension)
    return named((voices + sessions) @ mixing + 5)


DEVELOPMENT, ENROLL, TESTS = draw(1, 100, 4), draw(2, 3, 4), draw(3, 9, 1)


def score(backend, enroll=ENROLL, cuts=4, tests=TESTS):
    models = Groups.of([f"{row // cuts:03}" for row in range(len(enroll))])
    return backend.compare(backend.model_rows(enroll, models), backend.test_rows(tests))


def centred():
    development = DEVELOPMENT.array.astype(float)
    mean = development.mean(axis=0)
    return development - mean, np.split(ENROLL.array - mean, 3), TESTS.array - mean


def moment(rows):
    return sum(np.outer(row, row) for row in rows) / len(rows)


def mvdr(R, target):
    return inv(R) @ target / (target @ inv(R) @ target)


def lcmv(R, C):
    return inv(R) @ C @ inv(C.T @ inv(R) @ C) @ np.ones(C.shape[1])


def top(impostors, w, count):
    return impostors[np.argsort(-impostors @ w)[:count]]


def literal_within(impostors):
    R, candidates = moment(impostors), []
    for head, vector in enumerate(impostors):
        others = top(np.delete(impostors, head, axis=0), mvdr(R, vector), 6)
        candidates.append((others, others @ mvdr(R, vector)))
    threshold = np.sort([scores for _, scores in candidates], axis=None)[-2 * len(impostors)]
    groups = [
        np.vstack([head, others[scores >= threshold]])
        for head, (others, scores) in zip(impostors, candidates, strict=True)
    ]
    return sum(moment(group - group.mean(axis=0)) for group in groups) / len(groups)


def test_baseline_is_the_cosine_of_whitened_vectors():
    development, models, tests = centred()
    root = np.linalg.cholesky(inv(moment(development)))

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    expected = [unit(tests @ root) @ unit(unit(cuts @ root).mean(axis=0)) for cuts in models]
    backend = train_lcmv(LcmvSettings(filter="baseline"), DEVELOPMENT)
    assert_allclose(score(backend), expected, atol=1e-5)
    assert not backend.impostors.size


def test_mvdr_is_the_papers():
    development, models, tests = centred()
    expected = [tests @ mvdr(moment(development), cuts.mean(axis=0)) for cuts in models]
    assert_allclose(score(train_mvdr(LcmvSettings(), DEVELOPMENT)), expected, atol=1e-5)


@pytest.mark.parametrize("row", ["", "Znorm", "CMM", "CMM Znorm", "W", "CMM W Znorm"])
def test_each_lcmv_row_of_the_table_is_the_papers(row):
    development, models, tests = centred()
    R = moment(development)
    W = literal_within(development) if "W" in row else 0
    expected = []
    for cuts in models:
        own = moment(top(development, lcmv(R, cuts.T), 100)) if "CMM" in row else R
        w = lcmv(own + W, cuts.T)
        shift = top(development, w, 20).mean(axis=0) if "Znorm" in row else 0
        expected.append((tests - shift) @ w)
    switches = {"CMM": "impostor_share", "W": "within_weight", "Znorm": "znorm_share"}
    off = {setting: 0 for name, setting in switches.items() if name not in row}
    backend = train_lcmv(LcmvSettings(**PAPER | off), DEVELOPMENT)
    assert_allclose(score(backend), expected, atol=1e-4)


def test_full_shrinkage_undoes_the_modification_and_a_large_ridge_gives_mvdr():
    def scores(**settings):
        common = {"within_weight": 0, "znorm_share": 0}
        return score(train_lcmv(LcmvSettings(**common, **settings), DEVELOPMENT))

    assert_allclose(scores(shrinkage=1), scores(impostor_share=0), atol=1e-5)
    assert_allclose(
        scores(impostor_share=0, ridge=1e6), scores(impostor_share=0, filter="mvdr"), atol=1e-4
    )


def test_default_separates_speakers_better_than_the_baseline():
    cuts = draw(4, 60, 8)
    enrolling = np.arange(len(cuts)) % 8 < 4
    targets = np.repeat(np.eye(60, dtype=bool), 4, axis=1)

    def misses(settings):
        backend = train_lcmv(settings, draw(5, 200, 8))
        scores = score(backend, cuts.take(enrolling), 4, cuts.take(~enrolling))
        return np.mean(scores[targets] < np.quantile(scores[~targets], 0.99))

    assert misses(LcmvSettings()) < misses(LcmvSettings(filter="baseline"))


@pytest.mark.parametrize("settings", [LcmvSettings(), LcmvSettings(**PAPER)])
class TestDegenerateInput:
    def test_duplicate_cuts_count_once(self, settings):
        backend = train_lcmv(settings, DEVELOPMENT)
        repeated = score(backend, ENROLL.take(np.array([0, 1, 0, 0])))
        assert_allclose(repeated, score(backend, ENROLL.take(slice(2))), atol=1e-5)

    @pytest.mark.parametrize("count", [1, 5 * DIMENSION])
    def test_one_cut_or_more_cuts_than_dimensions(self, settings, count):
        own = draw(6, 1, count + 9)
        backend, enroll = train_lcmv(settings, DEVELOPMENT), own.take(slice(9, None))
        same = score(backend, enroll, count, own.take(slice(9)))
        assert same.min() > np.median(score(backend, enroll, count))

    def test_redundant_dimensions_change_nothing(self, settings):
        def padded(vectors):
            return named(np.c_[vectors.array, vectors.array[:, :3], np.ones(len(vectors))])

        scores = score(train_lcmv(settings, padded(DEVELOPMENT)), padded(ENROLL), 4, padded(TESTS))
        assert_allclose(scores, score(train_lcmv(settings, DEVELOPMENT)), atol=1e-3)

    @pytest.mark.parametrize("count", [2, 3, 20])
    def test_a_handful_of_impostors(self, settings, count):
        scores = score(train_lcmv(settings, draw(7, count, 1)))
        assert np.isfinite(scores).all() and scores.std() > 0

    def test_a_model_at_the_mean_prefers_no_test(self, settings):
        backend = train_lcmv(settings, named(np.r_[np.eye(DIMENSION), -np.eye(DIMENSION)]))
        assert not score(backend, named(np.zeros((1, DIMENSION)))).any()

    def test_useless_training_vectors_are_refused(self, settings):
        with pytest.raises(SreError, match="two different"):
            train_lcmv(settings, named(np.ones((5, 3))))
        with pytest.raises(SreError, match=r"NaN.*cut1"):
            train_lcmv(settings, named([[0, 1], [np.nan, 2]]))


def test_impostors_are_capped():
    assert len(train_lcmv(LcmvSettings(most_impostors=50), DEVELOPMENT).impostors) == 50


def test_workers_change_no_bit():
    def scores(jobs):
        with workers(jobs):
            return score(train_lcmv(LcmvSettings(), draw(8, 300, 4)), draw(9, 70, 4))

    assert np.array_equal(scores(1), scores(3))
