import numpy as np
import pytest

from sre.core.errors import SreError
from sre.core.trials import Scores, Trials
from sre.evaluation.join import align

GRID = Trials(["a", "b"], ["x", "y", "z"])


@pytest.mark.parametrize("listed", [60, 1500])  # searched when sparse, looked up when dense
def test_scores_are_found_by_id_in_any_order(listed):
    random = np.random.default_rng(listed)
    models, tests = [f"m{n}" for n in range(40)], [f"t{n}" for n in range(50)]
    cells = random.permutation(2000)[:listed]
    scores = Scores(Trials(models, tests).take(cells), cells.astype(float))
    wanted = np.sort(cells)[5:]
    key = Trials(models[::-1], tests[::-1]).take(1999 - wanted)
    assert align(scores, key).tolist() == wanted.tolist()
    with pytest.raises(SreError, match=f"no score for {2000 - listed} trials"):
        align(scores, Trials(models, tests))


def test_missing_and_repeated_trials_come_with_counts_and_examples():
    def scored(rows):
        return Scores(GRID.take(np.array(rows)), np.zeros(len(rows)))

    with pytest.raises(SreError, match=r"no score for 2 trials \(a y, b z\) of the 6"):
        align(scored([0, 2, 3, 4]), GRID)
    with pytest.raises(SreError, match=r"more than one score for 1 trial \(b x\)"):
        align(scored([0, 1, 2, 3, 3, 3, 4, 5]), GRID)
    with pytest.raises(SreError, match=r"the key: more than one line for 1 trial \(a x\)"):
        align(scored([0, 1]), GRID.take(np.array([0, 1, 0])))
    with pytest.raises(SreError, match=r"infinite scores for 6 trials \(a x, a y, a z, \.\.\.\)"):
        align(Scores(GRID, np.full(6, np.inf)), GRID)


def test_an_extension_or_side_a_may_be_left_out_but_sides_are_never_mixed():
    scores = Scores(Trials(["e\u0301.wav"], ["x_A", "y.wav", "z_B"]), np.arange(3.0))
    assert align(scores, Trials(["é"], ["y", "x"])).tolist() == [1, 0]
    with pytest.raises(SreError, match="no score for 2 trials"):
        align(scores, Trials(["é"], ["x_B", "z"]))
