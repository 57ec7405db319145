"""A mixture of Gaussians with diagonal covariances."""

from functools import cached_property

import numpy as np

from sre.core.model import Array, Model
from sre.core.parallel import blocks

SCORES_IN_CACHE = 2**18


class Gmm(Model, frozen=True, tag="Gmm"):
    """A mixture of diagonal Gaussians. Its length is its number of components."""

    weights: Array  # (components,)
    means: Array  # (components, features)
    variances: Array  # (components, features)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def coefficients(self) -> Array:
        """`expand(frames) @ coefficients.T` is each component's weighted log density."""
        means, precisions = self.means.astype(float), 1 / self.variances.astype(float)
        constants = (np.log(precisions / (2 * np.pi)) - means**2 * precisions).sum(axis=1) / 2
        columns = [means * precisions, -precisions / 2, constants + np.log(self.weights)]
        return np.column_stack(columns).astype(np.float32)

    def blocks(self, frames: int) -> list[slice]:
        """Runs of frames whose scores stay in the processor's cache."""
        return blocks(frames, min(max(SCORES_IN_CACHE // len(self), 256), 1024))

    def best_components(self, frames: Array) -> Array:
        """(frames, features) to the (frames,) numbers of the likeliest components."""
        best = np.empty(len(frames), int)
        for at in self.blocks(len(frames)):
            best[at] = (expand(frames[at]) @ self.coefficients.T).argmax(axis=1)
        return best

    def log_likelihood(self, frames: Array) -> Array:
        """(frames, features) to (frames,)."""
        totals = np.empty(len(frames), np.float32)
        for at in self.blocks(len(frames)):
            scores = self.coefficients @ expand(frames[at]).T
            best = scores.max(axis=0)
            scores -= best
            np.maximum(scores, -30, out=scores)  # exp is slow where it underflows
            totals[at] = best + np.log(np.exp(scores, out=scores).sum(axis=0))
        return totals


def expand(frames: Array) -> Array:
    """[x, x², 1] for each frame x: log densities are linear in these, and EM sums them."""
    from sre.gmm.kernels import expand_frames

    return expand_frames(np.ascontiguousarray(frames, np.float32))
