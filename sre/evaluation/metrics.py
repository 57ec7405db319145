"""Error rates and costs. All but Cllr are read off one curve, on which ties are never split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.evaluation.costs import Cost, Strata

FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")


@dataclass(frozen=True)
class Decision:
    """What accepting the scores at or above a threshold gives."""

    threshold: float
    miss_rate: float
    false_alarm_rate: float


@dataclass(frozen=True)
class OperatingPoint:
    prior: float
    min_dcf: float
    act_dcf: float
    threshold: float  # Bayes' threshold, at which the actual cost and these rates are taken
    miss_rate: float
    false_alarm_rate: float
    best: Decision  # the threshold of minDCF


@dataclass(frozen=True)
class Metrics:
    eer: float  # a fraction, on the convex hull
    min_dcf: float
    act_dcf: float
    cllr: float
    min_cllr: float
    targets: int
    nontargets: int
    cost: Cost
    points: list[OperatingPoint]  # one for each of the cost's priors
    at_eer: Decision  # where the larger of the two error rates is least
    at_thresholds: list[Decision] = field(default_factory=list)  # those that were asked for
    at_false_alarm_rates: dict[float, Decision] = field(default_factory=dict)  # likewise
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95%, by figure
    breakdown: dict[str, dict[str, Metrics]] = field(default_factory=dict)  # by column, value


@dataclass(frozen=True, eq=False)
class Curve:
    """The error rates of accepting scores at or above each threshold, from -inf to inf."""

    thresholds: Array
    misses: Array
    false_alarms: Array
    refused: Array | None = None  # the highest score below each threshold, or -inf

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """The rates at the corners of the convex hull, which is what isotonic regression finds."""
        misses, false_alarms = self.misses, self.false_alarms
        moved = np.r_[True, (np.diff(misses) != 0) | (np.diff(false_alarms) != 0)]
        misses, false_alarms = misses[moved], false_alarms[moved]
        while True:
            rise, fall = np.diff(misses), -np.diff(false_alarms)
            corners = np.r_[True, rise[:-1] * fall[1:] < rise[1:] * fall[:-1], True]
            if corners.all():
                return misses, false_alarms
            misses, false_alarms = misses[corners], false_alarms[corners]

    @property
    def eer(self) -> float:
        misses, false_alarms = self.hull
        return float(np.interp(0, misses - false_alarms, misses))

    @property
    def min_cllr(self) -> float:
        steps = np.abs(np.diff(self.hull))
        totals = np.broadcast_to(steps.sum(axis=0), steps.shape)
        used = steps > 0
        return float(np.sum(steps[used] * np.log2(totals[used] / steps[used])) / 2)

    def rates(self, threshold: float) -> tuple[float, float]:
        """The miss and false alarm rates at one of `thresholds`."""
        place = np.searchsorted(self.thresholds, threshold)
        return float(self.misses[place]), float(self.false_alarms[place])

    def least(self, losses: Array) -> Decision:
        """The decision of least loss, given one for each threshold.

        Its threshold lies midway between two scores, so that it can be rounded.
        """
        place = len(losses) - 1 - int(np.argmin(losses[::-1]))
        high = float(self.thresholds[place])
        low = -np.inf if self.refused is None else float(self.refused[place])
        if low > -np.inf:
            middle = low + max(abs(low), 1) / 1000 if high == np.inf else low / 2 + high / 2
            high = middle if middle > low else high
        return Decision(high, float(self.misses[place]), float(self.false_alarms[place]))

    def within(self, false_alarm_rate: float) -> Decision:
        """The decision with the fewest misses, of those with no more false alarms than this."""
        allowed = self.false_alarms <= false_alarm_rate + 1e-12
        return self.least(np.where(allowed, self.misses, np.inf))

    def best_rates(self, threshold: float) -> tuple[float, float]:
        """The rates of least cost, for the application whose Bayes threshold this is."""
        misses, false_alarms = self.hull
        best = np.argmin(misses + np.exp(threshold) * false_alarms)
        return float(misses[best]), float(false_alarms[best])


def detection_cost(rates: tuple[float, float], threshold: float) -> float:
    """Normalised, so that the better of always accepting and always refusing costs 1."""
    odds = float(np.exp(threshold))
    return (rates[0] + odds * rates[1]) / min(1.0, odds)


def measure(
    values: Array,
    targets: Array,
    *,
    cost: Cost | None = None,
    strata: Strata | None = None,
    thresholds: Sequence[float] = (),
    false_alarm_rates: Sequence[float] = (),
) -> Metrics:
    """Every figure, for (trials,) scores and labels."""
    cost, targets = cost or Cost(), np.asarray(targets, dtype=bool)
    if not np.isfinite(thresholds).all():
        raise SreError(f"a threshold must be a number, not {list(thresholds)}")
    if not all(0 <= rate < 1 for rate in false_alarm_rates):
        raise SreError(
            f"a false alarm rate is a fraction, such as 0.01 for 1%, not {list(false_alarm_rates)}"
        )
    curve, cllr = trace(values, targets, also=[*cost.thresholds, *thresholds], strata=strata)
    return replace(
        summarise(curve, cllr, targets, cost),
        at_thresholds=[Decision(float(it), *curve.rates(it)) for it in thresholds],
        at_false_alarm_rates={float(rate): curve.within(rate) for rate in false_alarm_rates},
    )


def trace(
    values: Array, targets: Array, *, also: Sequence[float] = (), strata: Strata | None = None
) -> tuple[Curve, float]:
    """The curve, at the thresholds `also` too, and Cllr.

    The curve has corners only at target scores, so a plain sort of each stratum is enough. Sorting
    also makes every sum independent of the trials' order.
    """
    values = np.asarray(values, dtype=np.float64)
    require_both_classes(targets)
    if wrong := np.count_nonzero(~np.isfinite(values)):
        raise SreError(f"{wrong} of the scores are NaN or infinite")
    thresholds = np.unique(np.r_[-np.inf, values[targets], also, np.inf])
    below, losses, totals = np.zeros((2, len(thresholds))), np.zeros(2), np.zeros(2)
    refused = np.full(len(thresholds), -np.inf)
    for is_target, share, scores in _stratum_scores(values, targets, strata):
        scores.sort()
        counts = np.searchsorted(scores, thresholds)
        below[is_target] += share * (counts / len(scores))
        np.maximum(refused, scores[counts - 1], out=refused, where=counts > 0)
        pieces = (log_loss(scores[rows], is_target).sum() for rows in blocks(len(scores), 1 << 15))
        losses[is_target] += share * sum(pieces) / len(scores)
        totals[is_target] += share
    if not totals.all():
        raise SreError("the cost gives no weight to the only kind of non-target in the key")
    curve = Curve(thresholds, below[1] / totals[1], 1 - below[0] / totals[0], refused)
    return curve, float(np.mean(losses / totals))


def summarise(curve: Curve, cllr: float, targets: Array, cost: Cost) -> Metrics:
    points = [
        OperatingPoint(
            prior,
            detection_cost(curve.best_rates(threshold), threshold),
            detection_cost(curve.rates(threshold), threshold),
            threshold,
            *curve.rates(threshold),
            curve.least(curve.misses + np.exp(threshold) * curve.false_alarms),
        )
        for prior, threshold in zip(cost.priors, cost.thresholds, strict=True)
    ]
    count = int(np.count_nonzero(targets))
    return Metrics(
        eer=curve.eer,
        min_dcf=sum(point.min_dcf for point in points) / len(points),
        act_dcf=sum(point.act_dcf for point in points) / len(points),
        cllr=cllr,
        min_cllr=curve.min_cllr,
        targets=count,
        nontargets=len(targets) - count,
        cost=cost,
        points=points,
        at_eer=curve.least(np.maximum(curve.misses, curve.false_alarms)),
    )


def log_loss(llrs: Array, is_target: int | Array) -> Array:
    """In bits. Spelled out, since `np.logaddexp` is several times slower."""
    against = llrs * (1 - 2 * is_target)
    return (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))) / np.log(2)


def require_both_classes(targets: Array, source: str = "the key") -> None:
    count = np.count_nonzero(targets)
    if not 0 < count < len(targets):
        raise SreError(
            f"{source} has {count} target and {len(targets) - count} non-target trials: "
            "error rates need some of each"
        )


def _stratum_scores(
    values: Array, targets: Array, strata: Strata | None
) -> list[tuple[int, float, Array]]:
    """The class, the share and a copy of the scores of each stratum."""
    if strata is None:
        return [(0, 1.0, values[~targets]), (1, 1.0, values[targets])]
    order = np.argsort(strata.codes, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(strata.codes))[:-1])
    return [
        (int(targets[rows[0]]), share, values[rows])
        for rows, share in zip(members, strata.shares, strict=True)
    ]
