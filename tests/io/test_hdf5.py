import sys

import h5py
import numpy as np
import pytest

from sre import SreError, evaluate, read_scores, read_trials

MASK = np.array([[1, -1, 0], [-1, 1, 0]], np.int8)
SCORES = np.array([[3.0, -1, np.nan], [2, 1, np.nan]])


def save(path, lists=("modelset", "segset"), strings="S", **arrays):
    with h5py.File(path, "w") as file:
        file[lists[0]] = np.array(["m", "n"], strings)
        file[lists[1]] = np.array(["x", "y", "unused"], strings)
        file.update(arrays)
    return path


@pytest.mark.parametrize("lists", [("modelset", "segset"), ("ID/row_ids", "ID/column_ids")])
@pytest.mark.parametrize("strings", ["S", h5py.string_dtype()])
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_keys_and_scores_of_both_toolkits(tmp_path, lists, strings, axes):
    mask, values = MASK.transpose(axes), SCORES.transpose(axes)
    key = save(tmp_path / "key", lists, strings, trial_mask=mask)
    scores = save(tmp_path / "scores", lists, strings, scores=values, score_mask=abs(mask))
    trials = read_trials(key)
    assert (trials.tests, trials.targets.tolist()) == (["x", "y"], [True, False, False, True])
    assert read_scores(scores).values.tolist() == [3, -1, 2, 1]
    assert evaluate(scores, key).eer == 0.25


def test_an_index_has_no_labels(tmp_path):
    trials = read_trials(save(tmp_path / "ndx", trial_mask=MASK != 0))
    assert (len(trials), trials.targets) == (4, None)


def test_mistakes(tmp_path, monkeypatch):
    key = save(tmp_path / "key", trial_mask=MASK)
    with pytest.raises(SreError, match="it has no score_mask"):
        read_scores(key)
    with pytest.raises(SreError, match=r"shape \(2, 2\)"):
        read_trials(save(tmp_path / "short", trial_mask=MASK[:, :2]))
    with pytest.raises(SreError, match="another file"):
        read_trials(save(tmp_path / "link", trial_mask=h5py.ExternalLink(key, "trial_mask")))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(SreError, match=r"sre\[hdf5\]"):
        read_trials(key)
