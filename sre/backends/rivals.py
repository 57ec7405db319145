"""Solving with each model's own covariance: a weight times XᵀX of its rivals, plus a diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sre.core.model import Array

RANK_FOR_A_CUT = 50  # from where a few products for each cut cost less than forming XᵀX
MOST_STEPS = 20
TOLERANCE = 2e-6  # of the residual; forming XᵀX in float32 leaves about as much


@dataclass(frozen=True, eq=False)
class RivalCovariances:
    """One matrix for each of some models."""

    impostors: Array  # (impostors, rank) float32
    rivals: Array  # (models, impostors) bool
    weight: float  # of the rivals' second moment
    diagonal: Array  # (rank,)

    def solve(self, constraints: Sequence[Array]) -> list[Array]:
        """Each model's (cuts, rank) rows, divided by its matrix."""
        rank = len(self.diagonal)
        few = [at for at, cuts in enumerate(constraints) if len(cuts) * RANK_FOR_A_CUT <= rank]
        solved = self._iterated(few, [constraints[at] for at in few]) if few else {}
        return [
            solved[at] if at in solved else np.linalg.solve(self._matrix(at), cuts.T).T
            for at, cuts in enumerate(constraints)
        ]

    def _matrix(self, model: int) -> Array:
        rivals = self.impostors[self.rivals[model]]
        matrix = (rivals.T @ rivals).astype(np.float64)
        matrix *= self.weight / len(rivals)
        matrix.flat[:: len(matrix) + 1] += self.diagonal
        return matrix

    def _iterated(self, models: list[int], constraints: list[Array]) -> dict[int, Array]:
        """By conjugate gradients, for the models whose cuts all converge.

        The impostors are white, so the diagonal plus `weight` is close to every matrix.
        """
        from sre.backends.kernels import add_rival_products

        owners = np.repeat(models, [len(cuts) for cuts in constraints])
        weights = self.weight / np.count_nonzero(self.rivals, axis=1)[owners, None]
        impostors = np.require(self.impostors, np.float32, ["C", "W"])
        guess = 1 / (self.diagonal + self.weight)
        residuals = np.concatenate(constraints, dtype=float)
        solutions, directions = np.zeros_like(residuals), residuals * guess
        errors = np.vecdot(residuals, directions)
        enough = TOLERANCE**2 * errors
        for _ in range(MOST_STEPS):
            if not len(rows := np.flatnonzero(errors > enough)):
                break
            along = directions[rows]
            products = np.zeros(along.shape, np.float32)
            add_rival_products(impostors, self.rivals, owners[rows], along.astype("f4"), products)
            moved = weights[rows] * products + self.diagonal * along
            steps = (errors[rows] / np.vecdot(along, moved))[:, None]
            solutions[rows] += steps * along
            residuals[rows] = left = residuals[rows] - steps * moved
            earlier, errors[rows] = errors[rows], np.vecdot(left, left * guess)
            directions[rows] = left * guess + (errors[rows] / earlier)[:, None] * along
        settled = errors <= enough
        return {at: solutions[owners == at] for at in models if settled[owners == at].all()}
