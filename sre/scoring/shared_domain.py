"""The part of a score that two cuts owe to a room, device or noise that they share."""

import numpy as np

from sre.backends.scatter import diagonalise
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array, Model
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.logistic import fit_fusion

DIRECTIONS = 24
WEIGHING_CUTS = 3000
SHRINKAGE = 0.3  # of the scatter within domains, toward the identity


class SharedDomain(Model, frozen=True, tag="SharedDomain"):
    """The product of two cuts' rows is taken off their score."""

    mean: Array
    projection: Array  # (dimension, directions)

    def rows(self, vectors: Array) -> Array:
        return unit_rows(vectors - self.mean) @ self.projection

    def weighed(self, cuts: Vectors, key: Trials, scores: Array) -> SharedDomain:
        """Scaled so that taking it off these scores tells the targets from the rest best."""
        assert key.targets is not None
        rows, (first, second) = self.rows(cuts.array), key.indices()
        inputs = np.array([scores, -np.einsum("ij,ij->i", rows[first], rows[second])])
        spreads = inputs.std(axis=1) + 1e-12
        weights = fit_fusion(inputs / spreads[:, None], key.targets, prior=0.5).weights / spreads
        weight = weights[1] / weights[0] if weights[0] else 0
        return SharedDomain(self.mean, self.projection * np.float32(weight**0.5))


def domain_directions(cuts: Vectors, mean: Array) -> SharedDomain:
    """An LDA whose classes are the cuts' `condition`. It has yet to be weighed for a back-end."""
    rows, domains = unit_rows(cuts.array - mean), Groups.of(cuts.label("condition"))
    means = domains.means(rows).astype(float)
    within = np.cov((rows - means[domains.index]).T)
    within += SHRINKAGE * np.trace(within) / len(within) * np.eye(len(within))
    matrix, ratios = diagonalise(within, means.T @ means / len(means))
    ratios = ratios[:DIRECTIONS].clip(0)
    # A direction counts by how surely one cut shows its domain there.
    projection = matrix[:, :DIRECTIONS] * np.sqrt(ratios / (1 + ratios))
    return SharedDomain(mean.astype(np.float32), projection.astype(np.float32))


def weighing_trials(cuts: Vectors) -> tuple[Vectors, Trials]:
    """Some of the cuts, and a key with about as many pairs across domains as within them."""
    some = cuts.take(np.argsort(cuts.label("condition"), kind="stable")[:WEIGHING_CUTS])

    def alike(label: Array) -> Array:
        numbers = Groups.of(label).index
        return numbers[:, None] == numbers

    together, one_speaker = alike(some.label("condition")), alike(some.label("speaker"))
    sessions = np.where(some.label("session") == "", some.label("source"), some.label("session"))
    repeated = one_speaker & alike(sessions)
    if not (one_speaker & ~repeated).any():  # everyone has a single session
        repeated = alike(some.label("source"))
    drawn = np.random.default_rng(0).random(together.shape, np.float32) < together.mean()
    first, second = np.nonzero(np.triu((together | drawn) & ~repeated))
    return some, Trials(some.ids, some.ids, (first, second), one_speaker[first, second])
