"""Confidence intervals by resampling speakers, since one speaker's trials are not independent."""

import logging

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import parallel_map
from sre.core.trials import Trials
from sre.evaluation.costs import Cost, Strata
from sre.evaluation.metrics import FIGURES, Curve, log_loss, summarise

log = logging.getLogger(__name__)


def find_speakers(key: Trials) -> tuple[Array, Array]:
    """A speaker number for each trial's model and test.

    Models and tests are one speaker if target trials link them, or if they have the same id.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names, nodes = np.unique(key.models + key.tests, return_inverse=True)
    models, tests = key.indices()
    models, tests = nodes[models], nodes[len(key.models) + tests]
    ends = models[key.targets], tests[key.targets]
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(names), len(names)))
    speakers = connected_components(links, directed=False)[1]
    used = np.zeros(len(names), dtype=bool)
    used[speakers[models]] = used[speakers[tests]] = True
    speakers = (np.cumsum(used, dtype=np.int32) - 1)[speakers]
    return speakers[models], speakers[tests]


def confidence_intervals(
    values: Array, key: Trials, cost: Cost, strata: Strata | None, resamples: int
) -> dict[str, tuple[float, float]]:
    """The central 95% of each figure over seeded draws of the speakers, with replacement.

    A trial counts once for each way of picking its speakers from those drawn.
    """
    if resamples < 20:
        raise SreError(f"{resamples} resamples are too few for an interval: use 20 or more")
    assert key.targets is not None
    targets, values = key.targets, values.astype(np.float64)
    strata = strata or Strata(targets.view(np.uint8), np.ones(2))
    first, second = find_speakers(key)
    count = max(first.max(), second.max()) + 1
    if len(np.unique(first[targets])) < 2:
        log.warning("no confidence intervals: all target trials are of one speaker")
        return {}
    second = np.where(first == second, count, second)  # one speaker is picked only once
    thresholds = np.unique(np.r_[-np.inf, values[targets], cost.thresholds, np.inf])
    bins = np.searchsorted(thresholds, values, side="right") + len(thresholds) * targets
    losses = log_loss(values, targets)

    def resample(seed: int) -> list[float] | None:
        drawn = np.bincount(
            np.random.default_rng(seed).integers(count, size=count), minlength=count
        )
        copies = np.r_[drawn, 1.0]
        weights = copies[first] * copies[second]
        sizes = np.bincount(strata.codes, weights)
        weights *= (strata.shares / np.maximum(sizes, 1))[strata.codes]
        below = np.bincount(bins, weights, 2 * len(thresholds)).reshape(2, -1).cumsum(axis=1)
        totals = below[:, -1]
        if not totals.all():
            return None
        curve = Curve(thresholds, below[1] / totals[1], 1 - below[0] / totals[0])
        cllr = float(np.mean(np.bincount(targets, weights * losses) / totals))
        metrics = summarise(curve, cllr, targets, cost)
        return [getattr(metrics, name) for name in FIGURES]

    draws = [draw for draw in parallel_map(resample, range(resamples), "Resampling") if draw]
    low, high = np.quantile(draws, [0.025, 0.975], axis=0).tolist()
    return dict(zip(FIGURES, zip(low, high, strict=True), strict=True))
