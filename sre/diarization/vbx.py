"""VBx: variational Bayes over an HMM with a state for each talker.

The method is that of Landini, Profant, Diez and Burget (2022).
"""

import math

import numpy as np

from sre.core.jit import light_kernel
from sre.core.model import Array

CONVERGED = 1e-4  # gain in the bound, for each window


def vbx(
    rows: Array,
    between: Array,
    posteriors: Array,
    *,
    stay: Array | float = 0.99,
    fa: float = 0.3,
    fb: float = 17.0,
    iterations: int = 40,
) -> tuple[Array, float]:
    """Better (windows, talkers) posteriors, where spare talkers have none, and the lower bound.

    Talkers are N(0, diag(between)), and the (windows, dimension) rows are N(talker, I). `stay` is
    the chance that the talker is not drawn anew before a window. `fa` scales the likelihood of
    windows, which overlap, and `fb` is the price of a talker.
    """
    stays = np.broadcast_to(stay, len(rows)).astype(float)
    priors = np.full(posteriors.shape[1], 1 / posteriors.shape[1])
    scaled = rows * np.sqrt(between, dtype=rows.dtype)
    bound = -np.inf
    for _ in range(iterations):
        variances = 1 / (1 + fa / fb * posteriors.sum(axis=0)[:, None] * between)
        voices = fa / fb * variances * (posteriors.T.astype(rows.dtype) @ scaled)
        fits = scaled @ voices.T.astype(rows.dtype) - (variances + voices**2) @ between / 2
        posteriors, draws, evidence = forward_backward(fa * fits, priors, stays)
        priors = draws / draws.sum()
        divergence = np.sum(variances + voices**2 - np.log(variances) - 1) / 2
        earlier, bound = bound, float(evidence - fb * divergence)
        if bound - earlier < CONVERGED * len(rows):
            break
    return posteriors, bound


@light_kernel
def forward_backward(fits: Array, priors: Array, stays: Array) -> tuple[Array, Array, float]:
    """From (windows, talkers) log likelihoods to posteriors, how often each talker is drawn, and
    the log likelihood of it all. A step stays or draws from `priors`, so it costs no matrix."""
    windows, talkers = fits.shape
    likelihoods, posteriors = np.empty((windows, talkers)), np.empty((windows, talkers))
    evidence = 0.0
    for t in range(windows):
        best, total = fits[t].max(), 0.0
        for s in range(talkers):
            prior = stays[t] * posteriors[t - 1, s] + (1 - stays[t]) * priors[s] if t else priors[s]
            likelihoods[t, s] = math.exp(fits[t, s] - best) + 1e-100
            posteriors[t, s] = prior * likelihoods[t, s]
            total += posteriors[t, s]
        for s in range(talkers):
            posteriors[t, s] /= total
            likelihoods[t, s] /= total
        evidence += best + math.log(total)

    future, draws = np.ones(talkers), np.zeros(talkers)
    for t in range(windows - 1, -1, -1):
        stay, drawn = stays[t] if t else 0.0, 0.0
        for s in range(talkers):
            posteriors[t, s] *= future[s]
            future[s] *= likelihoods[t, s]
            draws[s] += (1 - stay) * priors[s] * future[s]
            drawn += (1 - stay) * priors[s] * future[s]
        for s in range(talkers):
            future[s] = stay * future[s] + drawn
    return posteriors, draws, evidence
