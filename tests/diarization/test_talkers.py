import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sre.core.linalg import unit_rows
from sre.diarization.neighbours import Neighbours
from sre.diarization.talkers import find_talkers
from sre.diarization.windows import Windows


def conversation(talkers, turns=24, seed=0, shared=1.0):
    """Overlapping windows of 4 s turns, which all lean one way as in one room."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(turns) % talkers, 17)
    noise = rng.normal(size=(len(truth) + 4, 96))
    noise = sum(noise[at : at + len(truth)] for at in range(5)) / 5**0.5
    rows = shared * rng.normal(size=96) + 0.8 * rng.normal(size=(talkers, 96))[truth] + noise
    windows = Windows.over(np.array([[0, 0.24 * len(truth)]]))
    return unit_rows(rows).astype("f4"), windows, truth


@pytest.mark.parametrize("shared", [0, 1.5])
@pytest.mark.parametrize("talkers", [1, 2, 3, 6])
def test_talkers_are_counted_whatever_they_share(talkers, shared):
    rows, windows, truth = conversation(talkers, shared=shared)
    found = find_talkers(rows, windows)
    assert found.max() + 1 == talkers
    assert np.mean(found == truth) > 0.98


@pytest.mark.parametrize("turns", [1, 3, 10, 400])
def test_one_talker_stays_one_at_any_length(turns):
    assert not find_talkers(*conversation(1, turns)[:2]).any()


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_given_number_is_kept(count):
    rows, windows, _ = conversation(3)
    assert len(set(find_talkers(rows, windows, count))) == count


def test_more_talkers_than_a_short_recording_starts_with():
    rows, windows, truth = conversation(20, turns=400)
    assert adjusted_rand_score(truth, find_talkers(rows, windows)) > 0.97


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize("steps", [1, 2, 50])
def test_equal_windows_are_one_talker(steps, count):
    windows = Windows.over(np.array([[0, 0.24 * steps]]))
    assert not find_talkers(np.full((steps, 4), 0.5, "f4"), windows, count).any()


def test_audio_that_comes_twice_is_no_more_evidence():
    rows = conversation(1, turns=4)[0]
    twice = np.tile(rows, (2, 1))
    assert Neighbours(rows).weights.mean() > 0.95 and Neighbours(twice).weights.mean() < 0.6
    assert not find_talkers(twice, Windows.over(np.array([[0, 0.24 * len(twice)]]))).any()
