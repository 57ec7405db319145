"""Vectors to scores."""

from sre.backends.cosine import Cosine, train_cosine
from sre.backends.plda import Plda, train_plda
from sre.backends.settings import BackendSettings
from sre.core.errors import SreError
from sre.core.vectors import Vectors

AnyBackend = Cosine | Plda


def train_backend(
    settings: BackendSettings, vectors: Vectors, cohort: Vectors | None = None
) -> AnyBackend:
    """Only cosine's own S-norm looks at `cohort`."""
    vectors = vectors.where(settings.where)
    vectors.require_finite()
    if len(vectors) < 2:
        raise SreError(f"a back-end needs two or more training vectors, not {len(vectors)}")
    match settings.name:
        case "cosine":
            return train_cosine(settings.cosine, vectors, cohort)
        case "plda":
            return train_plda(settings.plda, vectors)
