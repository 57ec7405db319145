"""What every embedder does: a cut, or spans of it, to vectors."""

from collections.abc import Sequence

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array, Model
from sre.frontend.cut import Cut
from sre.io.model_file import digest

# Each entry gives one vector: a start and an end in seconds, or (count, 2) such spans to pool.
Spans = Sequence[Array] | Array


class Embedder(Model, frozen=True):
    """A kind of embedder gives `rate`, `dimension` and `embed`. The rest has defaults."""

    @property
    def rate(self) -> int:
        raise NotImplementedError

    @property
    def dimension(self) -> int:
        raise NotImplementedError

    def embed(self, cut: Cut, spans: Spans | None = None) -> Array:
        """(entries of `spans`, dimension) float32 from one pass, or one row for the whole cut.

        An entry without speech gives a row of NaN, and a cut without any raises BadAudio.
        """
        raise NotImplementedError

    @property
    def two_sided(self) -> bool:
        """Whether it listens to the other side of a call too."""
        return False

    @property
    def trained(self) -> bool:
        """False where `--until` stopped its training half way."""
        return True

    def fingerprint(self) -> str:
        """Computed once, after training. A part stores it, and its vectors carry it."""
        return digest(self)

    def prepare(self, cuts: int) -> None:
        """A chance to build tables on all the threads, before they share out so many cuts."""

    def batch(self, most: int) -> Batch:
        """For up to `most` whole cuts."""
        return Batch(self)


class Batch:
    """Takes whole cuts one at a time, so that no cut's audio outlives its turn."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._rows = [np.empty((0, embedder.dimension), np.float32)]

    def add(self, cut: Cut) -> None:
        """A cut that raises BadAudio takes no row."""
        self._rows.append(self._embedder.embed(cut))

    def vectors(self) -> Array:
        """(cuts, dimension) float32."""
        return np.concatenate(self._rows)


def untrained(stage: str) -> SreError:
    """The error for a model whose training stopped before this stage."""
    return SreError(f"this model has no {stage} yet: finish it with `sre train DATA --from MODEL`")
