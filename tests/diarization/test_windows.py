import numpy as np
import pytest

from sre.diarization.windows import Windows, join_steps


def test_steps_tile_the_speech_and_no_window_crosses_a_long_pause():
    regions = np.array([[0.5, 3.0], [3.3, 3.35], [6.0, 9.0]])
    windows = Windows.over(regions)
    spans, _ = join_steps(windows.steps, np.zeros(len(windows), int), bridge=False)
    assert spans == pytest.approx(regions)
    assert (windows.spans[:, 0] <= windows.steps[:, 0]).all()
    assert (windows.spans[:, 1] >= windows.steps[:, 1]).all()
    assert not ((windows.spans[:, 0] < 4) & (windows.spans[:, 1] > 4)).any()
    assert ((windows.spans[:, 0] < 3) & (windows.spans[:, 1] > 3.3)).any()


def test_given_windows_divide_their_overlaps():
    windows = Windows.given(np.array([[0, 1.5], [0.5, 2], [1, 2.5], [4, 5]]))
    assert windows.steps.tolist() == [[0, 1], [1, 1.5], [1.5, 2.5], [4, 5]]


def test_short_pauses_join_turns_and_long_ones_part_them():
    steps = np.array([[0, 1], [2, 3], [4, 5], [9, 10.0]])
    spans, talkers = join_steps(steps, np.array([0, 0, 1, 1]), bridge=True)
    assert spans == pytest.approx(np.array([[0, 3.5], [3.5, 5.15], [8.85, 10]]))
    assert talkers.tolist() == [0, 1, 1]
