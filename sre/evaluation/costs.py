"""Detection costs, NIST's and others', and the weights that they give to a key's trials."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.trials import Trials
from sre.io.tables.trials_layout import plain

log = logging.getLogger(__name__)

MOST_STRATA = 30_000


@dataclass(frozen=True)
class Cost:
    """The primary cost is the mean over `priors` of the normalised detection cost."""

    priors: tuple[float, ...] = (0.01,)
    miss: float = 1.0
    false_alarm: float = 1.0
    known: float | None = None  # the share of false alarms that known non-targets stand for
    partitions: tuple[str, ...] = ()  # columns of the key whose combinations count equally
    same_phone_nontargets: bool = True  # whether those with phone_num_match = Y are scored

    def __post_init__(self) -> None:
        if not self.priors or not all(1e-12 <= prior < 1 for prior in self.priors):
            raise SreError(f"a target prior must lie between 0 and 1, not {list(self.priors)}")
        if not all(1e-12 <= cost <= 1e12 for cost in (self.miss, self.false_alarm)):
            raise SreError("the costs of a miss and of a false alarm must be positive numbers")
        if self.known is not None and not 0 <= self.known <= 1:
            raise SreError(f"the share of known non-targets must be 0 to 1, not {self.known}")

    @property
    def thresholds(self) -> list[float]:
        """Bayes' threshold on the log likelihood ratio, for each prior."""
        return [math.log((1 - p) * self.false_alarm / (p * self.miss)) for p in self.priors]


_TELEPHONE = Cost(
    (0.01, 0.005),
    partitions=("num_enroll_segs", "phone_num_match", "gender", "source_type"),
    same_phone_nontargets=False,
)
_MATCHES = ("gender", "source_type_match", "language_match")
COSTS = {
    "sre08": Cost(miss=10),
    "sre10": Cost((0.001,)),
    "sre12": Cost((0.01, 0.001), known=0.5),
    "sre16": Cost(
        (0.01, 0.005), partitions=("num_enroll_segs", "language", "gender", "phone_num_match")
    ),
    "sre18": _TELEPHONE,
    "sre19": _TELEPHONE,
    "sre21": Cost((0.01, 0.05), partitions=(*_MATCHES, "phone_num_match")),
    "sre24": Cost((0.01, 0.005), partitions=_MATCHES),
    "ivector-challenge": Cost((1 / 101,)),
    "voxceleb": Cost(),
    "voxsrc": Cost((0.05,)),
}


@dataclass(frozen=True, eq=False)
class Strata:
    """Groups of trials of one class. Each carries its share of the class, whatever its size."""

    codes: Array  # (trials,) places in `shares`
    shares: Array  # (strata,) positive; only their ratios within a class matter


def find_cost(cost: str | Cost | None) -> Cost:
    if not isinstance(cost, str):
        return cost or Cost()
    if cost.lower() not in COSTS:
        raise SreError(f"unknown cost {cost!r}: choose one of {', '.join(COSTS)}")
    return COSTS[cost.lower()]


def applicable(cost: Cost, key: Trials) -> Cost:
    """The cost without the weightings for which the key has no labels, with a warning."""
    if missing := [name for name in cost.partitions if name not in key.columns]:
        log.warning("the key has no column %s: the cost is not equalised by it", ", ".join(missing))
        cost = replace(cost, partitions=tuple(it for it in cost.partitions if it not in missing))
    if cost.known is not None and _known_nontargets(key) is None:
        log.warning("the key does not tell known from unknown non-targets: they count alike")
        cost = replace(cost, known=None)
    return cost


def stratify(cost: Cost, key: Trials) -> Strata | None:
    """The strata of an `applicable` cost, or None if all trials of a class count alike."""
    if cost.known is None and not cost.partitions:
        return None
    assert key.targets is not None
    # The kinds of trial are 0 for targets, 1 for (unknown) non-targets and 2 for known ones.
    codes = (~key.targets).astype(np.int32)
    kinds, shares = np.arange(3), np.ones(3)
    if cost.known is not None:
        codes += _known_nontargets(key) & ~key.targets
        shares[1:] = 1 - cost.known, cost.known
    for name in cost.partitions:
        column = key.columns[name]
        if len(kinds) * len(column.values) > MOST_STRATA:
            raise SreError(f"the column {name} makes too many partitions: leave it out")
        ranks = np.argsort(np.argsort(column.values)).astype(np.int32)  # the same in any line order
        codes = codes * len(column.values) + ranks[column.codes]
        kinds = np.repeat(kinds, len(column.values))
    used = np.bincount(codes, minlength=len(kinds)) > 0
    kinds = kinds[used]
    codes = (np.cumsum(used) - 1).astype(np.min_scalar_type(len(kinds)))[codes]
    return Strata(codes, shares[kinds] / np.bincount(kinds)[kinds])


def _known_nontargets(key: Trials) -> Array | None:
    for column in key.columns.values():
        words = [plain(value) for value in column.values[:10]]
        if len(column.values) <= 10 and {"knownnontarget", "unknownnontarget"} & set(words):
            return np.array([word == "knownnontarget" for word in words])[column.codes]
    return None
