"""Frame alignment as Kaldi does it: the best diagonal components, rescored with full ones."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sre.core.model import Array, Model
from sre.core.parallel import blocks
from sre.core.stats import Stats
from sre.gmm.mixture import Gmm, expand
from sre.gmm.ubm import FRAMES_AT_ONCE


class FullUbm(Model, frozen=True, tag="FullUbm"):
    """With no `whiteners` the covariances are those of `gmm`, and its scores stand."""

    gmm: Gmm
    whiteners: Array | None = None  # (components, features, features) W, with WᵀW the precision
    selected: int = 20  # components for each frame
    min_posterior: float = 0.025
    posterior_scale: float = 1.0

    def statistics(self, cuts: Sequence[Array]) -> Stats:
        """A batch with an entry for each (frames, features) array."""
        from sre.gmm.full_kernels import add_posteriors

        owners = np.repeat(np.arange(len(cuts)), [len(cut) for cut in cuts])
        frames = np.concatenate(cuts, dtype=np.float32)
        counts = np.zeros((len(cuts), len(self.gmm)), np.float32)
        sums = np.zeros((*counts.shape, frames.shape[1]), np.float32)
        for at in blocks(len(frames), FRAMES_AT_ONCE):
            chosen, scores = self._select(frames[at])
            if self.whiteners is not None:
                self._rescore(frames[at], chosen, scores)
            posteriors = self._posteriors(scores)
            add_posteriors(chosen, posteriors, frames[at], owners[at], counts, sums)
        return Stats(counts, sums)

    def _select(self, frames: Array) -> tuple[Array, Array]:
        """(frames, selected) components and their diagonal scores. An empty place scores -inf."""
        from sre.gmm.full_kernels import select_best

        shape = len(frames), min(self.selected, len(self.gmm))
        chosen, kept = np.zeros(shape, np.uint32), np.full(shape, -np.inf, np.float32)
        # Kaldi's diagonal alignment prunes once against the best component, before normalising.
        pruned = self.whiteners is None and self.min_posterior > 0
        beam = np.float32(-np.log(self.min_posterior) if pruned else np.inf)
        for at in self.gmm.blocks(len(frames)):
            scores = expand(frames[at]) @ self.gmm.coefficients.T
            select_best(scores, scores.max(axis=1) - beam, chosen[at], kept[at])
        return chosen, kept

    def _rescore(self, frames: Array, chosen: Array, scores: Array) -> None:
        from sre.gmm.full_kernels import rescore

        components = chosen.ravel().astype(np.min_scalar_type(len(self.gmm)))  # for a radix sort
        ends = np.cumsum(np.bincount(components))
        rescore(frames, np.argsort(components, kind="stable"), ends, *self._gaussians, scores)

    def _posteriors(self, scores: Array) -> Array:
        likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
        cutoff = np.minimum(self.min_posterior * likelihoods.sum(axis=1, keepdims=True), 1)
        likelihoods *= likelihoods >= cutoff
        return likelihoods * (self.posterior_scale / likelihoods.sum(axis=1, keepdims=True))

    @cached_property
    def _gaussians(self) -> tuple[Array, Array, Array]:
        """Means, transposed whiteners, and log densities at the means less a shared constant."""
        assert self.whiteners is not None
        peaks = np.log(self.gmm.weights) + np.linalg.slogdet(self.whiteners.astype(float))[1]
        transposed = np.ascontiguousarray(self.whiteners.mT, np.float32)
        return self.gmm.means.astype(np.float32, order="C"), transposed, peaks.astype(np.float32)
