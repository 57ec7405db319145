"""What every back-end promises, alone and under score normalisation."""

from dataclasses import replace
from typing import get_args, get_type_hints

import numpy as np
import pytest

from sre.backends.settings import BackendSettings
from sre.core.errors import SreError
from sre.core.parallel import workers
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.model_file import load_model, save_model
from sre.scoring import driver, model_rows
from sre.scoring.scorer import Scorer
from tests.backends.population import (
    all_pairs,
    enroll_and_test,
    matrix,
    metrics,
    sample,
    train,
    without,
)

NAMES = get_args(get_type_hints(BackendSettings)["name"])
SYSTEMS = {name: {"name": name} for name in NAMES} | {
    "plda-exact": {"plda": {"redundancy": 0.0}},
    "plda-mmi": {"plda": {"mmi": "both"}},
    "plda-clusters": {"plda": {"speakers": "clusters"}},
    "plda-as": {"normalisation": {"method": "as", "top": 30}},
    "cosine-cascade": {
        "name": "cosine",
        "gender_dependent": True,
        "cosine": {"lda": {"dimension": 11}, "second_lda": {"dimension": 10}, "s_norm": True},
    },
    "lcmv-s": {"name": "lcmv", "normalisation": {"method": "s", "cohort_size": 50}},
    "graph-t": {"name": "graph", "normalisation": {"method": "t", "cohort_size": 50}},
    "svm-zt": {
        "name": "svm",
        "svm": {"rest": "background+enrolled"},
        "normalisation": {"method": "zt", "t_cohort": "targets", "gender_dependent": True},
    },
}
TRAINING = sample(80, 4, noise=0.5)
ENROLL, TEST = enroll_and_test(12, noise=0.5)


@pytest.fixture(scope="module", params=SYSTEMS)
def scorer(request):
    return train(TRAINING, **SYSTEMS[request.param])


@pytest.fixture(scope="module")
def dense(scorer):
    return matrix(scorer, ENROLL, TEST)


def assert_same(scores, expected):
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=2e-4)


def test_it_tells_speakers_apart(scorer, dense):
    assert dense.dtype == np.float32
    assert metrics(scorer, ENROLL, TEST).eer < 0.15


@pytest.mark.parametrize("count", [8, 40, 400])
def test_a_list_equals_all_pairs(scorer, dense, count):
    trials = all_pairs(ENROLL, TEST)
    chosen = np.random.default_rng(0).integers(len(trials), size=count)
    assert_same(scorer.score(ENROLL, TEST, trials.take(chosen)), dense.ravel()[chosen])


def test_a_trial_alone_equals_the_batch(scorer, dense):
    alone = Trials([all_pairs(ENROLL, TEST).models[5]], [TEST.ids[7]])
    assert_same(scorer.score(ENROLL, TEST.take(slice(7, 8)), alone), dense[5, 7])


def test_the_order_of_cuts_changes_nothing(scorer, dense):
    random = np.random.default_rng(0)
    enroll, test = (it.take(random.permutation(len(it))) for it in (ENROLL, TEST))
    assert_same(scorer.score(enroll, test, all_pairs(ENROLL, TEST)), dense.ravel())


def test_blocks_and_workers_change_nothing(scorer, dense, monkeypatch):
    monkeypatch.setattr(driver, "TILE", (5, 7))
    with workers(1):
        serial = matrix(scorer, ENROLL, TEST)
    with workers(3):
        np.testing.assert_array_equal(matrix(scorer, ENROLL, TEST), serial)
    assert_same(serial, dense)


def test_models_enrolled_once_meet_tests_in_blocks(scorer, dense, monkeypatch):
    monkeypatch.setattr(model_rows, "NUMBERS_AT_ONCE", 150)
    names = all_pairs(ENROLL, TEST).models
    enrolled = scorer.enrol(ENROLL, names)
    for at in slice(0, 1), slice(1, 9), slice(9, None):
        tests = TEST.take(at)
        assert_same(enrolled.score(tests, Trials(names, tests.ids)), dense[:, at].ravel())
        assert_same(enrolled.score(tests, Trials(names[7:8], tests.ids)), dense[7, at])


def test_models_of_unlike_sizes_are_enrolled_in_pieces(scorer, monkeypatch):
    uneven = ENROLL.take(np.r_[0:18:3, 18:36])
    whole = matrix(scorer, uneven, TEST)
    monkeypatch.setattr(model_rows, "NUMBERS_AT_ONCE", 50)
    assert_same(matrix(scorer, uneven, TEST), whole)


def test_saving_changes_nothing(scorer, dense, tmp_path):
    save_model(tmp_path / "scorer", scorer)
    assert_same(matrix(load_model(tmp_path / "scorer", Scorer), ENROLL, TEST), dense)


def test_other_models_matter_only_where_declared(scorer, dense):
    fewer = matrix(scorer, ENROLL.take(slice(30)), TEST)
    assert scorer.models_compete or np.allclose(fewer, dense[:10], rtol=1e-4, atol=2e-4)


def test_a_cut_is_a_model_whatever_else_is_tried(scorer):
    speaker = all_pairs(ENROLL, TEST).models[0]
    mixed = scorer.score(ENROLL, TEST, Trials([ENROLL.ids[4], speaker, ENROLL.ids[0]], TEST.ids))
    assert_same(scorer.score(ENROLL, TEST, Trials([ENROLL.ids[4]], TEST.ids)), mixed[: len(TEST)])


def test_bad_vectors_are_named(scorer):
    broken = TEST.array.copy()
    broken[3, 1] = np.nan
    with pytest.raises(SreError, match=f"NaN.*{TEST.ids[3]}"):
        matrix(scorer, ENROLL, TEST.with_array(broken))
    with pytest.raises(SreError, match=f"NaN.*{ENROLL.ids[3]}"):
        matrix(scorer, ENROLL.with_array(broken), TEST)
    with pytest.raises(SreError, match="dimension 11, but the back-end takes 12"):
        matrix(scorer, ENROLL, TEST.with_array(TEST.array[:, 1:]))


@pytest.mark.parametrize("name", NAMES)
class TestDegenerateInput:
    @pytest.mark.parametrize("cuts", [1, 40])
    def test_one_cut_or_more_cuts_than_dimensions(self, name, cuts):
        assert (
            metrics(train(TRAINING, name), *enroll_and_test(12, enrolled=cuts, noise=0.3)).eer < 0.1
        )

    def test_duplicate_cuts(self, name):
        scorer, twice = train(TRAINING, name), Vectors.concatenate([ENROLL, ENROLL])
        assert metrics(scorer, twice, TEST).eer < metrics(scorer, ENROLL, TEST).eer + 0.02

    def test_a_vector_of_zeros(self, name):
        zeros = TEST.with_array(np.zeros_like(TEST.array))
        assert np.isfinite(matrix(train(TRAINING, name), zeros, zeros)).all()

    def test_constant_and_repeated_dimensions(self, name):
        training, enroll, test = (
            it.with_array(np.hstack([it.array, it.array[:, :3], np.full((len(it), 1), 7.3, "f")]))
            for it in (TRAINING, ENROLL, TEST)
        )
        assert metrics(train(training, name), enroll, test).eer < 0.15

    def test_fewer_vectors_than_dimensions(self, name):
        scorer = train(sample(25, 4, dimension=512), name)
        assert metrics(scorer, *enroll_and_test(12, dimension=512)).eer < 0.15

    def test_nan_in_training(self, name):
        broken = TRAINING.array.copy()
        broken[9, 0] = np.inf
        with pytest.raises(SreError, match=TRAINING.ids[9]):
            train(TRAINING.with_array(broken), name)

    def test_identical_training_vectors(self, name):
        with pytest.raises(SreError, match="different"):
            train(TRAINING.with_array(np.full_like(TRAINING.array, 0.1)), name)

    def test_one_cut_for_every_speaker(self, name):
        lonely = replace(TRAINING, labels={"speaker": np.array(TRAINING.ids)})
        for vectors in lonely, without(TRAINING, "speaker"):
            if name == "plda":
                with pytest.raises(SreError, match="speakers with two or more cuts"):
                    train(vectors, name)
            else:
                assert metrics(train(vectors, name), ENROLL, TEST).eer < 0.15
