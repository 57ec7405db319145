"""The training cuts that the SVM and the graph keep, and the kernel between them."""

import logging
from typing import Annotated

import msgspec
import numpy as np

from sre.backends.neighbours import require_variety
from sre.backends.scatter import covariance
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.linalg import unit_rows, whitener
from sre.core.model import Array, Model, Settings
from sre.core.parallel import blocks, parallel_each
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

MOST_CUTS = 30_000  # their kernel takes 3.6 GB
DEFAULT_CUTS = 8192
DEFAULT_NUMBERS = 2**26  # 128 MiB in the model file
LARGEST_EMBEDDING = 1024
BLOCK = 1024


class BackgroundSettings(Settings, frozen=True):
    """What the SVM's and the graph's tables share."""

    background: Annotated[int, msgspec.Meta(ge=2, le=MOST_CUTS)] | None = None  # cuts to keep
    whiten: bool | None = None  # by default embeddings, given enough cuts, but not supervectors
    unit_length: bool | None = None  # by default whatever is whitened


class Background(Model, frozen=True, tag="Background"):
    """The kernel is the dot product of `normalise`d vectors, whose mean square length is 1."""

    mean: Array
    transform: Array  # a whitening matrix, or a single factor
    unit_length: bool
    rows: Array  # (cuts, dimension) normalised, in float16 to halve the model file

    def __len__(self) -> int:
        return len(self.rows)

    def normalise(self, vectors: Array) -> Array:
        """(cuts, dimension) vectors to float32 rows in the space of the background's own."""
        rows = np.dot(vectors - self.mean, self.transform)
        return (unit_rows(rows) if self.unit_length else rows).astype(np.float32, copy=False)

    def similarities(self, rows: Array) -> Array:
        """(rows, background cuts) kernel values."""
        out = np.empty((len(rows), len(self)), np.float32)
        parallel_each(
            lambda at: np.matmul(rows, self._widened(at).T, out=out[:, at]),
            blocks(len(self), BLOCK // 2),
        )
        return out

    def kernel(self) -> Array:
        """The background against itself. Each pair of blocks is multiplied once."""
        out = np.empty((len(self), len(self)), np.float32)
        parts = blocks(len(self), BLOCK)

        def fill(first: int) -> None:
            here = parts[first]
            left = self._widened(here)
            out[here, here] = left @ left.T
            for there in parts[first + 1 :]:
                out[here, there] = left @ self._widened(there).T
                out[there, here] = out[here, there].T

        parallel_each(fill, range(len(parts)), "Kernel")
        return out

    def add_combinations(self, out: Array, weights: Array) -> None:
        """out += weights @ rows"""

        def add(at: slice) -> None:
            out[:, at] += weights @ self.rows[:, at].astype(np.float32, copy=False)

        parallel_each(add, blocks(self.rows.shape[1], BLOCK // 2))

    def _widened(self, at: slice) -> Array:
        return self.rows[at].astype(np.float32, copy=False)


def choose_background(settings: BackgroundSettings, vectors: Vectors) -> tuple[Background, Array]:
    """The background, and the numbers of the cuts that are in it."""
    require_variety(vectors)
    most = settings.background or min(DEFAULT_CUTS, DEFAULT_NUMBERS // vectors.dimension)
    kept = _spread_over_speakers(vectors, most)
    log.info("Keeping %d of %d cuts as the background", len(kept), len(vectors))
    array = vectors.array
    parts = [kept[at] for at in blocks(len(kept), BLOCK)]
    mean = sum(array[part].sum(axis=0, dtype=np.float64) for part in parts) / len(kept)
    mean = np.asarray(mean, np.float32)
    spread = sum(np.square(array[part] - mean).sum(dtype=np.float64) for part in parts) / len(kept)
    transform = np.asarray((spread or 1) ** -0.5)
    whiten = settings.whiten
    if whiten is None:
        whiten = vectors.dimension <= min(LARGEST_EMBEDDING, len(kept) / 4)
    if whiten:
        if vectors.dimension >= len(kept):
            raise SreError(
                f"whitening {vectors.dimension} dimensions needs more than {len(kept)} cuts: "
                "set whiten=false"
            )
        transform = whitener(covariance(array[kept]))
        transform /= np.sqrt(transform.shape[1])
    rows = np.empty((len(kept), transform.shape[1] if whiten else len(mean)), np.float16)
    unit_length = whiten if settings.unit_length is None else settings.unit_length
    background = Background(mean, transform.astype(np.float32), unit_length, rows)
    for at in blocks(len(kept), BLOCK):
        rows[at] = background.normalise(array[kept[at]])
    return background, kept


def _spread_over_speakers(vectors: Vectors, most: int) -> Array:
    """An unlabelled cut counts as a speaker of its own."""
    speakers = np.where(vectors.label("speaker") == "", vectors.ids, vectors.label("speaker"))
    shuffled = np.random.default_rng(1).permutation(np.argsort(vectors.ids, kind="stable"))
    return np.sort(Groups.of(speakers).in_turns(shuffled)[:most])
