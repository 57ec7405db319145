import pickle

import numpy as np
import pytest

import sre
from sre import BadCuts, SreError, Trials, Vectors


def test_trials_among_some_ids_name_no_others():
    trials = Trials(["a", "b", "c"], ["x", "y"], targets=np.array([1, 0, 0, 1, 0, 0], bool))
    some, kept = trials.among({"b", "c"}, {"y"})
    assert (some.models, some.tests, some.targets.tolist()) == (["b", "c"], ["y"], [True, False])
    assert [places.tolist() for places in some.pairs] == [[0, 1], [0, 0]]
    assert np.flatnonzero(kept).tolist() == [3, 5]


def test_joining_vectors_loses_no_label_or_measure():
    known = Vectors(["a"], np.ones((1, 2)), {"speaker": np.array(["ann"])}, {"snr": np.ones(1)})
    both = Vectors.concatenate([Vectors(["b"], np.zeros((1, 2))), known])
    assert both.label("speaker").tolist() == ["", "ann"]
    np.testing.assert_array_equal(both.quality["snr"], [np.nan, 1])
    assert both.where({"speaker": ("ann", "bob")}).ids == ["a"]


def test_vectors_explain_their_refusals():
    vectors = Vectors(["a", "b"], np.array([[1.0], [np.nan]]), {"speaker": np.array(["s", "t"])})
    with pytest.raises(SreError, match="vectors of b"):
        vectors.require_finite()
    with pytest.raises(SreError, match="utt2room"):
        vectors.where({"room": "1"})
    with pytest.raises(SreError, match="no cut has"):
        vectors.where({"speaker": "u"})
    with pytest.raises(SreError, match="a row for each"):
        Vectors(["a"], np.ones(3))


def test_bad_cuts_survive_pickling_and_stay_one_line():
    error = pickle.loads(pickle.dumps(BadCuts([f"{n}.wav" for n in range(12)], [1])))
    assert error.result == [1]
    assert "12 cuts" in str(error) and "9.wav and 2 more" in str(error)
    assert "no result" in str(BadCuts(["a.wav"], []))


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(sre, name)) for name in dir(sre))
    assert not hasattr(sre, "nothing")
