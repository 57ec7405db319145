"""Weighted costs against cases worked out by hand."""

import numpy as np
import pytest

from sre.core.errors import SreError
from sre.core.trials import Scores
from sre.evaluation import COSTS, Cost, evaluate
from sre.io.tables.trials import read_trials


@pytest.fixture
def figures(tmp_path):
    """Evaluates lines of `score label other-columns...`."""

    def call(columns, lines, **options):
        rows = [line.split() for line in lines]
        text = [f"m t{number} {' '.join(row[1:])}" for number, row in enumerate(rows)]
        (tmp_path / "key").write_text("\n".join([f"modelid segmentid targettype {columns}", *text]))
        key = read_trials(tmp_path / "key")
        return evaluate(Scores(key, np.array([float(row[0]) for row in rows])), key, **options)

    return call


def test_sre12_weighs_known_and_unknown_nontargets_equally(figures):
    lines = ["8 target", "5 target", "5 target", "1 target", "6 known_nontarget"]
    lines += ["0 known_nontarget", "4.7 unknown_nontarget", *["-1 unknown_nontarget"] * 9]
    metrics = figures("", lines, cost="sre12")
    # At ln 99 = 4.6, one of four targets is missed and the false alarms are (1/2 + 1/10) / 2.
    # At ln 999 = 6.9, three targets are missed and there is no false alarm.
    assert [point.act_dcf for point in metrics.points] == pytest.approx([0.25 + 99 * 0.3, 0.75])
    assert metrics.act_dcf == pytest.approx((29.95 + 0.75) / 2)
    assert metrics.min_dcf == pytest.approx(0.75)
    assert figures("", lines, cost=Cost(known=0)).act_dcf == pytest.approx(0.25 + 99 * 0.1)
    assert figures("", lines).act_dcf == pytest.approx(0.25 + 99 * 2 / 12)


PARTITIONED = ["9 target f Y Y", "9 target f Y Y", "9 target f Y Y", "2 target m Y Y"]
PARTITIONED += ["5 nontarget f Y Y", *["0 nontarget f Y Y"] * 3, "0 nontarget m Y Y"]
PARTITIONED += ["0 nontarget m N Y"]
SRE24 = "gender source_type_match language_match"


def test_partitions_count_equally_whatever_their_size(figures):
    metrics = figures(SRE24, PARTITIONED, cost="sre24")
    # Targets lie in two partitions, with misses (0 + 1) / 2. Non-targets lie in three, with false
    # alarms (1/4 + 0 + 0) / 3 at ln 99 and none at ln 199 = 5.3.
    assert metrics.act_dcf == pytest.approx((0.5 + 99 / 12 + 0.5) / 2)
    assert metrics.min_dcf == pytest.approx(0.5)
    # The hull runs from (no misses, 1/12) to (1/2, no false alarms).
    assert metrics.eer == pytest.approx(1 / 14)
    assert figures(SRE24, PARTITIONED[::-1], cost="sre24") == metrics


def test_equalising_is_like_repeating_the_smaller_partition(figures):
    small = ["3 target m", "-1 target m", "0.5 nontarget m"]
    large = [f"{n} target f" for n in (1, 2, 0, 7)] + ["1 nontarget f", "-4 nontarget f"]
    weighted = figures("gender", small + large, cost=Cost((0.3,), partitions=("gender",)))
    repeated = figures("gender", small * 2 + large, cost=Cost((0.3,)))
    for name in ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name))


def test_sre08_makes_a_miss_ten_times_as_dear(figures):
    lines = ["3 target", "2 target", "2.5 nontarget", *["0 nontarget"] * 39]
    metrics = figures("", lines, cost="SRE08")  # the threshold is ln 9.9 = 2.29
    assert (metrics.act_dcf, metrics.min_dcf) == pytest.approx((0.5 + 9.9 / 40, 9.9 / 40))


def test_the_challenges_cost_is_misses_and_a_hundred_false_alarms():
    assert np.exp(COSTS["ivector-challenge"].thresholds) == pytest.approx([100])


def test_a_weighting_that_the_key_cannot_serve_is_dropped_aloud(figures, caplog):
    assert figures(SRE24, PARTITIONED, cost="sre18").cost.partitions == ("gender",)
    assert "no column num_enroll_segs" in caplog.text
    assert figures(SRE24, PARTITIONED, cost="sre12").cost.known is None
    assert "known from unknown" in caplog.text


def test_breakdown_selection_and_unscored_trials(figures, caplog):
    metrics = figures(SRE24, PARTITIONED, by=["Gender", "source_type_match"])
    assert metrics.breakdown["Gender"]["f"] == figures(SRE24, PARTITIONED, where={"gender": "F"})
    assert metrics.breakdown["Gender"]["f"].act_dcf == pytest.approx(99 / 4)
    assert list(metrics.breakdown["source_type_match"]) == ["Y"]
    assert "source_type_match = N: only one class" in caplog.text
    assert figures("is_scored", ["1 target Y", "0 nontarget Y", "5 nontarget N"]).eer == 0
    with pytest.raises(SreError, match="its columns are model, test, gender"):
        figures(SRE24, PARTITIONED, by=["sex"])


@pytest.mark.parametrize("options", [{"priors": (1,)}, {"miss": 0}, {"known": np.nan}])
def test_impossible_costs_are_refused(options):
    with pytest.raises(SreError):
        Cost(**options)


@pytest.mark.parametrize("cost", ["sre18", "sre19"])
def test_nontargets_from_the_same_phone_are_left_out(figures, cost):
    lines = ["8 target N", "7 target Y", "-5 nontarget N", "9 nontarget Y"]
    metrics = figures("phone_num_match", lines, cost=cost)
    assert (metrics.min_dcf, metrics.act_dcf, metrics.targets, metrics.nontargets) == (0, 0, 2, 1)
    assert figures("phone_num_match", lines, cost=cost, where={"phone_num_match": "Y"}).eer == 0.5
    assert figures("phone_num_match", lines).nontargets == 2
