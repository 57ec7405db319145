"""Normalisation over the known speakers (MITLL equation 4)."""

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each

CELLS_PER_TASK = 1 << 20


def bayes_rule(llrs: Array, out_of_set: float) -> Array:
    """Each model against the other models and an unknown speaker, as log likelihood ratios.

    `llrs` is (models, tests), calibrated, with a row for every enrolled model. Equation 4 gives
    log posterior odds; the prior log odds are taken off again here.
    """
    models = len(llrs)
    if not 0 <= out_of_set < 1:
        raise SreError(f"the out-of-set probability must be from 0 to below 1, not {out_of_set}")
    if models == 1 and out_of_set == 0:
        raise SreError("one enrolled speaker needs an out-of-set probability above 0")
    unknown = models * out_of_set / (1 - out_of_set)  # its prior, where each model has 1
    log_unknown = np.log(unknown) if unknown else -np.inf
    result = np.empty(llrs.shape, np.result_type(llrs, np.float32))

    def fill(tests: slice) -> None:
        own = llrs[:, tests].astype(np.float64)
        rivals = _log_sum_of_others(np.vstack([own, np.full(own.shape[1], log_unknown)]))
        result[:, tests] = own - rivals[:-1] + np.log(models - 1 + unknown)

    if models:
        parallel_each(fill, blocks(llrs.shape[1], max(1, CELLS_PER_TASK // models)))
    return result


def _log_sum_of_others(logs: Array) -> Array:
    """For each entry, the log-sum-exp of the rest of its column.

    "The total less its own term" cancels only for the largest entry, whose sum is taken afresh.
    """
    winners = logs.argmax(axis=0), np.arange(logs.shape[1])
    terms = np.exp(logs - logs[winners])
    others = terms.sum(axis=0) - terms
    others[winners] = 1
    result = np.log(others) + logs[winners]
    losers = logs.copy()
    losers[winners] = -np.inf
    second = losers.max(axis=0)
    result[winners] = np.log(np.exp(losers - second).sum(axis=0)) + second
    return result
