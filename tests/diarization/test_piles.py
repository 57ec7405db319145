import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sre.core.linalg import unit_rows
from sre.diarization.piles import group_rows


def pile(sizes, shared=0.7):
    """Speakers of two genders in one domain."""
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    domain, gender = rng.normal(size=(2, 100))
    voices = rng.normal(size=(len(sizes), 100)) + 0.6 * gender * (-1) ** np.c_[: len(sizes)]
    rows = shared * domain + voices[truth] + rng.normal(size=(len(truth), 100))
    return unit_rows(rows).astype("f4"), truth


@pytest.mark.parametrize("shared", [0, 1.5])
@pytest.mark.parametrize("sizes", [[20], [8, 8], [5] * 30, [60, 20, 9, 5, 3, 3, 2, 2]])
def test_the_number_is_found(sizes, shared):
    rows, truth = pile(sizes, shared)
    assert adjusted_rand_score(truth, group_rows(rows)) > 0.95


@pytest.mark.parametrize("count", [1, 4, 7, 24])
def test_a_given_number_is_kept(count):
    assert len(set(group_rows(pile([6] * 4)[0], count))) == count


def test_copies_of_files_do_not_pass_for_speakers():
    rows, truth = pile([6] * 12)
    assert adjusted_rand_score(np.tile(truth, 2), group_rows(np.tile(rows, (2, 1)))) == 1


@pytest.mark.parametrize("sizes", [[1], [2], [1, 1], [1] * 12, [2, 1, 1, 1, 1]])
def test_a_least_cosine_keeps_strangers_apart(sizes):
    rows, truth = pile(sizes, 0)
    assert adjusted_rand_score(truth, group_rows(rows, least_cosine=0.4)) == 1
