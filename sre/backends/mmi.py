"""Discriminative refinement of a diagonal PLDA, by maximum mutual information (MMI)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from sre.backends.clustering import source_ids
from sre.core.groups import Groups
from sre.core.model import Array, Settings
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors

PAIRS = 10_000  # of each class
CUTS_PER_TASK = 512

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
Objective = Callable[[Array], tuple[float, Array]]  # a value and its gradient


class TwoClassSettings(Settings, frozen=True):
    """The `[backend.plda.two_class]` table."""

    prior: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.05
    pull: Positive = 1.0  # toward the starting values
    iterations: Annotated[int, msgspec.Meta(ge=1)] = 30  # at most


class MulticlassSettings(Settings, frozen=True):
    """The `[backend.plda.multiclass]` table."""

    scale: Positive = 0.1  # of the log likelihoods, which are too sure of the enrolment's own cuts
    pull: Positive = 1.0  # less of either can lower the error, but shifts the scores far down
    iterations: Annotated[int, msgspec.Meta(ge=1)] = 50


def descend(objective: Objective, size: int, iterations: int) -> list[Array]:
    """The points that L-BFGS visits, starting with zero."""
    from scipy.optimize import minimize

    path = [np.zeros(size)]
    if iterations:
        options = {"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-9}
        minimize(
            objective, path[0], jac=True, method="L-BFGS-B", options=options,
            callback=lambda point: path.append(point.copy()),
        )  # fmt: skip
    return path


def draw_pairs(vectors: Vectors) -> tuple[Array, Array, Array]:
    """The two rows of each training trial, and whether it is a target.

    No cut meets itself or a copy of itself, and a speaker who has several sessions is only tried
    across them.
    """
    random = np.random.default_rng(0)
    speakers = Groups.of(vectors.label("speaker"))
    sessions, sources = vectors.label("session"), source_ids(vectors)
    several = np.array([len(set(sessions[rows])) > 1 for rows in speakers.members])
    order, starts = np.concatenate(speakers.members), np.cumsum(speakers.sizes) - speakers.sizes
    first, anyone = random.integers(len(vectors), size=(2, 4 * PAIRS))
    speaker = speakers.index[first]
    same = order[starts[speaker] + random.integers(speakers.sizes[speaker])]
    apart = (sources[first] != sources[same]) & (
        (sessions[first] != sessions[same]) | ~several[speaker]
    )
    targets = np.flatnonzero(apart)[:PAIRS]
    others = np.flatnonzero(speakers.index[anyone] != speaker)[:PAIRS]
    return (
        first[np.concatenate([targets, others])],
        np.concatenate([same[targets], anyone[others]]),
        np.arange(len(targets) + len(others)) < len(targets),
    )


@dataclass(frozen=True)
class TwoClassProblem:
    """A point holds the changes to the logarithms of the between, then the within, variances."""

    squares: Array  # (trials, 2 * dimension): (a + b)² / 2, then (a - b)² / 2
    targets: Array
    between: Array
    settings: TwoClassSettings

    @classmethod
    def of(cls, vectors: Vectors, between: Array, settings: TwoClassSettings) -> TwoClassProblem:
        """From pairs of labelled vectors in PLDA's space, and its (dimension,) variances."""
        first, second, targets = draw_pairs(vectors)
        a, b = vectors.array[first], vectors.array[second]
        return cls(np.hstack([a + b, a - b]) ** 2 / 2, targets, between, settings)

    @property
    def has_both_classes(self) -> bool:
        return bool(self.targets.any() and not self.targets.all())

    def variances(self, point: Array) -> tuple[Array, Array]:
        """The between and within variances, from (2 * dimension,) logarithms of their factors."""
        between, within = np.exp(point.clip(-20, 20)).reshape(2, -1)
        return self.between * between, within

    def cross_entropy(self, point: Array) -> tuple[float, Array]:
        """Weighted by the prior, and relative to that of the prior alone."""
        between, within = self.variances(point)
        # The variances of a pair's sum and difference: for one speaker, and for two.
        same, different = np.append(2 * between + within, within), np.tile(between + within, 2)
        llrs = self.squares @ (1 / different - 1 / same).astype(self.squares.dtype) / 2
        llrs = llrs + np.log(different / same).sum() / 2

        prior, count = self.settings.prior, self.targets.sum()
        weights = np.where(self.targets, prior / count, (1 - prior) / (len(llrs) - count))
        weights /= -prior * np.log(prior) - (1 - prior) * np.log(1 - prior)
        signs = np.where(self.targets, -1, 1)
        wrong = signs * (llrs + np.log(prior / (1 - prior)))
        losses = np.logaddexp(0, wrong)

        slopes = weights * signs * np.exp(wrong - losses)
        moments = slopes.astype(self.squares.dtype) @ self.squares
        by_sum, by_difference = ((moments / same - slopes.sum()) / same / 2).reshape(2, -1)
        by_total = ((slopes.sum() - moments / different) / different / 2).reshape(2, -1).sum(axis=0)
        by_between, by_within = 2 * by_sum + by_total, by_sum + by_difference + by_total
        return weights @ losses, np.append(between * by_between, within * by_within)

    def path(self, iterations: int) -> list[Array]:
        """The points that the descent passes, so that held-out speakers can pick one."""
        pull = self.settings.pull / len(self.between)

        def objective(point: Array) -> tuple[float, Array]:
            value, gradient = self.cross_entropy(point)
            return value + pull * point @ point / 2, gradient + pull * point

        return descend(objective, 2 * len(self.between), iterations)


def discriminative_means(
    means: Array, uncertainty: Array, cuts: Array, owners: Array, settings: MulticlassSettings
) -> Array:
    """Moves the speakers' means so that a softmax over them identifies their own cuts.

    `means` and `uncertainty` are μ_D and the diagonal of Φ_D for each model. A move is penalised
    in units of that uncertainty.
    """
    cuts, precisions, reach = cuts.astype(np.float64), 1 / (1 + uncertainty), np.sqrt(uncertainty)
    features = np.hstack([cuts, -(cuts**2) / 2, np.ones((len(cuts), 1))])
    dimension = cuts.shape[1]

    def objective(point: Array) -> tuple[float, Array]:
        moved = means + reach * point.reshape(means.shape)
        constants = np.sum(np.log(precisions) - moved**2 * precisions, axis=1) / 2
        rows = settings.scale * np.column_stack([moved * precisions, precisions, constants])

        def of_block(at: slice) -> tuple[float, Array]:
            logits = features[at] @ rows.T
            logits -= logits.max(axis=1, keepdims=True)
            errors, own = np.exp(logits), (np.arange(len(logits)), owners[at])
            totals = errors.sum(axis=1)
            errors /= totals[:, None]
            errors[own] -= 1
            pushes = errors.T @ features[at, :dimension] - errors.sum(axis=0)[:, None] * moved
            return np.sum(np.log(totals) - logits[own]) / settings.scale, pushes

        value, gradient = settings.pull * point @ point / 2, settings.pull * point
        for loss, pushes in parallel_map(of_block, blocks(len(cuts), CUTS_PER_TASK)):
            value, gradient = value + loss, gradient + (pushes * precisions * reach).ravel()
        return value, gradient

    point = descend(objective, means.size, settings.iterations)[-1]
    return means + reach * point.reshape(means.shape)
