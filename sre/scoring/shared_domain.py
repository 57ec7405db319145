"""The part of a score that two cuts owe to a room, device or noise that they share."""

import numpy as np

from sre.backends.scatter import diagonalise
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array, Model
from sre.core.vectors import Vectors

DIRECTIONS = 24
SHRINKAGE = 0.3  # of the scatter within domains, toward the identity


class SharedDomain(Model, frozen=True, tag="SharedDomain"):
    """The product of two cuts' rows is taken off their score."""

    mean: Array
    projection: Array  # (dimension, directions)

    def rows(self, vectors: Array) -> Array:
        return unit_rows(vectors - self.mean) @ self.projection

    def scaled(self, weight: float) -> "SharedDomain":
        return SharedDomain(self.mean, self.projection * np.float32(max(weight, 0) ** 0.5))


def domain_directions(cuts: Vectors, mean: Array) -> SharedDomain:
    """An LDA whose classes are the cuts' `condition`. It has yet to be scaled to a back-end."""
    rows, domains = unit_rows(cuts.array - mean), Groups.of(cuts.label("condition"))
    means = domains.means(rows).astype(float)
    within = np.cov((rows - means[domains.index]).T)
    within += SHRINKAGE * np.trace(within) / len(within) * np.eye(len(within))
    matrix, ratios = diagonalise(within, means.T @ means / len(means))
    ratios = ratios[:DIRECTIONS].clip(0)
    # A direction counts by how surely one cut shows its domain there.
    projection = matrix[:, :DIRECTIONS] * np.sqrt(ratios / (1 + ratios))
    return SharedDomain(mean.astype(np.float32), projection.astype(np.float32))
