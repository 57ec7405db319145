from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from sre.backends.clustering import average_linkage, find_speakers
from sre.core.linalg import unit_rows
from tests.backends.population import enroll_and_test, metrics, sample, train, without


@pytest.mark.parametrize("threshold", [-1, 0.1, 0.4, 0.99])
def test_clusters_equal_scipys(threshold):
    random = np.random.default_rng(0)
    rows = unit_rows(random.normal(size=(300, 10)))[random.integers(300, size=400)]
    ours = average_linkage(rows, threshold)
    theirs = fcluster(linkage(rows, "average", "cosine"), 1 - threshold, "distance")
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_ties_do_not_stall_it():
    assert not average_linkage(np.eye(9) + 1, 0.5).any()


def test_copies_stay_with_their_original():
    vectors = sample(50, 2, dimension=40)
    sources = (np.arange(100) % 50).astype(str)
    vectors = replace(vectors, labels={"source": sources})
    found = find_speakers(vectors.with_array(vectors.array - vectors.array.mean(axis=0)))
    np.testing.assert_array_equal(*found.label("speaker").reshape(2, 50))


def test_plda_on_clusters_beats_cosine_without_labels():
    options = {"dimension": 60, "noise": 1.0}
    training, trial = (
        without(sample(300, 6, **options), "speaker"),
        enroll_and_test(80, enrolled=1, **options),
    )
    clustered = metrics(train(training, plda={"speakers": "clusters"}), *trial)
    assert clustered.eer < 0.8 * metrics(train(training, "cosine"), *trial).eer
