import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sre import Scores, SreError, Trials, evaluate

SOME = st.lists(st.integers(-6, 9), min_size=1, max_size=12)


@given(SOME, SOME, st.sampled_from([0, 0.1, 0.25, 0.5]), st.integers(-7, 10))
def test_each_threshold_gives_its_rates_and_none_is_better(targets, nontargets, wanted, chosen):
    labels = [1] * len(targets) + [0] * len(nontargets)
    metrics = evaluate(
        targets + nontargets, labels, thresholds=[chosen], false_alarm_rates=[wanted]
    )

    def rates(threshold):
        return np.mean(np.less(targets, threshold)), np.mean(
            np.greater_equal(nontargets, threshold)
        )

    every = np.array([rates(threshold) for threshold in range(-7, 11)])
    within, best = metrics.at_false_alarm_rates[wanted], metrics.points[0].best
    for it in metrics.at_eer, best, within, *metrics.at_thresholds:
        assert np.isfinite(it.threshold)
        assert rates(it.threshold) == pytest.approx((it.miss_rate, it.false_alarm_rate))
    assert max(rates(metrics.at_eer.threshold)) == every.max(axis=1).min()
    assert best.miss_rate + 99 * best.false_alarm_rate == pytest.approx(metrics.min_dcf)
    assert rates(within.threshold)[1] <= wanted
    assert within.miss_rate == pytest.approx(every[every[:, 1] <= wanted, 0].min())


def test_a_threshold_lies_midway_between_the_classes():
    assert evaluate([9, 8, 0, -4], [1, 1, 0, 0]).at_eer.threshold == 4


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, False, True],
        (1, -1, -1, 1),
        np.eye(2),
        ["target", "nontarget", "nontarget", "target"],
        np.array([True, False, False, True], object),
        Trials(["m", "n"], ["x", "y"], targets=np.eye(2, dtype=bool).ravel()),
    ],
)
def test_arrays_go_by_position(labels):
    values = np.array([3.0, -1, 2, 1])
    for scores in (
        values.tolist(),
        values.reshape(2, 2),
        Scores(Trials(["m", "n"], ["x", "y"]), values),
    ):
        assert evaluate(scores, labels).eer == 0.25


@pytest.mark.parametrize(
    ("scores", "labels", "options", "message"),
    [
        ([1, 0], [0.5, -2.5], {}, "scores first"),
        ([1, 2, 3], [1, 0, -1], {}, "labels must be"),
        ([1, 2, 3], [1, 0], {}, "3 scores for 2 labels"),
        ([1, np.nan], [1, 0], {}, "NaN"),
        ([], [], {}, "0 target"),
        ([1, 0], [1, 0], {"resamples": 50}, "key with ids"),
        ([1, 0], [1, 0], {"false_alarm_rates": [1]}, "fraction"),
    ],
)
def test_mistakes(scores, labels, options, message):
    with pytest.raises(SreError, match=message):
        evaluate(scores, labels, **options)
