import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH

from sre.core.errors import SreError
from sre.evaluation import Cost, evaluate
from sre.evaluation.metrics import measure


def labelled(targets, nontargets):
    return np.r_[targets, nontargets], np.arange(len(targets) + len(nontargets)) < len(targets)


tied = st.lists(st.integers(-6, 6).map(float) | st.floats(-9, 9, width=16), min_size=1, max_size=40)


@given(tied, tied, st.sampled_from([0.001, 0.05, 0.5, 0.9]))
def test_figures_equal_llrevals_and_a_search_of_all_thresholds(targets, nontargets, prior):
    values, labels = labelled(targets, nontargets)
    metrics = measure(values, labels, cost=Cost((prior,)))
    pav = PAV(values, labels.astype(int))
    assert metrics.eer == pytest.approx(ROCCH(pav).EER(), abs=1e-5)
    assert metrics.min_cllr == pytest.approx(min_cllr(pav), abs=1e-9)
    assert metrics.cllr == pytest.approx(cllr(values[labels], values[~labels]))

    def cost_at(threshold):
        miss, false_alarm = (
            np.mean(values[labels] < threshold),
            np.mean(values[~labels] >= threshold),
        )
        return (prior * miss + (1 - prior) * false_alarm) / min(prior, 1 - prior)

    assert metrics.min_dcf == pytest.approx(min(map(cost_at, [*values, np.inf])))
    assert metrics.act_dcf == pytest.approx(cost_at(np.log((1 - prior) / prior)))


def test_order_changes_no_bit():
    random = np.random.default_rng(0)
    values, labels = labelled(random.normal(2, 1, 300).round(1), random.normal(0, 1, 5000).round(1))
    order = random.permutation(len(values))
    assert measure(values[order], labels[order]) == measure(values, labels)


def test_equal_scores_know_nothing_and_separate_scores_everything():
    blind = measure(*labelled([0.0] * 3, [0.0] * 5))
    assert (blind.eer, blind.min_dcf, blind.cllr, blind.min_cllr) == pytest.approx((0.5, 1, 1, 1))
    perfect = measure(*labelled([1e300], [-1e300]))
    assert (perfect.eer, perfect.act_dcf, perfect.cllr, perfect.min_cllr) == (0, 0, 0, 0)


def test_figures_need_both_classes_and_finite_scores():
    with pytest.raises(SreError, match="2 target and 0 non-target"):
        measure(*labelled([1.0, 2.0], []))
    with pytest.raises(SreError, match="1 of the scores are NaN"):
        measure(*labelled([1.0], [np.nan]))


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("cosine", (0.15584, 0.7417, 7.8348, 0.4977)),
        ("lda", (0.07927, 0.5770, 4.1109, 0.2785)),
        ("plda", (0.05621, 0.4888, 0.5527, 0.1986)),
    ],
)
def test_published_voxceleb_scores(shared, system, expected):
    folder = shared / "fixtures" / "scores"
    got = evaluate(folder / f"voxceleb1-o.{system}.scores.gz", folder / "voxceleb1-o.key.gz")
    assert (round(got.eer, 5), *np.round([got.min_dcf, got.cllr, got.min_cllr], 4)) == expected
