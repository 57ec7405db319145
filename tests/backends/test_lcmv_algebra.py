import numpy as np
import pytest

from sre.backends import neighbours, rivals
from sre.core.parallel import workers

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("jobs", [1, 3])
def test_nearest_rows_are_those_of_a_full_sort(jobs, monkeypatch):
    monkeypatch.setattr(neighbours, "TILE", 16)
    rows = RNG.integers(-2, 3, (70, 5)).astype(np.float32)  # exact products, with many ties
    scores = rows @ rows.T
    np.fill_diagonal(scores, -np.inf)
    with workers(jobs):
        best, places = neighbours.nearest_rows(rows, 6)
    np.testing.assert_array_equal(places, np.argsort(-scores, kind="stable")[:, :6])
    np.testing.assert_array_equal(best, np.take_along_axis(scores, places, 1))


@pytest.mark.parametrize("steps", [2, rivals.MOST_STEPS])
def test_iteration_and_its_fallback_solve_each_models_own_matrix(steps, monkeypatch):
    monkeypatch.setattr(rivals, "MOST_STEPS", steps)
    impostors, marks = RNG.standard_normal((701, 100), np.float32), RNG.random((4, 701)) < 0.4
    cuts = [RNG.normal(size=(count, 100)) for count in (2, 5, 1)] + [np.zeros((1, 100))]
    diagonal = RNG.uniform(1, 9, 100)
    solved = rivals.RivalCovariances(impostors, marks, 0.7, diagonal).solve(cuts)
    for own, given, found in zip(marks, cuts, solved, strict=True):
        matrix = 0.7 * impostors[own].T @ impostors[own] / own.sum() + np.diag(diagonal)
        np.testing.assert_allclose(found @ matrix, given, atol=2e-5)
    alone = rivals.RivalCovariances(impostors, marks[2:3], 0.7, diagonal).solve(cuts[2:3])
    np.testing.assert_array_equal(alone[0], solved[2])
