"""The space in which vectors are compared when nobody is enrolled."""

import numpy as np

from sre.backends.cosine import Cosine
from sre.backends.plda import Plda
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.vectors import Vectors
from sre.scoring.scorer import EVERYONE, Scorer

LONGEST = 1024  # dimensions; supervectors are projected to these


def voice_rows(scorer: Scorer | None, vectors: Vectors) -> Array:
    """(vectors, up to `LONGEST`) of length 1, where one speaker varies alike in all directions.

    That takes a PLDA or cosine back-end. Of any other, only the training domain is used.
    """
    if scorer is None:
        vectors.require_finite()
        rows = np.asarray(vectors.array, np.float32)
    else:
        rows, backend = scorer.aligned(vectors, "given").array, scorer.backends.get(EVERYONE)
        if isinstance(backend, Plda):
            rows = backend.chain.tests(rows) * _worth(backend.between)
        elif isinstance(backend, Cosine):
            rows = backend.chain.tests(rows)
        elif scorer.domain:
            rows = scorer.domain.whiten(rows)
    if rows.shape[1] > LONGEST:
        rows = _folded(rows)
    return unit_rows(rows)


def _worth(between: Array) -> Array:
    """Directions in which speakers hardly differ would only add noise to a distance."""
    return np.sqrt(between / (between + 1), dtype=np.float32)


def _folded(rows: Array) -> Array:
    """A random projection that needs no matrix: columns get random signs, and are summed."""
    signs = np.array([-1, 1], np.float32)[np.random.default_rng(0).choice(2, rows.shape[1])]
    folded = np.zeros((len(rows), LONGEST), np.float32)
    for at in blocks(rows.shape[1], LONGEST):
        folded[:, : at.stop - at.start] += rows[:, at] * signs[at]
    return folded
